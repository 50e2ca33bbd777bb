"""Multi-scale deformable attention (Zhu et al., 2021), with a backend for each type of device.

The axes are B images, S pixels of all levels, Q queries, H heads, D channels a head, L levels and P points a level.
K = L * P is the number of samples that one head takes for one query.

A backend is a module or an object with a `forward` and a `backward`, as `fused` documents them.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Literal, get_args

import jax
import jax.numpy as jnp

from memot_jax.ops.deformable import choice, fused, packed
from memot_jax.ops.deformable.bilinear import Shapes, corner_weights_and_indices
from memot_jax.ops.deformable.deferred import DeferredBackend

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, Float

Implementation = Literal["auto", "xla", "pallas", "packed", "interpreter"]


def deformable_attention(
    value: Float[Array, "B S H D"],
    shapes: Sequence[tuple[int, int]],
    locations: Float[Array, "B Q H L P 2"],
    weights: Float[Array, "B Q H L P"],
    *,
    implementation: Implementation = "auto",
) -> Float[Array, "B Q H*D"]:
    """Computes, for each query and head, a weighted sum of bilinear samples from L feature maps.

    Args:
        value: the feature maps, each flattened row by row, one after another.
        shapes: the static (height, width) of each map.
        locations: the (x, y) of each sample, with 0 and 1 at a map's outer edges. A map is zero beyond them.
        weights: the attention weight of each sample.
        implementation: what runs on an NVIDIA GPU: "pallas" is the kernel, "xla" is XLA, and "auto" tries both at the
            first use, and keeps the kernel if it agrees and is faster. Other devices use XLA. Two more are for testing
            on any device: "packed" is the TPU backend, and "interpreter" is the kernel in Pallas's interpreter.

    Returns:
        The heads' outputs, concatenated, in the type of `value`.
    """
    if implementation not in get_args(Implementation):
        raise ValueError(f"implementation is one of {', '.join(get_args(Implementation))}; not {implementation!r}")
    _, num_pixels, num_heads, head_dim = value.shape
    num_levels = locations.shape[3]
    static_shapes = tuple((int(height), int(width)) for height, width in shapes)
    if num_pixels != sum(height * width for height, width in static_shapes) or len(static_shapes) != num_levels:
        raise ValueError(f"shapes {static_shapes} do not describe {num_pixels} pixels in {num_levels} levels")
    output = _attend(implementation, static_shapes, value, locations.astype(jnp.float32), weights.astype(jnp.float32))
    return output.reshape(*output.shape[:2], num_heads * head_dim)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _attend(
    implementation: Implementation, shapes: Shapes, value: Array, locations: Array, weights: Array
) -> Float[Array, "B Q H D"]:
    return _call_backend("forward", implementation, shapes, value, locations, weights)


def _attend_forward(implementation: Implementation, shapes: Shapes, *inputs: Array) -> tuple[Array, Sequence[Array]]:
    """Saves only the inputs. Autodiff would save every sample, which is 1.7 GiB for an encoder layer."""
    return _attend(implementation, shapes, *inputs), inputs


def _attend_backward(
    implementation: Implementation, shapes: Shapes, inputs: Sequence[Array], grad: Array
) -> tuple[Array, Array, Array]:
    """Takes the corner weights' gradient from the backend, and lets autodiff carry it to the locations and weights."""
    value, locations, weights = inputs
    corner_weights, corner_weights_vjp, top_left = jax.vjp(
        functools.partial(corner_weights_and_indices, shapes), locations, weights, has_aux=True
    )
    value_grad, corner_weights_grad = _call_backend(
        "backward", implementation, shapes, value, top_left, corner_weights, grad
    )
    locations_grad, weights_grad = corner_weights_vjp(corner_weights_grad)
    return value_grad, locations_grad, weights_grad


_attend.defvjp(_attend_forward, _attend_backward)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))  # so that layers of the same shape are traced only once
def _call_backend(
    direction: Literal["forward", "backward"], implementation: Implementation, shapes: Shapes, *arrays: Any
) -> Any:
    """Runs one pass with the backend of the platform that the program is lowered for."""
    branches = {
        platform: functools.partial(getattr(backend, direction), shapes)
        for platform, backend in _backends_by_platform(implementation).items()
    }
    return _fold_vmap_into_batch(functools.partial(jax.lax.platform_dependent, **branches))(*arrays)


def _backends_by_platform(implementation: Implementation) -> dict[str, Any]:
    if implementation == "packed":
        return {"default": packed.XLA_BACKEND}
    xla_backends = {"default": fused, "tpu": packed.XLA_BACKEND}
    if implementation == "xla":
        return xla_backends
    if implementation == "auto":
        return xla_backends | {"cuda": DeferredBackend(_chosen_cuda_backend, portable=fused)}

    from memot_jax.ops.deformable import kernel  # Pallas is slow to import

    if implementation == "interpreter":
        return {"default": kernel.pallas_backend(interpret=True)}
    return xla_backends | {"cuda": kernel.pallas_backend(interpret=False)}


def _chosen_cuda_backend(precision: str) -> Any:
    backends = _backends_by_platform(choice.choose(deformable_attention, precision))
    return backends.get("cuda", backends["default"])


def _fold_vmap_into_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `vmap` of `function` a single call on a larger batch, because XLA does not fuse batched gathers."""
    wrapped = jax.custom_batching.custom_vmap(lambda *args: function(*args))

    @wrapped.def_vmap
    def vmap_rule(axis_size: int, is_mapped: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        def fold(x: Array, has_mapped_axis: bool) -> Array:
            if not has_mapped_axis:
                x = jnp.broadcast_to(x, (axis_size, *x.shape))
            return jax.lax.collapse(x, 0, 2)

        def unfold(x: Array) -> Array:
            return x.reshape(axis_size, -1, *x.shape[1:])

        outputs = wrapped(*jax.tree.map(fold, args, tuple(is_mapped)))
        outputs_are_mapped = jax.tree.map(lambda _: True, outputs)
        return jax.tree.map(unfold, outputs), outputs_are_mapped

    return wrapped
