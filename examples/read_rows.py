#!/usr/bin/env python3
"""Read a slice of a tensor through ctypes, with nothing but the standard library.

LD_LIBRARY_PATH=PREFIX/lib ./read_rows.py data embedding '62:66, :4'
"""

import ctypes
import sys

FLOAT64 = 13
library = ctypes.CDLL("libtensorslice.so.0")
library.tsl_array_size.restype = ctypes.c_int64


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 2044))


def call(name: str, *arguments: object) -> None:
    error = Error()
    if getattr(library, name)(*arguments, ctypes.byref(error)) != 0:
        raise SystemExit(error.message.decode())


def read(path: str, name: str, index: str) -> list[float]:
    reader, selection, stored, cast = (ctypes.c_void_p() for _ in range(4))
    try:
        call("tsl_reader_open", path.encode(), None, ctypes.byref(reader))
        call("tsl_slice_parse", index.encode(), ctypes.byref(selection))
        call("tsl_reader_read", reader, name.encode(), selection, ctypes.byref(stored))
        call("tsl_array_cast", stored, FLOAT64, ctypes.byref(cast), None)
        values = (ctypes.c_double * library.tsl_array_size(cast))()
        call("tsl_array_copy_to", cast, values, ctypes.c_size_t(ctypes.sizeof(values)))
        return list(values)
    finally:
        library.tsl_array_free(cast)
        library.tsl_array_free(stored)
        library.tsl_slice_free(selection)
        library.tsl_reader_free(reader)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        raise SystemExit(f"usage: {sys.argv[0]} CHECKPOINT TENSOR INDEX")
    print(*read(*sys.argv[1:]))
