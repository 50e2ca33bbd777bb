"""The Pallas kernel, run in the interpreter and lowered for accelerators. No test here needs an accelerator."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.mosaic.gpu import utils as mosaic_utils
from jax.sharding import AxisType, PartitionSpec

from experiments.speed import reference, workloads
from memot_jax.ops import deformable_attention
from memot_jax.ops.deformable.trial import output_and_gradients
from memot_jax.ops.products import at_precision

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "sizes",  # images, queries, heads, channels a head, points a level
    [
        pytest.param((2, 19, 2, 32, 1), id="part of a block"),
        pytest.param((1, 67, 1, 8, 2), id="more than a block"),
        pytest.param((1, 5, 1, 40, 1), id="wide heads"),
    ],
)
def test_the_kernel_matches_float64_in_value_and_all_three_gradients(sizes, precision):
    error = reference.error("interpreter", precision, reference.edge_case_inputs(*sizes))
    assert error < reference.TOLERANCES[precision]


def attend_to_one_image(attend, inputs):
    return attend(*(array[None] for array in inputs))


def under_vmap(attend, *inputs):
    return jax.vmap(functools.partial(attend_to_one_image, attend))(inputs)


def under_scan_and_checkpoint(attend, *inputs):
    body = jax.checkpoint(lambda image_inputs: jnp.sin(attend_to_one_image(attend, image_inputs)))
    return jax.lax.map(body, inputs)


def under_shard_map(attend, *inputs):
    mesh = jax.make_mesh((1,), ("clips",), (AxisType.Auto,))
    by_clip = PartitionSpec("clips")
    return jax.shard_map(attend, mesh=mesh, in_specs=by_clip, out_specs=by_clip, check_vma=False)(*inputs)


@pytest.mark.parametrize("transform", [under_vmap, under_scan_and_checkpoint, under_shard_map])
def test_the_kernel_gives_xlas_gradients_when_transformed(transform):
    from jax._src import callback, effects

    # The interpreter is made of callbacks, which `checkpoint` refuses, although a whole kernel is safe to run twice.
    effects.remat_allowed_effects.add_type(callback.OrderedIOEffect)
    value, locations, weights, _ = reference.edge_case_inputs(2, 5, 1, 4, 1)

    def loss_and_gradients(implementation):
        def attend(value, locations, weights):
            return deformable_attention(value, reference.SHAPES, locations, weights, implementation=implementation)

        def loss(*inputs):
            return jnp.sin(transform(attend, *inputs)).sum()

        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss, (0, 1, 2)))(value, locations, weights))

    for actual, expected in zip(loss_and_gradients("interpreter"), loss_and_gradients("xla"), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4, equal_nan=False)


@pytest.mark.parametrize("card", ["A100", "H100"])
def test_the_kernel_lowers_for_each_card_and_uses_hoppers_instructions_only_on_the_h100(monkeypatch, card):
    monkeypatch.setattr(mosaic_utils, "_infer_arch", lambda: {"A100": (8, 0), "H100": (9, 0)}[card])
    jax.clear_caches()
    attend = functools.partial(deformable_attention, implementation="pallas")
    traced = output_and_gradients.trace(attend, reference.SHAPES, reference.edge_case_inputs(1, 19, 2, 32, 2))
    program = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "mosaic_gpu" in program
    assert ("fence.mbarrier_init" in program) == (card == "H100")


@pytest.mark.parametrize(("step", "precision"), [("train", "float32"), ("train", "bfloat16"), ("track", "bfloat16")])
def test_the_papers_model_lowers_for_cuda_with_the_kernel_and_for_tpu_with_packed_gathers(step, precision):
    model = workloads.memot(attention="pallas")
    params = jax.eval_shape(model.init, jax.random.key(0))
    if step == "train":
        trainer = workloads.make_trainer(model, precision)
        train_state = jax.eval_shape(trainer.init_state, params)
        traced = trainer.step.trace(train_state, workloads.batch(workloads.CANVAS, 2), 0, 0)
    else:
        params = jax.eval_shape(functools.partial(at_precision, precision=precision), params)
        traced = jax.jit(model.step).trace(params, model.initial_state(), model.input_shapes())

    cuda_program = traced.lower(lowering_platforms=("cuda",)).as_text()
    tpu_program = traced.lower(lowering_platforms=("tpu",)).as_text()
    assert "deformable_sums" in cuda_program
    assert ("deformable_dots" in cuda_program) == (step == "train")
    assert "mosaic_gpu" not in tpu_program
    assert "slice_sizes = array<i64: 1, 128>" in tpu_program
    assert "callback" not in cuda_program + tpu_program
