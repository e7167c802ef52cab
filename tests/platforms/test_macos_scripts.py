"""The scripts on a pretended Mac, whose own programs are stand-ins that note how they were called.

TFCKPT_TEST_BASH names the bash to use. macOS has 3.2.
"""

import os
import shutil
from pathlib import Path

import environments
import pytest
from builds import BUILD, ROOT, need, run

pytestmark = pytest.mark.full

DATA = Path("/usr/share/datasets/fashion-mnist")


class Mac:
    def __init__(self, folder):
        self.checkout = folder / "a checkout"
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        self.bin = folder / "bin"
        self.bin.mkdir()
        (self.bin / "bash").symlink_to(os.environ.get("TFCKPT_TEST_BASH") or shutil.which("bash"))
        self.log = folder / "calls"
        self.environment = {"PATH": f"{self.bin}:/usr/bin:/bin", "HOME": str(folder)}
        self.has("uname", "echo Darwin")
        self.has("nproc", "exit 127")
        self.has("getconf", "echo 10")
        self.has("sysctl", f"echo {8 << 30}")
        self.has("xcode-select")
        self.has("brew", '[ "$1" = install ] || printf "%s\\n" cmake openssl@3 abseil-extra')
        self.has(
            "cmake", 'mkdir -p build/release build/tsan; echo "$CMAKE_BUILD_PARALLEL_LEVEL jobs"'
        )
        for program in ("ctest", "doxygen", "python3"):
            self.has(program)
        self.has("setarch", "exit 127")

    def has(self, program, body=""):
        (self.bin / program).write_text(f'#!/bin/sh\necho "{program} $*" >>{self.log}\n{body}\n')
        (self.bin / program).chmod(0o755)

    def run(self, script, *arguments, fails=False):
        self.log.write_text("")
        return run(
            self.checkout / "scripts" / script, *arguments, env=self.environment, fails=fails
        )

    def calls(self, program):
        lines = [line.split() for line in self.log.read_text().splitlines()]
        return [" ".join(words[1:]) for words in lines if words[0] == program]


@pytest.fixture
def mac(tmp_path):
    return Mac(tmp_path)


def test_homebrew_installs_only_what_is_missing(mac):
    mac.run("install-deps")
    verb, *formulae = mac.calls("brew")[-1].split()
    assert verb == "install"
    assert {"abseil", "ninja", "googletest"} <= set(formulae)
    assert not {"cmake", "openssl@3", "open-mpi"} & set(formulae)

    mac.has("brew", f"printf '%s\\n' cmake openssl@3 {' '.join(formulae)}")
    assert "Every package" in mac.run("install-deps")
    assert len(mac.calls("brew")) == 1


def test_what_a_mac_lacks_is_named(mac):
    mac.has("xcode-select", "exit 2")
    assert "xcode-select --install" in mac.run("install-deps", fails=True)
    (mac.bin / "brew").unlink()
    output = mac.run("install-deps", "--test")
    assert "no Homebrew" in output and "  open-mpi\n" in output


def test_stages_run_and_those_for_linux_are_left_out(mac):
    python = mac.bin.parent / "venv/bin/python"
    python.parent.mkdir(parents=True)
    mac.has("python")
    (mac.bin / "python").rename(python)
    mac.environment["TFCKPT_VENV"] = str(python.parents[1])

    output = mac.run("test", "--full", "--skip=lint", "--skip=asan")
    assert "4 jobs" in output and "Leaving out packaging" in output
    presets = ("library", "extras", "tsan", "long")
    assert mac.calls("ctest") == [f"--preset {name}" for name in presets]
    assert mac.calls("python") == ["-m pytest tests/conformance -m"]
    assert "--build --preset release --target tests_library -- -k 0" in mac.calls("cmake")
    assert "--build --preset release -- -k 0" in mac.calls("cmake")


def test_a_failed_stage_fails_the_run_and_stops_no_other(mac):
    mac.has("cmake", 'mkdir -p build/release; [ "$5" != tests_library ]')
    output = mac.run("test", "core", "extras", fails=True)
    assert "core         FAILED" in output and "extras       passed" in output
    assert mac.calls("ctest") == ["--preset extras"]


def test_the_demo_downloads_its_data_once(mac):
    if not DATA.exists():
        pytest.skip("Fashion-MNIST is not installed")
    build = mac.checkout / "programs"
    build.mkdir()
    (build / "bin").symlink_to(BUILD / "bin")
    demo = ["demo", "--build", build, "--steps", "2000"]

    mac.has("curl", 'echo half >"$6"; exit 22')
    assert "--data" in mac.run(*demo, fails=True)
    mac.has("curl", f'cp "{DATA}/${{7##*/}}" "$6"')
    assert "resumed to exactly" in mac.run(*demo)
    assert len(mac.calls("curl")) == 4
    mac.run("demo", "--build", mac.checkout, fails=True)
    assert mac.calls("curl") == []


@pytest.mark.parametrize("script", ["tests/cloud/loopback.py", "scripts/bucket_server.py minio"])
def test_the_servers_start_with_the_python_of_xcode(script):
    need("micromamba")
    python = environments.install("python39", ["python=3.9"]) / "bin/python"
    assert "served" in run(python, *script.split(), "echo", "served", cwd=ROOT)
