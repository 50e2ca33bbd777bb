"""A 2-D convolution that runs at its kernel's precision, and whose gradient stays fast inside `scan` on a CPU."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from memot_jax.ops.products import matmul

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float

_MIN_BFLOAT16_CHANNELS = 64  # with fewer, rearranging the pixels costs more time than bfloat16 saves


def convolve(x: Float[Array, "H W C"], kernel: Float[Array, "K K C O"], stride: int) -> Float[Array, "h w O"]:
    """Convolves one feature map, padded by K // 2 on every side as in PyTorch's ResNets.

    Args:
        x: the feature map.
        kernel: a square kernel of odd size K, in float32 or bfloat16.
        stride: the stride along both axes.

    Returns:
        A float32 map of ceil(H / stride) by ceil(W / stride) pixels.
    """
    if len(kernel) == 1:
        return matmul(x[::stride, ::stride], kernel[0, 0])
    return _spatial_conv(stride, x, kernel)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _spatial_conv(stride: int, x: Array, kernel: Array) -> Array:
    """Convolves with a kernel larger than 1x1, by the method that suits the platform."""
    return jax.lax.platform_dependent(
        x,
        kernel,
        cpu=functools.partial(_cpu_conv, stride=stride),
        default=functools.partial(_xla_conv, stride=stride),
    )


def _spatial_conv_forward(stride: int, x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return _spatial_conv(stride, x, kernel), (x, kernel)


def _spatial_conv_backward(stride: int, inputs: tuple[Array, Array], grad: Array) -> Any:
    """Differentiates im2col on a CPU, where XLA's convolution gradient is 15 to 70 times slower inside a loop."""

    def vjp_of(conv: Callable[..., Array], inputs: tuple[Array, Array], grad: Array) -> Any:
        _, vjp = jax.vjp(functools.partial(conv, stride=stride), *inputs)
        return vjp(grad)

    return jax.lax.platform_dependent(
        inputs, grad, cpu=functools.partial(vjp_of, _im2col_conv), default=functools.partial(vjp_of, _xla_conv)
    )


_spatial_conv.defvjp(_spatial_conv_forward, _spatial_conv_backward)


def _cpu_conv(x: Array, kernel: Array, stride: int) -> Array:
    if kernel.dtype == jnp.bfloat16 and x.shape[-1] >= _MIN_BFLOAT16_CHANNELS:
        return _bfloat16_conv(x, kernel, stride)
    return _xla_conv(x, kernel.astype(jnp.float32), stride)


def _xla_conv(x: Array, kernel: Array, stride: int) -> Array:
    """Convolves with XLA's own operation."""
    padding = len(kernel) // 2
    output = jax.lax.conv_general_dilated(
        x[None].astype(kernel.dtype),
        kernel,
        window_strides=(stride, stride),
        padding=[(padding, padding), (padding, padding)],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    return output[0].astype(jnp.float32)


def _im2col_conv(x: Array, kernel: Array, stride: int) -> Array:
    """Convolves by one matrix product, after joining each KxK window along the channels."""
    kernel_size = len(kernel)
    shifted = []
    for shifted_rows in _shifted_copies(x, kernel_size, stride, axis=0):
        shifted += _shifted_copies(shifted_rows, kernel_size, stride, axis=1)
    return matmul(jnp.concatenate(shifted, axis=-1), kernel.reshape(-1, kernel.shape[-1]))


def _bfloat16_conv(x: Array, kernel: Array, stride: int) -> Array:
    """Convolves by one bfloat16 matrix product for each kernel row. XLA's CPU convolution would run in float32."""
    kernel_size = len(kernel)
    padding = kernel_size // 2
    output_height = math.ceil(len(x) / stride)
    flat_kernel = kernel.reshape(-1, kernel.shape[-1])
    # The data is rearranged as 16-bit integers. As bfloat16, XLA would convert it to float32 just to move it.
    pixel_bits = x.astype(kernel.dtype).view(jnp.uint16)
    kernel_bits = flat_kernel.view(jnp.uint16)
    pixel_bits = jnp.pad(pixel_bits, [(padding, padding), (0, 0), (0, 0)])

    # Kernel row r reads image rows r, r + stride, ..., so kernel rows that are equal modulo the stride use one input.
    windows_by_phase = [
        jnp.concatenate(_shifted_copies(pixel_bits[phase::stride], kernel_size, stride, axis=1), axis=-1)
        for phase in range(stride)
    ]

    def row_output(row: int, row_bits: Array) -> Array:
        first_row, phase = divmod(row, stride)
        product = matmul(windows_by_phase[phase].view(kernel.dtype), row_bits.view(kernel.dtype))
        return product[first_row:][:output_height]

    kernel_rows = jnp.split(kernel_bits, kernel_size)
    return functools.reduce(jnp.add, (row_output(row, row_bits) for row, row_bits in enumerate(kernel_rows)))


def _shifted_copies(x: Array, kernel_size: int, stride: int, axis: int) -> list[Array]:
    """Returns the strided slice of the padded input that each kernel position along `axis` multiplies."""
    length = x.shape[axis]
    padding = [(0, 0)] * x.ndim
    padding[axis] = (kernel_size // 2, kernel_size // 2)
    padded = jnp.pad(x, padding)
    return [jax.lax.slice_in_dim(padded, start, start + length, stride, axis) for start in range(kernel_size)]
