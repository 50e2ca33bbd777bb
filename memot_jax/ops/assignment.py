"""One-to-one matching on the device."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int


class _Search(NamedTuple):
    """Dijkstra's search from one row to a free column, through columns and the rows that hold them."""

    held: Int[Array, " R"]  # each row's column so far, or -1
    prices: Float[Array, " C"]  # the columns' dual variables
    distance: Float[Array, " C"]
    reached_from: Int[Array, " C"]
    settled: Bool[Array, " C"]
    plans: Int[Array, "R R"]  # what `held` would be once each reached row had given up its column


def assign(cost: Float[Array, "R C"], valid: Bool[Array, " R"]) -> Int[Array, " R"]:
    """The column of each valid row in a cheapest largest matching; -1 for rows left without one.

    Shortest augmenting paths (Jonker and Volgenant, 1987), in one loop. All rows take their cheapest columns at once,
    and only those that collide search. Optax's solver has no mask, and searches for every row: twice as slow, or worse.
    """
    (count, columns), rows = cost.shape, jnp.arange(len(cost))
    # A diverged model must not send the search into a loop that never ends.
    cost = jnp.where(valid[:, None] & (jnp.abs(cost) < 1e30), jax.lax.stop_gradient(cost), 0)
    cost = cost - cost.min()
    cost = jnp.pad(cost, [(0, 0), (0, max(count - columns, 0))], constant_values=1.5 * cost.max())  # for "none"

    def waiting(held: Array) -> Array:
        return valid & (held < 0)

    def settle_nearest(s: _Search) -> _Search:
        column = jnp.where(s.settled, jnp.inf, s.distance).argmin()
        far, before, holder = s.distance[column], s.reached_from[column], s.held == column
        plan, free = jnp.where(rows == before, column, s.plans[before]), ~holder.any()
        # A free column ends the search, and the next waiting row starts its own.
        prices = s.prices + jnp.where(free & s.settled, s.distance - far, 0)
        row = jnp.where(free, waiting(plan), holder).argmax()
        reduced, settled = cost[row] - prices, ~free & (s.settled | (jnp.arange(len(prices)) == column))
        through = reduced + jnp.where(free, 0, far - reduced[column])
        nearer = free | (~settled & (through < s.distance))
        distance, reached_from = jnp.where(nearer, through, s.distance), jnp.where(nearer, row, s.reached_from)
        return _Search(
            jnp.where(free, plan, s.held), prices, distance, reached_from, settled, s.plans.at[row].set(plan)
        )

    cheapest = cost.argmin(axis=1)
    taken = ((cheapest[:, None] == cheapest) & valid & (rows < rows[:, None])).any(axis=1)
    held, zeros = jnp.where(valid & ~taken, cheapest, -1), jnp.zeros_like(cost[0])
    first = waiting(held).argmax()
    start = _Search(held, zeros, cost[first], jnp.full(len(zeros), first), zeros > 0, jnp.tile(held, (count, 1)))
    held = jax.lax.while_loop(lambda s: waiting(s.held).any(), settle_nearest, start).held
    return jnp.where(held < columns, held, -1)


def match_greedily(weights: Float[Array, "R K"], columns: Int[Array, "R K"], width: int) -> Int[Array, " R"]:
    """Take links from the heaviest down, each row and column once. Returns which of its K each row took, or -1.

    Row r may take `columns[r, k]`, which is below `width`, if `weights[r, k]` is above 0; weights are at most 1.
    All rows propose at once and the outbid try again (Gale and Shapley, 1962), which ends in a few rounds.
    """
    rows = jnp.arange(len(weights))
    # Whole numbers that end in the row's, so that no two rows tie.
    levels = (2**30) // len(weights)
    bids = jnp.where(weights > 0, jnp.ceil(weights * levels).astype(jnp.int32) * len(rows) - rows[:, None], 0)

    def strike_outbid(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        bids, _ = carry
        bid, wanted = bids.max(axis=1), columns[rows, bids.argmax(axis=1)]
        outbid = (bid > 0) & (bid < jax.ops.segment_max(bid, wanted, width)[wanted])
        return jnp.where(outbid[:, None] & (columns == wanted[:, None]), 0, bids), outbid.any()

    bids, _ = jax.lax.while_loop(lambda carry: carry[1], strike_outbid, (bids, jnp.array(True)))
    return jnp.where(bids.max(axis=1) > 0, bids.argmax(axis=1), -1)
