"""The parts that MeMOT gains for training on little data."""

import dataclasses

import jax
import numpy as np

from memot_jax.models.memot.decoder import Predictions
from memot_jax.models.memot.network import Decoded, distinct, empty_memory
from memot_jax.models.memot.pointer import Pointer
from memot_jax.models.memot.targets import NOTHING, Labels, continuations, found
from tests import tiny


def squares(*lefts):
    return np.array([[left, 0.5, 0.1, 0.1] for left in lefts], np.float32)


LABELS = Labels(squares(0.2, 0.23, 0.8), np.array([7, 8, NOTHING]), np.zeros(3, int))


def test_a_track_may_point_at_any_proposal_on_its_object_and_else_at_none():
    right = continuations(np.array([0, 1, NOTHING]), squares(0.2, 0.19, 0.5, 0.8), LABELS)
    assert right.astype(int).tolist() == [[1, 1, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1]]


def test_a_box_at_a_third_of_iou_has_found_its_object_only_if_that_is_enough():
    rows = [found(np.array([0, NOTHING]), squares(0.25, 0.8), LABELS, least).tolist() for least in (0.3, 0.4)]
    assert rows == [[0, NOTHING], [NOTHING, NOTHING]]


def test_an_untrained_pointer_draws_a_track_to_the_proposal_that_it_overlaps_and_free_slots_claim_nothing():
    x, relations = np.ones((4, 8), np.float32).cumsum(axis=1), np.zeros((4, 4, 2), np.float32)

    def point(free_slot):
        inputs = x, squares(0.21, 0.6, 0.2, free_slot), relations, np.array([True, False])
        return jax.jit(Pointer().init_with_output)(jax.random.key(0), *inputs)[0]

    (out, pull, links), (other, _, _) = point(0.6), point(0.9)
    assert (links[0].argmax(), 0.05 < pull[2, 0] < 0.1, pull[:2].any()) == (0, True, False)
    np.testing.assert_array_equal(out[:3], other[:3])


def test_of_copies_the_track_seen_last_frame_stays_unless_another_is_much_surer():
    def kept(scores, most_iou=0.7):
        logits = jax.scipy.special.logit(np.array([scores]))
        predictions = Predictions(logits[..., None], np.full((1, 5), 30.0), squares(0.2, 0.6, 0.2, 0.2, 0.6)[None])
        seen = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
        memory = dataclasses.replace(empty_memory(tiny.CONFIG, 3), seen=seen)
        return np.flatnonzero(
            distinct(memory, Decoded(None, predictions, None, 2), jax.numpy.ones(5, bool), most_iou)
        ).tolist()

    # Two proposals; then a track seen last frame, one seen before that, and a free slot.
    assert kept([0.99, 0.6, 0.6, 0.7, 0.99]) == [1, 2]
    assert kept([0.99, 0.6, 0.6, 0.9, 0.99]) == [1, 3]
    assert kept([0.99, 0.6, 0.6, 0.9, 0.99], most_iou=1) == [0, 1, 2, 3]
