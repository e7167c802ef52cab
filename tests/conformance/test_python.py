"""The Python package, around this build's C library, in one process with TensorFlow."""

import gc
import hashlib
import math
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from command import FIXTURES, ROOT, assert_identical, report, run, save
from test_fixtures import CASES, expected

PACKAGE = Path(os.environ["TFCKPT_BUILD_DIR"]) / "python"
sys.path[:0] = [str(PACKAGE), str(ROOT / "scripts")]
import environments  # noqa: E402
import tfckpt  # noqa: E402
from tfckpt import errors  # noqa: E402

BASIC = FIXTURES / "basic" / "model"


def python(*arguments, interpreter=sys.executable, **options):
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([interpreter, "-B", *map(str, arguments)], env=environment, **options)


def tensors_at(path):
    with tfckpt.load_checkpoint(path) as reader:
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


@pytest.mark.parametrize("case", CASES)
def test_every_call_gives_what_tensorflows_does(case):
    prefix = case / expected(case)["prefix"]
    ours, theirs = tfckpt.load_checkpoint(prefix), tf.train.load_checkpoint(prefix)
    assert tfckpt.list_variables(prefix) == tf.train.list_variables(prefix)
    assert ours.get_variable_to_shape_map() == theirs.get_variable_to_shape_map()
    # For a partitioned variable TensorFlow prints its slices' keys instead, or in V1 their number.
    text = re.sub(rb", \d+ slices", b"", theirs.debug_string())
    slices = re.match(rb"(\0.*? \(DT_\w+\) \[[\d,]*\]\n)*", text, re.DOTALL)[0]
    lines = ours.debug_string().split(b"\n")
    keys = [b"\0" + line.split(b" (DT_")[0].replace(b"\0", b"\0\xff") + b"\0\1" for line in lines]
    whole = [line for line, key in zip(lines, keys, strict=True) if key not in slices]
    assert sorted(whole) == sorted(text.removeprefix(slices).split(b"\n"))

    dtypes = ours.get_variable_to_dtype_map()
    assert dtypes == theirs.get_variable_to_dtype_map()
    for name, dtype in theirs.get_variable_to_dtype_map().items():
        for spelling in (name, name.encode(), f"{name}:0", f"{name}\0"):
            assert ours.has_tensor(spelling) == theirs.has_tensor(spelling), spelling
        kinds = ["is_bool", "is_complex", "is_floating", "is_integer", "is_quantized"]
        for field in ["name", "as_datatype_enum", *kinds]:
            assert getattr(dtypes[name], field) == getattr(dtype, field), (name, field)
        assert (str(dtypes[name]), hash(dtypes[name])) == (str(dtype), hash(dtype))
        got = ours.get_tensor(name)
        if dtype == tf.variant:  # TensorFlow refuses it.
            assert all(isinstance(element, bytes) for element in np.ravel(got))
            continue
        try:
            want = theirs.get_tensor(name)
        except tf.errors.UnimplementedError:  # Its reader lacks some dtypes of V1.
            assert hashlib.sha256(got).hexdigest() == expected(case)["tensors"][name]["sha256"]
            continue
        assert type(got) is type(want), name
        assert_identical({name: got}, {name: want})


@pytest.mark.parametrize("case", CASES)
def test_the_state_file_reads_as_in_tensorflow(case):
    theirs, ours = tf.train.get_checkpoint_state(case), tfckpt.get_checkpoint_state(case)
    assert (ours is None) == (theirs is None)
    # Where TensorFlow finds none, as in a run that was moved, tfckpt may.
    if latest := tf.train.latest_checkpoint(case):
        assert tfckpt.latest_checkpoint(case) == latest
        assert ours._asdict() == {field: getattr(theirs, field) for field in ours._fields}


def test_a_dtype_serves_numpy():
    dtypes = tfckpt.load_checkpoint(FIXTURES / "dtypes").get_variable_to_dtype_map()
    assert np.zeros(1, dtypes["bfloat16"]).dtype == ml_dtypes.bfloat16
    assert dtypes["float16"].as_numpy_dtype is np.float16
    for same in (np.float32, np.dtype("f4"), "float32", tf.float32):
        assert dtypes["float32"] == same
        assert dtypes["float64"] != same
    assert dtypes["qint8"] != np.int8
    assert dtypes["float64"] != None  # noqa: E711  NumPy takes None for float64.


def test_other_formats_and_types_that_tensorflow_lacks(tmp_path):
    arrays = {"w": np.arange(6, dtype="f4").reshape(2, 3), "n": np.array(7)}
    (tmp_path / "model").mkdir()
    safetensors.numpy.save_file(arrays, tmp_path / "model/model.safetensors", {"format": "pt"})
    np.savez_compressed(tmp_path / "a.npz", n=arrays["n"], w=np.asfortranarray(arrays["w"]))
    for path in ("model", "model/model.safetensors", "a.npz"):
        assert_identical(tensors_at(tmp_path / path), arrays)
    reader = tfckpt.load_checkpoint(tmp_path / "model")
    assert (reader.metadata(), reader.step()) == ({"format": "pt"}, None)

    scales = {"s": np.array([0.5, 4], ml_dtypes.float8_e8m0fnu)}
    header = b'{"s":{"dtype":"F8_E8M0","shape":[2],"data_offsets":[0,2]}}'
    path = tmp_path / "scales.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + scales["s"].tobytes())
    assert_identical(tensors_at(path), scales)


def test_a_tensor_that_cannot_be_read_is_named_with_its_file_and_type(tmp_path):
    np.savez(tmp_path / "a.npz", when=np.array([1], "M8[s]"))
    reader = tfckpt.load_checkpoint(tmp_path / "a.npz")
    with pytest.raises(NotImplementedError) as raised:
        reader.get_tensor("when")
    assert all(part in str(raised.value) for part in ("a.npz", '"when"', "M8"))


def test_a_forked_child_reads_with_its_parents_reader(tmp_path):
    """As the workers of a data loader do. The tensor is large enough for several threads."""
    np.savez(tmp_path / "a.npz", w=np.ones(1 << 23, "f4"))
    script = """if True:
        import os, sys, tfckpt
        reader = tfckpt.load_checkpoint(sys.argv[1])
        reader.get_tensor("w")
        if os.fork():
            assert os.wait()[1] == 0
        print(reader.get_tensor("w").all())"""
    result = python("-c", script, tmp_path / "a.npz", timeout=120)
    assert result.stdout.split() == [b"True", b"True"], result.stderr


def test_a_slice_is_that_part_of_the_whole(tmp_path):
    arrays = {
        "w": np.arange(12).reshape(3, 4),
        "s": np.array([[b"a\0", b""], [b"c", b"d"]], object),
    }
    reader = tfckpt.load_checkpoint(save(tmp_path / "m", arrays))
    for name, array in arrays.items():
        assert reader.get_slice(name, (0, 1), np.array([2, 1])).tolist() == array[:2, 1:2].tolist()
    for start, shape in [([0], [1]), ([2, 0], [2, 4]), ([-1, 0], [1, 1]), ([2**64, 0], [1, 1])]:
        with pytest.raises(ValueError, match="not inside tensor 'w'"):
            reader.get_slice("w", start, shape)


def test_failures_raise_what_fits(tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing"):
        tfckpt.load_checkpoint(tmp_path / "nothing")
    for module in (tf.train, tfckpt):
        with pytest.raises(ValueError):
            module.load_checkpoint(tmp_path)
        assert module.latest_checkpoint(tmp_path) is None
        assert module.latest_checkpoint(tmp_path / "nothing") is None
        with pytest.raises(TypeError):
            module.load_checkpoint(BASIC).get_tensor(3)
    with pytest.raises(KeyError, match='"weights"') as raised:
        tfckpt.load_variable(BASIC, "weight")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, errors.NotFoundError)
    assert (copy.error_code, str(copy)) == (tf.errors.NOT_FOUND, raised.value.message)
    assert str(errors.NotFoundError()) == ""
    with pytest.raises(KeyError):
        tfckpt.load_variable(BASIC, "weights\0more")
    with pytest.raises(ValueError, match="NUL"):
        tfckpt.load_checkpoint(f"{BASIC}\0more")

    prefix = save(tmp_path / "m", {"a": np.ones(2), "b": np.ones(2)})
    with open(f"{prefix}.data-00000-of-00001", "r+b") as file:
        file.write(b"x")
    with tfckpt.load_checkpoint(prefix) as reader:
        with pytest.raises(errors.DataLossError, match='"a"'):
            reader.get_tensor("a")
        assert reader.get_tensor("b").tolist() == [1, 1]
    with pytest.raises(ValueError, match="closed"):
        reader.get_tensor("b")


def test_paths_and_names_need_not_be_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    prefix = save(tmp_path / "plain/m", {b"\xff": np.int32(3)})
    prefix.parent.rename(folder)
    for path in (folder / "m", os.fsencode(folder / "m")):
        ((name, shape),) = tfckpt.list_variables(path)
        assert (tfckpt.load_variable(path, name), shape) == (3, [])
    assert tfckpt.load_checkpoint(folder / "m").prefix == str(folder / "m")


def test_an_array_is_the_callers_and_a_reader_gives_its_files_back():
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    array = tfckpt.load_checkpoint(BASIC).get_tensor("weights")
    assert len(os.listdir("/dev/fd")) == before
    assert array.flags.owndata and array.flags.writeable


def test_other_threads_run_during_a_read(tmp_path):
    ones = np.ones(1 << 24, "f4")
    reader = tfckpt.load_checkpoint(save(tmp_path / "m", {"w": ones}))
    turns, done = [], threading.Event()

    def take_turns():
        while not done.wait(0.0005):
            turns.append(None)

    # Python then never takes the GIL from a thread, so only a call that releases it gives a turn.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=take_turns)
    thread.start()
    try:
        before = len(turns)
        arrays = [reader.get_tensor("w") for _ in range(3)]
        assert len(turns) > before
    finally:
        sys.setswitchinterval(interval)
        done.set()
        thread.join()
    with ThreadPoolExecutor(3) as pool:
        arrays = pool.map(reader.get_tensor, ["w"] * 3)
    assert all(np.array_equal(array, ones) for array in arrays)


@pytest.fixture
def c_run(program, tmp_path):
    """A run of the example in C."""
    subprocess.run([program("example_pure_c"), tmp_path / "run", "1200"], check=True)
    return tmp_path / "run"


def test_the_history_is_that_of_the_command(c_run):
    run("annotate", c_run, 500, "bleu=0.1", "--pin")
    Path(c_run / "model.ckpt-1000.data-00000-of-00001").unlink()
    history = tfckpt.list_checkpoints(c_run)
    assert [info.step for info in history] == [500, 1000, 1200]
    assert [info._asdict() for info in history] == report("history", c_run)["checkpoints"]
    assert history[0].pinned and history[1].error and math.isfinite(history[2].metrics["loss"])
    assert tfckpt.best_checkpoint(c_run, "loss") == history[2].prefix
    assert tfckpt.best_checkpoint(c_run, "loss", highest=True) == history[0].prefix
    assert tfckpt.load_checkpoint(c_run).step() == tf.train.load_variable(c_run, "global_step")


def test_the_iterator_follows_a_run_and_warnings_reach_logging(c_run, caplog):
    answers = [False, True]
    checkpoints = tfckpt.checkpoints_iterator(c_run, timeout=0, timeout_fn=lambda: answers.pop(0))
    assert next(checkpoints) == f"{c_run}/model.ckpt-1200"
    Path(c_run / "model.ckpt-1200.data-00000-of-00001").write_bytes(b"")
    assert list(checkpoints) == [f"{c_run}/model.ckpt-1000"]
    assert not answers
    assert any(r.name == "tfckpt" and "model.ckpt-1200" in r.message for r in caplog.records)

    shutil.move(c_run / "checkpoint", c_run / "other")
    assert tfckpt.get_checkpoint_state(c_run) is None
    assert tfckpt.get_checkpoint_state(c_run, "other").model_checkpoint_path.endswith("-1200")


def test_the_command_comes_with_it():
    assert python("-m", "tfckpt", "ls", BASIC).stdout == run("ls", BASIC).stdout
    assert python("-m", "tfckpt", "no-such-command").returncode == 2
    assert f'version = "{tfckpt.__version__}"' in (ROOT / "python/pyproject.toml").read_text()
    read_end, write_end = os.pipe()
    os.close(read_end)
    assert python("-m", "tfckpt", "ls", BASIC, stdout=write_end).returncode == -signal.SIGPIPE
    os.close(write_end)


@pytest.mark.parametrize("order", ["tfckpt, tensorflow", "tfckpt, torch", "torch, tfckpt"])
def test_it_works_beside_a_framework(order):
    """This file itself imports TensorFlow first."""
    interpreter, total = sys.executable, "tensorflow.reduce_sum(weights)"
    if "torch" in order:
        total = "torch.from_numpy(weights).sum()"
        try:
            interpreter = environments.transformers_python()
        except environments.NotInstalled as error:
            (pytest.fail if "CI" in os.environ else pytest.skip)(str(error))
    script = f"import {order}; weights = tfckpt.load_variable({str(BASIC)!r}, 'weights')"
    result = python("-c", f"{script}; print(float({total}))", interpreter=interpreter)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) == pytest.approx(tf.train.load_variable(BASIC, "weights").sum())
