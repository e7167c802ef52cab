"""Runs in real servers' buckets. A client in Python downloads them, and TensorFlow reads them."""

import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import time
import unittest.mock
import urllib.parse
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf
from command import ROOT, assert_identical, load, run, save
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_mpi import OPEN_MPI

sys.path.insert(0, str(ROOT / "scripts"))
import bucket_server  # noqa: E402


class Bucket:
    def __init__(self, server):
        self.server = server
        # Parts of 5 MiB.
        self.env = server.environment() | {"TFCKPT_CLOUD_BUFFER_MIB": "20"}

    def url(self, key):
        return f"s3://{self.server.bucket}/{key}"

    def ask(self, method, key="", query=None):
        status, body = self.server.request(method, key, query)
        assert status in (200, 204), body
        return body

    def keys(self, folder):
        query = {"list-type": "2", "prefix": f"{folder}/", "encoding-type": "url"}
        listing = ElementTree.fromstring(self.ask("GET", query=query))
        assert listing.findtext("{*}IsTruncated") == "false"
        return [urllib.parse.unquote_plus(key.text) for key in listing.findall("*/{*}Key")]

    def uploads(self, key):
        listing = ElementTree.fromstring(self.ask("GET", query={"uploads": "", "prefix": key}))
        return [name.text for name in listing.findall("{*}Upload/{*}UploadId")]

    def download(self, folder, to):
        for key in self.keys(folder):
            path = to / key.removeprefix(f"{folder}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.ask("GET", key))
        return to


@pytest.fixture(scope="module", params=["minio", pytest.param("seaweedfs", marks=pytest.mark.full)])
def bucket(request):
    if not os.path.exists(os.environ["TFCKPT_BUILD_DIR"] + "/bin/bucket_trainer"):
        pytest.skip("this build is without tfckpt::cloud")
    try:
        with bucket_server.running(request.param) as server:
            yield Bucket(server)
    except bucket_server.NotInstalled as error:
        (pytest.fail if "CI" in os.environ else pytest.skip)(str(error))


@pytest.fixture
def start_trainer(bucket, program):
    started = []

    def start(folder, last_step, life, *more):
        command = [program("bucket_trainer"), bucket.url(folder), str(last_step), str(life), *more]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, env=bucket.env, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def next_step(trainer, word):
    line = trainer.stdout.readline()
    assert line.startswith(word), line or trainer.stderr.read()
    return int(line.split()[1])


def finish(trainer):
    assert trainer.wait(300) == 0, trainer.stderr.read()


def assert_holds(folder, step, life):
    tensors = load(folder)
    assert tensors["global_step"] == step
    assert np.unique(tensors["weights"]).tolist() == [tensors["bias"]] == [1000 * step + life]


def test_tensorflow_and_tensorboard_read_a_run_with_odd_keys(bucket, start_trainer, tmp_path):
    folder = "odd/a b+c%20&=é日#'"
    finish(start_trainer(folder, 3, 1, bucket.url(folder)))
    local = bucket.download(folder, tmp_path)
    assert_holds(local, 3, 1)
    assert len(list(local.glob("*tfevents*"))) > 1
    events = EventAccumulator(str(local), size_guidance={"scalars": 0}).Reload().Scalars("loss")
    assert [event.step for event in events] == list(range(1, 15001))
    assert b"loss" in run("events", bucket.url(folder), env=bucket.env).stdout


def test_every_command(bucket, tmp_path):
    tensors = {"large": np.arange(3_000_000, dtype=np.float32), "small": np.float32([1, 2])}
    source = save(tmp_path / "source", tensors)
    top = bucket.url("commands")
    for words in [
        ["copy", source, f"{top}/run/m-1"],
        ["copy", "--force", source, f"{top}/run/m-1"],
        ["convert", f"{top}/run/m-1", f"{top}/a.safetensors"],
        ["convert", "--force", f"{top}/a.safetensors", f"{top}/a.safetensors"],
        ["convert", f"{top}/a.safetensors", f"{top}/a.npz"],
        ["convert", "--max-shard-size", "1M", f"{top}/a.npz", f"{top}/run/m-2"],
        ["average", f"{top}/mean", f"{top}/run/m-1", f"{top}/run/m-2"],
        ["repair", f"{top}/run"],
        ["pin", f"{top}/run", 1],
        ["unpin", f"{top}/run", 1],
        ["verify", "--all", f"{top}/run"],
        ["diff", source, f"{top}/run"],
        ["show", f"{top}/run", "small"],
        *([name, f"{top}/run"] for name in ("ls", "inspect", "history", "latest")),
        ["copy", f"{top}/run", tmp_path / "back"],
    ]:
        run(*words, env=bucket.env)

    local = bucket.download("commands", tmp_path / "download")
    for prefix in local / "run", local / "run/m-1", local / "mean", tmp_path / "back":
        assert_identical(load(prefix), tensors)
    with np.load(local / "a.npz") as arrays:
        assert_identical(dict(arrays), tensors)
    assert not list(local.rglob("*tfckpt-tmp*"))


def test_mpi_ranks_resume_on_another_number(bucket, program, tmp_path):
    if not shutil.which("mpirun"):
        pytest.skip("MPI is not installed")

    def train(ranks, folder, steps):
        command = ["mpirun", "-n", ranks, program("example_mpi"), "--dir", folder, "--steps", steps]
        words = map(str, command)
        return subprocess.check_output(words, env=bucket.env | OPEN_MPI, text=True, timeout=300)

    train(3, bucket.url("mpi"), 20)
    assert "step 20 from" in train(2, bucket.url("mpi"), 40)
    train(1, tmp_path / "straight", 40)
    assert_identical(load(bucket.download("mpi", tmp_path / "mpi")), load(tmp_path / "straight"))


def test_the_newer_of_two_jobs_wins(bucket, start_trainer, tmp_path):
    older = start_trainer("two", 10**6, 1)
    next_step(older, "resumed")
    next_step(older, "saved")
    newer = start_trainer("two", 10**6, 3)
    resumed = next_step(newer, "resumed")
    assert older.wait(120) == 1
    assert "ABORTED" in older.stderr.read()
    assert all(int(line.split()[1]) <= resumed for line in older.stdout)
    next_step(newer, "saved")
    newer.kill()
    newer.wait()
    local = bucket.download("two", tmp_path)
    assert_holds(local, tf.train.load_variable(str(local), "global_step"), 3)


@pytest.mark.parametrize("kills", [20, pytest.param(200, marks=pytest.mark.full)])
def test_a_killed_trainer_loses_no_acknowledged_save(bucket, start_trainer, tmp_path, kills):
    folder = f"killed-{kills}"
    began = time.monotonic()
    finish(start_trainer(folder, 2, 0))
    # From the start of a process to the end of its second save.
    span = time.monotonic() - began
    chance = random.Random(kills)
    acknowledged = 2
    for life in range(1, kills + 1):
        trainer = start_trainer(folder, 10**6, life)
        # Most lives get as far as checking what they resumed. The others may die while they open.
        if life % 4 != 0:
            assert next_step(trainer, "resumed") >= acknowledged
        time.sleep(chance.uniform(0, span))
        trainer.kill()
        assert trainer.wait() == -signal.SIGKILL, trainer.stderr.read()
        for line in trainer.stdout:
            assert int(line.split()[1]) >= acknowledged
            acknowledged = int(line.split()[1])

    last = acknowledged + 4
    trainer = start_trainer(folder, last, 999)
    assert next_step(trainer, "resumed") >= acknowledged
    finish(trainer)
    local = bucket.download(folder, tmp_path)
    assert_holds(local, last, 999)
    # The reservations and the probes of dead jobs stay for a day.
    reserved = ".tfckpt-checkpoint.reserved-"
    lasting = (reserved, ".tfckpt-probe.")
    names = [path.name for path in local.iterdir() if not path.name.startswith(lasting)]
    left = {name.split(".data-")[0].removesuffix(".index") for name in names}
    assert left == {".tfckpt-checkpoint.ledger", "checkpoint", f"m-{last - 1}", f"m-{last}"}

    # MinIO lists the uploads of a whole key only.
    bucket.ask("POST", f"{folder}.control", {"uploads": ""})
    assert bucket.uploads(f"{folder}.control")
    counts = {1, 2} | {int(path.name.split("-")[2]) for path in local.glob(f"{reserved}*")}
    for step in range(1, last + 1):
        for count in counts:
            assert not bucket.uploads(f"{folder}/m-{step}.data-00000-of-{count:05}")


READ_A_RUN = """
import pickle, sys, tensorflow, tfckpt
steps = [info.step for info in tfckpt.list_checkpoints(sys.argv[1])]
with tfckpt.load_checkpoint(sys.argv[1]) as reader:
    tensors = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
pickle.dump((steps, tensors), sys.stdout.buffer)
"""


def test_c_resumes_from_a_bucket_and_python_reads_it_beside_tensorflow(bucket, program, tmp_path):
    from test_python import python

    url = bucket.url("from-c")
    for folder, last in [(url, "600"), (url, "700"), (tmp_path, "700")]:
        command = [program("example_pure_c"), folder, last]
        output = subprocess.run(command, env=bucket.env, check=True, stdout=subprocess.PIPE).stdout
        assert (b"resumed at step 600" in output) == ((folder, last) == (url, "700"))
    # A process reads a bucket's settings once, and each server has its own.
    with unittest.mock.patch.dict(os.environ, bucket.env, clear=True):
        steps, tensors = pickle.loads(python("-c", READ_A_RUN, url, check=True).stdout)
    assert steps == [500, 600, 700]
    assert_identical(tensors, load(tmp_path))
