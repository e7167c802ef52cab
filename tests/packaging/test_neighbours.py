"""tfckpt fits into programs with other big libraries, or other rules."""

import pytest
from builds import BUILD, assert_resumes, build_consumer, run

pytestmark = pytest.mark.full


def test_without_exceptions_or_type_information(prefix, tmp_path):
    flags = "-DCMAKE_CXX_FLAGS=-fno-exceptions -fno-rtti"
    assert_resumes(build_consumer(prefix, tmp_path, flags), tmp_path)
    run("cmake", "--build", tmp_path / "build", "--target", "own_types")
    for count in (1, 2):
        assert f"counted {count}" in run(tmp_path / "build/own_types", tmp_path / "counter")


def test_beside_libtorch(prefix, tmp_path):
    cache = (BUILD / "CMakeCache.txt").read_text().splitlines()
    found = [line for line in cache if line.startswith("Torch_DIR:") and "NOTFOUND" not in line]
    if not found:
        pytest.skip("this build is without libtorch")
    options = ["-DWITH_TORCH=ON", f"-D{found[0]}"]
    assert_resumes(build_consumer(prefix, tmp_path, *options, target="beside_torch"), tmp_path)
