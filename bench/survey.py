"""The tools' jobs on 1 GiB, in each format, beside the bare reads and writes that they need."""

import functools
import json
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import chunked
import dcp
import keras_gguf
import numpy as np
import pytorch
from cases import BARE
from computing import saved_weights, stored
from contenders import Process, Writes, crc_of
from inputs import COLUMNS, TENSORS, Bench, crc_of_elements, data_file
from measure import Case, Entry, Target

CP = "cp"
MOST = 3  # Times the bare work.
MANY_TENSORS = ("tf-v2", "tf-v1", "safetensors", "npz", "torch", "dcp")
ONE_TENSOR = ("npy", "tensor-proto", "tfrecord")


@dataclass(frozen=True)
class Sample:
    """An input, the same values as safetensors, and the rule that gives it the same names."""

    path: Path
    twin: Path
    rule: str = "include *"


def converted(bench: Bench, source: Path, form: str) -> Path:
    def make(path: Path) -> None:
        subprocess.run(bench.tool("convert", source, "-o", path, f"--format={form}"), check=True)

    return bench.kept(f"{source.parent.name}-as-{form}", make)


def samples(bench: Bench) -> dict[str, Sample]:
    model, matrix = bench.model("safetensors"), bench.matrix("safetensors")
    return {
        "tf-v2": Sample(bench.model(), model),
        "tf-v1": Sample(converted(bench, model, "tf-v1"), model),
        "safetensors": Sample(model, converted(bench, model, "npz")),
        "npz": Sample(converted(bench, model, "npz"), model),
        "torch": Sample(pytorch.model(bench), model),
        "dcp": Sample(dcp.saved(bench, TENSORS), model),
        "keras": Sample(keras_gguf.keras_model(bench), model, "rename layers/*/vars/0 *"),
        "gguf": Sample(keras_gguf.gguf_model(bench), model),
        "zarr": Sample(bench.model("zarr"), model),
        "orbax": Sample(chunked.orbax_model(bench), model),
        **{f: Sample(converted(bench, matrix, f), matrix, "replace .+ matrix") for f in ONE_TENSOR},
    }


def reading(bench: Bench, title: str, entries: dict[str, Entry], passes: int = 1) -> Case:
    targets = [Target(name, "within", MOST * passes, BARE) for name in entries]
    bare = Entry(bench.driver("bare-verify", data_file(bench.model())), None)
    return Case(title, {**entries, BARE: bare}, targets, repeats=3)


def writing(bench: Bench, title: str, entries: dict[str, Entry]) -> Case:
    targets = [Target(name, "within", MOST, CP) for name in entries]
    copying = Entry(Process(["cp", str(data_file(bench.model())), str(bench.output)]), None)
    return Case(f"{title}, no sync", {**entries, CP: copying}, targets, 3, bench.clear_output)


def largest_of(arrays: Iterable[np.ndarray]) -> float:
    return max(float(array.astype(np.float32).max()) for array in arrays)


def summarizing(bench: Bench, path: Path, largest: float) -> Entry:
    def printed(output: IO[bytes]) -> int:
        return crc_of([np.float32(max(tensor["max"] for tensor in json.load(output)["tensors"]))])

    command = bench.tool("inspect", path, "--stats", "--json")
    return Entry(Process(command, printed), crc_of([np.float32(largest)]))


def job(bench: Bench, crc: int, tool: str, *args: object) -> Entry:
    """A command that writes safetensors."""
    command = bench.tool(tool, *args, "-o", bench.output, "--no-sync", "--format=safetensors")
    return Entry(Writes(Process(command), lambda: stored(bench.output)), crc)


def written_as(bench: Bench, form: str) -> Entry:
    source = bench.model("safetensors") if form in MANY_TENSORS else bench.matrix("safetensors")
    out, back = bench.output, bench.output.with_name("back.safetensors")

    def read_back() -> list[np.ndarray]:
        subprocess.run(bench.tool("convert", out, "-o", back, "--no-sync"), check=True)
        return stored(back)

    command = bench.tool("convert", source, "-o", out, "--no-sync", f"--format={form}")
    return Entry(Writes(Process(command), read_back), crc_of_elements(bench.elements))


def formats(bench: Bench) -> Iterator[Case]:
    each, crc = samples(bench), crc_of_elements(bench.elements)
    largest = largest_of(stored(bench.model("safetensors"), "float32"))

    def for_each(entry: Callable[[Sample], Entry]) -> dict[str, Entry]:
        return {form: entry(sample) for form, sample in each.items()}

    def succeeding(tool: str, *args: object) -> Entry:
        return Entry(Process(bench.tool(tool, *args)), None)

    reads = {
        ("Verify", 1): for_each(lambda s: succeeding("inspect", s.path, "--verify")),
        ("Summarize", 1): for_each(lambda s: summarizing(bench, s.path, largest)),
        ("Compare", 2): for_each(lambda s: succeeding("diff", s.path, s.twin, f"--rule={s.rule}")),
    }
    for (verb, passes), entries in reads.items():
        yield reading(bench, f"{verb} 1 GiB in each format", entries, passes)
    entries = for_each(lambda s: job(bench, crc, "convert", s.path))
    yield writing(bench, "Convert 1 GiB from each format", entries)
    entries = {form: written_as(bench, form) for form in (*MANY_TENSORS, *ONE_TENSOR)}
    yield writing(bench, "Convert 1 GiB to each format", entries)


def half_in_place(bench: Bench, index: str) -> Path:
    def make(path: Path) -> None:
        command = bench.tool("extract", bench.model(), f"*[:, {index}]", "--keep-position")
        subprocess.run([*command, "-o", str(path)], check=True)

    return bench.kept(f"model-{bench.rows}-columns-{index}", make)


def edits(bench: Bench) -> Iterator[Case]:
    path, half = bench.model(), COLUMNS // 2
    layers = [a.reshape(-1, COLUMNS) for a in stored(bench.model("safetensors"), "float32")]
    left, right = half_in_place(bench, f":{half}"), half_in_place(bench, f"{half}:")
    ids = np.random.default_rng(0).permutation(len(layers[0]))
    id_file = bench.kept(f"ids-{len(ids)}", functools.partial(np.savetxt, X=ids, fmt="%d"))

    def giving(change: Callable[[np.ndarray], np.ndarray], tool: str, *args: object) -> Entry:
        return job(bench, crc_of(map(change, layers)), tool, *args)

    entries = {
        "every other row": giving(lambda a: a[::2], "extract", path, "*[::2]"),
        "half of the columns": giving(lambda a: a[:, :half], "extract", path, f"*[:, :{half}]"),
        "backwards": giving(lambda a: a[::-1, ::-1], "extract", path, "*[::-1, ::-1]"),
        "shuffled rows": giving(lambda a: a[ids], "extract", path, f"*[@{id_file}]"),
        "merge halves": giving(lambda a: a, "merge", left, right),
        "merge copies": giving(lambda a: a, "merge", path, bench.model("safetensors")),
        "salvage": giving(lambda a: a, "convert", path, "--salvage"),
        "pad": giving(lambda a: np.pad(a, [(0, 0), (0, 8)]), "convert", path, "--rule=pad * 1 +8"),
        "split and fuse": giving(
            lambda a: np.roll(a, half, 1),
            *("convert", path, "--rule=split * 1 *.a *.b", "--rule=fuse * 1 *.b *.a"),
        ),
        "transpose": giving(lambda a: a.T, "convert", path, "--rule=transpose *"),
    }
    yield writing(bench, "Edit 1 GiB", entries)


def reports(bench: Bench) -> Iterator[Case]:
    entries = {}
    for dtype, width in (("float32", 4), ("bfloat16", 2), ("float8_e4m3fn", 1)):
        path = saved_weights(bench, bench.elements * 4 // width, dtype)
        entries[dtype] = summarizing(bench, path, largest_of(stored(path, dtype)))
    yield reading(bench, "Summarize 1 GiB of each dtype", entries)

    matrix, picture = bench.matrix(), bench.output.with_suffix(".png")
    raw = Process(bench.tool("inspect", matrix, "matrix", "--raw"))
    drawing = Process(bench.tool("inspect", matrix, "matrix", f"--heatmap={picture}"))
    bench.clear_output()
    entries = {
        "--raw": Entry(raw, crc_of_elements(bench.elements)),
        "--heatmap": Entry(drawing, None),
    }
    yield reading(bench, "Show 1 GiB", entries)
