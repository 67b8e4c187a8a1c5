"""The case for a file from torch.save. We compare its checksums, and torch.load does not."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from cases import US, expecting
from inputs import Bench, crc_of_elements
from measure import Case, Contender, Target

LOAD = "torch.load"


def model(bench: Bench) -> Path:
    source = bench.model("safetensors")

    def make(to: Path) -> None:
        saving = bench.peer("torch", "torch_file.py", "save", source, to.with_suffix(".pt"))
        subprocess.check_output([*saving.command, "1"])

    return bench.kept(f"model-{bench.rows}-torch", make).with_suffix(".pt")


def torch(bench: Bench) -> Iterator[Case]:
    path = model(bench)
    contenders: dict[str, Contender] = {
        US: bench.driver("load", path),
        LOAD: bench.peer("torch", "torch_file.py", "load", path),
    }
    entries = expecting(crc_of_elements(bench.elements), contenders)
    yield Case("Load 16 tensors, 1 GiB, torch", entries, [Target(US, "faster", 4, LOAD)], repeats=3)
