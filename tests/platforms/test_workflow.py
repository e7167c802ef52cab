"""The GitHub workflow and vcpkg's manifest, which cannot be run here."""

import json
import re

import environments
import pytest
from builds import ROOT, need, run

pytestmark = pytest.mark.full

WORKFLOW = ROOT / ".github/workflows/test.yml"


def test_actionlint_finds_nothing():
    need("micromamba")
    run(environments.install("actionlint", ["actionlint=1.7.12"]) / "bin/actionlint", WORKFLOW)


def test_the_workflow_names_presets_that_exist():
    run("cmake", "--list-presets=all", cwd=ROOT)
    presets = json.loads((ROOT / "CMakePresets.json").read_text())
    kinds = {"cmake": "configure", "cmake --build": "build", "ctest": "test"}
    uses = re.findall(r"(cmake|cmake --build|ctest) --preset (\w+)", WORKFLOW.read_text())
    assert uses
    for command, name in uses:
        assert name in [preset["name"] for preset in presets[f"{kinds[command]}Presets"]]


def test_the_manifest_has_a_port_for_each_required_package():
    manifest = json.loads((ROOT / "vcpkg.json").read_text())
    lists = [manifest, *manifest["features"].values()]
    ports = {d if isinstance(d, str) else d["name"] for one in lists for d in one["dependencies"]}
    files = ["cmake/Dependencies.cmake", "src/cli/CMakeLists.txt", "tests/CMakeLists.txt"]
    code = "".join((ROOT / file).read_text() for file in files)
    packages = re.findall(r"^tfckpt_require\((\w+)", code, re.MULTILINE)
    assert "absl" in packages
    renamed = {"absl": "abseil", "Iconv": "libiconv", "nlohmann_json": "nlohmann-json"}
    assert {renamed.get(package, package.lower()) for package in packages} <= ports
