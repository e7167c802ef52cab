"""The C library, as tfckpt/c_api.h declares it. ctypes releases the GIL during each call."""

import atexit
import ctypes
import os
import sys
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p

from . import errors

NATIVE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "native")
_SUFFIX = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class Option(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("text", c_char_p), ("number", c_double)]


class String(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t)]

    def value(self) -> bytes:
        # string_at() takes its size as an int, which a string may pass.
        if self.size < 2**31:
            return ctypes.string_at(self.data, self.size)
        return bytes((ctypes.c_char * self.size).from_address(self.data))


class Strings(ctypes.Structure):
    _fields_ = [("items", POINTER(String)), ("count", c_size_t)]


class Tensor(ctypes.Structure):
    _fields_ = [
        ("name", String),
        ("dtype", c_int),
        ("dtype_name", c_char_p),
        ("shape", POINTER(c_int64)),
        ("rank", c_size_t),
        ("element_size", c_size_t),
    ]


_LogSink = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
_options, _sizes, _list = POINTER(Option), POINTER(c_int64), POINTER(POINTER(Strings))
_ARGUMENTS: dict[str, list[type]] = {
    "set_log": [_LogSink, c_void_p],
    "strings_free": [POINTER(Strings)],
    "latest_checkpoint": [c_char_p, _options, _list],
    "best_checkpoint": [c_char_p, c_char_p, c_int, _options, _list],
    "get_checkpoint_state": [c_char_p, _options, _list],
    "list_checkpoints": [c_char_p, _options, _list],
    "reader_open": [c_char_p, _options, POINTER(c_void_p)],
    "reader_close": [c_void_p],
    "reader_tensors": [c_void_p, POINTER(POINTER(POINTER(Tensor))), POINTER(c_size_t)],
    "reader_find": [c_void_p, c_char_p, POINTER(POINTER(Tensor))],
    "reader_read": [c_void_p, POINTER(Tensor), _sizes, _sizes, c_void_p, c_size_t],
    "reader_read_strings": [c_void_p, POINTER(Tensor), _sizes, _sizes, _list],
    "reader_step": [c_void_p, POINTER(c_int64)],
    "reader_metadata": [c_void_p, _list],
    "reader_prefix": [c_void_p, _list],
    "reader_debug_string": [c_void_p, _list],
}

try:
    library = ctypes.CDLL(os.path.join(NATIVE, "libtfckpt_c" + _SUFFIX))
except OSError as error:
    raise ImportError(
        f"tfckpt cannot load its library: {error}. The package must be installed with pip, on a "
        "machine that has the libraries that it was built with."
    ) from error
for _name, _arguments in _ARGUMENTS.items():
    getattr(library, f"tfckpt_{_name}").argtypes = _arguments
library.tfckpt_last_error.restype = library.tfckpt_version.restype = c_char_p
library.tfckpt_strings_free.restype = library.tfckpt_reader_close.restype = None

_ERRORS = {kind.error_code: kind for kind in errors.OpError.__subclasses__()}


def version() -> str:
    return decode(library.tfckpt_version())


def decode(text: bytes) -> str:
    """Bytes that are not UTF-8 come back from `encode` as they were."""
    return text.decode("utf-8", "surrogateescape")


def encode(text: str | bytes) -> bytes:
    if isinstance(text, str):
        return text.encode("utf-8", "surrogateescape")
    if isinstance(text, bytes):
        return text
    raise TypeError(f"expected str or bytes, not {type(text).__name__}")


def without_nul(text: bytes) -> bytes:
    """C would take a NUL for the end, and so open something else."""
    if b"\0" in text:
        raise errors.InvalidArgumentError(f"{text!r} has a NUL in it")
    return text


def c_path(path: Path) -> bytes:
    return without_nul(os.fsencode(path))


def state_file_option(latest_filename: Path | None) -> "ctypes.Array[Option] | None":
    if latest_filename is None:
        return None
    return (Option * 2)(Option(b"latest_filename", c_path(latest_filename)))


def check(code: int, not_found: type[errors.OpError] = errors.CheckpointNotFoundError) -> None:
    """Raises the exception that fits the result of a call on this thread."""
    if code == 0:
        return
    kind = _ERRORS.get(code, errors.OpError)
    if kind is errors.NotFoundError:
        kind = not_found
    error = kind(library.tfckpt_last_error().decode("utf-8", "backslashreplace"))
    error.error_code = code
    raise error


def strings_from(function: str, *arguments: object) -> list[bytes]:
    """Calls a function whose last argument gets a tfckpt_strings."""
    result = POINTER(Strings)()
    try:
        check(getattr(library, f"tfckpt_{function}")(*arguments, byref(result)))
        items = result.contents.items
        return [items[i].value() for i in range(result.contents.count)]
    finally:
        library.tfckpt_strings_free(result)


def pairs_from(function: str, *arguments: object) -> Iterator[tuple[str, bytes]]:
    items = strings_from(function, *arguments)
    return zip(map(decode, items[::2]), items[1::2], strict=True)


def _log(_context: object, level: int, message: bytes) -> None:
    import logging  # It is slow to import, and seldom needed.

    python_level = (logging.INFO, logging.WARNING, logging.ERROR)[level]
    logging.getLogger("tfckpt").log(python_level, message.decode("utf-8", "backslashreplace"))


_sink = _LogSink(_log)
check(library.tfckpt_set_log(_sink, None))
# It also keeps `_sink` alive if this module is reloaded.
atexit.register(lambda sink: library.tfckpt_set_log(_LogSink(), None), _sink)
