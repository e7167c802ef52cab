"""Seeded random checkpoints, written by one side and read by the other."""

import itertools
import random
import struct

import numpy as np
import pytest
import tensorflow as tf
from driver import LibraryError, Value
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c
from tensorflow.core.protobuf import tensor_bundle_pb2
from tensors import (
    DTYPES,
    SLICEABLE_DTYPES,
    V1_DTYPES,
    as_array,
    as_tensor,
    cut_out,
    random_tiling,
    random_value,
    random_values,
    slice_spec,
    split_strings,
    tf_load,
    tf_restore,
    tf_save,
    value_of,
)


def assert_same_files(folder):
    for ending in [".data-00000-of-00001", ".index"]:
        assert (folder / f"ours{ending}").read_bytes() == (folder / f"theirs{ending}").read_bytes()


def assert_same_as_tensorflows(tfckpt, folder, values):
    tf_save(folder / "theirs", values)
    tfckpt.bind(values)
    tfckpt.write("ours")
    assert_same_files(folder)
    assert tfckpt.read("theirs") == values


@pytest.mark.parametrize("seed", range(20))
def test_files_equal_tensorflows_byte_for_byte(tfckpt, tmp_path, seed):
    rng = random.Random(seed)
    assert_same_as_tensorflows(
        tfckpt, tmp_path, random_values(rng, rng.choice([1, 15, 16, 17, 90]))
    )


@pytest.mark.parametrize("longest", [1000, 65536])
def test_an_index_of_many_blocks_equals_tensorflows(tfckpt, tmp_path, longest):
    rng = random.Random(longest)
    # Neighbours differ by one at some block boundaries and by more at others.
    names = [
        "".join(rng.choices("abd", k=rng.randint(1, longest))) for _ in range(3_000_000 // longest)
    ]
    value = random_value(rng, "int8", [2])
    assert_same_as_tensorflows(tfckpt, tmp_path, dict.fromkeys(names, value))
    assert (tmp_path / "ours.index").stat().st_size > 4 * 262144


def test_large_tensors_equal_tensorflows(tfckpt, tmp_path):
    rng = random.Random(0)
    values = {
        "odd": random_value(rng, "uint8", [3]),
        "numbers": random_value(rng, "float32", [1025, 2049]),
        "many strings": random_value(rng, "string", [100, 200]),
        "long string": value_of(rng.randbytes(1_000_000)),
    }
    assert_same_as_tensorflows(tfckpt, tmp_path, values)


@pytest.mark.parametrize(
    ("alignment", "max_shard_bytes"), [(1, 0), (64, 0), (1, 500), (4096, 9000)]
)
def test_tensorflow_reads_every_dtype(tfckpt, tmp_path, alignment, max_shard_bytes):
    rng = random.Random(alignment)
    shapes = [(), (0,), (3, 0, 2), (5, 7)]
    values = {f"{d}/{s}": random_value(rng, d, s) for d, s in itertools.product(DTYPES, shapes)}
    tfckpt.bind(values)
    tfckpt.write("m", alignment, max_shard_bytes)
    assert (len(list(tmp_path.glob("m.data-*"))) > 1) == (max_shard_bytes > 0)
    assert tf_load(tmp_path / "m") == values


def test_a_checkpoint_without_tensors_is_valid(tfckpt, tmp_path):
    tfckpt.write("m")
    assert tf.train.list_variables(str(tmp_path / "m")) == []


def test_a_variant_passes_through_unchanged(tfckpt, tmp_path):
    iterator = iter(tf.data.Dataset.range(10))
    next(iterator)
    tfckpt.bind(tfckpt.read(tf.train.Checkpoint(data=iterator).write(str(tmp_path / "theirs"))))
    assert "variant" in [value.dtype for value in tfckpt.values().values()]
    tfckpt.write("ours")

    resumed = iter(tf.data.Dataset.range(10))
    tf.train.Checkpoint(data=resumed).read(str(tmp_path / "ours")).assert_consumed()
    assert next(resumed) == 1


def random_partition(rng, dtypes):
    shape = rng.choice([(9000,), (70, 130), (5, 6, 7), (3, 1, 4, 5)])
    whole = random_value(rng, rng.choice(dtypes), shape)
    boxes = random_tiling(rng, [0] * len(shape), shape, 4)
    rng.shuffle(boxes)
    return whole, boxes


def tf_slice_arguments(name, whole, boxes):
    specs = [slice_spec(whole.shape, *box) for box in boxes]
    return [name] * len(boxes), specs, [as_tensor(cut_out(whole, *box)) for box in boxes]


@pytest.mark.parametrize("seed", range(12))
def test_slices_equal_tensorflows_and_any_box_reads_alike(tfckpt, tmp_path, seed):
    rng = random.Random(seed)
    whole, boxes = random_partition(rng, SLICEABLE_DTYPES)
    name = "part\0itioned"
    names, specs, tensors = tf_slice_arguments(name, whole, boxes)
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "theirs"), tensor_names=names, shape_and_slices=specs, tensors=tensors
    )
    for start, shape in boxes:
        tfckpt.bind_slice(name, whole.shape, start, cut_out(whole, start, shape))
    tfckpt.write("ours")

    if len(boxes) > 1:
        assert_same_files(tmp_path)
    assert tf_load(tmp_path / "ours") == tfckpt.read("theirs") == {name: whole}
    for box in random_tiling(rng, [0] * len(whole.shape), whole.shape, 3):
        theirs = tf_restore(tmp_path / "ours", name, whole.dtype, slice_spec(whole.shape, *box))
        assert tfckpt.tensor("theirs", name, *box) == theirs == cut_out(whole, *box)


def test_an_empty_slice_and_a_covering_one_are_stored_whole(tfckpt, tmp_path):
    whole = random_value(random.Random(0), "float16", (4, 3))
    tfckpt.bind_slice("w", whole.shape, (0, 0), Value("float16", (0, 3), b""))
    tfckpt.bind_slice("w", whole.shape, (0, 0), whole)
    tfckpt.write("m")
    assert tf_load(tmp_path / "m") == {"w": whole}


def test_a_box_reads_although_slices_elsewhere_were_never_saved(tfckpt, tmp_path):
    whole = random_value(random.Random(0), "string", (6, 2))
    names, specs, tensors = tf_slice_arguments("w", whole, [((0, 0), (2, 2)), ((2, 0), (2, 2))])
    prefix = str(tmp_path / "m")
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=specs, tensors=tensors)
    assert tfckpt.tensor("m", "w", (1, 1), (3, 1)) == cut_out(whole, (1, 1), (3, 1))
    with pytest.raises(LibraryError, match='"w"'):
        tfckpt.tensor("m", "w")


def tf_save_v1(path, names, specs, tensors):
    tf.raw_ops.SaveSlices(
        filename=str(path), tensor_names=names, shapes_and_slices=specs, data=tensors
    )


@pytest.mark.parametrize("seed", range(3))
def test_reads_v1(tfckpt, tmp_path, seed):
    rng = random.Random(seed)
    values = random_values(rng, 100, V1_DTYPES)
    # Blocks that are streamed, with elements that straddle the buffer's end.
    for dtype in V1_DTYPES[seed::3]:
        values[f"large/{dtype}"] = random_value(
            rng, dtype, [9_000 if dtype == "string" else 170_001]
        )
    tensors = [as_tensor(value) for value in values.values()]
    tf_save_v1(tmp_path / "m", list(values), [""] * len(values), tensors)
    assert tfckpt.read("m") == values


@pytest.mark.parametrize("seed", range(8))
def test_reads_any_box_of_v1_slices_in_several_files(tfckpt, tmp_path, seed):
    rng = random.Random(seed)
    whole, boxes = random_partition(rng, V1_DTYPES)
    count = min(3, len(boxes))
    for shard in range(count):
        arguments = tf_slice_arguments("w", whole, boxes[shard::count])
        tf_save_v1(tmp_path / f"m-{shard:05}-of-{count:05}", *arguments)
    assert tfckpt.read(tmp_path) == {"w": whole}
    for box in random_tiling(rng, [0] * len(whole.shape), whole.shape, 3):
        assert tfckpt.tensor("m", "w", *box) == cut_out(whole, *box)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def table(entries):
    """A table of one data block, with a restart at its first entry only."""
    file = bytearray()

    def block(pairs):
        contents = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in pairs)
        contents += struct.pack("<II", 0, 1)
        handle = varint(len(file)) + varint(len(contents))
        file.extend(contents + b"\0" + struct.pack("<I", masked_crc32c(contents + b"\0")))
        return handle

    data = block(sorted(entries.items()))
    handles = block([]) + block([(b"\xff", data)])
    return bytes(file) + handles.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def big_endian_bytes(value):
    """What is stored, and what the checksum covers."""
    if value.dtype != "string":
        return [as_array(value).byteswap().tobytes()] * 2
    elements = split_strings(value.data)
    lengths = np.array([len(element) for element in elements], ">u4").tobytes()
    rest = struct.pack(">I", masked_crc32c(lengths)) + b"".join(elements)
    return b"".join(varint(len(element)) for element in elements) + rest, lengths + rest


def test_reads_a_big_endian_bundle_as_tensorflow_does(tfckpt, tmp_path):
    rng = random.Random(0)
    dtypes = ["bool", "int16", "float16", "float32", "uint64", "complex64", "complex128", "string"]
    values = {dtype: random_value(rng, dtype, (3, 5)) for dtype in dtypes}
    header = tensor_bundle_pb2.BundleHeaderProto(num_shards=1, endianness="BIG")
    entries, data = {b"": header.SerializeToString()}, b""
    for name, value in values.items():
        stored, covered = big_endian_bytes(value)
        entries[name.encode()] = tensor_bundle_pb2.BundleEntryProto(
            dtype=tf.as_dtype(value.dtype).as_datatype_enum,
            shape=tf.TensorShape(value.shape).as_proto(),
            offset=len(data),
            size=len(stored),
            crc32c=masked_crc32c(covered),
        ).SerializeToString()
        data += stored
    (tmp_path / "m.index").write_bytes(table(entries))
    (tmp_path / "m.data-00000-of-00001").write_bytes(data)
    assert tf_load(tmp_path / "m") == tfckpt.read("m") == values
    assert tfckpt.tensor("m", "complex64", (1, 1), (2, 3)) == cut_out(
        values["complex64"], (1, 1), (2, 3)
    )
