"""MMTT's rules. Untrained, it predicts each track's last box, so the results can be worked out on paper."""

import jax
import numpy as np
import pytest

from memot_jax import Tracker
from memot_jax.core.errors import InputError
from memot_jax.models.mmtt import MMTT, MMTTConfig
from memot_jax.models.mmtt.loss import memory_from_labels
from memot_jax.weights.trained import TrainedModel

MODEL = MMTT(MMTTConfig(feature_size=3, dim=8, hidden=8, heads=2, drop_rate=0.0))
LEFT = [10, 10, 30, 50]
RIGHT = [60, 10, 80, 50]


@pytest.fixture(scope="module")
def params():
    return jax.jit(MODEL.init)(jax.random.key(0))


def with_end_logit(params, logit):
    """Returns the parameters with an end head that always gives this logit."""
    head = params["end_head"]
    return params | {"end_head": {"kernel": 0 * head["kernel"], "bias": 0 * head["bias"] + logit}}


def test_the_papers_sizes_give_this_many_parameters():
    attention = 4 * (64 * 64 + 64)
    norm = 2 * 64
    feed_forward = 2 * 64 * 256 + 256 + 64
    encoder = attention + feed_forward + 2 * norm
    decoder = encoder + attention + norm
    projection = (256 + 4 + 1) * 64
    time_embedding = 8 * 64
    heads = (64 + 1) * (4 + 1)
    expected = projection + time_embedding + 2 * encoder + decoder + heads
    shapes = jax.eval_shape(MMTT(MMTTConfig()).init, jax.random.key(0))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == expected


@pytest.mark.parametrize(("gap", "left_id"), [(3, 1), (4, 3)])
def test_memory_keeping_holds_a_track_for_three_frames(params, gap, left_id):
    tracker = Tracker(TrainedModel(MODEL, with_end_logit(params, -5)))
    results = [tracker.update(boxes) for boxes in [[LEFT, RIGHT]] * 2 + [[RIGHT]] * gap + [[LEFT, RIGHT]] * 2]
    assert results[2].ids.tolist() == [2]
    assert dict(zip(results[-1].rows.tolist(), results[-1].ids.tolist(), strict=True)) == {0: left_id, 1: 2}


def test_a_track_that_is_predicted_to_have_ended_takes_no_detection(params):
    tracker = Tracker(TrainedModel(MODEL, with_end_logit(params, 5)))
    assert [len(tracker.update([LEFT], features=[[1, 2, 3]])) for _ in range(3)] == [1, 0, 0]
    with pytest.raises(InputError, match="2 numbers a box, where this tracker takes 3"):
        tracker.update([LEFT], features=[[1, 2]])


def clip(frames=9):
    """Object 0 is detected throughout, and is last labelled half a width further on. Object 1 is gone in the last."""
    boxes = np.tile(np.float32([LEFT, RIGHT]), (frames, 1, 1))
    truth = boxes.copy()
    truth[-1, 0] += [10, 0, 10, 0]
    present = np.ones((frames, 2), bool)
    present[-1, 1] = False
    identities = np.tile([0, 1], (frames, 1))
    return {
        "boxes": boxes,
        "features": np.ones((frames, 2, 3)),
        "identities": identities,
        "truth": truth,
        "present": present,
    }


def test_the_loss_is_equation_7(params):
    total, terms = jax.jit(MODEL.loss)(with_end_logit(params, 1), clip(), jax.random.key(0))
    expected = {"l1": 10 / 80 / 2, "iou": (1 - 1 / 3) / 2, "class": (np.log(1 + np.e) + np.log(1 + 1 / np.e)) / 2}
    assert {name: float(term) for name, term in terms.items()} == pytest.approx(expected, rel=1e-5)
    assert total == pytest.approx(2 * expected["l1"] + 5 * expected["iou"] + expected["class"], rel=1e-5)


def test_track_dropping_drops_a_tenth_of_the_stored_detections():
    config = MMTTConfig(feature_size=3)
    keys = jax.random.split(jax.random.key(0), 500)
    memory = jax.vmap(lambda key: memory_from_labels(config, clip(), key))(keys)
    assert memory.seen.mean() == pytest.approx(0.9, abs=0.015)
    assert (memory.states.features.any(axis=-1) == memory.seen).all()
