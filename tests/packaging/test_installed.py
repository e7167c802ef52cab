"""The installed package serves find_package, pkg-config and CPack, wherever it is moved."""

import re
import shutil

import pytest
from builds import (
    BUILD,
    ROOT,
    assert_resumes,
    build_consumer,
    compile_with_pkg_config,
    configure,
    copy_projects,
    need,
    pkg_config,
    run,
    tensors_in,
)

VERSION = re.search(r'_STRING "(.*)"', (ROOT / "include/tfckpt/version.h").read_text())[1]
NO_TOOLKITS = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CUDAToolkit", "MPI")]


def test_find_package(prefix, tmp_path):
    assert_resumes(build_consumer(prefix, tmp_path), tmp_path)


def test_pkg_config(prefix, tmp_path):
    copy_projects(tmp_path)
    assert pkg_config(prefix, "--modversion") == [VERSION]
    program = compile_with_pkg_config(prefix, tmp_path, "consumer/main.cc", "consumer/trainer.cc")
    assert_resumes(program, tmp_path)


def has_buckets(program):
    """Whether the code that registers s3:// and gs:// is in the program, or is loaded with it."""
    return "tfckpt_cloud" in run("nm", program) + run("ldd", program)


def test_linking_the_cloud_library_is_enough_to_keep_it(prefix, tmp_path):
    if not list(prefix.rglob("libtfckpt_cloud.*")):
        pytest.skip("this build is without tfckpt::cloud")
    drop_unused = "-Wl,--as-needed,--gc-sections"
    options = ["-DCOMPONENTS=cloud", f"-DCMAKE_EXE_LINKER_FLAGS={drop_unused}"]
    by_cmake = build_consumer(prefix, tmp_path, *options, target="with_buckets")
    objects = list(tmp_path.glob("build/CMakeFiles/*bucket*.dir/*.o"))
    by_hand = compile_with_pkg_config(
        prefix, tmp_path, drop_unused, *objects, module="tfckpt-cloud"
    )
    for program in (by_cmake, by_hand):
        assert has_buckets(program)
    assert has_buckets(prefix / "bin/tfckpt")
    script = '"$1" $3 10 && "$2" $3 20 && "$0" latest $3'
    programs = [prefix / "bin/tfckpt", by_cmake, by_hand]
    server = [ROOT / "scripts/bucket_server.py", "minio"]
    output = run(*server, "sh", "-c", script, *programs, "s3://checkpoints/run")
    assert "resumed at 10" in output
    assert "s3://checkpoints/run/model.ckpt-20" in output

    plain = compile_with_pkg_config(prefix, tmp_path, "-Wl,--no-as-needed", *objects)
    assert not has_buckets(plain)
    assert "libcurl" not in run("ldd", plain)


def test_the_command_runs(prefix):
    assert VERSION in run(prefix / "bin/tfckpt", "--version")


def test_no_file_names_the_place_where_it_was_built(prefix):
    descriptions = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert len(descriptions) >= 5
    for file in descriptions:
        for place in (ROOT, BUILD, prefix.parent):
            assert f"{place}/" not in file.read_text(), file


def test_the_main_job_builds_outside_the_checkout(static, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    # One file, so that the headers are parsed once.
    sources = ["fashion_mnist.cc", "common/dataset.cc", "common/flags.cc", "common/network.cc"]
    (tmp_path / "all.cc").write_text("".join(f'#include "{name}"\n' for name in sources))
    program = compile_with_pkg_config(static, tmp_path, "-O1", "-I.", "all.cc")

    run(program, "--dir", tmp_path / "split", "--steps", 20)
    assert "resumed at step 20" in run(program, "--dir", tmp_path / "split", "--steps", 40)
    run(program, "--dir", tmp_path / "whole", "--steps", 40)
    assert tensors_in(tmp_path / "split") == tensors_in(tmp_path / "whole")


def test_a_consumer_without_cuda_or_mpi_finds_the_package(static, tmp_path):
    copy_projects(tmp_path)
    where = f"-DCMAKE_PREFIX_PATH={static}"
    output = configure(tmp_path / "consumer", tmp_path / "build", where, *NO_TOOLKITS)
    assert "have tfckpt::" not in output
    output = configure(tmp_path / "consumer", tmp_path / "build", "-DCOMPONENTS=mpi", fails=True)
    assert "tfckpt::mpi is not available" in output


@pytest.mark.parametrize("component", ["cuda", "mpi"])
def test_an_installed_component_is_found(static, tmp_path, component):
    if not list(static.rglob(f"libtfckpt_{component}.a")):
        pytest.skip(f"this build is without {component}")
    copy_projects(tmp_path)
    options = [f"-DCMAKE_PREFIX_PATH={static}", f"-DCOMPONENTS={component}"]
    output = configure(tmp_path / "consumer", tmp_path / "build", *options)
    assert f"have tfckpt::{component}" in output


def test_a_consumer_is_told_what_to_install(static, tmp_path):
    copy_projects(tmp_path)
    options = [f"-DCMAKE_PREFIX_PATH={static}", "-DCMAKE_DISABLE_FIND_PACKAGE_Snappy=ON"]
    output = configure(tmp_path / "consumer", tmp_path / "build", *options, fails=True)
    assert "libsnappy-dev" in output


def pack(generator, folder, pattern):
    run("cpack", "-G", generator, "-B", folder / "packed", cwd=BUILD)
    (package,) = (folder / "packed").glob(pattern)
    return package


def test_tarball(tmp_path):
    shutil.unpack_archive(pack("TGZ", tmp_path, "*.tar.gz"), tmp_path / "unpacked")
    (prefix,) = (tmp_path / "unpacked").iterdir()
    assert VERSION in run(prefix / "bin/tfckpt", "--version")
    assert_resumes(build_consumer(prefix, tmp_path, *NO_TOOLKITS), tmp_path)


def test_debian_package(tmp_path):
    need("dpkg-deb")
    package = pack("DEB", tmp_path, "*.deb")
    assert "libabsl-dev" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert VERSION in run(tmp_path / "root/usr/bin/tfckpt", "--version")
    share = tmp_path / "root/usr/share"
    assert (share / "man/man1/tfckpt.1").read_text().startswith(".TH TFCKPT 1")
    assert (share / "zsh/vendor-completions/_tfckpt").exists()
    assert (share / "fish/vendor_completions.d/tfckpt.fish").exists()
    press_tab = (
        'source "$1"; COMP_LINE="tfckpt ls --tr" COMP_POINT=14; _tfckpt "$2" --tr; echo $COMPREPLY'
    )
    script = share / "bash-completion/completions/tfckpt"
    assert run("bash", "-c", press_tab, "-", script, share / "../bin/tfckpt").strip() == "--tree"
    assert_resumes(build_consumer(tmp_path / "root/usr", tmp_path, *NO_TOOLKITS), tmp_path)
