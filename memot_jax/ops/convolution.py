"""A 2-D convolution whose gradient stays fast inside `scan` on a CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float


def convolve(x: Float[Array, "H W C"], kernel: Float[Array, "K K C O"], stride: int) -> Float[Array, "h w O"]:
    """Convolve with an odd kernel, padding by K // 2 on every side as PyTorch's ResNets do."""
    if len(kernel) == 1:
        return x[::stride, ::stride] @ kernel[0, 0]
    return _spatial(x, kernel, stride)


def _native(x: Array, kernel: Array, stride: int) -> Array:
    padding = [(len(kernel) // 2,) * 2] * 2
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x[None], kernel, (stride, stride), padding, dimension_numbers=layout)[0]


def _as_matrix_product(x: Array, kernel: Array, stride: int) -> Array:
    (height, width, _), size = x.shape, len(kernel)
    x = jnp.pad(x, [(size // 2,) * 2] * 2 + [(0, 0)])
    windows = [
        jax.lax.slice(x, (i, j, 0), (i + height, j + width, x.shape[2]), (stride, stride, 1))
        for i in range(size)
        for j in range(size)
    ]
    return jnp.concatenate(windows, axis=-1) @ kernel.reshape(-1, kernel.shape[-1])


_spatial = jax.custom_jvp(_native, nondiff_argnums=(2,))


@_spatial.defjvp
def _tangent(stride: int, primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    # Inside a loop, XLA's CPU back end runs a convolution's own gradient 15 to 70 times slower than outside.
    def product_rule(form: Callable[..., Array]) -> Callable[..., Array]:
        # Checkpointed, so that the K x K copies of the input are not kept for the backward pass.
        return jax.checkpoint(
            lambda x, kernel, dx, dkernel: form(dx, kernel, stride) + form(x, dkernel, stride), prevent_cse=False
        )

    tangent = jax.lax.platform_dependent(
        *primals, *tangents, cpu=product_rule(_as_matrix_product), default=product_rule(_native)
    )
    return _spatial(*primals, stride), tangent
