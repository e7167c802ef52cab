"""As much of macOS as Linux can show: zig links everything for it, and libc++ runs the tests."""

import os
import re
from pathlib import Path

import environments
import pytest
from builds import KEPT, ROOT, UNOPTIMISED, configure, need, run
from dependencies import build_dependencies, conda_libraries

pytestmark = pytest.mark.full

HERE = Path(__file__).resolve().parent
OPTIONS = ["-DTFCKPT_STRICT=ON", *UNOPTIMISED]
OPTIONS += [f"-DTFCKPT_WITH_{name}=OFF" for name in ("CUDA", "MPI", "TORCH")]


@pytest.fixture(scope="module")
def build_for_macos():
    """Gives a function that builds targets in a kept folder, and returns that."""
    need("llvm-objdump", "llvm-nm")
    environment = environments.install("zig", ["ziglang==0.16.0"], from_pypi=True)
    (zig,) = environment.glob("lib/*/site-packages/ziglang")
    toolchain = HERE / "macos/zig.cmake"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(zig), prepend=os.pathsep)
        patch.setenv("CONDA_OVERRIDE_OSX", "13.3")
        prefixes = [build_dependencies("macos", toolchain)]
        prefixes += [conda_libraries("osx-arm64", "libiconv", "libcurl", "openssl")]
        places = [f"--toolchain={toolchain}", f"-DCMAKE_FIND_ROOT_PATH={prefixes[0]};{prefixes[1]}"]
        places += [f"-DIconv_LIBRARY={HERE}/macos/libiconv.tbd"]

        def build(name, *options, targets):
            configure(ROOT, KEPT / name, *places, *OPTIONS, *options)
            run("cmake", "--build", KEPT / name, "--target", *targets, "--", "-k0")
            return KEPT / name

        yield build


def symbols(file, *options):
    return set(run("llvm-nm", "--just-symbol-name", *options, file).split())


def test_everything_links_for_macos(build_for_macos):
    build = build_for_macos("macos", targets=["all"])
    programs = {program.name for program in (build / "bin").iterdir()}
    assert programs >= {"tfckpt", "example_fashion_mnist", "example_pure_c"}
    assert programs >= {"saver_test", "faults_test", "c_test", "cloud_test"}
    for program in programs:
        header = run("llvm-objdump", "--macho", "--private-header", build / "bin" / program)
        assert re.search(r"MH_MAGIC_64 +ARM64 .* EXECUTE", header), program

    # It has macOS's own code, the CRC instructions, and the schemes that nothing calls.
    command = build / "bin/tfckpt"
    wanted = {"_acl_set_file", "_host_statistics64", "_minherit", "__NSGetEnviron"}
    assert symbols(command, "--undefined-only") >= wanted
    assert "_tfckpt_cloud_schemes" in symbols(command, "--defined-only")
    (detect,) = (name for name in symbols(command) if "has_crc_instructions" in name)
    code = run("llvm-objdump", "--macho", "--disassemble", "--dis-symname", detect, command)
    assert re.search(r"mov\s+w\d+, #1\b", code)


def test_shared_libraries_for_macos_find_each_other_wherever_they_are_moved(build_for_macos):
    targets = ["tfckpt_cloud", "tfckpt_c", "example_minimal"]
    options = ["-DBUILD_SHARED_LIBS=ON", f"-DCMAKE_PROJECT_INCLUDE={HERE}/macos/run_paths.cmake"]
    build = build_for_macos("macos-shared", *options, targets=targets)
    commands = run(
        "llvm-objdump", "--macho", "--private-headers", build / "src/cloud/libtfckpt_cloud.dylib"
    )
    assert re.search(r"name @rpath/libtfckpt\.\d+\.\d+\.dylib", commands)
    assert "path @loader_path/ " in commands


def test_the_core_with_libcxx_and_none_of_linuxs_own_calls():
    need("clang++")
    toolchain = HERE / "libcxx.cmake"
    prefix = build_dependencies("libcxx", toolchain)
    build = KEPT / "libcxx"
    # Linux refuses macOS's number for a full sync, as some file systems of macOS do.
    flags = "-DCMAKE_CXX_FLAGS=-stdlib=libc++ -DTFCKPT_PLAIN_POSIX -DF_FULLFSYNC=51"
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON"]
    configure(ROOT, build, f"--toolchain={toolchain}", flags, *options, *OPTIONS)
    run("cmake", "--build", build, "--target", "tfckpt_cli", "tests_core", "--", "-k0")

    program = build / "bin/saver_test"
    libraries = run("readelf", "--dynamic", program)
    assert "libc++.so" in libraries and "libstdc++" not in libraries
    calls = {name.split("@")[0] for name in symbols(program, "--undefined-only")}
    assert "fsync" in calls
    assert not calls & {"fallocate", "sync_file_range", "mremap", "sched_getaffinity", "getxattr"}

    # What macOS gives by default: so much stack to a thread, and so many open files to a process.
    limits = ["prlimit", f"--stack={512 << 10}:", "--nofile=256:"]
    core = ["-L", "^core$", "-LE", "^full$"]
    run(*limits, "ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error", *core)
