"""The ways to run work: in the C driver, as a whole process, and as a call to a Python peer."""

import functools
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from measure import MIB, Contender, Outcome


def crc_of(arrays: Iterable[Any]) -> int:
    crc = 0
    for array in arrays:
        data = array if isinstance(array, bytes) else np.ascontiguousarray(array).data
        crc = zlib.crc32(data, crc)
    return crc


def crc_of_stream(stream: IO[bytes]) -> int:
    return crc_of(iter(functools.partial(stream.read, MIB), b""))


def observe(command: Sequence[str], parse: Callable[[IO[bytes]], Any]) -> tuple[Any, float]:
    """Return what `parse` makes of a command's output, and the command's peak memory in MiB."""
    # A child of this process would inherit its peak, TensorFlow and all; GNU time's does not.
    with tempfile.NamedTemporaryFile("r") as usage:
        measured = ["time", "--format=%M", f"--output={usage.name}", *command]
        with subprocess.Popen(measured, stdout=subprocess.PIPE) as process:
            assert process.stdout
            parsed = parse(process.stdout)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return parsed, int(usage.read()) / 1024


@dataclass(frozen=True)
class Driver:
    """Work that bench/driver times itself, so that its start is left out."""

    command: Sequence[str]

    def check(self) -> Outcome:
        (_, crc, read), peak = observe([*self.command, "check"], lambda out: out.read().split())
        return Outcome(int(crc), peak, int(read) / MIB)

    def time(self, repeats: int) -> list[float]:
        lines = subprocess.check_output([*self.command, str(repeats)]).splitlines()
        return [float(line.split()[0]) for line in lines]


@dataclass(frozen=True)
class Process:
    """A command, from its start to its exit. Its output goes to /dev/null while it is timed."""

    command: Sequence[str]
    digest: Callable[[IO[bytes]], int] = crc_of_stream

    def check(self) -> Outcome:
        return Outcome(*observe(self.command, self.digest))

    def time(self, repeats: int) -> list[float]:
        run = functools.partial(subprocess.run, self.command, stdout=subprocess.DEVNULL, check=True)
        return Call(run).time(repeats)


@dataclass(frozen=True)
class Call:
    """A call in this process, after its imports. Releasing its result is left out."""

    function: Callable[[], Any]
    digest: Callable[[Any], int] = crc_of

    def check(self) -> Outcome:
        return Outcome(self.digest(self.function()))

    def time(self, repeats: int) -> list[float]:
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            result = self.function()
            times.append(time.perf_counter() - start)
            del result
        return times


@dataclass(frozen=True)
class Writes:
    """Work whose result is the files that it leaves."""

    contender: Contender
    read_back: Callable[[], Iterable[Any]]
    measured: Path | None = None  # A file whose size has a target.

    def check(self) -> Outcome:
        outcome = self.contender.check()
        size = self.measured.stat().st_size if self.measured else 0
        return outcome._replace(crc=crc_of(self.read_back()), written_mib=size / MIB)

    def time(self, repeats: int) -> list[float]:
        return self.contender.time(repeats)
