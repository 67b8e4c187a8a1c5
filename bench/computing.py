"""The cases that compute on each value: casts, histograms, compression and averages.

Their inputs are normally distributed, as trained weights are, since the time depends on the values.
"""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np
from cases import TOOL, US, expecting
from contenders import Call, Process, Writes, crc_of
from inputs import COLUMNS, TENSORS, Arrays, Bench, layer_names
from measure import MIB, Case, Contender, Entry, Target

NUMPY, TORCH = "NumPy", "PyTorch"


def weights(count: int, dtype: str, seed: int = 0) -> Arrays:
    random = np.random.default_rng(seed)
    shape = (count // TENSORS // COLUMNS, COLUMNS)
    return {
        name: (random.standard_normal(shape, np.float32) / 50).astype(dtype_of(dtype))
        for name in layer_names()
    }


def dtype_of(name: str) -> Any:
    return getattr(ml_dtypes, name, name)


def saved_weights(bench: Bench, count: int, dtype: str, seed: int = 0) -> Path:
    name = f"weights-{count}-{dtype}-{seed}"
    return bench.saved(name, "safetensors", lambda: weights(count, dtype, seed))


def stored(path: Path, dtype: str = "uint8") -> list[np.ndarray]:
    """Map the tensors of a safetensors file, in the order of their names."""
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(size))
    header.pop("__metadata__", None)
    data = np.memmap(path, np.uint8, "r", 8 + size)
    spans = (slice(*header[name]["data_offsets"]) for name in sorted(header))
    return [np.asarray(data[span]).view(dtype_of(dtype)) for span in spans]


def crc_as(dtype: str, arrays: Iterable[np.ndarray]) -> int:
    return crc_of(array.astype(dtype_of(dtype)).view(np.uint8) for array in arrays)


def casts(bench: Bench) -> Iterator[Case]:
    path, out = saved_weights(bench, bench.elements, "float32"), bench.output

    def casting(dtype: str) -> Entry:
        flags = ("--no-sync", "--format=safetensors", f"--rule=cast * {dtype}")
        process = Process(bench.tool("convert", path, "-o", out, *flags))
        return Entry(Writes(process, lambda: stored(out)), crc_as(dtype, stored(path, "float32")))

    others = ("float16", "float8_e4m3fn", "float8_e5m2")
    # float64 has no target, since it writes four times as much as bfloat16.
    entries = {f"to {dtype}": casting(dtype) for dtype in ("bfloat16", *others, "float64")}
    targets = [Target(f"to {dtype}", "within", 1.5, "to bfloat16") for dtype in others]
    yield Case("Cast 1 GiB of float32, no sync", entries, targets, 3, bench.clear_output)


def histogram(bench: Bench) -> Iterator[Case]:
    path = saved_weights(bench, bench.elements, "float32")
    ours, yardstick = "tool --histogram", "tool --stats"

    def printed(members: tuple[str, ...], output: IO[bytes]) -> int:
        tensors = json.load(output)["tensors"]
        return crc_of(np.float32(tensor[member]) for tensor in tensors for member in members)

    def inspecting(flag: str, *members: str) -> Process:
        command = bench.tool("inspect", path, flag, "--json")
        return Process(command, functools.partial(printed, members))

    arrays = stored(path, "float32")
    counts = (np.histogram(array.astype(np.float64), 20)[0] for array in arrays)
    bounds = (bound for array in arrays for bound in (array.min(), array.max()))
    entries = {
        ours: Entry(inspecting("--histogram", "counts"), crc_as("float32", counts)),
        yardstick: Entry(inspecting("--stats", "min", "max"), crc_of(bounds)),
    }
    yield Case("Histograms of 1 GiB", entries, [Target(ours, "within", 3, yardstick)], repeats=3)


def compressing(bench: Bench, what: str, path: Path, dtype: str) -> Case:
    out = bench.output.with_suffix(".npz")
    arrays = dict(zip(layer_names(), stored(path, dtype), strict=True))
    command = bench.tool("convert", path, "-o", out, "--no-sync", "--compress")
    save: Callable[..., None] = np.savez_compressed

    def read_back() -> list[np.ndarray]:
        with np.load(out) as file:
            return [file[name].view(np.uint8) for name in layer_names()]

    bench.clear_output()
    save(out, **arrays)
    most_mib = 1.1 * out.stat().st_size / MIB
    targets = [Target(TOOL, "faster", 8, NUMPY), Target(TOOL, "writes", most_mib)]

    crc = crc_of(stored(path))
    entries = {
        TOOL: Entry(Writes(Process(command), read_back, out), crc),
        NUMPY: Entry(
            Writes(Call(lambda: save(out, **arrays), lambda _: 0), read_back), crc, slow=True
        ),
    }
    return Case(f"Compress 128 MiB of {what}", entries, targets, 3, bench.clear_output)


def compress(bench: Bench) -> Iterator[Case]:
    count = bench.elements // 8

    def columns() -> Arrays:
        """The column indices of sparse matrices with 256 entries in each row."""
        random = np.random.default_rng(0)
        shape = (count // TENSORS // COLUMNS, COLUMNS)
        return {
            n: np.sort(random.integers(10**6, size=shape, dtype=np.int32)) for n in layer_names()
        }

    yield compressing(bench, "float32", saved_weights(bench, count, "float32"), "float32")
    # NumPy has no bfloat16, so both sides save its bits.
    bits = bench.saved(
        f"weights-{2 * count}-bits",
        "safetensors",
        lambda: {name: a.view(np.uint16) for name, a in weights(2 * count, "bfloat16").items()},
    )
    yield compressing(bench, "bfloat16", bits, "uint16")
    indices = bench.saved(f"indices-{count}", "safetensors", columns)
    yield compressing(bench, "sparse indices", indices, "int32")


def mean(bench: Bench) -> Iterator[Case]:
    first, second = (saved_weights(bench, bench.elements, "bfloat16", seed) for seed in (0, 1))
    out = bench.output
    flags = ("--mean", "--no-sync", "--format=safetensors")
    contenders: dict[str, Contender] = {
        TOOL: Process(bench.tool("merge", first, second, "-o", out, *flags)),
        TORCH: bench.peer("torch", "floats.py", "mean", first, second, out),
    }
    pairs = zip(stored(first, "bfloat16"), stored(second, "bfloat16"), strict=True)
    crc = crc_as("bfloat16", ((a.astype(np.float32) + b.astype(np.float32)) / 2 for a, b in pairs))
    entries = expecting(crc, {n: Writes(c, lambda: stored(out)) for n, c in contenders.items()})
    title = "Average two bfloat16 files of 512 MiB, no sync"
    yield Case(title, entries, [Target(TOOL, "faster", 8, TORCH)], 3, bench.clear_output)


def load_cast(bench: Bench) -> Iterator[Case]:
    path = saved_weights(bench, bench.elements, "bfloat16")
    contenders: dict[str, Contender] = {
        US: bench.driver("load-float32", path),
        TORCH: bench.peer("torch", "floats.py", "load", path),
    }
    entries = expecting(crc_as("float32", stored(path, "bfloat16")), contenders)
    title = "Load bfloat16 safetensors as 1 GiB of float32"
    yield Case(title, entries, [Target(US, "faster", 3, TORCH)], repeats=3)
