"""pip builds the Python package, and it works away from the checkout. Each builds the library."""

import os
import shutil
import sys

import pytest
from builds import ROOT, copy_checkout, publish, run

pytestmark = pytest.mark.full
ENVIRONMENT = {"CMAKE_ARGS": "-DCMAKE_CXX_FLAGS_RELEASE=-O0", **os.environ}


@pytest.fixture
def venv(tmp_path):
    """The programs of a fresh environment."""
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv/bin"


def assert_works(venv, folder):
    shutil.copytree(ROOT / "tests/data/tensorflow/dtypes", folder / "run")
    script = "import tfckpt; print(tfckpt.load_variable('run', 'bfloat16').dtype)"
    assert run(venv / "python", "-c", script, cwd=folder) == "bfloat16\n"
    listing = run(venv / "tfckpt", "ls", "run", cwd=folder)
    assert "float8_e5m2" in listing
    assert run(venv / "python", "-m", "tfckpt", "ls", "run", cwd=folder) == listing
    assert list(venv.parent.glob("lib/*/site-packages/tfckpt/py.typed"))


def test_a_wheel_from_the_source_distribution(venv, tmp_path):
    copy_checkout(tmp_path / "checkout")
    run(venv / "pip", "install", "build")
    command = [venv / "python", "-m", "build", "--outdir", "dist", "checkout/python"]
    run(*command, cwd=tmp_path, env=ENVIRONMENT)
    shutil.rmtree(tmp_path / "checkout")
    (wheel,) = tmp_path.glob("dist/tfckpt-*-py3-none-*.whl")
    run(venv / "pip", "install", wheel)
    assert_works(venv, tmp_path)


def test_a_git_url(venv, tmp_path):
    url = publish(tmp_path / "origin")
    run(venv / "pip", "install", f"git+{url}#subdirectory=python", env=ENVIRONMENT)
    assert_works(venv, tmp_path)
