"""A 2-D convolution at its kernel's precision, whose gradient stays fast inside `scan` on a CPU."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from memot_jax.ops.products import matmul

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float

_FEWEST_CHANNELS = 64  # below this, laying pixels side by side costs more than bfloat16 saves


def convolve(x: Float[Array, "H W C"], kernel: Float[Array, "K K C O"], stride: int) -> Float[Array, "h w O"]:
    """Convolve with an odd kernel, padding by K // 2 on every side as PyTorch's ResNets do. The result is float32."""
    if len(kernel) == 1:
        return matmul(x[::stride, ::stride], kernel[0, 0])
    return _spatial(stride, x, kernel)


def _native(x: Array, kernel: Array, stride: int) -> Array:
    padding = [(len(kernel) // 2,) * 2] * 2
    layout = ("NHWC", "HWIO", "NHWC")
    out = jax.lax.conv_general_dilated(
        x[None].astype(kernel.dtype), kernel, (stride, stride), padding, dimension_numbers=layout
    )
    return out[0].astype(jnp.float32)


def _shifts(x: Array, axis: int, size: int, stride: int) -> list[Array]:
    """What each place in a kernel sees along one axis."""
    length = x.shape[axis]
    x = jnp.pad(x, [(size // 2,) * 2 if other == axis else (0, 0) for other in range(x.ndim)])
    return [jax.lax.slice_in_dim(x, start, start + length, stride, axis) for start in range(size)]


def _as_one_product(x: Array, kernel: Array, stride: int) -> Array:
    size = len(kernel)
    windows = [window for rows in _shifts(x, 0, size, stride) for window in _shifts(rows, 1, size, stride)]
    return matmul(jnp.concatenate(windows, axis=-1), kernel.reshape(-1, kernel.shape[-1]))


def _row_by_row(x: Array, kernel: Array, stride: int) -> Array:
    """A bfloat16 product for each row of the kernel. The CPU's own convolution would run in float32."""
    size, height = len(kernel), len(x)
    # As integers, or XLA would widen the numbers just to move them.
    pixels, weights = (a.astype(kernel.dtype).view(jnp.uint16) for a in (x, kernel.reshape(-1, kernel.shape[-1])))
    pixels = jnp.pad(pixels, [(size // 2,) * 2, (0, 0), (0, 0)])
    phases = [jnp.concatenate(_shifts(pixels[row::stride], 1, size, stride), axis=-1) for row in range(stride)]
    products = (
        matmul(phases[row % stride].view(kernel.dtype), part.view(kernel.dtype))[row // stride :]
        for row, part in enumerate(jnp.split(weights, size))
    )
    return functools.reduce(jnp.add, (product[: -(-height // stride)] for product in products))


def _on_cpu(x: Array, kernel: Array, stride: int) -> Array:
    if kernel.dtype == jnp.bfloat16 and x.shape[-1] >= _FEWEST_CHANNELS:
        return _row_by_row(x, kernel, stride)
    return _native(x, kernel.astype(jnp.float32), stride)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _spatial(stride: int, x: Array, kernel: Array) -> Array:
    cpu, default = (functools.partial(form, stride=stride) for form in (_on_cpu, _native))
    return jax.lax.platform_dependent(x, kernel, cpu=cpu, default=default)


def _pull_back(stride: int, inputs: tuple[Array, Array], grad: Array) -> Any:
    # Inside a loop, XLA's CPU back end runs a convolution's own gradient 15 to 70 times slower than outside.
    def of(form: Callable[..., Array]) -> Callable[..., Any]:
        return lambda inputs, grad: jax.vjp(functools.partial(form, stride=stride), *inputs)[1](grad)

    return jax.lax.platform_dependent(inputs, grad, cpu=of(_as_one_product), default=of(_native))


_spatial.defvjp(lambda stride, *inputs: (_spatial(stride, *inputs), inputs), _pull_back)
