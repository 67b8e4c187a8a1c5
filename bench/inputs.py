"""The benchmark's inputs, made on first use by the tools that own their formats, and then kept."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tensorflow as tf
import tensorstore
from contenders import Driver, crc_of

# These, elements() and scattered() have twins in driver.h.
COLUMNS, FIRST_COLUMNS, ROWS_READ, ROWS_GATHERED, TENSORS = 256, 64, 1000, 10_000, 16
LARGEST_KEPT_BYTES = 3 << 29

Arrays = dict[str, np.ndarray]


def elements(count: int, first: int = 0) -> np.ndarray:
    bits = np.arange(count, dtype=np.uint32) + np.uint32(first)
    bits *= 2654435761
    bits >>= 8
    return bits.astype(np.float32) / (1 << 24)


def scattered(count: int, rows: int) -> np.ndarray:
    bits = np.arange(count, dtype=np.uint32) * 2654435761
    return (((bits ^ (bits >> 15)) * 2246822519 >> 4) % rows).astype(np.int64)


def element_chunks(count: int) -> Iterator[np.ndarray]:
    chunk = 1 << 16
    return (elements(min(chunk, count - first), first) for first in range(0, count, chunk))


@functools.cache
def crc_of_elements(count: int) -> int:
    return crc_of(element_chunks(count))


def matrix(rows: int) -> np.ndarray:
    return elements(rows * COLUMNS).reshape(rows, COLUMNS)


def layer_names(count: int = TENSORS) -> list[str]:
    return [f"layer{i:02}" for i in range(count)]


def layers(rows: int, count: int = TENSORS) -> Arrays:
    return dict(zip(layer_names(count), np.split(matrix(rows), count), strict=True))


def small_tensor_names(count: int) -> list[str]:
    return [f"block{i:07}/kernel" for i in range(count)]


def data_file(prefix: Path) -> Path:
    return Path(f"{prefix}.data-00000-of-00001")


def save_v2(path: Path, arrays: dict[str, Any]) -> None:
    tf.raw_ops.SaveV2(
        prefix=str(path),
        tensor_names=list(arrays),
        shape_and_slices=[""] * len(arrays),
        tensors=list(arrays.values()),
    )


def save_v1(path: Path, arrays: Arrays) -> None:
    tf.raw_ops.Save(filename=str(path), tensor_names=list(arrays), data=list(arrays.values()))


def save_safetensors(path: Path, arrays: Arrays) -> None:
    safetensors.numpy.save_file(arrays, path)


def open_zarr(path: Path, **options: Any) -> Any:
    spec = {
        "driver": "zarr3",
        "kvstore": {"driver": "file", "path": str(path)},
        "context": {"file_io_sync": False},
    }
    return tensorstore.open(spec, **options)


def save_zarr(path: Path, arrays: Arrays) -> None:
    """Save for TensorStore: uncompressed, in its default chunks."""
    stores = [
        open_zarr(path / name, create=True, dtype=array.dtype, shape=array.shape)
        for name, array in arrays.items()
    ]
    for write in [s.result().write(a) for s, a in zip(stores, arrays.values(), strict=True)]:
        write.result()


SAVERS: dict[str, Callable[[Path, Arrays], None]] = {
    "v2": save_v2,
    "v1": save_v1,
    "safetensors": save_safetensors,
    "zarr": save_zarr,
}


@dataclass(frozen=True)
class Bench:
    """Where the programs and the inputs are, and how far every size is divided."""

    home: Path
    data: Path
    shrink: int

    @property
    def rows(self) -> int:
        """Of the 1 GiB matrix."""
        return (1 << 20) // self.shrink

    @property
    def elements(self) -> int:
        return self.rows * COLUMNS

    @property
    def output(self) -> Path:
        return self.data / "output" / "written"

    def clear_output(self) -> None:
        shutil.rmtree(self.output.parent, ignore_errors=True)
        self.output.parent.mkdir(parents=True)

    def remove_large_inputs(self) -> None:
        """Kept together, they would double the disk that a full run needs."""
        for folder in self.data.iterdir():
            if sum(path.stat().st_size for path in folder.rglob("*")) > LARGEST_KEPT_BYTES:
                shutil.rmtree(folder)

    def tool(self, name: str, *args: object) -> list[str]:
        return [str(self.home / "bin" / f"slice-{name}"), *map(str, args), "--quiet"]

    def driver(self, work: str, path: object, size: int | None = None) -> Driver:
        program = self.home / "build" / "bench" / "driver"
        return Driver([str(program), work, str(path), str(size or self.rows)])

    def peer(self, environment: str, script: str, work: str, *args: object) -> Driver:
        """Work for a script of bench/peers, in the "torch" or the "orbax" environment."""
        python = Path(os.environ[f"TSL_{environment.upper()}_ENV"]) / "bin" / "python"
        path = Path(__file__).parent / "peers" / script
        return Driver([str(python), str(path), work, *map(str, args)])

    def kept(self, name: str, make: Callable[[Path], object]) -> Path:
        """Return the path of an input, which has a folder to itself."""
        folder = self.data / name
        if not folder.exists():
            print(f"Making {folder}", file=sys.stderr)
            partial = self.data / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial / "input")
            partial.rename(folder)
            os.sync()  # Or the write-back would run during the timing.
        return folder / "input"

    def saved(self, name: str, form: str, arrays: Callable[[], Arrays]) -> Path:
        return self.kept(f"{name}-{form}", lambda path: SAVERS[form](path, arrays()))

    def model(self, form: str = "v2") -> Path:
        return self.saved(f"model-{self.rows}", form, lambda: layers(self.rows))

    def half_model(self, form: str) -> Path:
        rows = self.rows // 2
        return self.saved(f"model-{rows}-half", form, lambda: layers(rows, TENSORS // 2))

    def matrix(self, form: str = "v2") -> Path:
        return self.saved(f"matrix-{self.rows}", form, lambda: {"matrix": matrix(self.rows)})

    def small_tensors(self, count: int, form: str) -> Path:
        def arrays() -> Arrays:
            values = elements(4 * count).reshape(count, 4)
            return dict(zip(small_tensor_names(count), values, strict=True))

        return self.saved(f"small-{count}", form, arrays)

    def generated(self, what: str, size: int) -> Path:
        """Return a V2 checkpoint from generate.c, of `size` rows, tensors, slices or shards."""

        def make(path: Path) -> None:
            subprocess.check_output([*self.driver(f"make-{what}", path, size).command, "1"])

        return self.kept(f"{what}-{size}", make)
