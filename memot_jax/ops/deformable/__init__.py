"""Multi-scale deformable attention (Zhu et al., 2021): one function, and a form of it for each kind of device."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Literal, get_args

import jax
import jax.numpy as jnp

from memot_jax.ops.deformable import fused, packed
from memot_jax.ops.deformable.stencil import Shapes, stencils

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, Float

Implementation = Literal["xla", "pallas", "packed", "interpreter"]


def deformable_attention(
    value: Float[Array, "B S H D"],
    shapes: Sequence[tuple[int, int]],
    locations: Float[Array, "B Q H L P 2"],
    weights: Float[Array, "B Q H L P"],
    *,
    implementation: Implementation = "xla",
) -> Float[Array, "B Q H*D"]:
    """For each query and head, the weighted sum of bilinear samples from L feature maps.

    Args:
        value: the maps, each flattened row by row, one after another. The result has its type.
        shapes: the (height, width) of each map; static.
        locations: (x, y), with 0 and 1 at a map's outer edges. Beyond them a map reads as zero.
        weights: one for each sample.
        implementation: "xla", or "pallas" for the kernel on an NVIDIA GPU and XLA elsewhere. To check them on any
            device, "packed" is XLA's form for a TPU, and "interpreter" is the kernel in Pallas's interpreter.
    """
    if implementation not in get_args(Implementation):
        raise ValueError(f"implementation is one of {', '.join(get_args(Implementation))}; not {implementation!r}")
    static = tuple((int(height), int(width)) for height, width in shapes)
    if value.shape[1] != sum(h * w for h, w in static) or len(static) != locations.shape[3]:
        raise ValueError(f"shapes {static} do not describe {value.shape[1]} cells in {locations.shape[3]} levels")
    out = _attend(implementation, static, value, locations.astype(jnp.float32), weights.astype(jnp.float32))
    return out.reshape(*out.shape[:2], value.shape[2] * value.shape[3])


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _attend(implementation: Implementation, shapes: Shapes, *inputs: Array) -> Float[Array, "B Q H D"]:
    """The backward pass keeps only the inputs. Autodiff would keep every sample: 1.7 GiB for an encoder layer."""
    return _run("forward", implementation, shapes, *inputs)


def _pull_back(implementation: Implementation, shapes: Shapes, inputs: Sequence[Array], grad: Array) -> Any:
    value, locations, weights = inputs
    factors, chain, cells = jax.vjp(lambda *args: stencils(shapes, *args)[::-1], locations, weights, has_aux=True)
    d_value, d_factors = _run("backward", implementation, shapes, value, cells, factors, grad)
    return d_value, *chain(d_factors)


_attend.defvjp(lambda *args: (_attend(*args), args[2:]), _pull_back)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))  # so that a model's layers are traced once
def _run(direction: str, implementation: Implementation, shapes: Shapes, *arrays: Any) -> Any:
    forms: dict[str, Any] = {"default": packed.GATHERS} if implementation == "packed" else {}
    if implementation in ("xla", "pallas"):
        forms = {"default": fused, "tpu": packed.GATHERS}
    if implementation in ("pallas", "interpreter"):
        from memot_jax.ops.deformable import kernel  # Pallas is slow to import

        forms["cuda" if implementation == "pallas" else "default"] = kernel.form(implementation == "interpreter")
    branches = {name: functools.partial(getattr(form, direction), shapes) for name, form in forms.items()}
    return _flat_under_vmap(functools.partial(jax.lax.platform_dependent, **branches))(*arrays)


def _flat_under_vmap(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `vmap` one call on a longer batch: XLA does not fuse batched gathers."""
    wrapped = jax.custom_batching.custom_vmap(lambda *args: function(*args))

    @wrapped.def_vmap
    def rule(size: int, batched: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        def flat(x: Array, has_axis: bool) -> Array:
            return jax.lax.collapse(x if has_axis else jnp.broadcast_to(x, (size, *x.shape)), 0, 2)

        result = wrapped(*jax.tree.map(flat, args, tuple(batched)))
        return jax.tree.map(lambda x: x.reshape(size, -1, *x.shape[1:]), result), jax.tree.map(lambda _: True, result)

    return wrapped
