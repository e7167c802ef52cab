"""One checkpoint's tensors."""

import contextlib
import ctypes
import operator
import os
import weakref
from collections.abc import Sequence
from typing import Any

from . import errors
from ._dtypes import DType
from ._library import (
    Path,
    Tensor,
    c_path,
    check,
    decode,
    encode,
    library,
    pairs_from,
    state_file_option,
    strings_from,
)


class _Handle:
    """A tfckpt_reader. It is closed when the last reference goes, so never during a read."""

    def __init__(self, path: Path, latest_filename: Path | None) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        # Not at exit, when a daemon thread may still be reading.
        weakref.finalize(self, library.tfckpt_reader_close, self._as_parameter_).atexit = False
        options = state_file_option(latest_filename)
        check(library.tfckpt_reader_open(c_path(path), options, ctypes.byref(self._as_parameter_)))
        self._by_name: dict[str, Tensor] | None = None

    def tensors(self) -> dict[str, Tensor]:
        """The values point into this handle's memory."""
        if self._by_name is None:
            tensors, count = ctypes.POINTER(ctypes.POINTER(Tensor))(), ctypes.c_size_t()
            check(library.tfckpt_reader_tensors(self, ctypes.byref(tensors), ctypes.byref(count)))
            listed = (tensors[i].contents for i in range(count.value))
            self._by_name = {decode(tensor.name.value()): tensor for tensor in listed}
        return self._by_name

    def find(self, name: bytes) -> Tensor:
        if b"\0" in name:  # C would end the name there.
            if tensor := self.tensors().get(decode(name)):
                return tensor
            raise errors.TensorNotFoundError(f"the checkpoint has no tensor {decode(name)!r}")
        found = ctypes.POINTER(Tensor)()
        code = library.tfckpt_reader_find(self, name, ctypes.byref(found))
        check(code, not_found=errors.TensorNotFoundError)
        return found.contents


def _dtype_of(tensor: Tensor) -> DType:
    return DType(tensor.dtype, decode(tensor.dtype_name), tensor.element_size)


def _part_of(
    tensor: Tensor, start: Sequence[int], shape: Sequence[int]
) -> "list[ctypes.Array[ctypes.c_int64]]":
    """Checked here, since NumPy allocates the part before the library sees it."""
    whole = tensor.shape[: tensor.rank]
    start, shape = ([operator.index(size) for size in sizes] for sizes in (start, shape))
    if not len(start) == len(shape) == len(whole) or not all(
        0 <= first <= first + size <= limit
        for first, size, limit in zip(start, shape, whole, strict=True)
    ):
        raise errors.InvalidArgumentError(
            f"the part at {start} of shape {shape} is not inside tensor "
            f"{decode(tensor.name.value())!r} of shape {whole}"
        )
    return [(ctypes.c_int64 * len(whole))(*sizes) for sizes in (start, shape)]


class CheckpointReader:
    """An open checkpoint, with the methods of TensorFlow's reader. Threads may share it.

    Its files stay open, so it gives the same values after they are pruned or replaced. They are
    closed by `close`, at the end of a `with` block, or when it is collected.
    """

    def __init__(self, path: Path, latest_filename: Path | None = None) -> None:
        self._handle: _Handle | None = _Handle(path, latest_filename)
        #: The checkpoint that the path led to.
        self.prefix = os.fsdecode(strings_from("reader_prefix", self._handle)[0])

    def close(self) -> None:
        self._handle = None

    def __enter__(self) -> "CheckpointReader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"tfckpt.CheckpointReader({self.prefix!r})"

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        """Whether a tensor is stored under exactly this name."""
        handle = self._open_handle()
        return decode(encode(tensor_str)) in handle.tensors()

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        """Sorted by name."""
        handle = self._open_handle()
        return {name: tensor.shape[: tensor.rank] for name, tensor in handle.tensors().items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        handle = self._open_handle()
        return {name: _dtype_of(tensor) for name, tensor in handle.tensors().items()}

    def debug_string(self) -> bytes:
        """A line for each tensor, such as `w (DT_FLOAT) [2,3]`."""
        return strings_from("reader_debug_string", self._open_handle())[0]

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        """A new array, with its checksum verified. A scalar is a NumPy scalar, or bytes.

        A name that is not there is tried without ":0", and as a path in the object graph.
        """
        handle = self._open_handle()
        tensor = handle.find(encode(tensor_str))
        return _read(handle, tensor, tensor.shape[: tensor.rank], [None, None])

    def get_slice(self, tensor_str: str | bytes, start: Sequence[int], shape: Sequence[int]) -> Any:
        """The part of a tensor that begins at `start` and extends by `shape`."""
        handle = self._open_handle()
        tensor = handle.find(encode(tensor_str))
        part = _part_of(tensor, start, shape)
        return _read(handle, tensor, list(part[1]), part)

    def step(self) -> int | None:
        """The `global_step` tensor, or else the number that ends the prefix."""
        step = ctypes.c_int64()
        with contextlib.suppress(errors.NotFoundError):
            check(library.tfckpt_reader_step(self._open_handle(), ctypes.byref(step)))
            return step.value
        return None

    def metadata(self) -> dict[str, str]:
        """What the trainer stored with the checkpoint, or a safetensors file has in its header."""
        pairs = pairs_from("reader_metadata", self._open_handle())
        return {key: decode(value) for key, value in pairs}

    def _open_handle(self) -> _Handle:
        handle = self._handle
        if handle is None:
            raise ValueError(f"the reader of {self.prefix} is closed")
        return handle


def _read(handle: _Handle, tensor: Tensor, shape: list[int], part: Sequence[object]) -> Any:
    import numpy as np  # Most of this package's start-up time, which the command need not pay.

    try:
        dtype = _dtype_of(tensor).dtype
    except errors.UnimplementedError:
        dtype, shape = np.dtype("u1"), [0]  # The library refuses it, and names the stored type.
    if dtype.hasobject:
        strings = strings_from("reader_read_strings", handle, tensor, *part)
        array = np.array(strings, dtype).reshape(shape)
    else:
        array = np.empty(shape, dtype)
        check(library.tfckpt_reader_read(handle, tensor, *part, array.ctypes.data, array.nbytes))
    return array if shape else array[()]


def load_checkpoint(ckpt_dir_or_file: Path) -> CheckpointReader:
    """Opens a checkpoint, a run's latest, a SavedModel, safetensors, a model's folder or .npz."""
    return CheckpointReader(ckpt_dir_or_file)


def list_variables(ckpt_dir_or_file: Path) -> list[tuple[str, list[int]]]:
    """The names and shapes, sorted by name."""
    with load_checkpoint(ckpt_dir_or_file) as reader:
        return sorted(reader.get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: Path, name: str | bytes) -> Any:
    """One tensor, as from `CheckpointReader.get_tensor`."""
    with load_checkpoint(ckpt_dir_or_file) as reader:
        return reader.get_tensor(name)
