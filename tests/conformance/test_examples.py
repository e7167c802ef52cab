"""The first examples do what they say, as TensorFlow reads their checkpoints."""

import gzip
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

BIN = Path(os.environ.get("TFCKPT_BUILD_DIR", "build/release")).resolve() / "bin"
DATA = Path("/usr/share/datasets/fashion-mnist")
WEIGHTS = ["hidden/kernel", "hidden/bias", "output/kernel", "output/bias"]

needs_data = pytest.mark.skipif(not DATA.exists(), reason="dataset-fashion-mnist is not installed")


def example(name, *arguments, code=0, cwd=None):
    command = [BIN / f"example_{name}", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=300)
    assert result.returncode == code, result.stderr
    return result.stderr if code else result.stdout


def train(directory, steps, *arguments, code=0):
    return example("fashion_mnist", "--dir", directory, "--steps", steps, *arguments, code=code)


def bits(path):
    reader = tf.train.load_checkpoint(str(path))
    return {
        name: (shape, np.asarray(reader.get_tensor(name)).tobytes())
        for name, shape in reader.get_variable_to_shape_map().items()
    }


def write_idx(path, array):
    header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


@pytest.fixture
def tiny_data(tmp_path):
    """100 examples, so that an epoch ends inside most batches."""
    folder = tmp_path / "data"
    folder.mkdir()
    rng = np.random.default_rng(1)
    for part in ("train", "t10k"):
        write_idx(folder / f"{part}-images-idx3-ubyte.gz", rng.integers(256, size=(100, 28, 28)))
        write_idx(folder / f"{part}-labels-idx1-ubyte.gz", rng.integers(10, size=100))
    return folder


@needs_data
def test_20_steps_and_20_more_equal_40(tmp_path):
    train(tmp_path / "split", 20)
    halfway = bits(tmp_path / "split")
    assert "resumed at step 20" in train(tmp_path / "split", 40)
    train(tmp_path / "whole", 40)

    whole = bits(tmp_path / "whole")
    assert bits(tmp_path / "split") == whole
    assert tf.train.load_variable(str(tmp_path / "whole"), "global_step") == 40
    slots = [name + slot for name in WEIGHTS for slot in ("", "/Adam", "/Adam_1")]
    assert set(whole) == {*slots, "beta1_power", "beta2_power", "rng", "data_cursor", "global_step"}
    assert [name for name in whole if whole[name] == halfway[name]] == []


@needs_data
def test_the_saved_weights_have_the_printed_accuracy(tmp_path):
    printed = float(re.search(r"test accuracy: ([\d.]+)%", train(tmp_path, 600))[1])

    def read(name, header):
        return np.frombuffer(gzip.decompress((DATA / name).read_bytes()), np.uint8, offset=header)

    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784) / 255
    w1, b1, w2, b2 = (tf.train.load_variable(str(tmp_path), name) for name in WEIGHTS)
    guesses = (np.maximum(images @ w1 + b1, 0) @ w2 + b2).argmax(axis=1)
    accuracy = 100 * np.mean(guesses == read("t10k-labels-idx1-ubyte.gz", 8))
    assert accuracy == pytest.approx(printed, abs=0.05)
    assert accuracy > 80


def test_a_killed_run_resumes_to_the_same_bits(tmp_path, tiny_data):
    options = ["--data", tiny_data, "--save-every", "7"]
    command = [BIN / "example_fashion_mnist", "--dir", tmp_path / "killed", "--steps", "1000000"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as trainer:
        lines = [trainer.stdout.readline() for _ in range(3)]
        trainer.kill()
    assert trainer.returncode == -signal.SIGKILL
    assert lines[-1].startswith("step 21/")

    last = tf.train.load_variable(str(tmp_path / "killed"), "global_step") + 30
    assert "resumed at step" in train(tmp_path / "killed", last, *options)
    train(tmp_path / "whole", last, *options)
    assert bits(tmp_path / "killed") == bits(tmp_path / "whole")


def test_a_finished_run_is_left_alone(tmp_path, tiny_data):
    train(tmp_path / "run", 10, "--data", tiny_data)
    before = bits(tmp_path / "run")
    for steps in (10, 5):
        assert "nothing to train" in train(tmp_path / "run", steps, "--data", tiny_data)
    assert bits(tmp_path / "run") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--dir is required"),
        (["--dir"], "--dir needs a value"),
        (["--dir", "--steps", "3"], "--dir needs a value"),
        (["--dir=d", "--steps=ten"], '--steps takes a whole number of at least 0, not "ten"'),
        (["--dir=d", "--steps", "-1"], "--steps takes a whole number"),
        (["--dir=d", "--save-every=0"], "--save-every takes a whole number of at least 1"),
        (["--dir=d", "--step=1"], "unknown option --step"),
    ],
)
def test_a_bad_command_line_is_explained(tmp_path, arguments, message):
    assert message in example("fashion_mnist", *arguments, code=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "dataset-fashion-mnist"),
        (lambda path: path.write_bytes(path.read_bytes()[:40]), "cannot read"),
        (lambda path: path.write_text("<html>Not found</html>"), "not an IDX file"),
        (lambda path: path.write_bytes(struct.pack(">2I", 0x801, 2**32 - 1)), "its header says"),
        (lambda path: write_idx(path, np.zeros(99)), "99 labels"),
        (lambda path: write_idx(path, np.full(100, 10)), "the label 10"),
    ],
)
def test_bad_data_is_named(tmp_path, tiny_data, damage, message):
    labels = tiny_data / "train-labels-idx1-ubyte.gz"
    damage(labels)
    error = train(tmp_path / "run", 1, "--data", tiny_data, code=1)
    assert message in error
    assert str(labels) in error
    assert not (tmp_path / "run").exists()


def test_minimal_saves_its_last_step(tmp_path):
    example("minimal", cwd=tmp_path)
    run = str(tmp_path / "runs/minimal")
    assert tf.train.latest_checkpoint(run) == f"{run}/model.ckpt-10000"
    kernel = tf.train.load_variable(run, "dense/kernel")
    np.testing.assert_allclose(kernel, np.ones((784, 10)), atol=0.05)


def test_partial_restore_takes_the_hidden_layer_and_names_the_rest(tmp_path, tiny_data):
    train(tmp_path / "run", 1, "--data", tiny_data)
    report = example("partial_restore", "--from", tmp_path / "run")
    assert "restored: 2\n" in report
    for name in ("output/kernel", "output/bias", "output/temperature"):
        assert name in report
