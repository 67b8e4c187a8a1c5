"""What several processes write in parts, TensorFlow restores as one checkpoint."""

import itertools
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

Run = Callable[..., subprocess.CompletedProcess[bytes]]
RestoreAll = Callable[[object], dict[str, np.ndarray]]
Compare = Callable[[np.ndarray, np.ndarray], None]


@pytest.mark.skipif(not shutil.which("mpirun"), reason="install the package openmpi-bin")
def test_three_mpi_ranks_and_a_link_merge_equal_one_process(
    run: Run,
    build_dir: Path,
    data_dir: Path,
    tmp_path: Path,
    restore_all: RestoreAll,
    assert_same_bits: Compare,
) -> None:
    job = [str(data_dir / "tensorflow" / "v1_partitioned"), "--cast=float64", "--rename=^=net/"]
    run("slice-convert", *job, "-o", tmp_path / "alone")

    mpirun = ["mpirun", "-n", "3", "--host", "localhost:3", "--oversubscribe"]
    if os.geteuid() == 0:
        mpirun.append("--allow-run-as-root")
    convert = [str(build_dir / "tools" / "slice-convert"), *job, "--part=auto", "-o", "out"]
    subprocess.run([*mpirun, *convert], cwd=tmp_path, check=True, timeout=120)
    parts = sorted(tmp_path.glob("out.part-*.index"))
    assert [part.name for part in parts] == [f"out.part-{rank}.index" for rank in range(3)]
    run("slice-merge", "--link", *parts, "-o", tmp_path / "out")
    for file in tmp_path.glob("out.part-*"):
        assert file.stat().st_size > 0
        file.unlink()

    alone, shared = restore_all(tmp_path / "alone"), restore_all(tmp_path / "out")
    assert list(shared) == list(alone) and len(alone) == 6
    for name, value in alone.items():
        assert_same_bits(shared[name], value)


@pytest.mark.parametrize(
    "published",
    [
        "Mostafa-Samir-DNC-tensorflow-v1-dnc/model.ckpt",
        "tensorflow-tensor2tensor-transformer/model.ckpt-1",
    ],
    ids=["v1", "v2"],
)
def test_three_irregular_slices_of_a_published_matrix_merge_in_any_order(
    run: Run,
    shared_dir: Path,
    tmp_path: Path,
    restore: Callable[..., np.ndarray],
    restore_all: RestoreAll,
    assert_same_bits: Compare,
    published: str,
) -> None:
    source = shared_dir / "public" / published
    matrices = {name: value for name, value in restore_all(source).items() if value.ndim == 2}
    name = max(matrices, key=lambda name: np.unique(matrices[name]).size)
    row, column = matrices[name].shape[0] // 3, matrices[name].shape[1] * 3 // 4
    cuts = {"top": f":{row}", "left": f"{row}:, :{column}", "right": f"{row}:, {column}:"}
    for part, index in cuts.items():
        selection = (f"--tensor={name}", f"--index={index}", "--keep-position")
        run("slice-extract", source, *selection, "-o", tmp_path / part)

    for order in itertools.permutations(cuts):
        merged = tmp_path / "-".join(order)
        run("slice-merge", *(tmp_path / part for part in order), "-o", merged)
        assert_same_bits(restore(merged, name), matrices[name])
