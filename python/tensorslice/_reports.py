"""Statistics, differences and verification. Each takes checkpoints or their paths."""

from __future__ import annotations

import os
from dataclasses import dataclass

from . import _core
from ._checkpoint import Checkpoint, Path, reader_of

# The values of tsl_difference_kind, from 1.
_KINDS = ("only_in_a", "only_in_b", "dtype", "shape", "cover", "values")


@dataclass(frozen=True)
class Stats:
    """A summary of a tensor. `min`, `max`, `mean` and `std` are of its finite values."""

    size: int
    zeros: int
    nan: int
    inf: int
    min: int | float
    max: int | float
    mean: float
    std: float
    first_non_finite: tuple[int, ...] | None


@dataclass(frozen=True)
class Difference:
    """How two tensors of one name differ. The figures count only if `kind` is "values"."""

    name: str
    kind: str
    compared: int
    differing: int
    first_at: tuple[int, ...] | None
    max_absolute: float
    max_absolute_at: tuple[int, ...] | None
    max_relative: float
    max_relative_at: tuple[int, ...] | None


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong with a tensor or, if `name` is None, with a file."""

    name: str | None
    box: tuple[slice, ...] | None
    file: str | None
    message: str


@dataclass(frozen=True)
class Verification:
    """It is true if there is no fault."""

    faults: list[Fault]
    pieces: int
    unchecked_pieces: int  # Sound as far as can be told, but with no checksum.
    nbytes: int

    def __bool__(self) -> bool:
        return not self.faults


def stats(source: Checkpoint | Path, *, progress: _core.Progress = None) -> dict[str, Stats]:
    """Summarize every tensor of numbers, in one pass and bounded memory."""
    return {name: Stats(*rest) for name, *rest in _core.stats(reader_of(source), progress)}


def diff(
    a: Checkpoint | Path,
    b: Checkpoint | Path,
    *,
    rtol: float = 0,
    atol: float = 0,
    ignore_dtype: bool = False,
    progress: _core.Progress = None,
) -> list[Difference]:
    """List the tensors that differ, whatever the formats. The list is empty if none does."""
    first, second = _core.pair_unnamed((reader_of(a), reader_of(b)))
    rows = _core.diff(first, second, rtol, atol, ignore_dtype, progress)
    return [Difference(name, _KINDS[kind - 1], *rest) for name, kind, *rest in rows]


def verify(source: Checkpoint | Path, *, progress: _core.Progress = None) -> Verification:
    """Check every file, piece and checksum, and go on to the end whatever is found."""
    rows, *counts = _core.verify(reader_of(source), progress)
    faults = [
        Fault(name, box, None if file is None else os.fsdecode(file), message)
        for name, box, file, message in rows
    ]
    return Verification(faults, *counts)
