"""The command as a process: on a terminal, short of memory or disk, and interrupted."""

import contextlib
import json
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from command import FIXTURES, command_line, run, save

HOSTILE = "a\x1b]0;title\x07\x9b2J\u202e\rb\nc"
ESCAPED = rb"a\x1b]0;title\x07\u009b2J\u202e\rb\nc"
STATUS_LINE = re.compile(rb"\r[ -~]*\x1b\[K")


def on_terminal(*arguments):
    """Everything that the command writes to a terminal."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(command_line(*arguments), stdout=theirs, stderr=theirs):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return output.replace(b"\r\n", b"\n")


def sparse_safetensors(path, rows):
    """One tensor of zeros, with 4 KiB in a row, that takes no space on disk."""
    size = rows * 4096
    entry = {"dtype": "F32", "shape": [rows, 1024], "data_offsets": [0, size]}
    header = json.dumps({"w": entry}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(path, 8 + len(header) + size)
    return path


def test_no_name_or_string_can_command_the_terminal(tmp_path):
    a = save(tmp_path / "a", {HOSTILE: np.float32("nan"), HOSTILE + "/s": HOSTILE})
    for arguments in [
        ["ls", a],
        ["ls", a, "--tree"],
        ["inspect", a],
        ["inspect", a, "--all_tensors"],
        ["show", a, HOSTILE + "/s"],
        ["verify", a, "--finite"],
        ["diff", a, FIXTURES / "basic"],
        ["copy", a, tmp_path / "b", "--dry-run"],
        ["convert", a, tmp_path / "b.safetensors"],
    ]:
        output = STATUS_LINE.sub(b"", on_terminal(*arguments))
        assert ESCAPED in output, arguments
        assert output.decode().replace("\n", "").isprintable(), arguments
    assert HOSTILE.encode() in run("inspect", a).stdout


def test_a_progress_bar_shows_only_on_a_terminal_and_is_wiped(tmp_path):
    source = sparse_safetensors(tmp_path / "a.safetensors", 256)
    for label, arguments in {
        b"Writing": ["convert", source, tmp_path / "m", "--force"],
        b"Verifying": ["verify", source],
        b"Comparing": ["diff", source, tmp_path / "m"],
    }.items():
        output = on_terminal(*arguments)
        assert re.match(rb"\r%s +\d+%% \[[# ]{20}\] .* of 1\.0 MiB" % label, output)
        piped = run(*arguments)
        assert output.endswith(b"\r\x1b[K" + piped.stdout)
        assert piped.stderr == b""


@pytest.mark.parametrize("name", ["m", "m.npz", "m.safetensors"])
def test_a_full_disk_leaves_the_old_output_and_nothing_else(tmp_path, name):
    source = sparse_safetensors(tmp_path / "a.safetensors", 1024)
    run("convert", FIXTURES / "basic", tmp_path / "out" / name, "--skip-unsupported")
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    line = command_line("convert", source, tmp_path / "out" / name, "--force")
    result = subprocess.run(
        ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *line], capture_output=True
    )
    assert result.returncode == 2 and b"File too large" in result.stderr
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("name", ["m", "m.npz"])
def test_an_interrupt_removes_the_unfinished_output(tmp_path, name):
    source = sparse_safetensors(tmp_path / "a.safetensors", 256 * 1024)
    (tmp_path / "out").mkdir()
    with subprocess.Popen(command_line("convert", source, tmp_path / "out" / name)) as process:
        while process.poll() is None and not os.listdir(tmp_path / "out"):
            time.sleep(0.001)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert os.listdir(tmp_path / "out") == []


def test_a_failure_to_print_is_an_error():
    with open("/dev/full", "wb") as full:
        line = command_line("ls", FIXTURES / "basic")
        result = subprocess.run(line, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2 and b"standard output" in result.stderr


@pytest.mark.parametrize("mebibytes", [160, pytest.param(5 * 1024, marks=pytest.mark.full)])
def test_one_huge_tensor_takes_little_memory(tmp_path, mebibytes):
    source = sparse_safetensors(tmp_path / "a.safetensors", mebibytes * 256)
    checkpoint, archive = tmp_path / "m", tmp_path / "a.npz"
    # A child's peak starts at its parent's, so a small Python starts the command.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    for arguments in [
        ["convert", source, checkpoint],
        ["convert", checkpoint, archive],
        ["diff", archive, checkpoint],
        ["inspect", checkpoint, "--all_tensors"],
        ["show", checkpoint, "w", "--slice=-1"],
    ]:
        line = [sys.executable, "-S", "-c", measure, *command_line(*arguments)]
        assert int(subprocess.check_output(line)) < 80 * 1024, arguments
    with zipfile.ZipFile(archive) as opened:
        assert opened.getinfo("w.npy").file_size == mebibytes * 2**20 + 128
        assert opened.testzip() is None
    for path in tmp_path.iterdir():
        path.unlink()
