"""Random tensors, and the way between the driver's values and TensorFlow's."""

import math
import struct

import numpy as np
import tensorflow as tf
from driver import Value
from tensorflow.core.framework import tensor_pb2

SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"

V1_DTYPES = [
    *("float16", "float32", "float64", "complex64", "complex128", "bool", "string"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "qint8", "quint8", "qint32"),
]
DTYPES = [
    *V1_DTYPES,
    *("bfloat16", "uint32", "uint64", "qint16", "quint16", "int4", "uint4"),
    *("float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz"),
]
# Those that TensorFlow can put together from slices.
SLICEABLE_DTYPES = ["float32", "float64", "int8", "int32", "int64", "bool", "complex64", "bfloat16"]


def join_strings(elements):
    return b"".join(struct.pack("<Q", len(element)) + element for element in elements)


def split_strings(data):
    elements, at = [], 0
    while at < len(data):
        (size,) = struct.unpack_from("<Q", data, at)
        elements.append(data[at + 8 : at + 8 + size])
        at += 8 + size
    return elements


def random_value(rng, dtype, shape):
    """Any bit pattern that the dtype allows, NaNs included. `rng` is a random.Random."""
    count = math.prod(shape)
    if dtype == "string":
        sizes = [rng.choice([0, 1, 5, 127, 128, 300]) for _ in range(count)]
        return Value(dtype, tuple(shape), join_strings(map(rng.randbytes, sizes)))
    data = np.frombuffer(rng.randbytes(count * tf.as_dtype(dtype).size), np.uint8)
    mask = {"bool": 0x01, "int4": 0x0F, "uint4": 0x0F}.get(dtype, 0xFF)
    return Value(dtype, tuple(shape), (data & mask).tobytes())


def random_name(rng):
    pieces = [
        "a",
        "b",
        "kernel",
        "layer_",
        "0",
        "17",
        "/",
        "/",
        ".",
        ":",
        " ",
        "é",
        "模",
        "\0",
        "\n",
    ]
    return "".join(rng.choices(pieces, k=rng.randint(1, 8)))


def random_values(rng, count, dtypes=DTYPES):
    """About `count` tensors, in no order."""
    return {
        random_name(rng): random_value(
            rng, rng.choice(dtypes), rng.choices([0, 1, 1, 2, 3, 7], k=rng.randint(0, 4))
        )
        for _ in range(count)
    }


def random_tiling(rng, start, shape, depth):
    """Cuts a box into up to 2 ** depth boxes, as (start, shape), which need not form a grid."""
    axis = rng.randrange(len(shape))
    if depth == 0 or shape[axis] < 2:
        return [(tuple(start), tuple(shape))]
    cut = rng.randrange(1, shape[axis])
    low, high, middle = list(shape), list(shape), list(start)
    low[axis], high[axis], middle[axis] = cut, shape[axis] - cut, start[axis] + cut
    return random_tiling(rng, start, low, depth - 1) + random_tiling(rng, middle, high, depth - 1)


def slice_spec(whole, start, shape):
    """A box, as TensorFlow's save and restore ops spell it."""
    extents = ":".join(f"{first},{size}" for first, size in zip(start, shape, strict=True))
    return f"{' '.join(map(str, whole))} {extents}"


def as_array(value):
    if value.dtype == "string":
        return np.array(split_strings(value.data), object).reshape(value.shape)
    return np.frombuffer(value.data, tf.as_dtype(value.dtype).as_numpy_dtype).reshape(value.shape)


def value_of(array, dtype=None):
    """Of an array, a tensor or a variable."""
    if isinstance(array, (tf.Tensor, tf.Variable)):
        dtype, array = array.dtype.name, array.numpy()
    array = np.asarray(array, object if isinstance(array, bytes) else None)
    if array.dtype == object:
        return Value("string", array.shape, join_strings(array.flat))
    return Value(dtype or array.dtype.name, array.shape, array.tobytes())


def cut_out(value, start, shape):
    box = tuple(slice(first, first + size) for first, size in zip(start, shape, strict=True))
    return value_of(as_array(value)[box], value.dtype)


def as_tensor(value):
    dtype = tf.as_dtype(value.dtype)
    proto = tensor_pb2.TensorProto(
        dtype=dtype.as_datatype_enum, tensor_shape=tf.TensorShape(value.shape).as_proto()
    )
    if dtype == tf.string:
        proto.string_val.extend(split_strings(value.data))
    else:
        proto.tensor_content = value.data
    return tf.io.parse_tensor(proto.SerializeToString(), dtype)


def zeros_like(values):
    return {
        name: value._replace(
            data=bytes(8 * math.prod(value.shape) if value.dtype == "string" else len(value.data))
        )
        for name, value in values.items()
    }


def tf_save(prefix, values):
    """Writes a bundle in the order given."""
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=[as_tensor(value) for value in values.values()],
    )


def tf_restore(prefix, name, dtype, spec=""):
    [tensor] = tf.raw_ops.RestoreV2(
        prefix=str(prefix),
        tensor_names=[name],
        shape_and_slices=[spec],
        dtypes=[tf.as_dtype(dtype)],
    )
    return value_of(tensor)


def tf_load(path):
    """Every tensor, through tf.train.load_checkpoint."""
    reader = tf.train.load_checkpoint(str(path))
    return {
        name: value_of(reader.get_tensor(name), dtype.name)
        for name, dtype in reader.get_variable_to_dtype_map().items()
    }
