"""Keras's files beside h5py, and GGUF's quantized types beside the gguf package."""

import functools
import subprocess
from collections.abc import Iterator
from pathlib import Path

import h5py
import inputs
import numpy as np
from cases import BARE, US, call, expecting
from inputs import Bench
from measure import Case, Contender, Entry, Target

H5PY, GGUF = "h5py", "gguf"


def load_h5py(path: Path) -> list[np.ndarray]:
    with h5py.File(path) as file:
        return [file[f"layers/{name}/vars/0"][()] for name in inputs.layer_names()]


def keras_model(bench: Bench) -> Path:
    def make(path: Path) -> None:
        with h5py.File(path, "w") as file:
            for name, array in inputs.layers(bench.rows).items():
                file[f"layers/{name}/vars/0"] = array

    return bench.kept(f"model-{bench.rows}-keras", make)


def keras(bench: Bench) -> Iterator[Case]:
    path = keras_model(bench)
    contenders: dict[str, Contender] = {
        US: bench.driver("load-unchecked", path),
        H5PY: call(load_h5py, path),
    }
    entries = expecting(inputs.crc_of_elements(bench.elements), contenders)
    entries[BARE] = Entry(bench.driver("bare-load", path), None)
    yield Case("Load 16 tensors, 1 GiB, Keras", entries, [Target(US, "faster", 3, H5PY)], repeats=3)


def gguf_model(bench: Bench) -> Path:
    source = bench.model("safetensors")

    def make(path: Path) -> None:
        subprocess.check_output(
            [*bench.peer("torch", "gguf_peer.py", "copy", source, path).command, "1"]
        )

    return bench.kept(f"model-{bench.rows}-gguf", make)


def make_quantized(bench: Bench, kind: str, path: Path) -> None:
    maker = bench.peer("torch", "gguf_peer.py", "make", path, kind, bench.elements)
    subprocess.check_output([*maker.command, "1"])


def gguf(bench: Bench) -> Iterator[Case]:
    for kind in ("Q4_K", "Q8_0"):
        make = functools.partial(make_quantized, bench, kind)
        path = bench.kept(f"model-{bench.rows}-{kind}", make)
        contenders: dict[str, Contender] = {
            US: bench.driver("load-unchecked", path),
            GGUF: bench.peer("torch", "gguf_peer.py", "decode", path),
        }
        entries = expecting(int(Path(f"{path}.crc").read_text()), contenders)
        targets = [Target(US, "faster", 5, GGUF)]
        yield Case(f"Decode {kind} to 1 GiB of float32", entries, targets, repeats=3)
