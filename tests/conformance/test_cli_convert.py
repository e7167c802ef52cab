"""TensorFlow, safetensors and NumPy load what `tfckpt convert` writes, and the reverse."""

import hashlib
import io
import json
import os
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy
import tensorflow as tf
from command import (
    FIXTURES,
    NUMPY_DTYPES,
    assert_identical,
    load,
    random_bits,
    report,
    run,
    save,
)
from test_fixtures import CASES


def arrays(dtypes):
    rng = np.random.default_rng(1)
    shapes = [(), (0, 3), (5,), (3, 4), (2, 3, 4)]
    tensors = {f"{t}/{len(s)}/{s}": random_bits(rng, t, s) for t in dtypes for s in shapes}
    tensors["several chunks"] = random_bits(rng, "float32", (301, 1003))
    for name in ["../../up", "/absolute", 'q"\\\n\x1b', "层🙂", "x.npy"]:
        tensors[name] = random_bits(rng, "int16", (3,))
    return tensors


@pytest.mark.parametrize("case", CASES)
def test_a_copy_of_every_fixture_has_the_expected_hashes_in_tensorflow(tmp_path, case):
    expected = json.loads((case / "expected.json").read_text())
    run("copy", case / expected["prefix"], tmp_path / "m")
    reader = tf.train.load_checkpoint(str(tmp_path / "m"))
    assert reader.get_variable_to_shape_map() == {
        name: tensor["shape"] for name, tensor in expected["tensors"].items()
    }
    dtypes = reader.get_variable_to_dtype_map()
    for name, tensor in expected["tensors"].items():
        assert dtypes[name].name == tensor["dtype"]
        if tensor["sha256"] is None:
            continue
        value = reader.get_tensor(name)
        if tensor["dtype"] == "string":
            strings = np.asarray(value, object).flat
            data = b"".join(struct.pack("<Q", len(s)) + s for s in strings)
        else:
            data = np.asarray(value).tobytes()
        assert hashlib.sha256(data).hexdigest() == tensor["sha256"], name
    run("diff", case / expected["prefix"], tmp_path / "m")


def test_safetensors_both_ways(tmp_path):
    tensors = arrays(set(NUMPY_DTYPES) - {"complex128"})
    run("convert", save(tmp_path / "m", tensors), tmp_path / "ours.safetensors")
    assert_identical(safetensors.numpy.load_file(tmp_path / "ours.safetensors"), tensors)

    safetensors.numpy.save_file(tensors, tmp_path / "theirs.safetensors", {"format": "pt"})
    run("convert", tmp_path / "theirs.safetensors", tmp_path / "new" / "back")
    assert_identical(load(tmp_path / "new" / "back"), tensors)

    run("convert", tmp_path / "theirs.safetensors", tmp_path / "b.safetensors", "--metadata=k=é")
    with safetensors.safe_open(tmp_path / "b.safetensors", "np") as opened:
        assert opened.metadata() == {"format": "pt", "k": "é"}
    assert not list(tmp_path.parent.parent.glob("up*"))


def test_safetensors_knows_the_small_floats_by_these_names(tmp_path):
    source = FIXTURES / "dtypes" / "model"
    run("convert", source, tmp_path / "a.safetensors", "--skip-unsupported")
    stored = dict(safetensors.deserialize((tmp_path / "a.safetensors").read_bytes()))
    original = load(source)
    for name, code in {
        "bfloat16": "BF16",
        "float8_e5m2": "F8_E5M2",
        "float8_e4m3fn": "F8_E4M3",
        "float8_e4m3fnuz": "F8_E4M3FNUZ",
        "float8_e5m2fnuz": "F8_E5M2FNUZ",
    }.items():
        assert (stored[name]["dtype"], stored[name]["data"]) == (code, original[name].tobytes())
    run("convert", tmp_path / "a.safetensors", tmp_path / "back")
    assert_identical(load(tmp_path / "back"), {name: original[name] for name in stored})


@pytest.mark.parametrize("compress", [False, True])
def test_npz_both_ways(tmp_path, compress):
    tensors = arrays(NUMPY_DTYPES)
    flags = ["--compress"] if compress else []
    run("convert", save(tmp_path / "m", tensors), tmp_path / "ours.npz", *flags)
    assert_identical(dict(np.load(tmp_path / "ours.npz")), tensors)
    with zipfile.ZipFile(tmp_path / "ours.npz") as archive:
        assert archive.testzip() is None
        assert {info.compress_type for info in archive.infolist()} == {8 if compress else 0}

    (np.savez_compressed if compress else np.savez)(tmp_path / "theirs.npz", **tensors)
    run("convert", tmp_path / "theirs.npz", tmp_path / "back")
    assert_identical(load(tmp_path / "back"), tensors)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float8_e4m3fn"])
def test_the_way_on_from_a_type_that_numpy_saves_without_its_name(tmp_path, name):
    value = np.array([0.5, -3], getattr(ml_dtypes, name))
    np.savez(tmp_path / "a.npz", w=value)
    message = run("convert", tmp_path / "a.npz", tmp_path / "m", status=2).stderr.decode()
    assert f"NumPy saves {name.removesuffix('_e4m3fn')}" in message
    remedy = message.split("in Python, save ")[1].split(" instead")[0].replace("<its type>", name)
    # NumPy cannot load its own file of float8_e5m2, so that one needs the original array.
    array = value if name == "float8_e5m2" else np.load(tmp_path / "a.npz")["w"]
    np.savez(tmp_path / "b.npz", w=eval(remedy, {"array": array, "ml_dtypes": ml_dtypes}))
    run("convert", tmp_path / "b.npz", tmp_path / "m", "--cast", name)
    assert_identical(load(tmp_path / "m"), {"w": value})


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_npz_in_any_element_and_byte_order(tmp_path, order, byte_order):
    tensors = arrays(NUMPY_DTYPES)
    text = np.array([["a", "é层"], ["", "🙂\0x"]])
    raw = np.array([[b"a", b"\xff\0z"], [b"", b"bc"]])
    stored = {
        name: np.array(value, value.dtype.newbyteorder(byte_order), order=order)
        for name, value in {**tensors, "text": text, "raw": raw}.items()
    }
    np.savez(tmp_path / "a.npz", **stored)
    run("convert", tmp_path / "a.npz", tmp_path / "m")
    strings = {"text": np.char.encode(text).astype(object), "raw": raw.astype(object)}
    assert_identical(load(tmp_path / "m"), {**tensors, **strings})


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_fortran_order_beyond_what_is_transposed_at_once(tmp_path, method):
    value = np.arange(1500 * 1450, dtype=np.complex128).reshape(1500, 1450)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", method, compresslevel=1) as archive:
        with archive.open("w.npy", "w") as member:
            np.save(member, np.asfortranarray(value))
    (tmp_path / "scratch").mkdir()
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    run("convert", tmp_path / "a.npz", tmp_path / "m", env=environment)
    assert_identical(load(tmp_path / "m"), {"w": value})
    assert not list((tmp_path / "scratch").iterdir())


def test_npz_written_to_a_pipe_with_zip64_records_and_newer_headers(tmp_path, monkeypatch):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    value, pipe = np.arange(6.0).reshape(2, 3), Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"a comment"
        for version in (1, 2, 3):
            with archive.open(f"v{version}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, value, (version, 0))
    assert b"PK\6\6" in pipe.getvalue() and b"PK\7\10" in pipe.getvalue()
    (tmp_path / "a.npz").write_bytes(pipe.getvalue())
    run("convert", tmp_path / "a.npz", tmp_path / "m")
    assert_identical(load(tmp_path / "m"), {"v1": value, "v2": value, "v3": value})


@pytest.mark.full
def test_npz_with_more_members_than_a_plain_zip_can_count(tmp_path):
    np.savez(tmp_path / "a.npz", **{str(i): np.int32(i) for i in range(66000)})
    run("convert", tmp_path / "a.npz", tmp_path / "b.npz")
    loaded = np.load(tmp_path / "b.npz")
    assert (len(loaded), loaded["65999"]) == (66000, 65999)


def test_strings_reach_numpy_as_bytes_unless_it_would_change_them(tmp_path):
    save(tmp_path / "m", {"words": [[b"a\0b", b""], [b"\xff", b"long one"]], "ends": [b"a\0"]})
    refusal = run("convert", tmp_path / "m", tmp_path / "a.npz", status=2).stderr
    assert b'"ends": NumPy would drop' in refusal and b"words" not in refusal
    run("convert", tmp_path / "m", tmp_path / "a.npz", "--skip-unsupported")
    assert {name: value.tolist() for name, value in np.load(tmp_path / "a.npz").items()} == {
        "words": [[b"a\0b", b""], [b"\xff", b"long one"]]
    }


def test_pickles_and_other_foreign_dtypes_are_refused_by_name(tmp_path):
    foreign = {
        "pickle": np.array([{}, None]),
        "record": np.zeros(2, [("a", "i4"), ("b", "O")]),
        "date": np.zeros(2, "datetime64[s]"),
    }
    np.savez(tmp_path / "a.npz", w=np.ones(2), **foreign)
    refusal = run("convert", tmp_path / "a.npz", tmp_path / "m", status=2).stderr.decode()
    assert '"pickle": it holds pickled' in refusal and '"record"' in refusal and '"date"' in refusal
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]
    assert b"pickled" in run("show", tmp_path / "a.npz", "pickle", status=2).stderr

    result = report("convert", tmp_path / "a.npz", tmp_path / "m", "--skip-unsupported")
    assert {entry["name"] for entry in result["left_out"]} == set(foreign)
    assert_identical(load(tmp_path / "m"), {"w": np.ones(2)})


def test_a_checkpoint_with_no_tensors_converts(tmp_path):
    np.savez(tmp_path / "a.npz")
    run("convert", tmp_path / "a.npz", tmp_path / "m")
    run("convert", tmp_path / "m", tmp_path / "b.npz")
    run("convert", tmp_path / "m", tmp_path / "b.safetensors")
    assert load(tmp_path / "m") == dict(np.load(tmp_path / "b.npz")) == {}
    assert safetensors.numpy.load_file(tmp_path / "b.safetensors") == {}
