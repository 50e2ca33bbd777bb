"""The Pallas kernels of deformable attention, for Mosaic GPU.

A warpgroup takes a block of one head's queries, which are neighbours and so share rows in the L1 cache. Its 128 threads
read a packed row together, by a scalar index: Mosaic GPU has no gather by an array of them.

The value's gradient is left to XLA's scatter. `plgpu.atomic_add` would do it here, but the interpreter cannot check it.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from memot_jax.ops.deformable.packed import Packed

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float, Int

_SUM_BLOCK = 16  # queries
_DOT_BLOCK = 64  # queries: the height of the register layout in which a row can be summed within one warp
_IN_FLIGHT = 8  # rows that are asked for before any is stored, as each store waits at a barrier
_SKEW = 8  # spare columns in shared memory, which put successive rows on different banks


def form(interpret: bool) -> Packed:
    """The kernels, for a GPU or for the interpreter."""
    launch = functools.partial(_launch, plgpu.InterpretGPUParams() if interpret else None)
    return Packed(functools.partial(_sums, launch), functools.partial(_dots, launch))


def _sums(
    launch: Callable[..., Array],
    tables: Float[Array, "G S 4W"],
    cells: Int[Array, "G Q K"],
    factors: Float[Array, "G Q K 4"],
) -> Float[Array, "G Q 4W"]:
    (heads, queries, samples), width = cells.shape, tables.shape[-1]

    def deformable_sums(tables: Any, cells: Any, factors: Any, corners: Any, out: Any) -> None:
        head, first = jax.lax.axis_index("head"), jax.lax.axis_index("block") * _SUM_BLOCK
        corner = corners[...]

        @pl.loop(first, jnp.minimum(first + _SUM_BLOCK, queries))
        def _(query: Array) -> None:
            terms = []
            for k in range(samples):
                a, b, c, d = (factors[head, query, k, i] for i in range(4))
                factor = jnp.where(corner == 0, a, jnp.where(corner == 1, b, jnp.where(corner == 2, c, d)))
                terms.append(factor * tables[head, cells[head, query, k]].astype(jnp.float32))
            out[head, query] = functools.reduce(jnp.add, terms)

    corners = np.repeat(np.arange(4, dtype=np.int32), width // 4)
    grid = heads, pl.cdiv(queries, _SUM_BLOCK)
    return launch(deformable_sums, grid, (heads, queries, width), [], tables, cells, factors, corners)


def _dots(
    launch: Callable[..., Array],
    tables: Float[Array, "G S 4W"],
    cells: Int[Array, "G Q K"],
    vectors: Float[Array, "G Q 4W"],
) -> Float[Array, "G Q K 4"]:
    (heads, queries, samples), width = cells.shape, tables.shape[-1]

    def deformable_dots(tables: Any, cells: Any, vectors: Any, out: Any, products: Any) -> None:
        head, first = jax.lax.axis_index("head"), jax.lax.axis_index("block") * _DOT_BLOCK

        def product(place: Array, k: Array) -> Array:
            query = jnp.minimum(first + place, queries - 1)  # the last block repeats its last query
            return tables[head, cells[head, query, k]].astype(jnp.float32) * vectors[head, query].astype(jnp.float32)

        @pl.loop(0, samples)
        def _(k: Array) -> None:
            @pl.loop(0, _DOT_BLOCK, step=_IN_FLIGHT)
            def _(place: Array) -> None:
                for i, row in enumerate([product(place + i, k) for i in range(_IN_FLIGHT)]):
                    products[place + i, :width] = row

            # Read back with the queries across the threads, so that all 64 are summed at once.
            for corner in range(4):
                columns = products.at[:, pl.ds(corner * width // 4, width // 4)]
                tile = plgpu.load(columns, layout=plgpu.Layout.WGMMA, optimized=False)
                out[head, k, corner, pl.ds(first, _DOT_BLOCK)] = tile.sum(axis=1)

    blocks, scratch = pl.cdiv(queries, _DOT_BLOCK), [plgpu.SMEM((_DOT_BLOCK, width + _SKEW), jnp.float32)]
    dots = launch(
        deformable_dots, (heads, blocks), (heads, samples, 4, blocks * _DOT_BLOCK), scratch, tables, cells, vectors
    )
    return jnp.moveaxis(dots[..., :queries], -1, 1)


def _launch(
    interpret: Any, body: Callable[..., None], grid: tuple[int, int], shape: tuple[int, ...], scratch: Any, *inputs: Any
) -> Array:
    return plgpu.kernel(
        body,
        out_type=jax.ShapeDtypeStruct(shape, jnp.float32),
        scratch_types=scratch,
        grid=grid,
        grid_names=("head", "block"),
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
        interpret=interpret,
    )(*inputs)
