"""Fixtures for the tests that judge our tools by TensorFlow, NumPy, SciPy and safetensors.

scripts/interop runs them. TSL_BUILD_DIR names the build to test; TSL_SHARED_DIR, if set, names a
folder with published checkpoints in public/ and a conformance corpus in corpus/cases/.
"""

import ctypes
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return Path(os.environ.get("TSL_BUILD_DIR", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def library(build_dir: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(build_dir / ".libs" / "libtensorslice.so"))


@pytest.fixture(scope="session")
def data_dir() -> Path:
    return ROOT / "tests" / "data"


@pytest.fixture(scope="session")
def shared_dir() -> Path:
    if not os.environ.get("TSL_SHARED_DIR"):
        pytest.skip("TSL_SHARED_DIR is not set")
    return Path(os.environ["TSL_SHARED_DIR"]).resolve()


@pytest.fixture(scope="session")
def run(build_dir: Path) -> Callable[..., subprocess.CompletedProcess[bytes]]:
    """run("slice-merge", a, b, "-o", out) fails the test unless the tool exits with `status`."""

    def run_tool(tool: str, *args: object, status: int = 0) -> subprocess.CompletedProcess[bytes]:
        command = [str(build_dir / "tools" / tool), *map(str, args)]
        result = subprocess.run(command, capture_output=True, timeout=300, check=False)
        assert result.returncode == status, f"{command}\n{result.stderr.decode(errors='replace')}"
        return result

    return run_tool


@pytest.fixture(scope="session")
def restore() -> Callable[..., np.ndarray]:
    """restore(path, name) is a V1 or V2 tensor as TensorFlow's RestoreV2 reads it.

    `spec` is a shape and slice such as "4 3 0,2:-". The dtype is looked up unless given.
    """
    import tensorflow as tf

    def restore_tensor(path: object, name: str, spec: str = "", dtype: object = None) -> np.ndarray:
        if dtype is None:
            dtype = tf.train.load_checkpoint(str(path)).get_variable_to_dtype_map()[name]
        (value,) = tf.raw_ops.RestoreV2(
            prefix=str(path), tensor_names=[name], shape_and_slices=[spec], dtypes=[dtype]
        )
        return np.asarray(value.numpy(), dtype=object if value.dtype == tf.string else None)

    return restore_tensor


@pytest.fixture(scope="session")
def restore_all(restore: Callable[..., np.ndarray]) -> Callable[[object], dict[str, np.ndarray]]:
    """restore_all(path) maps each name to its value. Variants have none, and are left out."""
    import tensorflow as tf

    def restore_tensors(path: object) -> dict[str, np.ndarray]:
        dtypes = tf.train.load_checkpoint(str(path)).get_variable_to_dtype_map()
        return {n: restore(path, n, dtype=d) for n, d in sorted(dtypes.items()) if d != tf.variant}

    return restore_tensors


@pytest.fixture(scope="session")
def assert_same_bits() -> Callable[[np.ndarray, np.ndarray], None]:
    """Stricter than ==, which takes -0.0 for 0.0 and refuses every NaN."""

    def compare(got: np.ndarray, want: np.ndarray) -> None:
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype == object:
            assert got.tolist() == want.tolist()
        else:
            assert got.tobytes() == want.tobytes()

    return compare
