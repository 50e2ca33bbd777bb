"""One-to-one matching that runs under `jit`: Hungarian matching and greedy matching."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

_MAX_COST = 1e30  # costs of this magnitude or more are treated as not finite
_DUMMY_COST_FACTOR = 1.5  # times the largest cost, so that a dummy column is never cheaper than a real one
_MAX_BID = 2**30  # keeps the integer bids of greedy matching within int32


class _SearchState(NamedTuple):
    """The state of Dijkstra's search for an augmenting path from one unassigned row to a free column."""

    assignment: Int[Array, " R"]  # each row's column so far, or -1
    column_duals: Float[Array, " C"]
    distance: Float[Array, " C"]  # the length of the shortest known path to each column, in reduced costs
    predecessor: Int[Array, " C"]  # the row from which that path enters the column
    settled: Bool[Array, " C"]  # the columns whose distance is final
    # Entry r is the assignment after augmenting along the path up to row r, so no path has to be walked backwards.
    augmented: Int[Array, "R R"]


def assign(cost: Float[Array, "R C"], valid: Bool[Array, " R"]) -> Int[Array, " R"]:
    """Matches as many valid rows as possible to columns, at the lowest total cost (Hungarian matching).

    This is the shortest augmenting path algorithm (Jonker and Volgenant, 1987), written as a single loop. Every row
    first takes its cheapest column, and only the rows that collide search for a path. Optax's solver has no mask and
    searches for every row, which takes at least twice as long.

    Args:
        cost: the cost of each pair. Costs that are not finite count as 0.
        valid: False for padding rows.

    Returns:
        Each row's column, or -1 for an unmatched row.
    """
    num_rows, num_columns = cost.shape
    rows = jnp.arange(num_rows)
    # The NaNs of a diverged model could keep the search from ending.
    usable = valid[:, None] & (jnp.abs(cost) < _MAX_COST)
    cost = jnp.where(usable, jax.lax.stop_gradient(cost), 0)
    cost = cost - cost.min()
    # Dummy columns give every row a column. A row that ends up in one is unmatched.
    num_dummies = max(num_rows - num_columns, 0)
    cost = jnp.pad(cost, [(0, 0), (0, num_dummies)], constant_values=_DUMMY_COST_FACTOR * cost.max())
    padded_columns = num_columns + num_dummies

    def unassigned(assignment: Array) -> Array:
        return valid & (assignment < 0)

    def settle_nearest_column(search: _SearchState) -> _SearchState:
        column = jnp.where(search.settled, jnp.inf, search.distance).argmin()
        column_distance = search.distance[column]
        predecessor = search.predecessor[column]
        owns_column = search.assignment == column
        augmented = jnp.where(rows == predecessor, column, search.augmented[predecessor])

        # A free column completes the path: the duals are updated, and the next unassigned row starts a new search.
        # Otherwise the search goes on from the row that owns the column.
        path_complete = ~owns_column.any()
        dual_update = jnp.where(path_complete & search.settled, search.distance - column_distance, 0)
        column_duals = search.column_duals + dual_update
        row = jnp.where(path_complete, unassigned(augmented), owns_column).argmax()

        # Relax the edges that leave that row. A new search overwrites every distance.
        reduced_cost = cost[row] - column_duals
        settled = ~path_complete & (search.settled | (jnp.arange(padded_columns) == column))
        distance_via_row = reduced_cost + jnp.where(path_complete, 0, column_distance - reduced_cost[column])
        improved = path_complete | (~settled & (distance_via_row < search.distance))
        return _SearchState(
            distance=jnp.where(improved, distance_via_row, search.distance),
            predecessor=jnp.where(improved, row, search.predecessor),
            assignment=jnp.where(path_complete, augmented, search.assignment),
            augmented=search.augmented.at[row].set(augmented),
            column_duals=column_duals,
            settled=settled,
        )

    # Of the rows that have the same cheapest column, the first one takes it.
    cheapest = cost.argmin(axis=1)
    taken_by_earlier_row = ((cheapest[:, None] == cheapest) & valid & (rows < rows[:, None])).any(axis=1)
    assignment = jnp.where(valid & ~taken_by_earlier_row, cheapest, -1)
    column_duals = jnp.zeros_like(cost[0])
    first_row = unassigned(assignment).argmax()
    search = _SearchState(
        assignment=assignment,
        column_duals=column_duals,
        distance=cost[first_row],
        predecessor=jnp.full(padded_columns, first_row),
        settled=column_duals > 0,  # all False
        augmented=jnp.tile(assignment, (num_rows, 1)),
    )
    search = jax.lax.while_loop(lambda search: unassigned(search.assignment).any(), settle_nearest_column, search)
    return jnp.where(search.assignment < num_columns, search.assignment, -1)


class _BiddingState(NamedTuple):
    """The state of greedy matching after a round of bids."""

    bids: Int[Array, "R K"]  # 0 for a candidate that is not allowed, or on which the row was outbid
    any_outbid: Bool[Array, ""]


def match_greedily(weights: Float[Array, "R K"], columns: Int[Array, "R K"], width: int) -> Int[Array, " R"]:
    """Matches rows to columns in order of decreasing weight, using each row and each column at most once.

    All rows bid for their best candidates at once, and those that are outbid try their next (Gale and Shapley, 1962).
    This gives the same matching as taking the pairs one at a time, in a few rounds.

    Args:
        weights: the weight of each row's K candidates, at most 1. A candidate needs a weight above 0 to be matched.
        columns: the column of each candidate.
        width: the number of columns.

    Returns:
        The index, below K, of the candidate that each row took, or -1 for an unmatched row.
    """
    num_rows = len(weights)
    rows = jnp.arange(num_rows)
    # A bid is the quantized weight times R, minus the row's index, so that two rows never tie.
    quantization_levels = _MAX_BID // num_rows
    allowed = weights > 0
    quantized = jnp.ceil(weights * quantization_levels).astype(jnp.int32)
    bids = jnp.where(allowed, quantized * num_rows - rows[:, None], 0)

    def withdraw_losing_bids(state: _BiddingState) -> _BiddingState:
        best_bid = state.bids.max(axis=1)
        best_column = columns[rows, state.bids.argmax(axis=1)]
        is_bidding = best_bid > 0
        winning_bid = jax.ops.segment_max(best_bid, best_column, width)[best_column]
        outbid = is_bidding & (best_bid < winning_bid)
        withdrawn = outbid[:, None] & (columns == best_column[:, None])
        return _BiddingState(jnp.where(withdrawn, 0, state.bids), outbid.any())

    start = _BiddingState(bids, any_outbid=jnp.array(True))
    bids = jax.lax.while_loop(lambda state: state.any_outbid, withdraw_losing_bids, start).bids
    return jnp.where(bids.max(axis=1) > 0, bids.argmax(axis=1), -1)
