import subprocess
import sys

import jax
import numpy as np

from memot_jax.training.config import TrainConfig
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Stepper
from tests import tiny


def test_steps_lower_the_loss_and_a_non_finite_one_changes_nothing():
    stepper = Stepper(tiny.model(loss=tiny.NO_NOISE), Schedule(TrainConfig(learning_rate=3e-3), steps_per_epoch=100))
    batch = jax.tree.map(lambda x: x[None], tiny.clip([[0, 1], [1, 0]]))
    state, losses = stepper.start(tiny.params()), []
    for step in range(60):
        state, scalars = stepper.step(state, batch, step)
        losses.append(scalars["loss"])
    assert losses[-1] < losses[0] / 2

    before = jax.tree.map(np.array, state)
    state, scalars = stepper.step(state, batch | {"boxes": np.nan * batch["boxes"]}, 60)
    assert np.isnan(scalars["gradient_norm"])
    jax.tree.map(np.testing.assert_array_equal, state, before)


def test_the_models_and_the_train_step_import_on_a_bare_accelerator_image():
    absent = "av PIL grain tensorflow_datasets ml_collections orbax jaxtyping huggingface_hub data_pipelines".split()
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import memot_jax.models.registry, memot_jax.training.step"
    subprocess.run([sys.executable, "-c", code], check=True)
