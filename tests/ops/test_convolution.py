import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.ops.convolution import convolve


@pytest.mark.parametrize(("size", "stride"), [(1, 1), (1, 2), (3, 1), (3, 2), (7, 2)])
def test_value_and_gradients_equal_those_of_xlas_own_convolution(size, stride):
    rng = np.random.default_rng(size)
    x, kernel = rng.normal(size=(2, 9, 12, 3)).astype("f"), rng.normal(size=(size, size, 3, 4)).astype("f") / size

    def ours(x, kernel):
        return jax.vmap(lambda image: convolve(image, kernel, stride))(x)

    def reference(x, kernel):
        padding, layout = [(size // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, dimension_numbers=layout)

    def run(f):
        return jax.jit(jax.value_and_grad(lambda *args: jnp.sin(f(*args)).sum(), (0, 1)))(x, kernel)

    for got, expected in zip(jax.tree.leaves(run(ours)), jax.tree.leaves(run(reference)), strict=True):
        np.testing.assert_allclose(got, expected, atol=2e-4)


@pytest.mark.parametrize(("height", "stride", "channels"), [(9, 1, 64), (9, 2, 64), (8, 2, 64), (9, 2, 3)])
def test_a_bfloat16_kernel_gives_the_float32_result_on_numbers_that_both_hold(height, stride, channels):
    rng = np.random.default_rng(0)
    x, kernel = (rng.integers(-9, 9, shape).astype("f") for shape in [(height, 12, channels), (3, 3, channels, 4)])
    np.testing.assert_array_equal(convolve(x, jnp.bfloat16(kernel), stride), convolve(x, kernel, stride))
