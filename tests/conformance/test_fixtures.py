"""Checkpoints that TensorFlow wrote, from 2016 on, read to the hashes that it gives."""

import hashlib
import json
from pathlib import Path

import pytest
from tensors import zeros_like

ROOT = Path(__file__).resolve().parents[2]
# Other people's checkpoints, under their own licences, beside the checkout.
PUBLIC = ROOT.parent / "shared" / "fixtures" / "public"


def cases(folder):
    found = [
        pytest.param(p.parent, id=p.parent.name) for p in sorted(folder.glob("*/expected.json"))
    ]
    return found or [pytest.param(None, marks=pytest.mark.skip(reason=f"{folder} is not there"))]


CASES = cases(ROOT / "tests" / "data" / "tensorflow") + cases(PUBLIC)


def expected(case):
    return json.loads((case / "expected.json").read_text(encoding="utf-8"))


def digest(value):
    sha256 = None if value.dtype == "variant" else hashlib.sha256(value.data).hexdigest()
    return {"dtype": value.dtype, "shape": list(value.shape), "sha256": sha256}


@pytest.mark.parametrize("case", CASES)
def test_reads_and_restores_to_the_expected_hashes(tfckpt, case):
    prefix = case / expected(case)["prefix"]
    values = tfckpt.read(prefix)
    assert {name: digest(value) for name, value in values.items()} == expected(case)["tensors"]

    variables = {name: value for name, value in values.items() if value.dtype != "variant"}
    tfckpt.bind(zeros_like(variables))
    tfckpt.call("restore", prefix)
    assert tfckpt.values() == variables


@pytest.mark.parametrize("case", CASES)
def test_its_folder_and_each_of_its_files_lead_to_it(tfckpt, case):
    prefix = case / expected(case)["prefix"]
    values = tfckpt.read(prefix)
    files = [*prefix.parent.glob(prefix.name), *prefix.parent.glob(prefix.name + ".*")]
    assert files
    for path in [prefix.parent, *files]:
        assert tfckpt.read(path) == values, path
