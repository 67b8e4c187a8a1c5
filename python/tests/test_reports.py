import numpy as np
import pytest
import tensorslice as tsl


def test_statistics_are_numpys_and_integers_exact(saved):
    floats = np.array([[1, 0], [np.nan, 5]], np.float32)
    found = tsl.stats(saved({"f": floats, "i": np.array([2**64 - 1, 1], np.uint64), "s": ["a"]}))
    assert found["f"] == tsl.Stats(4, 1, 1, 0, 0, 5, 2, pytest.approx(np.nanstd(floats)), (1, 0))
    assert (found["i"].min, found["i"].max) == (1, 2**64 - 1)
    assert "s" not in found


def test_differences_say_where(saved, matrix):
    changed = matrix.copy()
    changed[3, 2] += 0.5
    a, b = saved({"w": matrix, "old": 1}, "a"), saved({"w": changed}, "b.safetensors")
    old, w = tsl.diff(a, b)
    assert (old.name, old.kind, old.first_at) == ("old", "only_in_a", None)
    assert (w.kind, w.differing, w.first_at, w.max_absolute) == ("values", 1, (3, 2), 0.5)
    assert tsl.diff(a.apply("exclude old"), b.path, atol=0.5) == []


def test_verification_lists_faults(saved, matrix, tmp_path):
    assert tsl.verify(saved({"a": matrix, "b": matrix}))
    with open(tmp_path / "model.data-00000-of-00001", "r+b") as file:
        file.write(b"\1")
    result = tsl.verify(tmp_path / "model")
    assert not result and result.pieces == 2
    assert [(f.name, f.box) for f in result.faults] == [("a", (slice(0, 10), slice(0, 6)))]


def test_operations_on_strings_are_tensorflows():
    import tensorflow as tf

    words = np.array([["a", "bc"], ["d", "é"]])
    for axis in (None, 0, -1, [1, 0]):
        want = tf.strings.reduce_join(words, axis, separator="-").numpy()
        assert np.array_equal(tsl.reduce_join(words, axis, separator="-"), np.array(want, object))

    heard = tsl.SparseArray(np.array([[0, 0], [0, 1], [1, 0]]), np.array([1, 2, 3]), (2, 3))
    truth = tsl.SparseArray(np.array([[0, 0], [1, 0], [1, 1]]), np.array([1, 4, 3]), (2, 3))
    want = tf.edit_distance(tf.SparseTensor(*heard[:3]), tf.SparseTensor(*truth[:3]))
    assert np.array_equal(tsl.edit_distance(heard, truth), want.numpy())
