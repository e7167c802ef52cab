"""As much of Windows as Linux can show: MinGW builds everything for it, and Wine runs that."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from builds import (
    BUILD,
    KEPT,
    ROOT,
    UNOPTIMISED,
    assert_resumes,
    configure,
    copy_projects,
    install_and_move,
    need,
    run,
)
from dependencies import build_dependencies, conda_libraries

pytestmark = pytest.mark.full

COMPILER = "x86_64-w64-mingw32-g++-posix"
TOOLCHAIN = ROOT / "cmake/toolchains/mingw-w64.cmake"
# Without any optimisation the sweeps of faults take longer than -Og costs.
OPTIONS = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-Og -DNDEBUG"]
OPTIONS += ["-DTFCKPT_STRICT=ON", "-DCMAKE_CROSSCOMPILING_EMULATOR=wine"]
OPTIONS += [f"-DTFCKPT_WITH_{name}=OFF" for name in ("CUDA", "MPI", "TORCH")]


@pytest.fixture(scope="module")
def prefixes():
    """Where the dependencies are."""
    need(COMPILER, "wine")
    conda = conda_libraries("win-64", "libiconv", "libcurl", "openssl")
    return [build_dependencies("windows", TOOLCHAIN), conda / "Library"]


@pytest.fixture(scope="module", autouse=True)
def wine(prefixes):
    """Starts a Wine of the tests' own, in which programs find the DLLs of their dependencies."""
    runtime = ["libstdc++-6.dll", "libwinpthread-1.dll"]
    folders = [Path(run(COMPILER, f"-print-file-name={dll}").strip()).parent for dll in runtime]
    KEPT.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(KEPT / "wine"))
        patch.setenv("WINEPATH", ";".join(map(str, [*folders, prefixes[1] / "bin"])))
        patch.setenv("WINEDEBUG", "-all")
        # It must not offer downloads, add to the desktop's menus, or wait in a debugger.
        patch.setenv("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=")
        patch.setenv("LC_ALL", "C.UTF-8")  # How it spells file names on Linux.
        (KEPT / "wine").mkdir(exist_ok=True)
        # Its services start here, since they would keep a later command's pipe open.
        for command in (["wineserver", "--persistent"], ["wineboot"]):
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        yield
        run("wineserver", "--kill")


def build(source, folder, prefixes, *options, targets):
    roots = "-DCMAKE_FIND_ROOT_PATH=" + ";".join(map(str, prefixes))
    configure(source, folder, f"--toolchain={TOOLCHAIN}", roots, *OPTIONS, *options)
    run("cmake", "--build", folder, "--target", *targets, "--", "-k0")
    return folder


@pytest.fixture(scope="module")
def static(prefixes):
    """The folder of a static build, without tfckpt::cloud."""
    examples = ["minimal", "fashion_mnist", "monitored", "partial_restore", "pure_c"]
    targets = ["tfckpt_cli", "tests_core", *(f"example_{name}" for name in examples)]
    return build(ROOT, KEPT / "windows", prefixes, "-DTFCKPT_WITH_CLOUD=OFF", targets=targets)


@pytest.fixture(scope="module")
def programs(static):
    """Gives the words that start a program, such as "tfckpt", on "linux" or "windows"."""

    def words(system, name):
        return [BUILD / "bin" / name] if system == "linux" else ["wine", static / f"bin/{name}.exe"]

    return words


def tensors_in(checkpoint):
    """What TensorFlow reads, as arrays."""
    import tensorflow as tf

    reader = tf.train.load_checkpoint(str(checkpoint))
    return {key: np.asarray(reader.get_tensor(key)) for key in reader.get_variable_to_shape_map()}


def bits(checkpoint):
    return {name: (array.shape, array.tobytes()) for name, array in tensors_in(checkpoint).items()}


def test_the_core_and_the_kill_test(static):
    core = ["-L", "^core$", "-LE", "^full$"]
    run("ctest", "--test-dir", static, "--output-on-failure", "--no-tests=error", *core)
    log = (static / "Testing/Temporary/LastTest.log").read_text(errors="replace")
    assert re.search(r"^steps: \d+, reads: \d+", log, re.MULTILINE), "no trainer was killed"


def test_fashion_mnist_is_killed_and_resumes_to_the_same_bits(programs, tmp_path):
    trainer = [*programs("windows", "example_fashion_mnist"), "--save-every", "7", "--dir"]
    for _ in range(3):
        command = [*trainer, tmp_path / "killed", "--steps", "1000000"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as victim:
            lines = [victim.stdout.readline() for _ in range(4)]
            victim.kill()
        assert victim.returncode == -signal.SIGKILL and "saving" in lines[-1], lines

    step = tensors_in(tmp_path / "killed")["global_step"]
    assert step >= 35
    assert f"resumed at step {step} " in run(*trainer, tmp_path / "killed", "--steps", step + 30)
    run(*trainer, tmp_path / "whole", "--steps", step + 30)
    assert bits(tmp_path / "killed") == bits(tmp_path / "whole")


MOVES = [("windows", "linux"), ("linux", "windows")]


@pytest.mark.parametrize("first, second", MOVES)
def test_fashion_mnist_goes_on_in_the_other_system(programs, tmp_path, first, second):
    def train(system, folder, steps):
        program = programs(system, "example_fashion_mnist")
        return run(*program, "--dir", folder, "--steps", steps, "--save-every", 3, cwd=tmp_path)

    train(first, "moved", 20)
    assert tensors_in(tmp_path / "moved")["global_step"] == 20
    assert "resumed at step 20 " in train(second, "moved", 40)
    train(second, "whole", 40)

    # It has pruned what the other system wrote.
    assert sorted(os.listdir(tmp_path / "moved")) == sorted(os.listdir(tmp_path / "whole"))
    moved, whole = tensors_in(tmp_path / "moved"), tensors_in(tmp_path / "whole")
    assert moved.keys() == whole.keys()
    for name, array in whole.items():
        if array.dtype == np.float32:  # Each system rounds exp() in its own way.
            np.testing.assert_allclose(moved[name], array, atol=1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(moved[name], array, err_msg=name)


@pytest.mark.parametrize("first, second", MOVES)
def test_a_run_of_the_c_dll_moves_with_the_same_bits(programs, tmp_path, first, second):
    """This example only adds and multiplies, which every system does alike."""
    run(*programs(first, "example_pure_c"), tmp_path / "moved", 700)
    assert "at step 700" in run(*programs(second, "example_pure_c"), tmp_path / "moved", 1200)
    run(*programs(first, "example_pure_c"), tmp_path / "whole", 1200)
    assert bits(tmp_path / "moved") == bits(tmp_path / "whole")

    import tensorflow as tf

    files = (tmp_path / "moved").glob("events.out.tfevents.*")
    events = [e for file in files for e in tf.compat.v1.train.summary_iterator(str(file))]
    assert sorted(e.step for e in events if e.summary.value) == list(range(100, 1201, 100))


@pytest.mark.parametrize("name", ["模型 é 😀", "/".join(["long" * 30] * 4)], ids=["utf8", "long"])
def test_the_command_takes_any_path(programs, tmp_path, name):
    tfckpt = programs("windows", "tfckpt")
    folder = "Z:" + str(tmp_path / name).replace("/", "\\")
    run(*programs("windows", "example_pure_c"), folder, 1000)
    assert name.split("/")[-1] in run(*tfckpt, "latest", folder)
    run(*tfckpt, "verify", folder, "--all")
    run(*tfckpt, "convert", folder, rf"{folder}\é.npz")
    run(*tfckpt, "convert", rf"{folder}\é.npz", rf"{folder}\copy\é")
    assert bits(tmp_path / name / "copy/é") == bits(tmp_path / name)
    assert np.load(tmp_path / name / "é.npz")["global_step"] == 1000
    assert "absent-é" in run(*tfckpt, "ls", rf"{folder}\absent-é", fails=True)


def test_a_checkpoint_past_4_gib(programs, tmp_path):
    tfckpt = programs("windows", "tfckpt")
    size = (4 << 30) + (1 << 20)
    marked = [0, 1 << 31, (1 << 32) - 1, 1 << 32, size - 1]
    header = json.dumps({"large": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}})
    source = tmp_path / "large.safetensors"
    with open(source, "wb") as sparse:
        start = sparse.write(len(header).to_bytes(8, "little") + header.encode())
        for value, offset in enumerate(marked, 1):
            sparse.seek(start + offset)
            sparse.write(bytes([value]))
    try:
        run(*tfckpt, "convert", source, tmp_path / "model")
        run(*tfckpt, "verify", tmp_path / "model")
        (read,) = tensors_in(tmp_path / "model").values()
        assert read.size == size and np.count_nonzero(read) == 5
        assert read[marked].tolist() == [1, 2, 3, 4, 5]
    finally:
        shutil.rmtree(tmp_path)  # pytest would keep it.


def test_every_public_header_compiles_after_windows_h(tmp_path):
    need_more = ("cuda", "dlpack", "eigen", "mpi", "torch")
    include = ROOT / "include"
    headers = [file for file in include.rglob("*.h") if not file.name.startswith(need_more)]
    assert include / "tfckpt/tfckpt.h" in headers
    # Other people's headers come first, since only ours are on trial.
    text = "".join(header.read_text() for header in headers)
    lines = sorted(set(re.findall(r'^#include (?:<.*>|"absl/.*")', text, re.MULTILINE)))
    # Microsoft's <windows.h> has these two macros. MinGW's has them only in C.
    lines += ["#include <windows.h>", "#define min(a, b) (a < b)", "#define max(a, b) (a > b)"]
    lines += [f"#include <{header.relative_to(include)}>" for header in sorted(headers)]
    (tmp_path / "all.cc").write_text("\n".join(lines) + "\n")
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-fsyntax-only"]
    (tmp_path / "absl").symlink_to("/usr/include/absl")
    run(COMPILER, *flags, f"-I{include}", f"-isystem{tmp_path}", tmp_path / "all.cc")


def test_a_program_links_to_the_installed_dlls(prefixes, tmp_path, monkeypatch):
    options = ["-DBUILD_SHARED_LIBS=ON", *UNOPTIMISED]
    options += [f"-DTFCKPT_{name}=OFF" for name in ("BUILD_CLI", "BUILD_EXAMPLES", "WITH_C")]
    shared = build(ROOT, KEPT / "windows-shared", prefixes, *options, targets=["all"])
    installed = install_and_move(shared, tmp_path)
    copy_projects(tmp_path)
    targets = ["consumer", "own_types", "with_buckets"]
    consumer = tmp_path / "build"
    # A real package of Abseil does this itself, but that of dependencies.py is only its targets.
    (tmp_path / "threads.cmake").write_text("find_package(Threads REQUIRED)\n")
    options = [f"-DCMAKE_PROJECT_INCLUDE={tmp_path}/threads.cmake", *UNOPTIMISED]
    build(tmp_path / "consumer", consumer, [installed, *prefixes], *options, targets=targets)

    def imports(file):
        return re.findall(r"DLL Name: (\S+)", run("x86_64-w64-mingw32-objdump", "-p", file))

    assert "libtfckpt.dll" in imports(consumer / "libtrainer.dll")
    assert "libtfckpt_cloud.dll" in imports(consumer / "with_buckets.exe")
    monkeypatch.setenv("WINEPATH", str(installed / "bin"), prepend=";")
    assert_resumes(consumer / "consumer.exe", tmp_path, launcher=["wine"])
    for count in (1, 2):
        assert f"counted {count}" in run("wine", consumer / "own_types.exe", tmp_path / "own")
