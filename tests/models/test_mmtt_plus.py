"""MMTT+'s parts, against NumPy and against cases worked out on paper."""

import dataclasses

import jax
import numpy as np
import pytest

import memot_jax
from data_pipelines.boxes.rollouts import Packer, Rollouts
from memot_jax.models.detections import PaddedDetections
from memot_jax.models.mmtt_plus import MMTTPlusConfig, appearance, linear_fits
from memot_jax.models.mmtt_plus.features import overlap_features
from memot_jax.models.mmtt_plus.targets import IdentityVotes
from memot_jax.models.protocol import with_settings

SHIPPED = memot_jax.load()
FRAMES = 12
SLOTS = 6
SWAP_AT_FRAME_6 = [[0, 1]] * 6 + [[1, 0]] * 6


@pytest.mark.parametrize(("fit", "is_weighted"), [(linear_fits.MEDIUM, False), (linear_fits.WEIGHTED_MEDIUM, True)])
def test_linear_fits_equal_weighted_least_squares_on_uneven_times(fit, is_weighted):
    rng = np.random.default_rng(0)
    gaps = rng.uniform(0.02, 0.3, 20)
    values = rng.normal(size=20)
    observation_weights = rng.uniform(0.1, 1, 20)
    fits = linear_fits.LinearFits.start(values[:1, None], observation_weights[:1])
    for index in range(1, 20):
        fits = fits.add(values[[index], None], observation_weights[[index]], gaps[[index]])

    counts = observation_weights if is_weighted else np.ones(20)
    decay_exponents = np.cumsum(gaps * counts) / linear_fits.TIME_SCALES[fit]
    weights = counts * np.exp(decay_exponents - decay_exponents[-1])
    times = np.cumsum(gaps) - gaps.sum()
    slope, last_value = np.polyfit(times, values, 1, w=np.sqrt(weights))
    residual_std = np.average((values - last_value - slope * times) ** 2, weights=weights) ** 0.5
    assert fits.slope[0, fit, 0] == pytest.approx(slope, rel=1e-3)
    assert (fits.mean + fits.slope * fits.lag[..., None])[0, fit, 0] == pytest.approx(last_value, rel=1e-3)
    assert fits.residual_std[0, fit, 0] == pytest.approx(residual_std, rel=1e-3)


def test_overlaps_of_a_weak_box_that_is_half_behind_a_strong_one():
    # They have 50 of their areas of 400 and 100 in common. The last row is padding.
    inputs = {"boxes": np.float32([[0, 0, 20, 20], [15, 0, 25, 10], [0, 0, 0, 0]]), "scores": np.float32([0.8, 0.4, 1])}
    overlaps = jax.jit(lambda inputs: overlap_features(PaddedDetections.from_inputs(inputs, 0)))(inputs)
    expected = {
        "weighted_iou": [0.5 / 9, 1 / 9],
        "iou_with_stronger": [0, 1 / 9],
        "covered_by_stronger": [0, 0.5],
        "covered_by_nearer": [0, 0.5 * 0.8],
        "covering": [0.5 * 0.4, 0.8 / 8],
    }
    np.testing.assert_allclose(overlaps.columns[:2].T, list(expected.values()), rtol=1e-4)
    np.testing.assert_allclose(overlaps.weighted_iou[:2], expected["weighted_iou"], rtol=1e-4)


def labelled_frames(identities, left_edges=(100, 160)):
    """Returns two boxes that stand still, labelled in each frame with these identities. -1 is a false positive."""
    identities = np.array(identities, np.int32)
    boxes = np.tile(np.float32([[x, 0, x + 40, 100] for x in left_edges]), (FRAMES, 1, 1))
    is_of_object = identities[..., None] == np.arange(2)
    present = is_of_object.any(axis=1)
    return {
        "boxes": boxes,
        "scores": np.full((FRAMES, 2), 0.9, np.float32),
        "elapsed": np.full(FRAMES, 0.1, np.float32),
        "identities": identities,
        "truth": np.take_along_axis(boxes, is_of_object.argmax(axis=1)[..., None], axis=1),
        "present": present,
        "returns": present,
    }


@jax.jit
def label_rollout(frames):
    state = SHIPPED.model.initial_rollout_state(SLOTS, feature_size=0, objects=2)
    model = with_settings(SHIPPED.model, memory_of_truth=1.6)
    _, (examples, _) = model.label_rollout(SHIPPED.params, state, frames)
    return examples


def target_rows(examples, frame, target):
    """Returns, for the track on each of the two boxes, the rows of the detections for which `target` is True."""
    tracks = jax.tree.map(lambda array: np.array(array[frame, :2]), examples["tracks"])
    matched_rows = tracks["nearest"][[0, 1], tracks["choice"]]
    return [tracks["nearest"][slot][tracks[target][slot]].tolist() for slot in matched_rows.argsort()]


def test_the_targets_undo_a_fresh_id_switch_but_keep_an_old_one():
    examples = label_rollout(labelled_frames(SWAP_AT_FRAME_6))
    stay = [[0], [1]]
    swap = [[1], [0]]
    assert [target_rows(examples, frame, "linked") for frame in (5, 6, 7, 11)] == [stay, swap, swap, stay]
    assert [target_rows(examples, frame, "continued") for frame in (5, 6, 7)] == [stay, swap, stay]


def test_a_track_on_a_false_positive_has_no_link_no_box_and_no_survival_as_targets():
    examples = label_rollout(labelled_frames([[0, -1]] * FRAMES))
    assert target_rows(examples, 4, "linked") == [[0], []]
    assert sorted(examples["tracks"]["needed"][4, :2]) == [False, True]
    assert sorted(examples["tracks"]["has_true"][4, :2]) == [False, True]
    assert examples["detections"]["worth"][4].tolist() == pytest.approx([1, 0])


def test_examples_have_the_keys_and_shapes_that_saved_runs_hold():
    examples = label_rollout(labelled_frames(SWAP_AT_FRAME_6))
    shapes = jax.tree.map(lambda array: array.shape[2:], examples)
    assert shapes["detections"] == {"valid": (), "detections": (28,), "worth": ()}
    assert shapes["tracks"] == {
        **dict.fromkeys(["alive", "frame", "choice", "has_next", "has_true", "needed"], ()),
        **dict.fromkeys(["nearest", "paired", "linked", "continued"], (2,)),
        "log_size": (2,),
        "moves": (106,),
        "facts": (95,),
        "offsets": (2, 4),
        "cues": (2, 21),
        "next_box": (4,),
        "true_box": (4,),
    }


def test_votes_decay_only_while_the_track_or_the_object_is_followed():
    votes = IdentityVotes.empty(tracks=3, objects=2)
    votes = votes.add(np.array([0, 1, -1]), decay=0.5)
    votes = votes.add(np.array([-1, -1, 1]), decay=0.5)
    assert votes.votes.tolist() == [[1, 0], [0, 0.5], [0, 1]]
    assert votes.current.tolist() == [[True, False], [False, False], [False, True]]


def test_frames_packed_side_by_side_have_the_loss_that_they_have_alone():
    examples = jax.device_get(label_rollout(labelled_frames(SWAP_AT_FRAME_6, left_edges=(100, 125))))

    @jax.jit
    def summed_loss(packed):
        loss, _ = SHIPPED.model.loss(SHIPPED.params, packed, None)
        return loss * len(packed["alive"])

    def pack(frames, rows):
        weights = np.isin(np.arange(FRAMES), frames).astype(float)
        stored = Rollouts.of(examples["tracks"], examples["detections"], weights, 1.0)
        return Packer(stored, rows).pack(np.random.default_rng(0))

    steady_loss = summed_loss(pack([3], rows=3))
    swap_loss = summed_loss(pack([6], rows=3))
    packed = pack([3, 6], rows=21)  # ten frames of two tracks, and a row of padding
    swaps = int((packed["linked"] & (np.arange(2) != packed["choice"][:, None])).sum()) // 2
    assert 0 < swaps < 10
    assert summed_loss(packed) == pytest.approx(float((10 - swaps) * steady_loss + swaps * swap_loss), rel=1e-4)


def test_a_full_memory_counts_the_detections_that_it_has_no_slot_for():
    boxes = np.float32([[x, 0, x + 40, 100] for x in range(0, 500, 100)])
    state, outputs = jax.jit(SHIPPED.step)(SHIPPED.params, SHIPPED.initial_state(3), {"boxes": boxes, "elapsed": 0.1})
    assert outputs.visible.sum() == 3
    assert state.evictions == 2


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_step_lowers_for_accelerators_with_no_host_callback(platform):
    inputs = {"boxes": np.ones((8, 4), np.float32), "elapsed": 0.1}
    traced = jax.jit(SHIPPED.step).trace(SHIPPED.params, SHIPPED.initial_state(8), inputs)
    assert "callback" not in traced.lower(lowering_platforms=(platform,)).as_text()


def test_the_shipped_model_has_todays_default_settings():
    of_the_last_stage = {"appearance_dim": 64, "memory_of_truth": 2.5, "train_appearance_only": True}
    assert dataclasses.asdict(SHIPPED.model.config) == dataclasses.asdict(MMTTPlusConfig(**of_the_last_stage))


def test_each_link_is_compared_with_its_own_track_and_with_the_best_of_the_others():
    # Three tracks at 0, 60 and 90 degrees, of which the last is tentative; detections at 0 and 90, and one with none.
    templates = np.float32([[2, 0], [1, 3**0.5], [0, 1]])
    features = np.float32([[1, 0], [0, 1], [0, 0]])
    nearest = np.tile([0, 1, 2], (3, 1))
    tracks = appearance.TrackAppearance.start(templates)
    distances = appearance.compare(templates, tracks, np.array([True, True, False]), features, nearest)
    far = 1 - 3**0.5 / 2
    np.testing.assert_allclose(np.exp(distances.values[:, :2, 0]), [[0, 1], [0.5, far], [1, 0]], atol=2e-4)
    np.testing.assert_allclose(np.exp(distances.rivals[:, :2, 0]), [[0.5, far], [0, 1], [0, far]], atol=2e-4)
    assert distances.is_known[1].tolist() == [True, True, False]
