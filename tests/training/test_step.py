import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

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


def first_step(accumulation=1):
    """The scalars of one step on two clips, which hold different numbers of objects."""
    batch = [tiny.clip(ids, seed) for seed, ids in enumerate([[[0, 1], [1, 0]], [[0, -1], [-1, -1]]])]
    stepper = Stepper(tiny.model(), Schedule(TrainConfig(accumulation=accumulation), steps_per_epoch=100))
    _, scalars = stepper.step(stepper.start(tiny.params()), jax.tree.map(lambda *x: np.stack(x), *batch), 0)
    return {name: float(value) for name, value in scalars.items()}


def test_two_devices_or_two_accumulated_batches_give_the_loss_and_gradient_norm_of_one():
    code = "import jax, json; from tests.training.test_step import first_step\n"
    code += "assert jax.device_count() == 2; print(json.dumps(first_step()))"
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    two = subprocess.run([sys.executable, "-c", code], env=environment, check=True, stdout=subprocess.PIPE)
    one = pytest.approx(first_step(), rel=1e-4)
    assert json.loads(two.stdout) == one
    assert first_step(accumulation=2) == one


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
