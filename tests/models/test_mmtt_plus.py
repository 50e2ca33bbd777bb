"""MMTT+'s parts, against NumPy and against cases worked out by hand."""

import dataclasses

import jax
import numpy as np
import pytest

import memot_jax
from data_pipelines.boxes.histories import Histories, Packer
from memot_jax.models.mmtt_plus import trends
from memot_jax.models.mmtt_plus.teacher import Claims

MODEL = memot_jax.load()
FRAMES, SLOTS = 12, 6


def test_trends_equal_weighted_least_squares_on_uneven_times():
    rng = np.random.default_rng(0)
    gaps, values, clarity = rng.uniform(0.02, 0.3, 20), rng.normal(size=20), rng.uniform(0.1, 1, 20)
    lines = trends.Trends.start(values[:1, None], clarity[:1])
    for i in range(1, 20):
        lines = lines.add(values[i : i + 1, None], clarity[i : i + 1], gaps[i : i + 1])
    for scale, counts in (trends.QUICK, np.ones(20)), (trends.CLEAR_MIDDLE, clarity):
        faded = np.cumsum(gaps * counts) / trends.SECONDS[scale]
        weights, times = counts * np.exp(faded - faded[-1]), np.cumsum(gaps) - gaps.sum()
        slope, now = np.polyfit(times, values, 1, w=np.sqrt(weights))
        scatter = np.average((values - now - slope * times) ** 2, weights=weights) ** 0.5
        got = lines.slope, lines.mean + lines.slope * lines.lag[..., None], lines.scatter
        assert [x[0, scale, 0] for x in got] == pytest.approx([slope, now, scatter], rel=1e-3)


def frames(identities, xs=(100, 160)):
    """Two boxes that stand still, under whichever identities the labels give them; -1 makes one a false box."""
    identities = np.array(identities, np.int32)
    boxes = np.tile(np.float32([[x, 0, x + 40, 100] for x in xs]), (FRAMES, 1, 1))
    present = (identities[..., None] == np.arange(2)).any(axis=1)
    truth = np.take_along_axis(boxes, (identities[..., None] == np.arange(2)).argmax(axis=1)[..., None], axis=1)
    scores, elapsed = np.full((FRAMES, 2), 0.9, np.float32), np.full(FRAMES, 0.1, np.float32)
    return {"boxes": boxes, "scores": scores, "elapsed": elapsed, "identities": identities, "truth": truth} | {
        "present": present,
        "returns": present,
    }


@jax.jit
def teach(frames):
    return MODEL.model.label_rollout(MODEL.params, MODEL.model.initial_rollout_state(SLOTS, 0, 2), frames)[1][0]


def wanted(lesson, frame, name):
    """For the track on each box, the box that it should take."""
    tracks = jax.tree.map(lambda x: np.array(x[frame, :2]), lesson["tracks"])
    taken = tracks["nearest"][[0, 1], tracks["choice"]]
    return [tracks["nearest"][slot][tracks[name][slot]].tolist() for slot in taken.argsort()]


def test_a_track_is_taught_to_undo_a_fresh_swap_but_to_keep_an_old_one():
    lesson = teach(frames([[0, 1]] * 6 + [[1, 0]] * 6))
    assert wanted(lesson, 5, "linked") == wanted(lesson, 5, "continued") == [[0], [1]]
    assert wanted(lesson, 6, "linked") == wanted(lesson, 6, "continued") == [[1], [0]]
    assert (wanted(lesson, 7, "linked"), wanted(lesson, 7, "continued")) == ([[1], [0]], [[0], [1]])
    assert wanted(lesson, 11, "linked") == [[0], [1]]


def test_a_track_on_a_false_box_is_taught_to_let_go_and_to_stay_unreported():
    lesson = teach(frames([[0, -1]] * FRAMES))
    assert wanted(lesson, 4, "linked") == [[0], []]
    assert sorted(lesson["tracks"]["needed"][4, :2]) == sorted(lesson["tracks"]["has_true"][4, :2]) == [False, True]
    assert lesson["detections"]["worth"][4].tolist() == pytest.approx([1, 0])


def test_a_claim_fades_only_while_it_is_contested():
    claims = Claims.none(3, 2).add(np.array([0, 1, -1]), 0.5).add(np.array([-1, -1, 1]), 0.5)
    assert claims.votes.tolist() == [[1, 0], [0, 0.5], [0, 1]]
    assert claims.held.tolist() == [[True, False], [False, False], [False, True]]


def test_frames_packed_side_by_side_have_the_loss_that_they_have_alone():
    lesson = jax.device_get(teach(frames([[0, 1]] * 6 + [[1, 0]] * 6, xs=(100, 125))))
    loss = jax.jit(lambda pack: MODEL.model.loss(MODEL.params, pack, None)[0] * len(pack["alive"]))

    def stored(*chosen):
        weight = np.isin(np.arange(FRAMES), chosen).astype(float)
        return Histories.of(lesson["tracks"], lesson["detections"], weight, 1.0)

    alone = [loss(Packer(stored(frame), 3).pack(np.random.default_rng(0))) for frame in (3, 6)]
    pack = Packer(stored(3, 6), 21).pack(np.random.default_rng(0))
    swapped = int((pack["linked"] & (np.arange(2) != pack["choice"][:, None])).sum()) // 2
    assert 0 < swapped < 10
    assert loss(pack) == pytest.approx(float((10 - swapped) * alone[0] + swapped * alone[1]), rel=1e-4)


def test_a_full_memory_counts_what_it_turns_away():
    boxes = np.float32([[100 * i, 0, 100 * i + 40, 100] for i in range(5)])
    state, out = jax.jit(MODEL.step)(MODEL.params, MODEL.initial_state(3), {"boxes": boxes, "elapsed": 0.1})
    assert (out.visible.sum(), state.evictions) == (3, 2)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_step_lowers_for_accelerators_with_no_host_callback(platform):
    inputs = {"boxes": np.ones((8, 4), np.float32), "elapsed": 0.1}
    traced = jax.jit(MODEL.step).trace(MODEL.params, MODEL.initial_state(8), inputs)
    assert "callback" not in traced.lower(lowering_platforms=(platform,)).as_text()


def test_the_shipped_model_has_todays_default_settings():
    assert dataclasses.asdict(MODEL.model.config) == dataclasses.asdict(type(MODEL.model.config)())
