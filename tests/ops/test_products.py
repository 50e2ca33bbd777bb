"""Mixed-precision matrix products, alone and in a whole model."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.ops.products import at_precision, matmul
from tests import tiny


def test_a_bfloat16_kernel_rounds_the_inputs_but_accumulates_in_float32():
    output = matmul(jnp.full((1, 1, 1001), 1.001), jnp.ones((1001, 1), jnp.bfloat16))
    assert output.dtype == jnp.float32
    assert output.item() == 1001  # bfloat16 rounds 1.001 to 1, and cannot represent 1001


def test_a_bfloat16_product_gives_the_exact_float32_gradients_on_small_integers():
    rng = np.random.default_rng(0)
    inputs = rng.integers(-4, 5, (2, 3, 5)).astype(np.float32)
    kernel = rng.integers(-4, 5, (5, 4)).astype(np.float32)
    cotangent = rng.integers(-4, 5, (2, 3, 4)).astype(np.float32)

    def loss(inputs, params):
        return (matmul(inputs, at_precision(params, "bfloat16")["kernel"]) * cotangent).sum()

    inputs_grad, params_grad = jax.jit(jax.grad(loss, (0, 1)))(inputs, {"kernel": kernel})
    np.testing.assert_array_equal(inputs_grad, cotangent @ kernel.T, strict=True)
    np.testing.assert_array_equal(params_grad["kernel"], np.einsum("abc,abo->co", inputs, cotangent), strict=True)


@pytest.mark.slow
def test_memot_in_bfloat16_gives_nearly_the_same_loss_and_a_float32_gradient_in_the_same_direction():
    model = tiny.model(loss=tiny.NO_NOISE)
    clip = tiny.clip([[0, 1], [1, 0]])

    def loss_and_gradient(precision):
        def loss(params):
            total, _ = model.loss(at_precision(params, precision), clip, jax.random.key(0))
            return total

        value, gradients = jax.device_get(jax.jit(jax.value_and_grad(loss))(tiny.params()))
        return value, np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(gradients)])

    exact_loss, exact_gradient = loss_and_gradient("float32")
    rounded_loss, rounded_gradient = loss_and_gradient("bfloat16")
    cosine = exact_gradient @ rounded_gradient / (np.linalg.norm(exact_gradient) * np.linalg.norm(rounded_gradient))
    assert 0 < abs(rounded_loss - exact_loss) < 0.01 * exact_loss
    assert rounded_gradient.dtype == np.float32
    assert cosine > 0.98
