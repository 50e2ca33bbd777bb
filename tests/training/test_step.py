import subprocess
import sys

import jax
import numpy as np
import pytest

from memot_jax.training.config import TrainConfig
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Stepper
from tests import tiny


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_steps_lower_the_loss_and_a_non_finite_one_changes_nothing(precision):
    config = TrainConfig(learning_rate=3e-3, precision=precision)
    stepper = Stepper(tiny.model(loss=tiny.NO_NOISE), Schedule(config, steps_per_epoch=100))
    batch = jax.tree.map(lambda x: x[None], tiny.clip([[0, 1], [1, 0]]))
    state, losses = stepper.start(tiny.params()), []
    for step in range(60):
        state, scalars = stepper.step(state, batch, step)
        losses.append(scalars["loss"])
    assert losses[-1] < losses[0] / 2

    assert all(x.dtype == np.float32 for x in jax.tree.leaves(state.params))

    before = jax.tree.map(np.array, state)
    state, scalars = stepper.step(state, batch | {"boxes": np.nan * batch["boxes"]}, 60)
    assert not scalars["finite"]
    jax.tree.map(np.testing.assert_array_equal, state, before)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_gradient_lowers_for_accelerators_with_their_own_convolutions_and_no_host_callback(platform):
    gradient = jax.jit(jax.grad(tiny.model(rematerialize=True).loss, has_aux=True))
    traced = gradient.trace(tiny.params(), tiny.clip([[0, 1], [1, 0]]), jax.random.key(0))
    text, on_cpu = (traced.lower(lowering_platforms=(name,)).as_text() for name in (platform, "cpu"))
    assert "callback" not in text
    assert text.count("stablehlo.convolution") > on_cpu.count("stablehlo.convolution")


def test_the_models_and_the_train_step_import_on_a_bare_accelerator_image():
    absent = "av PIL grain tensorflow_datasets ml_collections orbax jaxtyping huggingface_hub data_pipelines"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent.split()}))\n"
    code += "import memot_jax.models.registry, memot_jax.training.step"
    subprocess.run([sys.executable, "-c", code], check=True)
