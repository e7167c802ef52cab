"""What the tests of the tfckpt command share."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "data" / "tensorflow"

NUMPY_DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 "
    "complex64 complex128"
).split()
OTHER_DTYPES = (
    "bfloat16 float8_e5m2 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz "
    "int4 uint4 qint8 quint8 qint16 quint16 qint32 string"
).split()


def command_line(*arguments):
    return [Path(os.environ["TFCKPT_BUILD_DIR"]) / "bin" / "tfckpt", *map(str, arguments)]


def run(*arguments, status=0, **options):
    """Runs the command and checks its exit status. The outputs are bytes."""
    result = subprocess.run(command_line(*arguments), capture_output=True, **options)
    assert result.returncode == status, result.stderr
    return result


def report(*arguments, status=0):
    """The --json report, which must be ASCII and use none of Python's extensions."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    output = run(*arguments, "--json", status=status).stdout
    return json.loads(output.decode("ascii"), parse_constant=refuse)


def save(prefix, tensors):
    """Has TensorFlow write arrays or tensors as a checkpoint."""
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=[tf.convert_to_tensor(value) for value in tensors.values()],
    )
    return prefix


def load(prefix):
    """Has TensorFlow read a checkpoint."""
    reader = tf.train.load_checkpoint(str(prefix))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def random_bits(rng, dtype, shape):
    """An array of a NumPy dtype that may hold any bit pattern."""
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(size), dtype).reshape(shape)


def assert_identical(actual, expected):
    """Compares two dicts of arrays bit for bit."""
    assert sorted(actual) == sorted(expected)
    for name, want in expected.items():
        got, want = np.asarray(actual[name]), np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        if want.dtype == object:
            assert got.tolist() == want.tolist(), name
        else:
            assert got.tobytes() == want.tobytes(), name
