"""The convolution against XLA's own, and in bfloat16 against float32."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.ops.convolution import convolve


@pytest.mark.parametrize(("kernel_size", "stride"), [(1, 1), (1, 2), (3, 1), (3, 2), (7, 2)])
def test_value_and_gradients_equal_those_of_xlas_own_convolution(kernel_size, stride):
    rng = np.random.default_rng(kernel_size)
    images = rng.normal(size=(2, 9, 12, 3)).astype(np.float32)
    kernel = rng.normal(size=(kernel_size, kernel_size, 3, 4)).astype(np.float32) / kernel_size

    def our_convolution(images, kernel):
        return jax.vmap(lambda image: convolve(image, kernel, stride))(images)

    def xla_convolution(images, kernel):
        padding = [(kernel_size // 2, kernel_size // 2)] * 2
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(images, kernel, (stride, stride), padding, dimension_numbers=layout)

    def loss_and_gradients(convolution):
        def loss(images, kernel):
            return jnp.sin(convolution(images, kernel)).sum()

        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss, (0, 1)))(images, kernel))

    for actual, expected in zip(loss_and_gradients(our_convolution), loss_and_gradients(xla_convolution), strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


@pytest.mark.parametrize(("height", "stride", "channels"), [(9, 1, 64), (9, 2, 64), (8, 2, 64), (9, 2, 3)])
def test_a_bfloat16_kernel_gives_the_float32_result_on_small_integers(height, stride, channels):
    rng = np.random.default_rng(0)
    image = rng.integers(-9, 9, (height, 12, channels)).astype(np.float32)
    kernel = rng.integers(-9, 9, (3, 3, channels, 4)).astype(np.float32)
    compiled = jax.jit(convolve, static_argnums=2)
    np.testing.assert_array_equal(compiled(image, kernel.astype(jnp.bfloat16), stride), compiled(image, kernel, stride))
