"""The cases that set a job beside one a tenth of its size."""

import struct
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from contenders import Process, crc_of
from inputs import COLUMNS, Bench, crc_of_elements, small_tensor_names
from measure import Case, Contender, Entry, Outcome, Target

# Ten times the work may take this much longer: a sort's logarithm, and caches that it outgrows.
ABOUT_LINEAR = 15


def tenfold(title: str, size: int, entry: Callable[[int], Entry], *more: Target) -> Case:
    entries = {"a tenth": entry(size // 10), "whole": entry(size)}
    return Case(title, entries, [Target("whole", "within", ABOUT_LINEAR, "a tenth"), *more])


def streaming(bench: Bench, path: Path, rows: int, *prefix: str) -> Entry:
    command = [*prefix, *bench.tool("inspect", path, "matrix", "--raw")]
    return Entry(Process(command), crc_of_elements(rows * COLUMNS))


class Rewrite(Process):
    """slice-convert PATH -o OUT, checked by slice-diff, since OUT may not fit in memory."""

    def check(self) -> Outcome:
        outcome = super().check()
        tool, path, _, out = self.command[:4]
        subprocess.run([Path(tool).with_name("slice-diff"), path, out], check=True)
        return outcome


def rewriting(bench: Bench, path: Path, *flags: str) -> Contender:
    return Rewrite(bench.tool("convert", path, "-o", bench.output, "--no-sync", *flags))


def large(bench: Bench) -> Iterator[Case]:
    def stream(rows: int) -> Entry:
        return streaming(bench, bench.generated("rows", rows), rows)

    rows = 10 * bench.rows
    yield tenfold("Stream 10 GiB", rows, stream, Target("whole", "peak", 64))
    entry = Entry(rewriting(bench, bench.generated("rows", rows)), None, timed=False)
    targets = [Target("tool", "peak", 64)]
    yield Case("Rewrite 10 GiB", {"tool": entry}, targets, before_run=bench.clear_output)


def tensors(bench: Bench) -> Iterator[Case]:
    def listing(count: int) -> Entry:
        crc = crc_of(name.encode() + struct.pack("=q", 4) for name in small_tensor_names(count))
        return Entry(bench.driver("list", bench.generated("tensors", count)), crc)

    def loading(count: int) -> Entry:
        path = bench.generated("tensors", count)
        return Entry(bench.driver("load", path), crc_of_elements(4 * count))

    count = 1_000_000 // bench.shrink
    yield tenfold("List a million tensors", count, listing)
    yield tenfold("Load a million tensors", count, loading)
    yield rewriting_tenfold(bench, "Rewrite a million tensors", "tensors", count)


def rewriting_tenfold(bench: Bench, title: str, what: str, size: int, *flags: str) -> Case:
    case = tenfold(
        title, size, lambda n: Entry(rewriting(bench, bench.generated(what, n), *flags), None)
    )
    return Case(title, case.entries, case.targets, before_run=bench.clear_output)


def slices(bench: Bench) -> Iterator[Case]:
    def stream(count: int) -> Entry:
        return streaming(bench, bench.generated("slices", count), count // 10 * 4)

    def verifying(count: int) -> Entry:
        return Entry(bench.driver("verify", bench.generated("slices", count)), None)

    count = 100_000 // bench.shrink
    yield tenfold("Stream 100,000 slices off a grid", count, stream)
    yield tenfold("Verify 100,000 slices off a grid", count, verifying)
    yield rewriting_tenfold(bench, "Rewrite 100,000 slices off a grid", "slices", count)


def shards(bench: Bench) -> Iterator[Case]:
    def stream(count: int) -> Entry:
        path = bench.generated("shards", count)
        if len(list(path.parent.glob("*.data-*"))) != count:
            raise SystemExit(f"{path} does not have {count} shards")
        return streaming(bench, path, count * 16, "prlimit", "--nofile=256")

    yield tenfold("Stream 5,000 shards with 256 descriptors", 5000 // bench.shrink, stream)
