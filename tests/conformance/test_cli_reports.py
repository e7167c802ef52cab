"""The figures and JSON of `show`, `diff`, `ls` and `verify`, against NumPy."""

import numpy as np
import pytest
from command import FIXTURES, load, report, run, save


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_statistics_and_histogram(tmp_path, scale):
    rng = np.random.default_rng(0)
    plain = np.sort(np.append(rng.normal(1000, 3, 100_000), [0, 0, 0]))
    special = [np.nan, np.nan, np.inf, -np.inf, -np.inf, -np.inf]
    save(tmp_path / "m", {"w": np.append(plain * scale, special)})
    shown = report("show", tmp_path / "m", "w", "--bins", 500)
    figures = {
        "min": plain.min(),
        "max": plain.max(),
        "mean": plain.mean(),
        "std": plain.std(),
        "l2_norm": np.linalg.norm(plain),
    }
    counts = {"finite": plain.size, "zeros": 3, "nan": 2, "positive_inf": 1, "negative_inf": 3}
    expected = {name: value * scale for name, value in figures.items()} | counts
    assert shown["statistics"] == pytest.approx(expected, rel=1e-10, abs=0)
    assert shown["histogram"]["counts"] == np.histogram(plain, 500)[0].tolist()
    assert shown["values"] is None


@pytest.mark.parametrize(
    "index", ["1", "-1, 2", "1:3, ::7, -4:", "..., 5", "2, ..., 3:99999:500", "0, 1, 2", "3:1", ":"]
)
def test_slices(tmp_path, index):
    value = np.arange(4 * 30 * 600, dtype=np.int64).reshape(4, 30, 600)
    save(tmp_path / "m", {"w": value})
    expected = eval(f"value[{index}]", {"value": value})
    shown = report("show", tmp_path / "m", "w", "--slice", index, "--all")
    assert (shown["slice_shape"], shown["values"]) == (list(expected.shape), expected.tolist())
    text = run("show", tmp_path / "m", "w", "--slice", index).stdout.decode()
    assert f"\n\n{np.array2string(expected, 80)}\n" in text


def test_json_values_of_every_dtype_are_exact():
    prefix = FIXTURES / "dtypes" / "model"
    for name, value in load(prefix).items():
        if name == "string":
            value = value.astype("S").astype(str)
        elif "complex" in name:
            value = np.stack([value.real, value.imag], axis=-1)
        assert report("show", prefix, name)["values"] == value.tolist(), name
    special = report("show", FIXTURES / "scalars_empty", "special")["values"]
    assert special[:3] == ["NaN", "Infinity", "-Infinity"]


def test_json_is_valid_for_any_bytes(tmp_path):
    names = [b"n" + bytes([byte]) + b"\x80" for byte in range(256)]
    names += [b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80", b"\xe2\x82", "é🙂".encode()]
    save(tmp_path / "a", {name: np.float32("nan") for name in names} | {b"text": names})
    save(tmp_path / "b", {"other": 1})
    readable = [name.decode(errors="backslashreplace") for name in names]

    def named(entries, key="name"):
        return sorted(entry[key] for entry in entries if entry[key] != "text")

    assert named(report("ls", tmp_path / "a")["tensors"]) == sorted(readable)
    assert report("show", tmp_path / "a", "text")["values"] == readable
    removed = report("diff", tmp_path / "a", tmp_path / "b", status=1)["removed"]
    assert named(removed) == sorted(readable)
    (verdict,) = report("verify", tmp_path / "a", "--finite", status=1)["checkpoints"]
    assert named(verdict["problems"], "tensor") == sorted(readable)
    assert named(report("copy", tmp_path / "a", tmp_path / "c")["tensors"]) == sorted(readable)


@pytest.mark.parametrize(("atol", "rtol"), [(0, 0), (1e-3, 0), (0, 1e-2), (1e-4, 1e-3)])
def test_diff_counts_what_isclose_does(tmp_path, atol, rtol):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(400, 500))
    b = a + rng.normal(size=a.shape) * 1e-3 * (rng.random(a.shape) < 0.1)
    a[0, :3] = b[0, :3] = [np.nan, np.inf, 0.0]
    b[0, 2] = -0.0
    np.savez(tmp_path / "b.npz", w=np.asfortranarray(b))
    flags = ["--atol", atol, "--rtol", rtol]
    result = report("diff", save(tmp_path / "a", {"w": a}), tmp_path / "b.npz", *flags, status=1)
    differs = ~np.isclose(a, b, rtol, atol, equal_nan=True)
    gaps = np.abs(np.subtract(a, b, where=differs, out=np.zeros_like(a)))
    (change,) = result["changed"]
    assert (change["differing"], change["max_abs_diff"]) == (differs.sum(), gaps.max())
    assert change["max_rel_diff"] == (gaps[differs] / np.abs(b[differs])).max()
    finite = np.isfinite(b)
    distance = np.linalg.norm(a[finite] - b[finite]) / np.linalg.norm(b[finite])
    assert change["rel_l2"] == pytest.approx(distance, rel=1e-10)
    assert tuple(change["index"]) == np.unravel_index(gaps.argmax(), a.shape)
