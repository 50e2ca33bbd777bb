"""The two operations of `packed.PackedBackend` as Pallas kernels for Mosaic GPU.

Each warpgroup takes a block of one head's queries. These are neighbours, so they reuse rows in the L1 cache. The 128
threads read one packed row together, at a scalar index, because Mosaic GPU cannot gather by an array of indices.

The value's gradient is left to XLA's scatter. `plgpu.atomic_add` could do it here, but the interpreter cannot check it.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from memot_jax.ops.deformable.bilinear import NUM_CORNERS
from memot_jax.ops.deformable.packed import PackedBackend

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, Float, Int

_QUERIES_PER_SUM_BLOCK = 16
_QUERIES_PER_DOT_BLOCK = 64  # the height of the register layout in which a row can be summed within one warp
_ROWS_IN_FLIGHT = 8  # so many rows are loaded before any is stored, because each store waits at a barrier
_BANK_PADDING = 8  # spare columns in shared memory, which put successive rows on different banks


def pallas_backend(interpret: bool) -> PackedBackend:
    """Returns the backend that runs the kernels on a GPU or, with `interpret`, in Pallas's interpreter."""
    return PackedBackend(
        weighted_sums=functools.partial(_weighted_sums, interpret=interpret),
        corner_dots=functools.partial(_corner_dots, interpret=interpret),
    )


def _weighted_sums(
    tables: Float[Array, "G S 4W"],
    top_left: Int[Array, "G Q K"],
    corner_weights: Float[Array, "G Q K 4"],
    interpret: bool,
) -> Float[Array, "G Q 4W"]:
    num_heads, num_queries, num_samples = top_left.shape
    row_width = tables.shape[-1]

    def deformable_sums(tables_ref: Any, top_left_ref: Any, weights_ref: Any, corner_ref: Any, output_ref: Any) -> None:
        head = jax.lax.axis_index("head")
        first_query = jax.lax.axis_index("block") * _QUERIES_PER_SUM_BLOCK
        corner = corner_ref[...]

        @pl.loop(first_query, jnp.minimum(first_query + _QUERIES_PER_SUM_BLOCK, num_queries))
        def sum_query(query: Array) -> None:
            terms = []
            for sample in range(num_samples):
                top_left, top_right, bottom_left, bottom_right = (
                    weights_ref[head, query, sample, index] for index in range(NUM_CORNERS)
                )
                # Each channel of the row takes the weight of the corner that it belongs to.
                channel_weights = jnp.where(
                    corner == 0,
                    top_left,
                    jnp.where(corner == 1, top_right, jnp.where(corner == 2, bottom_left, bottom_right)),
                )
                row = tables_ref[head, top_left_ref[head, query, sample]].astype(jnp.float32)
                terms.append(channel_weights * row)
            output_ref[head, query] = functools.reduce(jnp.add, terms)

    corner_of_channel = np.repeat(np.arange(NUM_CORNERS, dtype=np.int32), row_width // NUM_CORNERS)
    return _launch(
        deformable_sums,
        inputs=(tables, top_left, corner_weights, corner_of_channel),
        grid=(num_heads, pl.cdiv(num_queries, _QUERIES_PER_SUM_BLOCK)),
        output_shape=(num_heads, num_queries, row_width),
        scratch_types=[],
        interpret=interpret,
    )


def _corner_dots(
    tables: Float[Array, "G S 4W"],
    top_left: Int[Array, "G Q K"],
    tiled_grad: Float[Array, "G Q 4W"],
    interpret: bool,
) -> Float[Array, "G Q K 4"]:
    num_heads, num_queries, num_samples = top_left.shape
    row_width = tables.shape[-1]
    corner_width = row_width // NUM_CORNERS

    def deformable_dots(tables_ref: Any, top_left_ref: Any, grad_ref: Any, output_ref: Any, products_ref: Any) -> None:
        head = jax.lax.axis_index("head")
        first_query = jax.lax.axis_index("block") * _QUERIES_PER_DOT_BLOCK

        def row_times_grad(index_in_block: Array, sample: Array) -> Array:
            query = jnp.minimum(first_query + index_in_block, num_queries - 1)  # the last block repeats its last query
            row = tables_ref[head, top_left_ref[head, query, sample]].astype(jnp.float32)
            return row * grad_ref[head, query].astype(jnp.float32)

        @pl.loop(0, num_samples)
        def dot_sample(sample: Array) -> None:
            @pl.loop(0, _QUERIES_PER_DOT_BLOCK, step=_ROWS_IN_FLIGHT)
            def store_products(start: Array) -> None:
                products = [row_times_grad(start + offset, sample) for offset in range(_ROWS_IN_FLIGHT)]
                for offset, product in enumerate(products):
                    products_ref[start + offset, :row_width] = product

            # Read the products back with the queries spread across the threads, so that all 64 are summed at once.
            for corner in range(NUM_CORNERS):
                corner_columns = products_ref.at[:, pl.ds(corner * corner_width, corner_width)]
                tile = plgpu.load(corner_columns, layout=plgpu.Layout.WGMMA, optimized=False)
                output_ref[head, sample, corner, pl.ds(first_query, _QUERIES_PER_DOT_BLOCK)] = tile.sum(axis=1)

    num_blocks = pl.cdiv(num_queries, _QUERIES_PER_DOT_BLOCK)
    dots = _launch(
        deformable_dots,
        inputs=(tables, top_left, tiled_grad),
        grid=(num_heads, num_blocks),
        output_shape=(num_heads, num_samples, NUM_CORNERS, num_blocks * _QUERIES_PER_DOT_BLOCK),
        scratch_types=[plgpu.SMEM((_QUERIES_PER_DOT_BLOCK, row_width + _BANK_PADDING), jnp.float32)],
        interpret=interpret,
    )
    return jnp.moveaxis(dots[..., :num_queries], -1, 1)


def _launch(
    body: Callable[..., None],
    *,
    inputs: Sequence[Any],
    grid: tuple[int, int],
    output_shape: tuple[int, ...],
    scratch_types: Any,
    interpret: bool,
) -> Array:
    """Runs a kernel on a grid of (head, block of queries), and returns its float32 output."""
    return plgpu.kernel(
        body,
        out_type=jax.ShapeDtypeStruct(output_shape, jnp.float32),
        scratch_types=scratch_types,
        grid=grid,
        grid_names=("head", "block"),
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
        interpret=plgpu.InterpretGPUParams() if interpret else None,
    )(*inputs)
