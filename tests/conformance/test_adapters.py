"""What the Eigen and libtorch examples save, and what DLPack exports, as TensorFlow reads it."""

import ctypes
import gzip
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

DATA = Path("/usr/share/datasets/fashion-mnist")


def run_example(name, directory, steps):
    """Gives what the example prints."""
    path = Path(os.environ["TFCKPT_BUILD_DIR"]) / "bin" / f"example_{name}"
    if not path.exists():
        pytest.skip(f"{path.name} is built only where its library is installed")
    command = [path, "--dir", directory, "--steps", str(steps)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def latest_tensors(directory):
    reader = tf.train.load_checkpoint(str(directory))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def test_tensorflow_sees_a_column_major_matrix_the_right_way_round(tmp_path):
    run_example("eigen", tmp_path, 300)
    tensors = latest_tensors(tmp_path)
    assert tensors["global_step"] == 300
    np.testing.assert_allclose(tensors["weights"], [[1, 2, 3], [4, 5, 6]], atol=1e-4)


def test_a_column_major_matrix_resumes_from_tensorflows_checkpoint(tmp_path):
    weights = np.float32([[11, 12, 13], [21, 22, 23]])
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.Variable(weights, name="weights")
        tf.compat.v1.Variable(0 * weights, name="weights/Momentum")
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.train.Saver().save(session, str(tmp_path / "model.ckpt"), global_step=7)

    heading, *rows = run_example("eigen", tmp_path, 7).splitlines()
    assert "step 7" in heading
    np.testing.assert_array_equal(np.loadtxt(rows), weights)


@pytest.fixture(scope="module")
def torch_run(tmp_path_factory):
    """The tensors after 40 steps in one go, and the accuracy that the example reports."""
    if not DATA.exists():
        pytest.skip("dataset-fashion-mnist is not installed")
    directory = tmp_path_factory.mktemp("straight")
    printed = run_example("libtorch", directory, 40)
    return latest_tensors(directory), float(re.search(r"accuracy: ([\d.]+)%", printed)[1])


def test_libtorch_resumes_to_the_same_bits(torch_run, tmp_path):
    straight, _ = torch_run
    run_example("libtorch", tmp_path, 20)
    halfway = latest_tensors(tmp_path)
    assert "resumed at step 20" in run_example("libtorch", tmp_path, 40)
    resumed = latest_tensors(tmp_path)

    assert resumed.keys() == straight.keys()
    for name, tensor in straight.items():
        assert np.asarray(resumed[name]).tobytes() == np.asarray(tensor).tobytes(), name
    counters = ["optimizer/state/conv1/weight/step", "net/norm1/num_batches_tracked"]
    for name in ["global_step", *counters]:
        assert (halfway[name], resumed[name]) == (20, 40)
    for name in ["net/conv1/weight", "net/norm2/running_var", "rng", "data_cursor"]:
        assert not np.array_equal(halfway[name], resumed[name]), name


def test_libtorchs_network_is_as_accurate_in_tensorflow(torch_run):
    tensors, reported = torch_run

    def idx(name, header_bytes):
        return np.frombuffer(gzip.decompress((DATA / name).read_bytes())[header_bytes:], np.uint8)

    x = np.float32(idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)) / 255
    for layer in "12":
        kernel = tensors[f"net/conv{layer}/weight"].transpose(2, 3, 1, 0)
        x = tf.nn.conv2d(x, kernel, 1, "VALID") + tensors[f"net/conv{layer}/bias"]
        statistics = ["running_mean", "running_var", "bias", "weight"]
        x = tf.nn.batch_normalization(
            x, *(tensors[f"net/norm{layer}/{s}"] for s in statistics), 1e-5
        )
        x = tf.nn.max_pool2d(tf.nn.relu(x), 2, 2, "VALID")
    features = x.numpy().transpose(0, 3, 1, 2).reshape(len(x), -1)
    logits = features @ tensors["net/output/weight"].T + tensors["net/output/bias"]

    accuracy = 100 * np.mean(logits.argmax(1) == idx("t10k-labels-idx1-ubyte.gz", 8))
    assert accuracy == pytest.approx(reported, abs=0.05)
    assert accuracy > 60


@pytest.mark.parametrize("first", [0, 1, 4])
def test_tensorflow_computes_with_a_dlpack_export(first):
    path = Path(os.environ["TFCKPT_BUILD_DIR"]) / "bin" / "libdlpack_exporter.so"
    if not path.exists():
        pytest.skip(f"{path.name} is built only where DLPack is installed")
    export_range = ctypes.CDLL(str(path)).export_range
    export_range.restype = ctypes.c_void_p
    make_capsule = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))
    for end in range(5, 900, 37):
        capsule = make_capsule(export_range(first, end), b"dltensor", None)
        tensor = tf.experimental.dlpack.from_dlpack(capsule)
        assert (tensor + tensor).numpy().tolist() == list(range(2 * first, 2 * end, 2))
