import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from memot_jax.ops import assign
from memot_jax.ops.assignment import match_greedily


@pytest.mark.parametrize("shape", [(12, 30), (20, 20), (15, 6), (1, 1)])
@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_masked_assignment_is_as_cheap_as_scipys(shape, scale):
    rng = np.random.default_rng(0)
    costs = (scale * rng.normal(size=(32, *shape))).astype(np.float32)
    masks = rng.random((32, shape[0])) < rng.random((32, 1))
    for cost, valid, columns in zip(costs, masks, np.asarray(jax.jit(jax.vmap(assign))(costs, masks)), strict=True):
        best = cost[valid][linear_sum_assignment(cost[valid])]
        rows = np.flatnonzero(columns >= 0)
        assert valid[rows].all()
        assert len(set(columns[rows])) == len(rows) == len(best)
        assert cost[rows, columns[rows]].sum() == pytest.approx(best.sum(), abs=1e-4 * scale)


@pytest.mark.parametrize("shape", [(40, 60), (30, 30), (25, 9)])
def test_assignment_is_optimal_when_all_rows_want_the_same_columns_and_costs_tie(shape):
    rng = np.random.default_rng(0)
    costs = (rng.integers(4, size=(16, *shape)) + rng.integers(9, size=(16, 1, shape[1]))).astype(np.float32)
    for cost, columns in zip(costs, jax.jit(jax.vmap(assign))(costs, np.ones((16, shape[0]), bool)), strict=True):
        rows = np.flatnonzero(columns >= 0)
        assert len(set(columns[rows].tolist())) == min(shape)
        assert cost[rows, columns[rows]].sum() == cost[linear_sum_assignment(cost)].sum()


def test_assignment_gives_up_the_cheapest_pair_for_a_cheaper_whole():
    cost = np.array([[1.0, 2.0], [np.nan, np.inf], [2.0, 9.0]])
    assert assign(cost, np.array([True, False, True])).tolist() == [1, -1, 0]


def test_assignment_ends_when_every_cost_is_nan():
    assert sorted(assign(np.full((3, 3), np.nan), np.ones(3, bool)).tolist()) == [0, 1, 2]


@pytest.mark.parametrize("seed", range(20))
def test_greedy_matching_equals_a_pass_over_the_sorted_links_ties_and_all(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(-2, 9, (12, 3)).clip(0) / 8
    columns = np.argsort(rng.random((12, 9)), axis=1)[:, :3]
    expected, taken = [-1] * 12, set()
    for row, k in sorted(np.argwhere(weights > 0).tolist(), key=lambda link: -weights[*link]):
        if expected[row] < 0 and columns[row, k] not in taken:
            expected[row] = k
            taken.add(columns[row, k])
    assert jax.jit(match_greedily, static_argnums=2)(weights, columns, 9).tolist() == expected
