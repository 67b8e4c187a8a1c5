"""The cases that set us beside our peers. Each function is a group that can be run by name."""

import dataclasses
import functools
import json
import re
import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import inputs
import numpy as np
import safetensors.numpy
import tensorflow as tf
from contenders import Call, Process, Writes, crc_of
from inputs import COLUMNS, Bench, crc_of_elements, data_file, layer_names
from measure import Case, Contender, Entry, Target, evict

US, MAPPED, TOOL = "library", "library, mapped", "tool"
TF, SAFETENSORS, TENSORSTORE = "TensorFlow", "safetensors", "TensorStore"
BARE, BARE_MAPPED = "system calls", "system calls, mapped"


def expecting(crc: int | None, contenders: dict[str, Contender]) -> dict[str, Entry]:
    return {name: Entry(contender, crc) for name, contender in contenders.items()}


def restore(path: Path, names: Sequence[str], spec: str = "") -> list[tf.Tensor]:
    return tf.raw_ops.RestoreV2(
        prefix=str(path),
        tensor_names=names,
        shape_and_slices=[spec] * len(names),
        dtypes=[tf.float32] * len(names),
    )


def load_safetensors(path: Path) -> list[np.ndarray]:
    return [array for _, array in sorted(safetensors.numpy.load_file(path).items())]


def load_zarr(path: Path) -> list[np.ndarray]:
    stores = [inputs.open_zarr(path / name) for name in layer_names()]
    return [read.result() for read in [store.result().read() for store in stores]]


def slice_safetensors(path: Path, index: Any) -> list[np.ndarray]:
    with safetensors.safe_open(path, "numpy") as file:
        return [file.get_slice("matrix")[index]]


def slice_zarr(path: Path, index: Any) -> list[np.ndarray]:
    return [inputs.open_zarr(path / "matrix").result()[index].read().result()]


def call(function: Any, *args: object) -> Call:
    return Call(functools.partial(function, *args))


def load(bench: Bench) -> Iterator[Case]:
    path = bench.model()
    contenders: dict[str, Contender] = {
        US: bench.driver("load", path),
        TF: call(restore, path, layer_names()),
        SAFETENSORS: call(load_safetensors, bench.model("safetensors")),
        TENSORSTORE: call(load_zarr, bench.model("zarr")),
        BARE: bench.driver("bare-load", data_file(path)),
    }
    targets = [
        Target(US, "faster", 3.5, TF),
        Target(US, "faster", 1, SAFETENSORS),
        Target(US, "faster", 1, TENSORSTORE),
        Target(US, "within", 1.2, BARE),
    ]
    crc = crc_of_elements(bench.elements)
    yield Case("Load 16 tensors, 1 GiB, V2", expecting(crc, contenders), targets, repeats=3)


def verify(bench: Bench) -> Iterator[Case]:
    path = bench.model()
    contenders: dict[str, Contender] = {
        US: bench.driver("verify", path),
        TOOL: Process(bench.tool("inspect", path, "--verify")),
        TF: call(restore, path, layer_names()),
        BARE: bench.driver("bare-verify", data_file(path)),
    }
    targets = [Target(US, "faster", 6, TF), Target(TOOL, "faster", 6, TF)]
    yield Case("Verify 1 GiB, V2", expecting(None, contenders), targets, repeats=3)


def v1(bench: Bench) -> Iterator[Case]:
    path = bench.half_model("v1")
    crc = crc_of_elements(bench.rows // 2 * COLUMNS)
    entries = {
        US: Entry(bench.driver("load", path), crc),
        "tool --verify": Entry(Process(bench.tool("inspect", path, "--verify")), None),
        TF: Entry(call(restore, path, layer_names(inputs.TENSORS // 2)), crc),
        BARE: Entry(bench.driver("bare-load", path), crc_of([path.read_bytes()])),
    }
    targets = [Target(US, "faster", 20, TF), Target("tool --verify", "faster", 15, TF)]
    yield Case("Load 512 MiB, V1", entries, targets, repeats=3)


def box_contenders(bench: Bench, work: str, text: str, extent: str, index: Any) -> dict[str, Any]:
    """Return readers of one box of the matrix, as our tools, TensorFlow and NumPy spell it."""
    path = bench.matrix()
    return {
        US: bench.driver(work, path),
        TOOL: Process(bench.tool("inspect", path, f"matrix[{text}]", "--raw")),
        TF: call(restore, path, ["matrix"], f"{bench.rows} {COLUMNS} {extent}"),
        SAFETENSORS: call(slice_safetensors, bench.matrix("safetensors"), index),
        TENSORSTORE: call(slice_zarr, bench.matrix("zarr"), index),
        BARE: bench.driver(f"bare-{work}", data_file(path)),
    }


def rows(bench: Bench) -> Iterator[Case]:
    start, count = bench.rows // 2, inputs.ROWS_READ
    stop = start + count
    contenders = box_contenders(
        bench, "rows", f"{start}:{stop}", f"{start},{count}:-", np.s_[start:stop]
    )
    entries = expecting(crc_of([inputs.elements(count * COLUMNS, start * COLUMNS)]), contenders)
    entries[TF] = dataclasses.replace(entries[TF], slow=True)
    printing = Process(bench.tool("inspect", bench.matrix(), "matrix", "--raw"))
    entries["tool, printing all"] = Entry(printing, None, timed=False)
    targets = [
        Target(US, "faster", 1000, TF),
        Target(US, "faster", 1, SAFETENSORS),
        Target(US, "faster", 1, TENSORSTORE),
        Target(TOOL, "faster", 50, TF),
        Target(US, "reads", 1.1),
        Target("tool, printing all", "peak", 32),
    ]
    yield Case("Open, read 1,000 rows of 1 GiB", entries, targets, repeats=51)


def columns(bench: Bench) -> Iterator[Case]:
    count = inputs.FIRST_COLUMNS
    contenders = box_contenders(bench, "columns", f":, :{count}", f"-:0,{count}", np.s_[:, :count])
    contenders[MAPPED] = bench.driver("columns-mapped", bench.matrix())
    contenders[BARE_MAPPED] = bench.driver("bare-columns-mapped", data_file(bench.matrix()))
    targets = [
        Target(US, "faster", 8, TF),
        Target(US, "faster", 3, SAFETENSORS),
        Target(US, "faster", 1, TENSORSTORE),
        Target(MAPPED, "faster", 6, SAFETENSORS),
        Target(TOOL, "faster", 7, TF),
    ]
    crc = crc_of(c.reshape(-1, COLUMNS)[:, :count] for c in inputs.element_chunks(bench.elements))
    yield Case(
        "Read a quarter of the columns of 1 GiB", expecting(crc, contenders), targets, repeats=3
    )


def gather(bench: Bench) -> Iterator[Case]:
    ids = inputs.scattered(inputs.ROWS_GATHERED, bench.rows)
    crc = crc_of(inputs.elements(COLUMNS, row * COLUMNS) for row in ids)
    entries = {
        US: Entry(bench.driver("gather", bench.matrix()), crc),
        TENSORSTORE: Entry(call(slice_zarr, bench.matrix("zarr"), ids), crc, slow=True),
        BARE: Entry(bench.driver("bare-gather", data_file(bench.matrix())), crc),
    }
    targets = [Target(US, "within", 1.3, BARE), Target(US, "faster", 1, TENSORSTORE)]
    yield Case("Read 10,000 random rows of 1 GiB", entries, targets, repeats=9)


def crc_of_listing(shapes: Iterable[tuple[str, Sequence[int]]]) -> int:
    return crc_of(name.encode() + struct.pack("=q", shape[0]) for name, shape in sorted(shapes))


def crc_of_printed_listing(output: IO[bytes]) -> int:
    lines = re.findall(r"^(block\S+) +float32 +\[(\d+)\]", output.read().decode(), re.MULTILINE)
    return crc_of_listing((name, [int(length)]) for name, length in lines)


def listing(bench: Bench) -> Iterator[Case]:
    count = 100_000 // bench.shrink
    path, other = bench.small_tensors(count, "v2"), bench.small_tensors(count, "safetensors")

    def list_safetensors() -> list[tuple[str, list[int]]]:
        with safetensors.safe_open(other, "numpy") as file:
            return [(name, file.get_slice(name).get_shape()) for name in file.keys()]

    contenders: dict[str, Contender] = {
        US: bench.driver("list", path),
        TOOL: Process(bench.tool("inspect", path), crc_of_printed_listing),
        TF: Call(lambda: tf.train.list_variables(str(path)), crc_of_listing),
        SAFETENSORS: Call(list_safetensors, crc_of_listing),
    }
    targets = [
        Target(US, "faster", 20, TF),
        Target(US, "faster", 20, SAFETENSORS),
        Target(TOOL, "faster", 6, TF),
    ]
    crc = crc_of_listing((name, [4]) for name in inputs.small_tensor_names(count))
    yield Case("List 100,000 tensors", expecting(crc, contenders), targets, repeats=3)


def write(bench: Bench) -> Iterator[Case]:
    out = bench.output
    arrays = inputs.layers(bench.rows)
    tensors = {name: tf.constant(array) for name, array in arrays.items()}
    restore_output = functools.partial(restore, out, layer_names())

    def saving(form: str, values: dict[str, Any]) -> Call:
        return Call(lambda: inputs.SAVERS[form](out, values), lambda _: 0)

    contenders: dict[str, Contender] = {
        US: Writes(bench.driver("write", out), restore_output),
        TF: Writes(saving("v2", tensors), restore_output),
        SAFETENSORS: Writes(saving("safetensors", arrays), lambda: load_safetensors(out)),
        TENSORSTORE: Writes(saving("zarr", arrays), lambda: load_zarr(out)),
        BARE: Writes(bench.driver("bare-write", out), lambda: [out.read_bytes()]),
    }
    targets = [
        Target(US, "within", 1.15, BARE),
        *(Target(US, "faster", 1.5, peer) for peer in (TF, SAFETENSORS, TENSORSTORE)),
    ]
    entries = expecting(crc_of_elements(bench.elements), contenders)
    yield Case("Write 1 GiB, no sync", entries, targets, 3, bench.clear_output)


def rewrite(bench: Bench) -> Iterator[Case]:
    path, out = bench.matrix(), bench.output

    def converting(*flags: str) -> Process:
        return Process(bench.tool("convert", path, "-o", out, "--no-sync", *flags))

    restore_output = functools.partial(restore, out, ["matrix"])
    contenders: dict[str, Contender] = {
        "copy": Writes(converting(), restore_output),
        "by rows": Writes(converting("--partition=matrix=0:8"), restore_output),
        "by columns": Writes(converting("--partition=matrix=1:8"), restore_output),
        "to safetensors": Writes(converting("--format=safetensors"), lambda: load_safetensors(out)),
    }
    targets = [
        Target("by rows", "within", 1, "cp"),
        Target("by columns", "within", 1.5, "cp"),
        Target("to safetensors", "within", 1, "cp"),
        *(Target(name, "peak", 64) for name in contenders),
    ]
    copying = Process(["cp", str(data_file(path)), str(out)])
    contenders["cp"] = Writes(copying, lambda: [out.read_bytes()])
    entries = expecting(crc_of_elements(bench.elements), contenders)
    yield Case("Rewrite a 1 GiB tensor, no sync", entries, targets, 3, bench.clear_output)


def crc_of_figures(figures: Iterable[float]) -> int:
    """Digest to four digits, on which sums in float32 and in double agree."""
    return crc_of(b"%.4g " % figure for figure in figures)


def stats(bench: Bench) -> Iterator[Case]:
    path = bench.model()
    members = ("min", "max", "mean", "std", "zeros", "nan", "inf")

    def summarize(x: np.ndarray) -> list[float]:
        counts = [np.count_nonzero(flags) for flags in (x == 0, np.isnan(x), np.isinf(x))]
        return [x.min(), x.max(), x.mean(), x.std(), *counts]

    def with_numpy() -> list[float]:
        return [x for t in restore(path, layer_names()) for x in summarize(np.asarray(t))]

    def printed(output: IO[bytes]) -> int:
        return crc_of_figures(t[member] for t in json.load(output)["tensors"] for member in members)

    contenders: dict[str, Contender] = {
        TOOL: Process(bench.tool("inspect", path, "--stats", "--json"), printed),
        TF: Call(with_numpy, crc_of_figures),
    }
    crc = crc_of_figures(
        x for array in inputs.layers(bench.rows).values() for x in summarize(array)
    )
    targets = [Target(TOOL, "faster", 3, TF), Target(TOOL, "peak", 64)]
    yield Case("Statistics of 1 GiB", expecting(crc, contenders), targets)


def diff(bench: Bench) -> Iterator[Case]:
    path = bench.model()

    def duplicate(to: Path) -> None:
        shutil.copytree(path.parent, to.parent, dirs_exist_ok=True)

    copy = bench.kept(f"{path.parent.name}-copy", duplicate)

    def count_differing() -> int:
        pairs = zip(restore(path, layer_names()), restore(copy, layer_names()), strict=True)
        return sum(not np.array_equal(a, b) for a, b in pairs)

    entries = {
        TOOL: Entry(Process(bench.tool("diff", path, copy)), None),  # Exits with 0 only if equal.
        TF: Entry(Call(count_differing, int), 0),
    }
    targets = [Target(TOOL, "faster", 3, TF), Target(TOOL, "peak", 64)]
    yield Case("Compare two copies of 1 GiB", entries, targets)


def views(bench: Bench) -> Iterator[Case]:
    count = bench.rows // 4
    source = inputs.matrix(count)
    contenders: dict[str, Contender] = {
        US: bench.driver("copy-view", f"{count // 2}:", count),
        "memcpy": bench.driver("memcpy", "-", count),
    }
    entries = expecting(crc_of([source[count // 2 :]]), contenders)
    yield Case("Copy a contiguous view", entries, [Target(US, "within", 1.1, "memcpy")], repeats=9)

    def copy(target: np.ndarray, view: np.ndarray) -> list[np.ndarray]:
        np.copyto(target, view)
        return [target]

    indexes = {":, :64": np.s_[:, :64], ":, ::2": np.s_[:, ::2], "::-1, ::-1": np.s_[::-1, ::-1]}
    for text, index in indexes.items():
        contenders = {
            US: bench.driver("copy-view", text, count),
            "NumPy": call(copy, source[index].copy(), source[index]),
        }
        entries = expecting(crc_of([source[index]]), contenders)
        yield Case(
            f"Copy the view [{text}]", entries, [Target(US, "faster", 1, "NumPy")], repeats=5
        )


def sparse(bench: Bench) -> Iterator[Case]:
    count = 1_000_000 // bench.shrink
    entry = Entry(bench.driver("slice-sparse", "-", count), crc_of([inputs.elements(count)[::2]]))
    title = "Slice [10^9, 10^9] with a million entries"
    yield Case(title, {US: entry}, [Target(US, "peak", 100)])  # Five times the entries.


def cold(bench: Bench) -> Iterator[Case]:
    for group in (load, verify, rows, columns, gather):
        for case in group(bench):
            paths = (bench.model(), bench.matrix())
            files = [file for path in paths for file in path.parent.iterdir()]
            entries = {n: e for n, e in case.entries.items() if n in (US, MAPPED, TF, BARE)}
            title = f"{case.title}, cold cache"
            yield Case(title, entries, before_run=functools.partial(evict, files))
