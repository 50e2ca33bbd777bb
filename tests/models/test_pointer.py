"""The parts that MeMOT adds for training on little data: the pointer, the IoU threshold on matches, and NMS."""

import dataclasses

import jax
import numpy as np
import pytest
from scipy.special import logit

from memot_jax.models.memot.decoder import Predictions
from memot_jax.models.memot.lifecycle import empty_memory, suppress_duplicates
from memot_jax.models.memot.network import DecodedFrame
from memot_jax.models.memot.pointer import Pointer
from memot_jax.models.memot.targets import NO_OBJECT, Labels, correct_links, drop_low_iou_matches
from tests import tiny


def squares(*centres_x):
    """Returns boxes of side 0.1 in a horizontal row."""
    return np.array([[centre_x, 0.5, 0.1, 0.1] for centre_x in centres_x], np.float32)


LABELS = Labels(boxes=squares(0.2, 0.23, 0.8), ids=np.array([7, 8, NO_OBJECT]), classes=np.zeros(3, int))


def test_a_track_may_point_at_any_proposal_on_its_object_and_otherwise_at_none():
    correct = jax.jit(correct_links)(np.array([0, 1, NO_OBJECT]), squares(0.2, 0.19, 0.5, 0.8), LABELS)
    assert correct.astype(int).tolist() == [[1, 1, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1]]


@pytest.mark.parametrize(("min_iou", "expected"), [(0.3, [0, NO_OBJECT]), (0.4, [NO_OBJECT, NO_OBJECT])])
def test_a_match_at_an_iou_of_one_third_is_kept_only_below_that_threshold(min_iou, expected):
    matches = jax.jit(drop_low_iou_matches)(np.array([0, NO_OBJECT]), squares(0.25, 0.8), LABELS, min_iou)
    assert matches.tolist() == expected


def test_an_untrained_pointer_moves_a_track_towards_the_proposal_that_it_overlaps_and_free_slots_claim_nothing():
    embeddings = np.ones((4, 8), np.float32).cumsum(axis=1)
    relations = np.zeros((4, 4, 2), np.float32)
    alive = np.array([True, False])
    track = 2  # the queries are two proposals, a track and a free slot

    @jax.jit
    def point(boxes):
        outputs, _ = Pointer().init_with_output(jax.random.key(0), embeddings, boxes, relations, alive)
        return outputs

    outputs = jax.device_get(point(squares(0.21, 0.6, 0.2, 0.6)))
    assert outputs.links[0].argmax() == 0
    assert 0.05 < outputs.box_offsets[track, 0] < 0.1
    assert not outputs.box_offsets[:track].any()

    with_free_slot_moved = jax.device_get(point(squares(0.21, 0.6, 0.2, 0.9)))
    np.testing.assert_array_equal(outputs.embeddings[:-1], with_free_slot_moved.embeddings[:-1])


@pytest.mark.parametrize(
    ("older_track_score", "max_iou", "expected"), [(0.7, 0.7, [1, 2]), (0.9, 0.7, [1, 3]), (0.9, 1.0, [0, 1, 2, 3])]
)
def test_nms_keeps_the_track_seen_in_the_last_frame_unless_its_duplicate_scores_much_higher(
    older_track_score, max_iou, expected
):
    # The queries are two proposals, a track seen in the last frame, a track seen before that, and a free slot.
    scores = np.array([0.99, 0.6, 0.6, older_track_score, 0.99])
    predictions = Predictions(
        objectness=logit(scores)[None, :, None],
        uniqueness=np.full((1, 5), 30.0),
        boxes=squares(0.2, 0.6, 0.2, 0.2, 0.6)[None],
    )
    decoded = DecodedFrame(embeddings=None, predictions=predictions, dmat=None, track_queries=None, num_proposals=2)
    seen = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
    memory = dataclasses.replace(empty_memory(tiny.CONFIG, capacity=3), seen=seen)
    kept = jax.jit(suppress_duplicates)(memory, decoded, np.ones(5, bool), max_iou)
    assert np.flatnonzero(kept).tolist() == expected
