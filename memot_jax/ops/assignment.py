"""Minimum-cost assignment with padded rows, on the device."""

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
