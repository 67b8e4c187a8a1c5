"""Statistics and differences agree with NumPy's."""

import json
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from safetensors.numpy import save_file

Run = Callable[..., CompletedProcess[bytes]]
SHAPE = (701, 503)


def samples() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(6)
    normal = rng.standard_normal(SHAPE)
    holes = normal.astype(np.float32)
    holes[300, 7], holes[300, 9], holes[500:, 0], holes[:9] = -np.inf, np.nan, np.inf, 0
    floats = (np.float16, ml_dtypes.bfloat16, np.float32, np.float64, ml_dtypes.float8_e4m3fn)
    arrays = {np.dtype(dtype).name: (normal + 0.5).astype(dtype) for dtype in floats}
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"):
        arrays[name] = rng.integers(np.iinfo(name).min, np.iinfo(name).max, SHAPE, dtype=name)
    return arrays | {
        "bool": normal > 1,
        "complex64": (normal + 1j * normal[::-1]).astype(np.complex64),
        "billion": 1e9 + normal,
        "holes": holes,
    }


def assert_summarizes(stats: dict, array: np.ndarray) -> None:
    values = np.abs(array.astype(complex)) if array.dtype.kind == "c" else array.astype(float)
    finite = values[np.isfinite(values)]
    assert stats["zeros"] == np.count_nonzero(values == 0)
    assert (stats["nan"], stats["inf"]) == (np.isnan(values).sum(), np.isinf(values).sum())
    assert stats["mean"] == pytest.approx(finite.mean(), rel=1e-12)
    assert stats["std"] == pytest.approx(finite.std(), rel=1e-9)
    if array.dtype.kind in "iu":
        assert (stats["min"], stats["max"]) == (int(array.min()), int(array.max()))
    elif array.dtype.kind == "c":
        assert (stats["min"], stats["max"]) == pytest.approx((finite.min(), finite.max()))
    else:
        extremes = np.array([stats["min"], stats["max"]]).astype(array.dtype)
        assert extremes.astype(float).tolist() == [finite.min(), finite.max()]
    if finite.size < values.size:
        assert stats["first_non_finite"] == np.argwhere(~np.isfinite(values))[0].tolist()


def test_statistics_agree_for_any_slicing_and_threads(run: Run, tmp_path: Path) -> None:
    arrays = samples()
    whole, cut = tmp_path / "a.safetensors", tmp_path / "cut"
    save_file(arrays, whole)
    run("slice-convert", whole, "--partition=float32=1:7", "--partition=billion=0:3", "-o", cut)
    results = []
    for path, threads in ((whole, 1), (cut, 4)):
        report = run("slice-inspect", path, "--stats", "--json", f"--threads={threads}")
        tensors = json.loads(report.stdout)["tensors"]
        assert [stats["name"] for stats in tensors] == sorted(arrays)
        for stats in tensors:
            assert_summarizes(stats, arrays[stats["name"]])
        results.append([(stats["mean"], stats["std"]) for stats in tensors])
    assert results[0] == results[1]


def test_sparse_statistics_are_those_of_the_dense_form(run: Run, tmp_path: Path) -> None:
    matrix = scipy.sparse.random(*SHAPE, density=0.02, format="csc", random_state=1)
    scipy.sparse.save_npz(tmp_path / "m.npz", matrix)
    report = json.loads(run("slice-inspect", tmp_path / "m.npz", "--stats", "--json").stdout)
    assert_summarizes(report["tensors"][0], matrix.toarray())


@pytest.mark.parametrize(("rtol", "atol"), [(0, 0), (2e-4, 0), (1e-4, 1e-4)])
def test_differences_agree(run: Run, tmp_path: Path, rtol: float, atol: float) -> None:
    exact = 3 + np.random.default_rng(7).standard_normal(SHAPE)
    exact[5, 5] = np.nan
    rounded = exact.astype(np.float16)
    np.savez_compressed(tmp_path / "a.npz", w=np.asfortranarray(rounded))
    save_file({"w": exact}, tmp_path / "b.safetensors")
    flags = ("--ignore-dtype", "--json", f"--rtol={rtol}", f"--atol={atol}")
    report = run("slice-diff", tmp_path / "a.npz", tmp_path / "b.safetensors", *flags, status=1)
    (found,) = json.loads(report.stdout)["differences"]

    differs = ~np.isclose(rounded.astype(float), exact, rtol, atol, equal_nan=True)
    assert (found["compared"], found["differing"]) == (exact.size, differs.sum())
    assert found["first_at"] == np.argwhere(differs)[0].tolist()
    distance = np.abs(rounded - exact)
    for key, sizes in (("max_absolute", distance), ("max_relative", distance / np.abs(exact))):
        sizes = np.where(differs, sizes, 0)
        assert found[key] == sizes.max()
        assert found[f"{key}_at"] == list(np.unravel_index(sizes.argmax(), SHAPE))
