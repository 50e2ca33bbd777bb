"""Figure 4 and equations 2 to 4, on cases worked out on paper."""

import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.models.memot import LossConfig, loss, targets
from memot_jax.models.memot.decoder import Predictions

LEFT, RIGHT, ELSEWHERE = [0.2, 0.5, 0.2, 0.2], [0.8, 0.5, 0.2, 0.2], [0.5, 0.1, 0.1, 0.1]
# Object 7 is on the left and 9 on the right, with a padding row between them.
LABELS = targets.Labels(jnp.array([LEFT, ELSEWHERE, RIGHT]), jnp.array([7, -1, 9]), jnp.zeros(3, int))
# The focal loss of a logit of 0: alpha * (1/2)^2 * ln 2.
POSITIVE, NEGATIVE = 0.25 * 0.25 * np.log(2), 0.75 * 0.25 * np.log(2)


def test_each_object_takes_one_proposal_and_of_two_equal_boxes_the_more_confident():
    logits, boxes = jnp.array([[0.0], [5.0], [-1.0], [1.0]]), jnp.array([RIGHT, ELSEWHERE, LEFT, LEFT])
    rows = targets.match_proposals(logits.at[1].set(0), boxes, LABELS, LossConfig())
    assert rows.tolist() == [2, -1, -1, 0]


def test_a_track_answers_for_its_own_object_and_for_nothing_while_it_is_hidden():
    assert targets.match_tracks(jnp.array([9, 8, -1, 7]), LABELS).tolist() == [2, -1, -1, 0]


def test_only_an_object_that_holds_no_slot_is_unique():
    assert targets.is_new(jnp.array([7, 8, -1]), LABELS).tolist() == [False, False, True]


def test_equation_two():
    # Proposals: on tracked 7, beside new 9, background. Slots: 7, a hidden object, free.
    beside = [0.7, 0.5, 0.2, 0.2]  # L1 0.1; IoU and GIoU 1/3
    predictions = Predictions(
        objectness=jnp.zeros((1, 6, 1)),
        uniqueness=jnp.array([[-30.0, 0, 0, 0, 0, 0]]),
        boxes=jnp.array([[LEFT, beside, ELSEWHERE, LEFT, RIGHT, RIGHT]]),
    )
    rows, alive, new = (
        jnp.array([[0, 2, -1, 0, -1, -1]]),
        jnp.array([True, True, False]),
        jnp.array([False, False, True]),
    )
    terms = loss.tracking_loss(predictions, rows, alive, new, LABELS, LossConfig())
    assert terms["objectness"] == pytest.approx(2 * (3 * POSITIVE + 2 * NEGATIVE))
    assert terms["uniqueness"] == pytest.approx(2 * POSITIVE)
    assert terms["box"] == pytest.approx(5 * 0.1 + 2 * (1 - 1 / 3), rel=1e-5)


def test_equation_four_pools_tracking_over_the_clip_and_detection_by_frame():
    tracking, detection, counts = {"box": jnp.array([6.0, 3, 1])}, jnp.array([6.0, 4, 2]), jnp.array([3, 1, 0])
    total, parts = loss.clip_loss(tracking, detection, counts, LossConfig(detection_weight=3.0))
    assert parts["box"] == pytest.approx(10 / 5)
    assert parts["detection"] == pytest.approx(3 * (2 + 4 + 2) / 3)
    assert total == pytest.approx(10)
