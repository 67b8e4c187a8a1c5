"""Edited object-based checkpoints restore a Keras 3 model, judged by TensorFlow and by value."""

import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf


def new_model(compiled=False):
    """Its initial weights are random, so one that is left unrestored shows."""
    layers = [keras.layers.Dense(64), keras.layers.BatchNormalization(), keras.layers.Dense(4)]
    model = keras.Sequential([keras.Input((64,)), *layers])
    model.set_weights([np.abs(keras.random.normal(w.shape)) for w in model.weights])
    if compiled:
        model.compile(optimizer="adam", loss="mse")
        model.optimizer.build(model.trainable_variables)
    return model


def checkpoint_of(model, with_optimizer, name="model"):
    objects = {"optimizer": model.optimizer} if with_optimizer else {}
    return tf.train.Checkpoint(**{name: model}, **objects)


def size_of(prefix):
    return sum(file.stat().st_size for file in prefix.parent.glob(prefix.name + ".*"))


@pytest.fixture(scope="module", params=[False, True], ids=["model", "model+optimizer"])
def with_optimizer(request):
    return request.param


@pytest.fixture(scope="module")
def training(with_optimizer, tmp_path_factory):
    """Three steps of Adam: each one's prefix, weights and optimizer state."""
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    folder = tmp_path_factory.mktemp("training")
    model = new_model(compiled=True)
    steps = []
    for step in range(3):
        model.train_on_batch(rng.normal(size=(8, 64)), rng.normal(size=(8, 4)))
        prefix = Path(checkpoint_of(model, with_optimizer).write(str(folder / f"step{step}")))
        steps.append((prefix, model.get_weights(), [v.numpy() for v in model.optimizer.variables]))
    return steps


@pytest.fixture
def assert_restores(assert_same_bits):
    """With no `state`, the checkpoint must hold the weights and nothing else."""

    def check(prefix, weights, state=None, with_optimizer=False, name="model"):
        model = new_model(compiled=state is not None)
        status = checkpoint_of(model, with_optimizer, name).read(str(prefix))
        status.assert_existing_objects_matched()
        status.assert_consumed()
        for got, want in zip(model.get_weights(), weights, strict=True):
            assert_same_bits(got, want)
        if state is not None:
            for got, want in zip(model.optimizer.variables, state, strict=True):
                assert_same_bits(np.asarray(got.numpy()), np.asarray(want))

    return check


def test_dropping_the_optimizer_keeps_the_weights(run, training, assert_restores, tmp_path):
    prefix, weights, _ = training[-1]
    run("slice-convert", prefix, "--drop-optimizer", "-o", tmp_path / "out")
    assert_restores(tmp_path / "out", weights)
    assert size_of(tmp_path / "out") < 0.7 * size_of(prefix)


@pytest.mark.parametrize("rule", ["model/=net/", "^model/(.*)=net/\\1"])
def test_a_renamed_model_restores(run, training, with_optimizer, assert_restores, tmp_path, rule):
    prefix, weights, state = training[-1]
    run("slice-convert", prefix, f"--rename={rule}", "-o", tmp_path / "out")
    assert_restores(tmp_path / "out", weights, state, with_optimizer, name="net")


def test_a_stripped_and_renamed_model_restores(run, training, assert_restores, tmp_path):
    prefix, weights, _ = training[-1]
    run("slice-convert", prefix, "--drop-optimizer", "--rename=^model/=net/", "-o", tmp_path / "o")
    assert_restores(tmp_path / "o", weights, name="net")


def test_a_trip_through_safetensors(run, training, with_optimizer, assert_restores, tmp_path):
    prefix, weights, state = training[-1]
    run("slice-convert", prefix, "-o", tmp_path / "trip.safetensors")
    run("slice-convert", tmp_path / "trip.safetensors", "-o", tmp_path / "out")
    assert_restores(tmp_path / "out", weights, state, with_optimizer)


def test_the_mean_is_numpys(run, training, with_optimizer, assert_restores, tmp_path):
    def mean(steps):
        return [
            np.mean(each, axis=0, dtype=np.float64).astype(each[0].dtype)
            if each[0].dtype.kind == "f"
            else each[-1]
            for each in zip(*steps, strict=True)
        ]

    prefixes, weights, states = zip(*training, strict=True)
    run("slice-merge", "--mean", *prefixes, "-o", tmp_path / "out")
    assert_restores(tmp_path / "out", mean(weights), mean(states), with_optimizer)


def test_excluding_the_optimizer_by_name_never_loses_weights(run, training, tmp_path):
    result = run(
        "slice-convert", training[-1][0], "--exclude=*optimizer*", "-o", tmp_path / "out", status=1
    )
    assert b"--drop-optimizer" in result.stderr
    assert not list(tmp_path.iterdir())


def module_of(**values):
    module = tf.Module()
    for name, value in values.items():
        setattr(module, name, tf.Variable(value))
    return module


def test_selected_and_merged_graphs_restore_every_variable(run, tmp_path):
    tf.train.Checkpoint(model=module_of(body=1.0, head=2.0)).write(str(tmp_path / "old"))
    tf.train.Checkpoint(model=module_of(classes=3.0)).write(str(tmp_path / "new"))
    run("slice-convert", tmp_path / "old", "--exclude=model/head", "-o", tmp_path / "body")
    run(
        "slice-merge",
        tmp_path / "body",
        tmp_path / "new",
        "--on-conflict=last",
        "-o",
        tmp_path / "out",
    )
    model = module_of(body=0.0, classes=0.0)
    tf.train.Checkpoint(model=model).read(str(tmp_path / "out")).assert_consumed()
    assert (model.body.numpy(), model.classes.numpy()) == (1.0, 3.0)


def test_slots_follow_a_renamed_module_and_optimizer(run, tmp_path):
    def trained(gradient):
        model = module_of(weight=1.0)
        optimizer = tf.compat.v1.train.MomentumOptimizer(0.5, 0.9)
        optimizer.apply_gradients([(tf.constant(gradient), model.weight)])
        return model, optimizer

    model, optimizer = trained(4.0)
    tf.train.Checkpoint(model=model, optimizer=optimizer).write(str(tmp_path / "in"))
    run(
        "slice-convert",
        tmp_path / "in",
        "--rename=^model/=a/b/",
        "--rename=^optimizer/=sgd/",
        "-o",
        tmp_path / "out",
    )
    model, optimizer = trained(0.0)
    outer = tf.train.Checkpoint(a=tf.train.Checkpoint(b=model), sgd=optimizer)
    outer.read(str(tmp_path / "out")).assert_consumed()
    assert (model.weight.numpy(), optimizer.get_slot(model.weight, "momentum").numpy()) == (-1, 4)


def test_published_checkpoints_lose_their_slots_and_nothing_else(
    run, shared_dir, restore_all, tmp_path
):
    state = re.compile(r"^optimizer/|/(Adam|Adagrad|Momentum|RMSProp)(_1)?$|beta[12]_power$")
    dropped = 0
    for case in sorted((shared_dir / "public").glob("*/case.json")):
        about = json.loads(case.read_text())
        if case.parent.name.endswith("-index"):
            continue
        out = tmp_path / case.parent.name
        run("slice-convert", case.parent / about["open"], "--drop-optimizer", "-o", out)
        names = {tensor["name"] for tensor in about["tensors"]}
        weights = {name for name in names if not state.search(name)}
        assert set(restore_all(out)) == weights, case.parent.name
        dropped += len(names - weights)
    assert dropped > 0
