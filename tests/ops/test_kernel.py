"""The Pallas kernel: run in the interpreter, and lowered for accelerators. Nothing here needs more than JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, PartitionSpec

from experiments.speed import reference, workloads
from memot_jax.ops import deformable_attention
from memot_jax.ops.products import at_precision

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "sizes", [(2, 19, 2, 32, 1), (1, 67, 1, 8, 2), (1, 5, 1, 40, 1)], ids=["part of a block", "past a block", "wide"]
)
def test_the_kernel_matches_float64_in_value_and_all_three_gradients(sizes, precision):
    errors = reference.errors("interpreter", precision, reference.awkward_inputs(*sizes))
    assert np.max(errors) < reference.TOLERANCES[precision]


def mapped(attend, *inputs):
    return jax.vmap(lambda *one: attend(*(x[None] for x in one)))(*inputs)


def scanned_and_rematerialised(attend, *inputs):
    return jax.lax.map(jax.checkpoint(lambda one: jnp.sin(attend(*(x[None] for x in one)))), inputs)


def sharded(attend, *inputs):
    mesh, split = jax.make_mesh((1,), ("clips",), (AxisType.Auto,)), PartitionSpec("clips")
    return jax.shard_map(attend, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)(*inputs)


@pytest.mark.parametrize("transform", [mapped, scanned_and_rematerialised, sharded])
def test_the_kernel_gives_xlas_gradients_under(transform):
    from jax._src import callback, effects

    # The interpreter is made of callbacks, which `checkpoint` refuses, though a whole kernel can well be run twice.
    effects.remat_allowed_effects.add_type(callback.OrderedIOEffect)

    def gradients(form):
        def attend(value, *samples):
            return deformable_attention(value, reference.SHAPES, *samples, implementation=form)

        loss = jax.value_and_grad(lambda *inputs: jnp.sin(transform(attend, *inputs)).sum(), (0, 1, 2))
        return jax.tree.leaves(jax.jit(loss)(*reference.awkward_inputs(2, 5, 1, 4, 1)[:3]))

    for got, wanted in zip(gradients("interpreter"), gradients("xla"), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4, equal_nan=False)


@pytest.mark.parametrize(("step", "precision"), [("train", "float32"), ("train", "bfloat16"), ("track", "bfloat16")])
def test_the_papers_model_lowers_for_cuda_with_the_kernel_and_for_tpu_with_packed_gathers(step, precision):
    model = workloads.memot(attention="pallas")
    params = jax.eval_shape(model.init, jax.random.key(0))
    if step == "train":
        stepper = workloads.stepper(model, precision)
        traced = stepper.step.trace(jax.eval_shape(stepper.start, params), workloads.batch(workloads.CANVAS, 2), 0)
    else:
        params, inputs = (
            jax.eval_shape(lambda p: at_precision(p, precision), params),
            workloads.picture(model.image_size),
        )
        traced = jax.jit(model.step).trace(params, model.initial_state(), {"image": inputs})
    cuda, tpu = (traced.lower(lowering_platforms=(name,)).as_text() for name in ("cuda", "tpu"))
    assert "deformable_sums" in cuda
    assert ("deformable_dots" in cuda) == (step == "train")
    assert "mosaic_gpu" not in tpu
    assert "slice_sizes = array<i64: 1, 128>" in tpu
    assert "callback" not in cuda + tpu
