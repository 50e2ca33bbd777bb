"""Hungarian matching against SciPy, and greedy matching against a plain loop."""

import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from memot_jax.ops import assign
from memot_jax.ops.assignment import match_greedily
from tests import tiny

assign_batch = jax.jit(jax.vmap(assign))
compiled_match_greedily = jax.jit(match_greedily, static_argnums=2)


@pytest.mark.parametrize("shape", [(12, 30), (20, 20), (15, 6), (1, 1)])
@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_masked_assignment_is_as_cheap_as_scipys(shape, scale):
    rng = np.random.default_rng(0)
    num_problems = 32
    num_rows, _ = shape
    costs = (scale * rng.normal(size=(num_problems, *shape))).astype(np.float32)
    masks = rng.random((num_problems, num_rows)) < rng.random((num_problems, 1))
    for cost, valid, columns in zip(costs, masks, np.asarray(assign_batch(costs, masks)), strict=True):
        optimal_costs = cost[valid][linear_sum_assignment(cost[valid])]
        rows = np.flatnonzero(columns >= 0)
        assert valid[rows].all()
        assert len(set(columns[rows])) == len(rows) == len(optimal_costs)
        assert cost[rows, columns[rows]].sum() == pytest.approx(optimal_costs.sum(), abs=1e-4 * scale)


@pytest.mark.parametrize("shape", [(40, 60), (30, 30), (25, 9)])
def test_assignment_is_optimal_when_all_rows_prefer_the_same_columns_and_costs_tie(shape):
    rng = np.random.default_rng(0)
    num_problems = 16
    num_rows, num_columns = shape
    pair_costs = rng.integers(4, size=(num_problems, *shape))
    column_costs = rng.integers(9, size=(num_problems, 1, num_columns))
    costs = (pair_costs + column_costs).astype(np.float32)
    assignments = np.asarray(assign_batch(costs, np.ones((num_problems, num_rows), bool)))
    for cost, columns in zip(costs, assignments, strict=True):
        rows = np.flatnonzero(columns >= 0)
        assert len(set(columns[rows])) == min(shape)
        assert cost[rows, columns[rows]].sum() == cost[linear_sum_assignment(cost)].sum()


def test_assignment_gives_up_the_cheapest_pair_for_a_lower_total():
    cost = np.array([[1.0, 2.0], [np.nan, np.inf], [2.0, 9.0]])
    assert jax.jit(assign)(cost, np.array([True, False, True])).tolist() == [1, -1, 0]


def test_assignment_terminates_when_every_cost_is_nan():
    columns = jax.jit(assign)(np.full((3, 3), np.nan), np.ones(3, bool))
    assert sorted(columns.tolist()) == [0, 1, 2]


def test_rematerialization_does_not_repeat_the_matching_in_the_backward_pass():
    gradient = jax.grad(tiny.model(rematerialize=True).loss, has_aux=True)
    program = jax.make_jaxpr(gradient)(tiny.params(), tiny.clip([[0, 1], [1, 2]]), jax.random.key(0))
    assert str(program).count("while[") == 2  # one matches the detector's proposals, and one the memory decoder's


@pytest.mark.parametrize("seed", range(20))
def test_greedy_matching_equals_one_pass_over_the_sorted_pairs_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    num_rows = 12
    num_columns = 9
    num_candidates = 3
    weights = rng.integers(-2, 9, (num_rows, num_candidates)).clip(0) / 8
    columns = np.argsort(rng.random((num_rows, num_columns)), axis=1)[:, :num_candidates]

    expected = [-1] * num_rows
    taken_columns = set()
    pairs = sorted(np.argwhere(weights > 0).tolist(), key=lambda pair: -weights[*pair])
    for row, candidate in pairs:
        if expected[row] < 0 and columns[row, candidate] not in taken_columns:
            expected[row] = candidate
            taken_columns.add(columns[row, candidate])
    assert compiled_match_greedily(weights, columns, num_columns).tolist() == expected
