"""What the tests against real TensorFlow share. They run in one process, which imports it once."""

import os
from pathlib import Path

import pytest
from driver import Driver

# TensorFlow reads these when it is imported, which the test files do after this one.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")

ROOT = Path(__file__).resolve().parents[2]
# Absolute, since some tests change the working directory.
BUILD_DIR = Path(os.environ.get("TFCKPT_BUILD_DIR", ROOT / "build" / "release")).resolve()
os.environ["TFCKPT_BUILD_DIR"] = str(BUILD_DIR)


@pytest.fixture(scope="session")
def program():
    """Gives the path of a built program, by its name."""

    def find(name):
        path = BUILD_DIR / "bin" / name
        if not path.exists():
            pytest.fail(f"{path} is not built; build it, or set TFCKPT_BUILD_DIR")
        return path

    return find


@pytest.fixture
def tfckpt(program, tmp_path):
    """The library, in a process of its own that works in the test's folder."""
    with Driver(program("conformance_driver"), tmp_path) as driver:
        yield driver
