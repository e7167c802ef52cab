"""`tfckpt inspect` prints what TensorFlow's inspect_checkpoint prints."""

import contextlib
import io

import numpy as np
import pytest
import tensorflow as tf
from command import FIXTURES, NUMPY_DTYPES, OTHER_DTYPES, random_bits, run, save
from tensorflow.python.tools import inspect_checkpoint

SHAPES = [(), (), (), (1,), (7,), (40,), (3, 5), (2, 1, 3), (2, 2, 2, 9), (0,), (2, 0, 3)]
LARGE_SHAPES = [(1001,), (40, 30), (7, 6, 30)]
SPECIAL = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-4, 1e8, 1e16, 0.5, 1000, 99999992, 9.9999999]


def random_reals(rng, shape):
    """Numbers in the ranges where NumPy changes its notation, rounding or padding."""
    values = [
        lambda: rng.normal(size=shape),
        lambda: rng.uniform(0.1, 10, shape) * 10.0 ** rng.integers(-6, 18),
        lambda: np.round(rng.normal(size=shape) * 100, rng.integers(0, 4)),
        lambda: rng.integers(-2000, 2000, shape) / 2.0 ** rng.integers(0, 12),
        lambda: rng.normal(size=shape) * 10.0 ** rng.integers(-120, 120, shape),
        lambda: 2.0 ** rng.integers(-30, 30, shape),
    ][rng.integers(6)]()
    return np.where(rng.random(shape) < rng.choice([0, 0, 0.3]), rng.choice(SPECIAL, shape), values)


def random_tensor(rng, name, shape):
    dtype = tf.as_dtype(name)
    if name == "string":
        alphabet = np.frombuffer(b"abc '\"\\\n\t\r\0\x7f\xff", np.uint8)
        strings = [rng.choice(alphabet, rng.integers(12)).tobytes() for _ in np.ndindex(shape)]
        return tf.reshape(tf.constant(strings, tf.string), shape)
    if name.startswith("q"):
        return tf.bitcast(random_bits(rng, name[1:], shape), dtype)
    if name.endswith("int4"):
        return rng.integers(0, 16, shape).astype(dtype.as_numpy_dtype)
    if name == "bool":
        return random_bits(rng, name, shape)
    if "int" in name:
        return np.asarray(random_bits(rng, name, shape) >> int(rng.integers(8 * dtype.size)))
    with np.errstate(all="ignore"):
        values = random_reals(rng, shape).astype(dtype.as_numpy_dtype)
        if dtype.is_complex:
            values.imag = random_reals(rng, shape)
    return values


def assert_prints_like_tensorflow(prefix, options=()):
    expected = io.StringIO()
    with np.printoptions(), contextlib.redirect_stdout(expected):
        for option in options:
            inspect_checkpoint.parse_numpy_printoption(option)
        inspect_checkpoint.print_tensors_in_checkpoint_file(str(prefix), "", True)
    actual = run("inspect", f"--file_name={prefix}", "--all_tensors", "--printoptions", *options)
    tensors = actual.stdout.decode().split("tensor: ")
    for got, want in zip(tensors, expected.getvalue().split("tensor: "), strict=True):
        assert got == want


def random_checkpoint(prefix, seed):
    rng = np.random.default_rng(seed)
    tensors = {}
    for name in NUMPY_DTYPES + OTHER_DTYPES + ["float16", "float32", "float64"] * 3:
        for shape in [*SHAPES, LARGE_SHAPES[rng.integers(len(LARGE_SHAPES))]]:
            tensors[f"{name}/{len(tensors)}"] = random_tensor(rng, name, shape)
    return save(prefix, tensors)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["precision=3"],
        ["precision=0", "linewidth=20"],
        ["precision=20", "linewidth=200"],
        ["suppress=True", "precision=5"],
        ["threshold=5", "edgeitems=1"],
        ["threshold=0", "edgeitems=0", "linewidth=1"],
        ["floatmode=fixed", "precision=4", "sign=+"],
        ["floatmode=unique", "sign= "],
        ["floatmode=maxprec_equal", "nanstr=not a number", "infstr=oo", "legacy=False"],
    ],
    ids=lambda options: ",".join(options) or "default",
)
def test_random_tensors_of_every_dtype(tmp_path, options):
    seed = list(" ".join(options).encode())
    assert_prints_like_tensorflow(random_checkpoint(tmp_path / "m", seed), options)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(60))
def test_random_tensors_with_random_options(tmp_path, seed):
    rng = np.random.default_rng(seed)
    choices = {
        "precision": range(20),
        "threshold": [0, 10, 1000, 5000],
        "edgeitems": range(6),
        "linewidth": range(1, 130),
        "suppress": ["true", "false"],
        "sign": ["-", "+", " "],
        "floatmode": ["fixed", "unique", "maxprec", "maxprec_equal"],
    }
    options = [f"{key}={rng.choice(values)}" for key, values in choices.items() if rng.integers(2)]
    assert_prints_like_tensorflow(random_checkpoint(tmp_path / "m", seed), options)


@pytest.mark.full
def test_every_float16(tmp_path):
    values = np.arange(0x7C01, dtype=np.uint16).view(np.float16)
    prefix = save(tmp_path / "m", {f"{i:05}": value for i, value in enumerate(values)})
    assert_prints_like_tensorflow(prefix)


def test_powers_of_two_whose_neighbours_are_unevenly_spaced(tmp_path):
    ranges = {"float16": (-24, 16), "float32": (-149, 128), "float64": (-200, 200)}
    tensors = {
        f"{dtype}/{power}": np.asarray(2.0**power, dtype)
        for dtype, powers in ranges.items()
        for power in range(*powers)
    }
    assert_prints_like_tensorflow(save(tmp_path / "m", tensors))


@pytest.mark.parametrize("case", ["dtypes", "scalars_empty", "strings", "odd_names", "object_adam"])
def test_fixtures(case):
    (index,) = (FIXTURES / case).glob("*.index")
    assert_prints_like_tensorflow(index.with_suffix(""))


@pytest.mark.parametrize("pattern", [r"\d+/bias", "^net/(?!layers)", "(?i)slot", "nothing", ""])
def test_count_exclude_pattern(capsys, pattern):
    prefix = str(FIXTURES / "object_adam" / "ckpt-1")
    inspect_checkpoint.print_tensors_in_checkpoint_file(prefix, "", False, False, pattern)
    actual = run("inspect", "--file_name", prefix, f"--count_exclude_pattern={pattern}")
    assert actual.stdout.decode() == capsys.readouterr().out
