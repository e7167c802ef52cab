"""Every dtype of the public header against TensorFlow's own list."""

import random
import re

import numpy as np
import pytest
import tensorflow as tf
from command import ROOT, run, save
from driver import Value
from tensorflow.core.framework import types_pb2
from tensors import DTYPES, tf_load

HEADER = (ROOT / "include" / "tfckpt" / "dtype.h").read_text()
NUMBERS = {
    name.lower(): int(number) for name, number in re.findall(r"^  k(\w+) = (\d+),", HEADER, re.M)
}
LACKING = ["int2", "uint2", "float4_e2m1fn", "float8_e8m0fnu"]
# Those of them that this TensorFlow has, if it is later than 2.19.
ADDED_LATER = [dtype for dtype in LACKING if hasattr(types_pb2, f"DT_{dtype.upper()}")]
VALUES = {dtype: Value(dtype, (2, 2), bytes([0, 1, 2, 3])) for dtype in LACKING}
AS_BYTES = {name: value._replace(dtype="uint8") for name, value in VALUES.items()}


def test_every_number_is_tensorflows_or_is_never_stored():
    theirs = {"invalid": types_pb2.DT_INVALID}
    for dtype in [*DTYPES, "variant", *ADDED_LATER]:
        theirs[dtype.replace("_", "")] = tf.as_dtype(dtype).as_datatype_enum
    lacking = {dtype.replace("_", "") for dtype in LACKING if dtype not in ADDED_LATER}
    assert {name: number for name, number in NUMBERS.items() if name not in lacking} == theirs
    in_tensorflow = {number for number in types_pb2.DataType.values() if number < 100}
    assert in_tensorflow == {*theirs.values(), types_pb2.DT_RESOURCE}
    assert NUMBERS["float8e8m0fnu"] == 34


@pytest.mark.parametrize("dtype", ADDED_LATER)
def test_what_a_later_tensorflow_writes_is_read(tfckpt, tmp_path, dtype):
    array = np.frombuffer(VALUES[dtype].data, tf.as_dtype(dtype).as_numpy_dtype).reshape(2, 2)
    assert tfckpt.read(save(tmp_path / "m", {dtype: array})) == {dtype: VALUES[dtype]}


def test_tensorflow_reads_the_bytes_and_tfckpt_the_type(tfckpt, tmp_path):
    tfckpt.bind(VALUES)
    tfckpt.write("m")
    run("copy", tmp_path / "m", tmp_path / "copied")
    # TensorFlow rewrites every entry when it merges.
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=[str(tmp_path / "m")],
        destination_prefix=str(tmp_path / "merged"),
        delete_old_dirs=False,
    )
    for name in ["copied", "merged"]:
        assert tf_load(tmp_path / name) == AS_BYTES
        assert tfckpt.read(name) == VALUES


@pytest.mark.parametrize("dtype", LACKING)
def test_slices_keep_their_type(tfckpt, tmp_path, dtype):
    for row in range(2):
        tfckpt.bind_slice(
            "w", (2, 2), (row, 0), Value(dtype, (1, 2), bytes([2 * row, 2 * row + 1]))
        )
    tfckpt.write("m")
    assert tf_load(tmp_path / "m") == {"w": AS_BYTES[dtype]}
    assert tfckpt.read("m") == {"w": VALUES[dtype]}


def test_safetensors_keeps_the_type(tfckpt, tmp_path):
    values = {"scale": Value("float8_e8m0fnu", (9,), random.Random(0).randbytes(9))}
    tfckpt.bind(values)
    tfckpt.write("m")
    run("convert", tmp_path / "m", tmp_path / "m.safetensors")
    run("convert", tmp_path / "m.safetensors", tmp_path / "back")
    assert b"F8_E8M0" in (tmp_path / "m.safetensors").read_bytes()
    assert tfckpt.read("back") == values
    assert tf_load(tmp_path / "back")["scale"].data == values["scale"].data


def test_graphs_have_variables_of_bytes(tfckpt, tmp_path):
    tfckpt.bind(VALUES)
    tfckpt.open(tmp_path / "m", write_meta_graph=True, write_object_graph=True)
    prefix = tfckpt.save(1)
    tfckpt.call("export", "model")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        restored = {v.op.name: session.run(v).tobytes() for v in tf.compat.v1.global_variables()}
    variables = {name: tf.Variable(tf.zeros([2, 2], tf.uint8)) for name in VALUES}
    tf.train.Checkpoint(**variables).read(prefix).expect_partial()
    exported = tf.saved_model.load(str(tmp_path / "model"))
    for name, value in VALUES.items():
        assert restored[name] == value.data
        assert variables[name].numpy().tobytes() == value.data
        assert getattr(exported, name).numpy().tobytes() == value.data
        assert tfckpt.tensor(prefix, name) == value


def test_what_release_0_1_wrote_is_read_and_can_be_mended(tfckpt, tmp_path):
    stored = ROOT / "tests" / "data" / "dtypes" / "release_0.1"
    assert tfckpt.read(stored) == VALUES
    run("copy", stored, tmp_path / "mended")
    assert tf_load(tmp_path / "mended") == AS_BYTES
    assert tfckpt.read("mended") == VALUES
