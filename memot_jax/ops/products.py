"""Matrix products whose precision is their weights'.

So a model needs no setting for it: give it kernels in bfloat16, and its products take bfloat16 inputs and add up in
float32. Norms, softmaxes, boxes and the memory stay in float32.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

Precision = Literal["float32", "bfloat16"]


def at_precision(params: Any, precision: Precision) -> Any:
    """The parameters, with every kernel in this type."""
    return jax.tree.map_with_path(lambda path, x: x.astype(precision) if path[-1].key == "kernel" else x, params)


def matmul(x: Float[Array, "*B C"], kernel: Float[Array, "C O"]) -> Float[Array, "*B O"]:
    """`x @ kernel`, in float32.

    It is one plain product: with two leading axes, XLA's CPU gradient copies both operands to transpose them.
    """
    rows = x.reshape(-1, x.shape[-1]).astype(kernel.dtype)
    return (rows @ kernel if kernel.dtype == jnp.float32 else _narrow(rows, kernel)).reshape(*x.shape[:-1], -1)


def _wide_sum(a: Array, b: Array) -> Array:
    return jnp.dot(a, b, preferred_element_type=jnp.float32)


def _pull_back(inputs: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    """Autodiff would multiply by the float32 gradient as it is, and so in float32."""
    rows, kernel = inputs
    grad = grad.astype(kernel.dtype)
    return _wide_sum(grad, kernel.T).astype(rows.dtype), _wide_sum(rows.T, grad).astype(kernel.dtype)


_narrow = jax.custom_vjp(_wide_sum)
_narrow.defvjp(lambda *inputs: (_wide_sum(*inputs), inputs), _pull_back)
