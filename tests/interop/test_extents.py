"""tsl_box_encode and tsl_box_decode against TensorFlow's TensorSliceProto."""

import ctypes
import random

MAX_RANK = 64


class Extent(ctypes.Structure):
    _fields_ = (
        ("start", ctypes.c_int64),
        ("length", ctypes.c_int64),
        ("has_length", ctypes.c_bool),
    )


def random_extent(rng):
    start, length = (rng.getrandbits(rng.choice([0, 7, 8, 33, 62])) for _ in range(2))
    return (start, length, True) if rng.random() < 0.7 else (0, 0, False)


def test_bytes_are_tensorflows(library):
    from tensorflow.core.framework.tensor_slice_pb2 import TensorSliceProto

    library.tsl_box_encode.restype = ctypes.c_size_t
    rng = random.Random(0)
    for _ in range(2000):
        box = [random_extent(rng) for _ in range(rng.choice([0, 1, 2, 5, MAX_RANK]))]
        message = TensorSliceProto()
        for start, length, has_length in box:
            message.extent.add(start=start, length=length if has_length else None)
        want = message.SerializeToString()
        size = ctypes.c_size_t(len(want))

        got = ctypes.create_string_buffer(len(want))
        assert library.tsl_box_encode(len(box), (Extent * len(box))(*box), got, size) == len(want)
        assert got.raw == want

        rank, back = ctypes.c_int(), (Extent * MAX_RANK)()
        assert library.tsl_box_decode(want, size, ctypes.byref(rank), back, None) == 0
        assert [(e.start, e.length, e.has_length) for e in back[: rank.value]] == box
