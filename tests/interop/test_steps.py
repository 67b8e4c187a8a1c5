"""The steps that TensorFlow's managers keep are the ones that we list and open."""

import json
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

import numpy as np
import pytest
import tensorflow as tf

Run = Callable[..., CompletedProcess[bytes]]


def steps_in(run: Run, folder: Path) -> list[int]:
    listing = json.loads(run("slice-inspect", folder, "--steps", "--json").stdout)
    return [step["step"] for step in listing["steps"]]


def test_a_diverging_run_is_traced_to_its_first_infinity(run: Run, tmp_path: Path) -> None:
    weights = tf.Variable([1.0, 10.0])
    checkpoint = tf.train.Checkpoint(steady=tf.Variable(1.0), weights=weights)
    manager = tf.train.CheckpointManager(checkpoint, str(tmp_path / "run"), max_to_keep=5)
    saved = {}
    for step in range(0, 160, 20):
        manager.save(checkpoint_number=step)
        saved[step] = weights.numpy()
        weights.assign(weights * weights)
    kept = [int(path.rpartition("-")[2]) for path in manager.checkpoints]

    # The state file names absolute paths, which a move leaves stale.
    folder = (tmp_path / "run").rename(tmp_path / "moved")
    assert steps_in(run, folder) == kept
    for step in kept:
        raw = run("slice-inspect", folder, f"--step={step}", "--raw", "weights").stdout
        assert raw == saved[step].tobytes()
    assert b"it has 60, 80" in run("slice-inspect", folder, "--step=0", status=1).stderr

    report = json.loads(run("slice-inspect", folder, "--steps", "--stats", "--json").stdout)
    assert report["first_non_finite"] == {
        "step": next(step for step in kept if not np.isfinite(saved[step]).all()),
        "name": "weights/.ATTRIBUTES/VARIABLE_VALUE",
        "at": [1],
    }
    floats = np.append(saved[kept[0]], 1.0).astype(np.float64)
    assert report["steps"][0]["max_absolute"] == floats.max()
    assert report["steps"][0]["rms"] == pytest.approx(np.sqrt(np.mean(floats**2)))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sharded", [False, True])
def test_steps_that_a_restarted_saver_forgot_still_count(
    run: Run, tmp_path: Path, version: int, sharded: bool
) -> None:
    for steps in [(5, 10), (100,)]:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            counter = tf.compat.v1.get_variable("counter", initializer=0)
            saver = tf.compat.v1.train.Saver(write_version=version, sharded=sharded)
            for step in steps:
                session.run(counter.assign(step))
                saver.save(session, str(tmp_path / "model.ckpt"), global_step=step)
    assert len(tf.train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths) == 1

    assert steps_in(run, tmp_path) == [5, 10, 100]
    for step in (5, 100):
        assert int(run("slice-inspect", tmp_path, f"--step={step}", "counter").stdout) == step
