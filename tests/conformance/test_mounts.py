"""The command on real FUSE mounts of a local folder. TensorFlow and NumPy read what it writes."""

import shutil
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
from command import assert_identical, load, report, run, save


@pytest.fixture(params=["off", "minimal", "writes", "full", "bindfs"])
def mount(request, tmp_path):
    """A mount by bindfs, or by rclone in one of its cache modes."""
    back, front = tmp_path / "back", tmp_path / "mount"
    back.mkdir()
    front.mkdir()
    if request.param == "bindfs":
        command = ["bindfs", "--no-allow-other", back, front]
    else:
        command = ["rclone", "mount", back, front, "--daemon", "--config", "/dev/null"]
        command += ["--cache-dir", tmp_path / "cache", "--vfs-cache-mode", request.param]
    if not shutil.which(command[0]) or subprocess.run(command).returncode != 0:
        pytest.skip(f"{command[0]} cannot mount here")
    yield front
    subprocess.run(["fusermount3", "-u", "-z", front], check=True)


def check_data_descriptors(path):
    """What follows each member must agree with the directory, for readers that cannot seek."""
    data = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            flags, name, extra = struct.unpack_from("<6xH18xHH", data, member.header_offset)
            assert flags & member.flag_bits & 8
            end = member.header_offset + 30 + name + extra + member.compress_size
            crc = zlib.crc32(archive.read(member))
            expected = (b"PK\7\10", crc, member.compress_size, member.file_size)
            assert struct.unpack_from("<4sIQQ", data, end) == expected


def test_every_command_that_writes_works_with_no_option_set(mount, tmp_path):
    tensors = {"large": np.arange(3_000_000, dtype=np.float32), "small": np.float32([1, 2])}
    source = save(tmp_path / "source", tensors)
    folder = mount / "run"

    run("copy", source, folder / "m-1")
    run("copy", "--force", source, folder / "m-1")
    run("convert", folder / "m-1", mount / "a.safetensors")
    run("convert", mount / "a.safetensors", mount / "a.npz")
    run("convert", mount / "a.npz", folder / "m-2")
    run("convert", "--force", "--compress", "--exclude", "large", source, mount / "b.npz")
    run("average", mount / "mean", folder / "m-1", folder / "m-2")
    run("repair", folder)
    run("pin", folder, 1)
    run("verify", "--all", folder)

    assert [c["pinned"] for c in report("history", folder)["checkpoints"]] == [True, False]
    for prefix in folder, mount / "mean":
        assert_identical(load(prefix), tensors)
    for name, expected in ("a.npz", tensors), ("b.npz", {"small": tensors["small"]}):
        with np.load(mount / name) as arrays:
            assert_identical(dict(arrays), expected)
        check_data_descriptors(mount / name)
    assert not list(mount.rglob("*tfckpt-tmp*"))
