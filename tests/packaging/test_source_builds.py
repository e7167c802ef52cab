"""Building from source: as a part of another project, or with something missing."""

import json

import pytest
from builds import ROOT, assert_resumes, configure, copy_projects, publish, run


def assert_builds_the_library_alone(build):
    commands = json.loads((build / "compile_commands.json").read_text())
    targets = {entry["command"].split("CMakeFiles/")[1].split(".dir/")[0] for entry in commands}
    assert targets == {"consumer", "tfckpt"}
    for entry in commands:
        if "consumer.dir" in entry["command"]:
            for flag in (" -W", " -O", " -f", " -DNDEBUG"):
                assert flag not in entry["command"]


def configure_parent(folder, option):
    copy_projects(folder)
    # The parent itself fails if its settings change.
    options = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_CXX_FLAGS=", option]
    configure(folder / "parent", folder / "build", *options)
    return folder / "build"


def test_add_subdirectory_leaves_the_parent_alone(tmp_path):
    build = configure_parent(tmp_path, f"-DCHECKOUT={ROOT}")
    assert_builds_the_library_alone(build)
    run("cmake", "--install", build, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()


@pytest.mark.full
def test_fetch_content(tmp_path):
    url = publish(tmp_path / "origin")
    build = configure_parent(tmp_path, f"-DGIT_URL={url}")
    assert_builds_the_library_alone(build)
    run("cmake", "--build", build)
    assert_resumes(build / "consumer", tmp_path)


@pytest.mark.parametrize(
    ("package", "advice"),
    [
        ("absl", "libabsl-dev"),
        ("Snappy", "libsnappy-dev"),
        ("ZLIB", "zlib1g-dev"),
        ("utf8proc", "libutf8proc-dev"),
        ("libzip", "libzip-dev"),
        ("CLI11", "libcli11-dev"),
        ("nlohmann_json", "nlohmann-json3-dev"),
        ("GTest", "libgtest-dev libgmock-dev"),
    ],
)
def test_a_missing_dependency_names_its_package(tmp_path, package, advice):
    options = [f"-DTFCKPT_WITH_{name}=OFF" for name in ("CUDA", "MPI", "TORCH")]
    options.append(f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON")
    assert f"apt-get install {advice}" in configure(ROOT, tmp_path, *options, fails=True)


@pytest.mark.parametrize("package", ["CURL", "pugixml"])
def test_without_a_library_for_buckets_the_rest_is_configured(tmp_path, package):
    options = [f"-DTFCKPT_WITH_{name}=OFF" for name in ("CUDA", "MPI", "TORCH")]
    options.append(f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON")
    assert "leaving out tfckpt::cloud" in configure(ROOT, tmp_path, *options)
    assert "tfckpt_cloud" not in (tmp_path / "build.ninja").read_text()
