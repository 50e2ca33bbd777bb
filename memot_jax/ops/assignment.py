"""One-to-one matching on the device."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import optax

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int


def assign(cost: Float[Array, "R C"], valid: Bool[Array, " R"]) -> Int[Array, " R"]:
    """The column of each valid row in a cheapest largest matching; -1 for rows left without one.

    Optax's solver has no mask. Padding with a large constant loses optima to rounding, and its ties
    slow the search. So each row gets a private "unmatched" column: the cheapest of all for a padded
    row, and dearer than any real column for a valid one.
    """
    rows, columns = cost.shape
    # A diverged model must not send the solver's search into a loop that never ends.
    cost = jnp.where(valid[:, None] & jnp.isfinite(cost), jax.lax.stop_gradient(cost), 0)
    cost = cost - cost.min()
    dear = 1.5 * cost.max() + 1
    own = jnp.where(valid, dear, -1)
    unmatched = jnp.where(jnp.eye(rows, dtype=bool), own[:, None], 2 * dear)
    row, column = optax.assignment.hungarian_algorithm(jnp.concatenate([cost, unmatched], axis=1))
    return jnp.zeros(rows, jnp.int32).at[row].set(jnp.where(column < columns, column, -1))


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
