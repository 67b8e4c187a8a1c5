"""tsl_span_cast against NumPy and ml_dtypes, for every pair of dtypes that they have."""

import ctypes
import warnings

import ml_dtypes
import numpy as np
import pytest

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)]
FLOATS = [
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz"),
    *("float8_e8m0fnu", "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"),
]
NAMES = ["bool", *INTEGERS, *FLOATS]
RANDOM_VALUES = 50_000


class Span(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_int), ("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


def dtype_of(name):
    return np.dtype(getattr(ml_dtypes, name, name))


@pytest.fixture(scope="module")
def cast(library):
    def cast_values(values, name):
        source, target = (
            library.tsl_dtype_from_name(n.encode()) for n in (values.dtype.name, name)
        )
        # We sign-extend integers narrower than a byte, and ml_dtypes does not.
        held = values.astype("int8") if values.dtype.name in ("int2", "int4") else values
        out = np.empty(values.size, "int8" if name in ("int2", "int4") else dtype_of(name))
        overflows = ctypes.c_uint64()
        span = Span(source, held.ctypes.data, held.size)
        address = ctypes.c_void_p(out.ctypes.data)
        assert library.tsl_span_cast(span, target, address, ctypes.byref(overflows), None) == 0
        return out.astype(dtype_of(name)), overflows.value

    return cast_values


def sources(name):
    """Every value of a dtype of up to 16 bits; of a wider one, random values and near ties."""
    dtype = dtype_of(name)
    if name == "bool":
        return np.array([False, True])
    if dtype.itemsize <= 2:
        bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(dtype).bits
        return np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)
    rng = np.random.default_rng(NAMES.index(name))
    if dtype.kind == "c":
        parts = sources(np.finfo(dtype).dtype.name)
        pairs = np.stack([parts, np.where(rng.random(parts.size) < 0.5, 0, parts[::-1])], axis=1)
        return pairs.ravel().view(dtype)
    anything = np.frombuffer(rng.bytes(RANDOM_VALUES * dtype.itemsize), dtype)
    # With few significant bits, a value often lies just between two of a narrower dtype.
    short = rng.integers(-4096, 4096, RANDOM_VALUES) >> rng.integers(0, 12, RANDOM_VALUES)
    if dtype.kind == "f":
        ties = np.ldexp(short, rng.integers(-30, 20, RANDOM_VALUES)).astype(dtype)
        near = [np.nextafter(ties, dtype.type(toward)) for toward in (-np.inf, np.inf)]
        near.append(np.array([np.inf, -np.inf, np.nan, -0.0], dtype))
    else:
        ties = (short << rng.integers(0, 8 * dtype.itemsize - 12, RANDOM_VALUES)).astype(dtype)
        near = [ties - 1, ties + 1, short.astype(dtype)]
    return np.concatenate([anything, ties, *near])


def reference(values, name):
    """ml_dtypes has no cast between some of its own types; float32 holds all their values."""
    if values.dtype.kind == "c" and name != "bool" and "complex" not in name:
        values = values.real
    direct = np.can_cast(values.dtype, dtype_of(name), "unsafe")
    return (values if direct else values.astype("float32")).astype(dtype_of(name))


def fits_integer(values, name):
    limits = ml_dtypes.iinfo(dtype_of(name))
    whole = np.trunc(values.astype("complex128").real.astype(np.longdouble))
    return (whole >= np.longdouble(limits.min)) & (whole <= np.longdouble(limits.max))


def differing(got, want):
    if got.dtype.kind == "c":
        return differing(got.real, want.real) | differing(got.imag, want.imag)
    bits = f"u{got.dtype.itemsize}"
    both_nan = np.isnan(got.astype("float64")) & np.isnan(want.astype("float64"))
    return (got.view(bits) != want.view(bits)) & ~both_nan


@pytest.fixture(autouse=True)
def _allow_lossy_casts():
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        yield


@pytest.mark.parametrize("source", NAMES)
def test_casts_agree_bit_for_bit(cast, source):
    values = sources(source)
    problems = []
    for target in NAMES:
        got, _ = cast(values, target)
        want = reference(values, target)
        wrong = differing(got, want)
        if source in FLOATS and target in INTEGERS:
            # C leaves the rest undefined, so NumPy's results there vary with the processor.
            wrong &= fits_integer(values, target)
        if wrong.any():
            problems.append(
                (target, wrong.sum(), values[wrong][:3], got[wrong][:3], want[wrong][:3])
            )
    assert not problems, "\n".join(map(str, problems))


@pytest.mark.parametrize("source", [name for name in NAMES if "complex" not in name])
def test_overflows_are_the_values_that_do_not_fit(cast, source):
    values = sources(source)
    for target in INTEGERS:
        if source in FLOATS:
            fits = fits_integer(values, target)
        else:
            exact = values if values.itemsize == 8 else values.astype("int64")
            limits = ml_dtypes.iinfo(dtype_of(target))
            fits = (exact >= int(limits.min)) & (exact <= int(limits.max))
        assert cast(values, target)[1] == (~fits).sum(), target
    finite = np.isfinite(values.astype("float64"))
    for target in ("float16", "bfloat16", "float32", "float8_e5m2"):
        lost = finite & np.isinf(reference(values, target).astype("float64"))
        assert cast(values, target)[1] == lost.sum(), target
