"""Zarr and Orbax, read by us and by their owners."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import inputs
import numpy as np
import tensorstore
from cases import TENSORSTORE, US, call, expecting, load_zarr, slice_zarr
from contenders import crc_of
from inputs import COLUMNS, Bench, crc_of_elements
from measure import Case, Contender, Target
from package import PACKAGE, slice_with_package

ORBAX = "Orbax"
CHUNK_ROWS = 1024  # Of 1 MiB.


def save_compressed(path: Path, arrays: inputs.Arrays) -> None:
    """Save with zstd, as zarr-python does by default."""
    codec = tensorstore.CodecSpec({"driver": "zarr3", "codecs": ["bytes", "zstd"]})
    for name, array in arrays.items():
        layout = tensorstore.ChunkLayout(chunk_shape=[min(CHUNK_ROWS, len(array)), COLUMNS])
        store = inputs.open_zarr(
            path / name,
            create=True,
            dtype=array.dtype,
            shape=array.shape,
            codec=codec,
            chunk_layout=layout,
        )
        store.result().write(array).result()


def zarr_inputs(bench: Bench) -> Iterator[tuple[str, Path, Path]]:
    """Yield a title, the model and the matrix."""
    rows = bench.rows
    yield "Zarr", bench.model("zarr"), bench.matrix("zarr")
    yield (
        "Zarr with zstd",
        bench.kept(f"model-{rows}-zstd", lambda path: save_compressed(path, inputs.layers(rows))),
        bench.kept(
            f"matrix-{rows}-zstd",
            lambda path: save_compressed(path, {"matrix": inputs.matrix(rows)}),
        ),
    )


def zarr(bench: Bench) -> Iterator[Case]:
    start, count = bench.rows // 2, inputs.ROWS_READ
    rows = np.s_[start : start + count]
    rows_crc = crc_of([inputs.elements(count * COLUMNS, start * COLUMNS)])
    targets = [Target(US, "faster", 1, TENSORSTORE)]
    for title, model, matrix in zarr_inputs(bench):
        contenders: dict[str, Contender] = {
            US: bench.driver("load-unchecked", model),
            TENSORSTORE: call(load_zarr, model),
        }
        entries = expecting(crc_of_elements(bench.elements), contenders)
        yield Case(f"Load 16 tensors, 1 GiB, {title}", entries, targets, repeats=3)

        # The driver's small heap goes back to the kernel after each run, and this process's does
        # not. That is half of the time for a compressed chunk, so the package is timed here too.
        contenders = {
            US: bench.driver("rows", matrix),
            PACKAGE: call(slice_with_package, matrix, rows),
            TENSORSTORE: call(slice_zarr, matrix, rows),
        }
        both = [*targets, Target(PACKAGE, "faster", 1, TENSORSTORE)]
        yield Case(f"1,000 rows, {title}", expecting(rows_crc, contenders), both, repeats=9)


def orbax_model(bench: Bench) -> Path:
    source = bench.model("zarr")

    def save(path: Path) -> None:
        saver = bench.peer("orbax", "orbax_peer.py", "save", source, path)
        subprocess.run([*saver.command, "1"], check=True, stdout=subprocess.DEVNULL)

    return bench.kept(f"model-{bench.rows}-orbax", save)


def orbax(bench: Bench) -> Iterator[Case]:
    path = orbax_model(bench)
    contenders: dict[str, Contender] = {
        US: bench.driver("load-unchecked", path),
        ORBAX: bench.peer("orbax", "orbax_peer.py", "restore", path),
    }
    entries = expecting(crc_of_elements(bench.elements), contenders)
    targets = [Target(US, "faster", 1.5, ORBAX)]
    yield Case("Load 16 tensors, 1 GiB, Orbax from 8 devices", entries, targets, repeats=3)
