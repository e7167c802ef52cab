"""An installed tfckpt serves a project that has no C++."""

import os
import re

import pytest
from builds import ROOT, configure, run, tensors_in
from test_exports import symbols
from test_installed import pkg_config

EXAMPLE = ROOT / "examples/pure_c.c"


def assert_resumes(program, folder):
    run(program, folder / "split", 600)
    assert "resumed at step 600" in run(program, folder / "split", 700)
    run(program, folder / "whole", 700)
    assert tensors_in(folder / "split") == tensors_in(folder / "whole")


def test_pkg_config_is_all_that_a_c99_program_needs(prefix, tmp_path):
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    flags = pkg_config(prefix, "--cflags", "--libs", module="tfckpt-c")
    run(os.environ.get("CC", "cc"), *strict, EXAMPLE, *flags, cwd=tmp_path)
    assert_resumes(tmp_path / "a.out", tmp_path)
    assert re.findall(r"^\s*(libtfckpt\w*)", run("ldd", tmp_path / "a.out"), re.M) == [
        "libtfckpt_c"
    ]


def test_find_package_needs_neither_a_cxx_compiler_nor_abseil(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(trainer LANGUAGES C)\n"
        "find_package(tfckpt REQUIRED COMPONENTS c)\n"
        f'add_executable(trainer "{EXAMPLE}")\n'
        "target_link_libraries(trainer PRIVATE tfckpt::c)\n"
    )
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_absl=ON"]
    configure(tmp_path, tmp_path / "build", *options)
    run("cmake", "--build", tmp_path / "build")
    assert_resumes(tmp_path / "build/trainer", tmp_path)


def test_the_library_exports_the_functions_of_its_header_and_no_more(prefix):
    code = re.sub(r"//.*", "", (ROOT / "include/tfckpt/c_api.h").read_text())
    declared = set(re.findall(r"\b(tfckpt_\w+)\(", code))
    assert symbols(prefix, "libtfckpt_c.so", "--dynamic", kinds="A-Za-z") == declared


def test_it_holds_the_cloud_library_if_that_was_built(prefix):
    if not list(prefix.rglob("libtfckpt_cloud.*")):
        pytest.skip("this build is without tfckpt::cloud")
    assert "tfckpt_cloud_schemes" in symbols(prefix, "libtfckpt_c.so", kinds="A-Za-z")
