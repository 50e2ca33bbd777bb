"""Tests of the train step and its optimizer, on a toy model."""

import subprocess
import sys

import jax
import numpy as np
import optax

from memot_jax.training.config import TrainConfig
from memot_jax.training.optimizer import build_optimizer
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Trainer
from tests import tiny
from tests.training.toy_model import ToyConfig, ToyModel

MODEL = ToyModel(ToyConfig(hidden=8))


def test_the_optimizer_matches_optaxs_own_clipping_and_adamw():
    config = TrainConfig(clip_norm=1.0)
    params = MODEL.init(jax.random.key(0))
    optimizer = build_optimizer(MODEL, config)
    reference = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1.0, weight_decay=config.weight_decay))
    state = optimizer.init(params)
    reference_state = reference.init(params)
    # Adam ignores a constant scale, so clipping shows only if some gradients are over the limit and some under it.
    for scale in 100.0, 0.01, 5.0:
        grads = optax.tree.scale(scale, params)
        updates, state = jax.jit(optimizer.update)(grads, state, params, gradient_norm=optax.tree.norm(grads))
        expected, reference_state = jax.jit(reference.update)(grads, reference_state, params)
        for name in params:
            np.testing.assert_allclose(updates[name], expected[name], rtol=1e-5)


def test_accumulation_gives_the_losses_and_the_gradient_of_one_large_batch():
    clips = [tiny.clip([[0, 1]], seed) for seed in range(4)]
    batch = jax.tree.map(lambda *arrays: np.stack(arrays), *clips)

    def first_metrics(config):
        trainer = Trainer(MODEL, Schedule(config, steps_per_epoch=1))
        _, metrics = trainer.step(trainer.init_state(MODEL.init(jax.random.key(0))), batch, 0, 0)
        return metrics

    expected = first_metrics(TrainConfig(clips_per_device=4))
    accumulated = first_metrics(TrainConfig(clips_per_device=2, accumulation=2))
    for name in "clip_losses", "gradient_norm":
        np.testing.assert_allclose(accumulated[name], expected[name], rtol=1e-5)


def test_the_models_and_the_train_step_import_with_only_jax_flax_and_optax():
    missing = [
        "av",
        "PIL",
        "grain",
        "tensorflow_datasets",
        "ml_collections",
        "orbax",
        "jaxtyping",
        "huggingface_hub",
        "data_pipelines",
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({missing}))\n"
    code += "import memot_jax.models.registry, memot_jax.training.schedule, memot_jax.training.step"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
