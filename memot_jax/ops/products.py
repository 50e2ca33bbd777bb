"""Mixed-precision matrix products, which run at the precision of their kernel.

A model therefore needs no precision setting. Given bfloat16 kernels, its products take bfloat16 inputs and accumulate
in float32. Norms, softmaxes, boxes and the memory stay in float32.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

Precision = Literal["float32", "bfloat16"]


def at_precision(params: Any, precision: Precision) -> Any:
    """Casts every parameter named "kernel" to `precision`, and leaves the others as they are."""

    def cast(path: tuple[Any, ...], param: Array) -> Array:
        return param.astype(precision) if path[-1].key == "kernel" else param

    return jax.tree.map_with_path(cast, params)


def matmul(x: Float[Array, "*B C"], kernel: Float[Array, "C O"]) -> Float[Array, "*B O"]:
    """Returns `x @ kernel` in float32, after casting `x` to the kernel's type."""
    # With more than one leading axis, XLA's CPU gradient would copy both operands to transpose them.
    rows = x.reshape(-1, x.shape[-1]).astype(kernel.dtype)
    product = rows @ kernel if kernel.dtype == jnp.float32 else _mixed_precision_dot(rows, kernel)
    return product.reshape(*x.shape[:-1], -1)


def _dot_to_float32(a: Array, b: Array) -> Array:
    return jnp.dot(a, b, preferred_element_type=jnp.float32)


def _dot_forward(rows: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return _dot_to_float32(rows, kernel), (rows, kernel)


def _dot_backward(inputs: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    """Casts the gradient to the kernel's type first. Autodiff would run both backward products in float32."""
    rows, kernel = inputs
    grad = grad.astype(kernel.dtype)
    rows_grad = _dot_to_float32(grad, kernel.T).astype(rows.dtype)
    kernel_grad = _dot_to_float32(rows.T, grad).astype(kernel.dtype)
    return rows_grad, kernel_grad


_mixed_precision_dot = jax.custom_vjp(_dot_to_float32)
_mixed_precision_dot.defvjp(_dot_forward, _dot_backward)
