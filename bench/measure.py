"""What a benchmark case is, and how one is measured."""

import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

MIB = 1 << 20
LONG_SECONDS = 10  # A contender that takes longer is timed only once.


class Outcome(NamedTuple):
    """What one untimed run shows."""

    crc: int
    peak_mib: float = 0
    read_mib: float = 0
    written_mib: float = 0


class Contender(Protocol):
    def check(self) -> Outcome: ...

    def time(self, repeats: int) -> list[float]: ...


@dataclass(frozen=True)
class Entry:
    """A contender, and the CRC-32 that its result must have, if it has a result."""

    contender: Contender
    crc: int | None
    timed: bool = True
    slow: bool = False  # One run is sample enough, whatever the case repeats.


class Target(NamedTuple):
    """`faster` and `within` compare the time of `who` with that of `other`; the rest are in MiB."""

    who: str
    kind: Literal["faster", "within", "peak", "reads", "writes"]
    bound: float
    other: str = ""


@dataclass(frozen=True)
class Case:
    title: str
    entries: dict[str, Entry]
    targets: Sequence[Target] = ()
    repeats: int = 1  # Runs in a row for each sample; the first often pays for fresh memory.
    before_run: Callable[[], None] | None = None


@dataclass(frozen=True)
class Verdict:
    target: Target
    value: float
    met: bool


@dataclass
class Result:
    title: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)


def evict(files: Sequence[Path]) -> None:
    """Drop files from the page cache, which unlike drop_caches needs no privilege."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def judge(target: Target, seconds: dict[str, float], outcome: Outcome) -> Verdict:
    if target.kind == "faster":
        value = seconds[target.other] / seconds[target.who]
        return Verdict(target, value, value >= target.bound)
    if target.kind == "within":
        value = seconds[target.who] / seconds[target.other]
    else:
        sizes = {"peak": outcome.peak_mib, "reads": outcome.read_mib, "writes": outcome.written_mib}
        value = sizes[target.kind]
    return Verdict(target, value, value <= target.bound)


def sample(case: Case, entry: Entry) -> float:
    repeats = 1 if entry.slow else case.repeats
    if not case.before_run:
        return statistics.median(entry.contender.time(repeats))
    times = []
    for _ in range(repeats):
        case.before_run()
        times += entry.contender.time(1)
    return statistics.median(times)


def measure(case: Case, rounds: int) -> Result:
    """Check each result, which also warms the cache, then time the contenders in turns.

    Taking turns spreads a noisy machine's slow spells over all of them.
    """
    outcomes = {}
    for name, entry in case.entries.items():
        if case.before_run:
            case.before_run()
        outcomes[name] = entry.contender.check()
        if entry.crc not in (None, outcomes[name].crc):
            raise SystemExit(f"{case.title}: {name} gave wrong values")

    result = Result(case.title)
    for _ in range(rounds):
        for name, entry in case.entries.items():
            if entry.timed and max(result.samples.get(name, [0.0])) < LONG_SECONDS:
                result.samples.setdefault(name, []).append(sample(case, entry))
    result.seconds = {name: statistics.median(times) for name, times in result.samples.items()}
    result.verdicts = [judge(t, result.seconds, outcomes[t.who]) for t in case.targets]
    return result
