"""Open checkpoints and their tensors."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from . import _core, _frameworks, _index, _table
from ._arrays import encode, from_library, to_library
from ._errors import choose, warn
from ._frameworks import FRAMEWORKS, bytes_of, dtype_name, numpy_dtype, to_framework

Path: TypeAlias = str | bytes | os.PathLike[str]
Framework: TypeAlias = Literal["numpy", "torch", "jax"]


@dataclass(frozen=True)
class Piece:
    """A stored part of a tensor: `tensor[piece.box]` reads it."""

    box: tuple[slice, ...]
    file: str | None


class _Read(NamedTuple):
    tensor: Tensor
    part: _index.Index
    dtype: str | None
    out: np.ndarray | None = None  # Contiguous, writable and in the machine's byte order.


class Tensor:
    """A tensor of a checkpoint. Nothing is read until it is indexed, as a NumPy array would be."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint = checkpoint
        self._key = encode(name)
        described = _core.describe_tensor(checkpoint._reader, self._key)
        self.name, self.dtype_name, self.shape, self.nbytes, self.is_sparse = described[:5]
        # The file's own name for the dtype, such as "Q4_K", and why it cannot be read. Mostly None.
        self.stored_type, self.why_unreadable = described[5:]

    @property
    def dtype(self) -> np.dtype:
        """That of the arrays that reads give. Strings are objects, and each is `bytes`."""
        return numpy_dtype(self.dtype_name)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def pieces(self) -> list[Piece]:
        pieces = _core.pieces(self._checkpoint._reader, self._key)
        return [Piece(box, None if file is None else os.fsdecode(file)) for box, file in pieces]

    def read(
        self,
        index: Any = ...,
        *,
        dtype: Any = None,
        out: Any = None,
        framework: Framework = "numpy",
        progress: _core.Progress = None,
    ) -> Any:
        """Read a part, cast to `dtype`. A sparse tensor gives a SparseArray, except into `out`.

        `out` is an array or a PyTorch tensor of the result's shape. It is filled and returned, and
        its contents are undefined after a failure.
        """
        parsed = _index.parse(index, self.shape)
        name = None if dtype is None else dtype_name(dtype)
        if out is not None:
            self._read_into(parsed, name, out, progress)
            return out
        return self._checkpoint._read([_Read(self, parsed, name)], framework, progress)[0]

    def _read_into(
        self, index: _index.Index, dtype: str | None, out: Any, progress: _core.Progress
    ) -> None:
        if _frameworks.is_torch(out):
            if not out.is_cpu or out.is_conj() or out.is_neg():
                raise ValueError("out must be a plain tensor on the CPU")
            out = _frameworks.from_torch(out)
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be an array or a PyTorch tensor, not {type(out).__name__}")
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        if out.size and any(
            n > 1 and not step for n, step in zip(out.shape, out.strides, strict=True)
        ):
            raise ValueError("out is a broadcast view, whose elements share their memory")
        name = dtype_name(out.dtype)
        if dtype not in (None, name):
            raise TypeError(f"dtype is {dtype}, but out holds {name}")
        shape = index.reshaped(_core.slice_shape(self.shape, index.selectors))
        if out.shape != shape:
            raise ValueError(f"out has the shape {out.shape}, but the result has {shape}")
        is_plain = out.flags.c_contiguous and out.flags.aligned and out.dtype.isnative
        target = np.asarray(out) if is_plain else np.empty(shape, numpy_dtype(name))
        self._checkpoint._read([_Read(self, index, name, target)], "numpy", progress)
        if not is_plain:
            np.copyto(out, target)

    def to_scipy(self) -> Any:
        """Read a sparse tensor as a scipy.sparse.coo_array."""
        if not self.is_sparse:
            raise TypeError(f"tensor {self.name!r} is not sparse")
        return self.read().to_scipy()

    def __getitem__(self, index: Any) -> Any:
        return self.read(index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a stored tensor cannot become an array without being read")
        return np.asarray(self.read().to_dense() if self.is_sparse else self.read(), dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return True  # As for any object; its values are not read to answer this.

    def __repr__(self) -> str:
        kind = "sparse " if self.is_sparse else ""
        return f"<{kind}Tensor {self.name!r} {self.dtype_name} {list(self.shape)}>"


def _with_room_for_jax(read: _Read) -> _Read:
    dtype = numpy_dtype(read.dtype or read.tensor.dtype_name)
    if read.tensor.is_sparse or dtype.hasobject:
        return read
    shape = read.part.reshaped(_core.slice_shape(read.tensor.shape, read.part.selectors))
    return read._replace(out=_frameworks.empty_for_jax(shape, dtype))


def _result_of(read: _Read, values: _core.Values | None, framework: str) -> Any:
    array = read.out if values is None else from_library(values)
    if not isinstance(array, np.ndarray):
        return array
    if values and read.part.ids_shape:
        array = array.reshape(read.part.reshaped(array.shape))
    if framework == "numpy" and not array.shape and not read.part.keeps_array:
        return array[()]
    return to_framework(array, framework)


class Checkpoint(Mapping[str, Tensor]):
    """A read-only mapping of names to tensors. Threads and forked processes may share it."""

    def __init__(self, reader: _core.Reader) -> None:
        self._open_reader: _core.Reader | None = reader
        self.format, path, self._count = _core.describe_reader(reader)
        self.path = os.fsdecode(path)

    @property
    def _reader(self) -> _core.Reader:
        reader = self._open_reader
        if reader is None:
            raise ValueError(f"the checkpoint {self.path} is closed")
        return reader

    def close(self) -> None:
        """Let go of its files. Arrays that were read, and checkpoints made from it, live on."""
        self._open_reader = None

    @property
    def metadata(self) -> dict[str, str]:
        return dict(_core.metadata(self._reader))

    def load(
        self,
        names: Iterable[str] | None = None,
        *,
        dtype: Any = None,
        framework: Framework = "numpy",
        progress: _core.Progress = None,
    ) -> dict[str, Any]:
        """Read these tensors, or all, in one batch. `dtype` casts the floats, and no others."""
        if isinstance(names, str):
            raise TypeError("names must be a list of names, and not one name")
        tensors = {name: self[name] for name in (self if names is None else names)}
        cast = None if dtype is None else dtype_name(dtype)
        reads = [
            _Read(t, _index.Index(), cast if cast and _frameworks.is_float(t.dtype_name) else None)
            for t in tensors.values()
        ]
        return dict(zip(tensors, self._read(reads, framework, progress), strict=True))

    def _read(self, reads: list[_Read], framework: str, progress: _core.Progress) -> list[Any]:
        choose("framework", framework, FRAMEWORKS)
        if framework == "jax":
            reads = [_with_room_for_jax(read) for read in reads]
        requests = []
        for tensor, index, dtype, out in reads:
            if tensor.is_sparse and index.ids_shape and out is None:
                raise IndexError("the ids into a sparse tensor must have one axis")
            buffer = None if out is None else bytes_of(out)
            requests.append((tensor._key, index.selectors, dtype, buffer))
        results = []
        answers = _core.read_batch(self._reader, tuple(requests), progress)
        for read, (values, overflows) in zip(reads, answers, strict=True):
            if overflows:
                warn(
                    f"{read.dtype} cannot hold {overflows:,} of the values of {read.tensor.name!r}"
                )
            results.append(_result_of(read, values, framework))
        return results

    def lookup(
        self,
        table: str,
        keys: Any,
        *,
        framework: Framework = "numpy",
        progress: _core.Progress = None,
    ) -> Any:
        """Read the values that a hash table has for a key, or for an array of keys.

        The table is the pair of tensors `table + "-keys"` and `table + "-values"`. An absent key is
        a KeyError.
        """
        array = np.asarray(keys)
        if array.dtype.kind in "iu":
            if array.size and array.max() > np.iinfo(np.int64).max:
                raise KeyError(int(array.max()))
            keys = array.astype(np.int64)
        rows = np.empty(array.shape, np.int64)
        name = _core.find_rows(
            self._reader, encode(table), to_library(keys), bytes_of(rows), progress
        )
        return self[name].read(rows, framework=framework)

    def apply(self, *rules: str | os.PathLike[str]) -> Checkpoint:
        """Return what rules make of this. Each is text with a rule on a line, or a Path of such."""
        reader = self._reader
        for rule in rules:
            if isinstance(rule, os.PathLike):
                reader = _core.apply_rules(reader, os.fsencode(rule), True)
            else:
                reader = _core.apply_rules(reader, encode(rule), False)
        return Checkpoint(reader)

    def drop_optimizer(self) -> Checkpoint:
        """Return this without the state that only training needs."""
        return Checkpoint(_core.drop_optimizer(self._reader))

    def __getitem__(self, name: str) -> Tensor:
        if not isinstance(name, str):
            raise KeyError(name)
        return Tensor(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(_core.names(self._reader))

    def __len__(self) -> int:
        return self._count

    # A Mapping compares its values, but those are only handles. tensorslice.diff() compares data.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _listing(self) -> tuple[list[_table.Row], str]:
        if self._open_reader is None:
            return [], f"{self.path} is closed"
        tensors = [self[name] for name in list(self)[: _table.MOST_ROWS]]
        rows = [
            (t.name, t.stored_type or t.dtype_name, str(list(t.shape)), f"{t.nbytes:,}")
            for t in tensors
        ]
        shown = f"{len(rows)} of " if len(rows) < len(self) else ""
        noun = "tensor" if len(self) == 1 else "tensors"
        return rows, f"{shown}{len(self):,} {noun} in {self.path} ({self.format})"

    def __repr__(self) -> str:
        return _table.as_text(*self._listing())

    def _repr_html_(self) -> str:
        return _table.as_html(*self._listing())


def open(
    path: Path,
    *,
    step: int | None = None,
    checksums: Literal["auto", "always", "never"] = "auto",
    names: Literal["stored", "variable"] = "stored",
    threads: int = 0,
    memory: int = 0,
    map: bool = False,
    allow_gaps: bool = False,
) -> Checkpoint:
    """Open a file, a prefix, a folder or a URL.

    `step` opens that step of a training folder in place of the latest. `memory` is a budget in
    bytes. For it and for `threads`, 0 is the default.
    """
    mode = choose("checksums", checksums, ("auto", "always", "never"))
    variable_names = choose("names", names, ("stored", "variable")) == 1
    reader = _core.open_path(
        os.fsencode(path), mode, threads, memory, map, allow_gaps, variable_names, step
    )
    return Checkpoint(reader)


def steps(folder: Path) -> dict[int, str]:
    """Map the numbers of a training folder's steps, from the lowest up, to their paths."""
    return {number: os.fsdecode(path) for number, path in _core.list_steps(os.fsencode(folder))}


def reader_of(source: Checkpoint | Path, allow_gaps: bool = False) -> _core.Reader:
    if not isinstance(source, Checkpoint):
        source = open(source, allow_gaps=allow_gaps)
    return source._reader


def table_names(by_key: str | Iterable[str]) -> tuple[bytes, ...]:
    return tuple(map(encode, [by_key] if isinstance(by_key, str) else by_key))


def merge(
    sources: Sequence[Checkpoint | Path],
    *,
    concat: Mapping[str, int] | None = None,
    by_key: str | Iterable[str] = (),
    order: Literal["given", "numeric"] | None = None,
    on_conflict: Literal["error", "first", "last"] = "error",
    allow_gaps: bool = False,
    mean: bool = False,
    weights: Sequence[float] | None = None,
    progress: _core.Progress = None,
) -> Checkpoint:
    """Join checkpoints as slice-merge does, but write nothing.

    `concat` maps patterns to axes. `by_key` names hash tables whose entries are united by key.
    """
    if isinstance(sources, str | bytes | os.PathLike | Checkpoint):
        raise TypeError("sources must be a list of checkpoints or paths")
    conflict = choose("on_conflict", on_conflict, ("error", "first", "last"))
    ordering = choose("order", order, (None, "given", "numeric"))
    tables = table_names(by_key)
    if mean and (concat or tables or conflict or ordering):
        raise ValueError("mean does not go with concat, by_key, on_conflict or order")
    if weights is not None and not mean:
        raise ValueError("weights need mean=True")
    readers = tuple(reader_of(source, allow_gaps) for source in sources)
    if mean or concat:
        readers = _core.pair_unnamed(readers)
    if mean:
        doubles = None if weights is None else np.asarray(weights, np.float64).tobytes()
        return Checkpoint(_core.mean(readers, doubles, progress))
    rules = tuple((encode(pattern), axis) for pattern, axis in (concat or {}).items())
    return Checkpoint(_core.merge(readers, rules, tables, conflict, ordering, allow_gaps, progress))
