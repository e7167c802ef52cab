"""Calls the library through driver.cc, which describes the protocol."""

import os
import subprocess
from typing import NamedTuple


class Value(NamedTuple):
    """A tensor, comparable bit for bit. Strings have an 8-byte length before each element."""

    dtype: str
    shape: tuple
    data: bytes


class LibraryError(Exception):
    """A status that is not OK, as "CODE: message"."""


def _word(argument):
    if isinstance(argument, (tuple, list)):
        argument = " ".join(map(str, argument))
    elif isinstance(argument, int):
        argument = str(int(argument))
    return "x" + os.fsencode(argument).hex()


def _values(rows):
    return {
        os.fsdecode(name): Value(dtype.decode(), tuple(map(int, shape.split())), data)
        for name, dtype, shape, data in rows
    }


class Driver:
    def __init__(self, program, directory, env=None):
        self._process = subprocess.Popen(
            [program],
            cwd=directory,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
        assert self._process.returncode == 0

    def call(self, *request):
        print(*map(_word, request), file=self._process.stdin, flush=True)
        rows = []
        for line in self._process.stdout:
            kind, *words = (bytes.fromhex(word[1:]) for word in line.split())
            if kind == b"ok":
                return rows
            if kind == b"error":
                raise LibraryError(b": ".join(words).decode(errors="replace"))
            rows.append(words)
        raise AssertionError(f"the driver ended with {self._process.wait()}")

    def bind(self, values, frozen=(), incremental=()):
        """Replaces the variables, also those of an open Saver."""
        self.call("clear")
        for name, value in values.items():
            self.call("bind", name, *value, 2 if name in incremental else name in frozen)

    def bind_slice(self, name, whole_shape, start, part, incremental=False):
        mark = 2 * incremental
        self.call("bind", name, part.dtype, whole_shape, part.data, mark, start, part.shape)

    def values(self):
        return _values(self.call("values"))

    def read(self, path):
        return _values(self.call("read", path))

    def tensor(self, path, name, *box):
        return _values(self.call("tensor", path, name, *box))[name]

    def write(self, prefix, alignment=1, max_shard_bytes=0):
        self.call("write", prefix, alignment, max_shard_bytes)

    def open(self, prefix, **options):
        self.call("open", prefix, *(word for option in options.items() for word in option))

    def save(self, step):
        return os.fsdecode(self.call("save", step)[0][0])

    def resume(self):
        """Gives the prefix and the step."""
        [(prefix, step)] = self.call("resume")
        return os.fsdecode(prefix), int(step)

    def latest(self, directory):
        return os.fsdecode(self.call("latest", directory)[0][0])

    def state(self, directory):
        """Gives the state file's four fields, in order."""
        (newest, preserved), *listed = self.call("state", directory)
        paths = [os.fsdecode(path) for path, _ in listed]
        times = [float(time) for _, time in listed if time]
        return os.fsdecode(newest), paths, times, float(preserved)
