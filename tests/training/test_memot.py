"""Tests of training MeMOT itself, whose gradient takes long to trace and compile."""

import shutil

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.training.config import TrainConfig
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Trainer
from tests import tiny
from tests.training.runs import logged_scalars, train_command, write_experiment

pytestmark = pytest.mark.slow

_OBJECT_IDS = [[0, 1], [1, 0]]  # two frames of two objects


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_sixty_steps_halve_the_loss_and_a_non_finite_step_changes_nothing(precision):
    config = TrainConfig(learning_rate=3e-3, precision=precision)
    trainer = Trainer(tiny.model(loss=tiny.NO_NOISE), Schedule(config, steps_per_epoch=100))
    batch = {name: array[None] for name, array in tiny.clip(_OBJECT_IDS).items()}
    state = trainer.init_state(tiny.params())
    losses = []
    for step in range(60):
        state, metrics = trainer.step(state, batch, step, 0)
        losses.append(metrics["loss"])
    assert losses[-1] < losses[0] / 2
    assert all(array.dtype == np.float32 for array in jax.tree.leaves(state.params))
    terms = [metrics[f"loss/{name}"] for name in ("objectness", "uniqueness", "box", "detection")]
    assert float(metrics["loss"]) == pytest.approx(float(sum(terms)))

    state_before = jax.tree.map(np.array, state)
    state, metrics = trainer.step(state, batch | {"boxes": np.nan * batch["boxes"]}, 60, 0)
    assert not metrics["finite"]
    jax.tree.map(np.testing.assert_array_equal, state, state_before)


def test_the_gradient_lowers_for_accelerators_with_native_convolutions_and_no_host_callback():
    gradient = jax.jit(jax.grad(tiny.model(rematerialize=True).loss, has_aux=True))
    traced = gradient.trace(tiny.params(), tiny.clip(_OBJECT_IDS), jax.random.key(0))
    cpu_program = traced.lower(lowering_platforms=("cpu",)).as_text()
    for platform in "cuda", "tpu":
        program = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "callback" not in program, platform
        assert program.count("stablehlo.convolution") > cpu_program.count("stablehlo.convolution"), platform


def test_the_command_trains_validates_and_resumes_with_the_same_weights(memot, tmp_path):
    folder = write_experiment(tmp_path)
    memot(*train_command(folder, "finished"))
    scalars = logged_scalars(folder / "finished")
    assert scalars["clip_length"] == {1: 1, 2: 1, 3: 1, 4: 2, 5: 2}
    assert list(scalars["validation/HOTA"]) == [4, 5]

    shutil.copytree(folder / "finished", folder / "resumed", ignore=shutil.ignore_patterns("5"))
    earlier_params = memot_jax.load(folder / "resumed").params
    assert "Resuming at step 4" in memot(*train_command(folder, "resumed"))
    finished_params = memot_jax.load(folder / "finished").params
    jax.tree.map(np.testing.assert_array_equal, memot_jax.load(folder / "resumed").params, finished_params)
    assert (earlier_params["first_dmat"] != finished_params["first_dmat"]).any()
