"""MeMOT's target assignment (figure 4) and losses (equations 2 to 4), on cases worked out on paper."""

import functools

import jax
import numpy as np
import pytest

from memot_jax.models.memot import LossConfig, loss, targets
from memot_jax.models.memot.decoder import Predictions

LEFT = [0.2, 0.5, 0.2, 0.2]
RIGHT = [0.8, 0.5, 0.2, 0.2]
ELSEWHERE = [0.5, 0.1, 0.1, 0.1]
# Object 7 is on the left and object 9 on the right, with a padding row between them.
LABELS = targets.Labels(boxes=np.array([LEFT, ELSEWHERE, RIGHT]), ids=np.array([7, -1, 9]), classes=np.zeros(3, int))
# The focal loss of a logit of 0 is alpha * (1/2)^2 * ln 2 for a positive, and has 1 - alpha for a negative.
POSITIVE_LOSS = 0.25 * 0.25 * np.log(2)
NEGATIVE_LOSS = 0.75 * 0.25 * np.log(2)


def test_each_object_takes_one_proposal_and_of_two_equal_boxes_the_one_with_the_higher_score():
    logits = np.array([[0.0], [0.0], [-1.0], [1.0]])
    boxes = np.array([RIGHT, ELSEWHERE, LEFT, LEFT])
    match = jax.jit(functools.partial(targets.match_proposals, config=LossConfig()))
    assert match(logits, boxes, LABELS).tolist() == [2, -1, -1, 0]


def test_a_track_is_matched_to_its_own_object_and_to_none_while_that_is_hidden():
    assert targets.match_tracks(np.array([9, 8, -1, 7]), LABELS).tolist() == [2, -1, -1, 0]


def test_only_an_object_that_no_slot_follows_is_unique():
    assert targets.is_new(np.array([7, 8, -1]), LABELS).tolist() == [False, False, True]


def test_equation_two_sums_objectness_over_live_queries_and_uniqueness_over_matched_proposals():
    # The proposals are on tracked object 7, beside new object 9, and on the background.
    # The slots follow object 7, follow a hidden object, and are free.
    beside_right = [0.7, 0.5, 0.2, 0.2]  # its L1 distance to RIGHT is 0.1, and its IoU and GIoU are 1/3
    predictions = Predictions(
        objectness=np.zeros((1, 6, 1)),
        uniqueness=np.array([[-30.0, 0, 0, 0, 0, 0]]),
        boxes=np.array([[LEFT, beside_right, ELSEWHERE, LEFT, RIGHT, RIGHT]]),
    )
    matches = np.array([[0, 2, -1, 0, -1, -1]])
    alive = np.array([True, True, False])
    is_new = np.array([False, False, True])
    tracking_loss = jax.jit(functools.partial(loss.tracking_loss, config=LossConfig()))
    terms = tracking_loss(predictions, matches, alive, is_new, LABELS)
    assert terms["objectness"] == pytest.approx(2 * (3 * POSITIVE_LOSS + 2 * NEGATIVE_LOSS))
    assert terms["uniqueness"] == pytest.approx(2 * POSITIVE_LOSS)
    assert terms["box"] == pytest.approx(5 * 0.1 + 2 * (1 - 1 / 3), rel=1e-5)


def test_equation_four_normalizes_tracking_over_the_clip_and_detection_by_frame():
    total, terms = loss.clip_loss(
        tracking={"box": np.array([6.0, 3, 1])},
        detection=np.array([6.0, 4, 2]),
        num_objects=np.array([3, 1, 0]),
        config=LossConfig(detection_weight=3.0),
    )
    assert terms["box"] == pytest.approx(10 / 5)
    assert terms["detection"] == pytest.approx(3 * (2 + 4 + 2) / 3)
    assert total == pytest.approx(10)


def test_the_reid_loss_compares_directions_and_leaves_out_a_track_that_has_no_proposal():
    tracks = np.array([[3.0, 0.0], [1.0, 1.0], [0.0, 0.0]])
    proposals = np.array([[2.0, 0.0], [0.8, 0.6]])
    same_object = np.array([[False, True], [False, False], [False, False]])
    value, gradient = jax.jit(jax.value_and_grad(loss.reid_loss))(tracks, proposals, same_object)
    # The first track's cosines are 1 and 0.8, so its logits are 10 and 8.
    assert value == pytest.approx(np.log(1 + np.exp(2)), rel=1e-4)
    assert gradient[0].any()
    assert not gradient[1:].any()


def test_the_attention_loss_reads_the_first_head_of_the_later_layers_and_accepts_any_proposal_on_the_object():
    weights = np.full((2, 2, 5, 5), 0.2)  # three proposals and two tracks
    weights[1, 0, 3] = [0.1, 0.4, 0.2, 0.3, 0.0]
    same_object = np.array([[True, True, False], [False, False, False]])
    assert jax.jit(loss.attention_loss)(weights, same_object) == pytest.approx(np.log(2))
