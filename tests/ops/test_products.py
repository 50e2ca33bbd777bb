import jax
import jax.numpy as jnp
import numpy as np

from memot_jax.ops.products import at_precision, matmul
from tests import tiny


def test_a_bfloat16_kernel_rounds_the_inputs_but_adds_up_in_float32():
    out = matmul(jnp.full((1, 1, 1001), 1.001), jnp.ones((1001, 1), jnp.bfloat16))
    assert (out.dtype, out.item()) == (jnp.float32, 1001)  # a number that bfloat16 does not have


def test_bfloat16_gives_nearly_the_loss_and_a_float32_gradient_of_the_same_direction():
    model, clip = tiny.model(loss=tiny.NO_NOISE), tiny.clip([[0, 1], [1, 0]])

    def descent(precision):
        loss = jax.value_and_grad(
            lambda params: model.loss(at_precision(params, precision), clip, jax.random.key(0))[0]
        )
        value, gradient = jax.jit(loss)(tiny.params())
        return value, np.concatenate([x.ravel() for x in jax.tree.leaves(gradient)])

    (loss, wide), (nearly, narrow) = descent("float32"), descent("bfloat16")
    assert 0 < abs(nearly - loss) < 0.01 * loss
    assert narrow.dtype == np.float32
    assert wide @ narrow > 0.98 * np.linalg.norm(wide) * np.linalg.norm(narrow)
