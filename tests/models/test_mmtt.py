"""MMTT's rules. With its box head at zero it predicts each track's last box, so the rest can be worked out by hand."""

import jax
import numpy as np
import pytest

from memot_jax import Tracker
from memot_jax.core.errors import InputError
from memot_jax.models.mmtt import MMTT, MMTTConfig
from memot_jax.models.mmtt.loss import remembered
from memot_jax.weights.trained import TrainedModel

MODEL = MMTT(MMTTConfig(feature_size=3, dim=8, hidden=8, heads=2, drop_rate=0.0))
A, B = [10, 10, 30, 50], [60, 10, 80, 50]


@pytest.fixture(scope="module")
def params():
    return jax.jit(MODEL.init)(jax.random.key(0))


def with_end_logit(params, logit):
    return params | {
        "end_head": {"kernel": 0 * params["end_head"]["kernel"], "bias": 0 * params["end_head"]["bias"] + logit}
    }


def test_the_papers_sizes_give_this_many_parameters():
    attention, norm, feed_forward = 4 * (64 * 64 + 64), 2 * 64, 2 * 64 * 256 + 256 + 64
    encoder = attention + feed_forward + 2 * norm
    expected = (256 + 4 + 1) * 64 + 8 * 64 + 3 * encoder + attention + norm + 65 * 4 + 65
    shapes = jax.eval_shape(MMTT(MMTTConfig()).init, jax.random.key(0))
    assert sum(x.size for x in jax.tree.leaves(shapes)) == expected


@pytest.mark.parametrize(("gap", "identity"), [(3, 1), (4, 3)])
def test_memory_keeping_holds_a_track_for_three_frames(params, gap, identity):
    tracker = Tracker(TrainedModel(MODEL, with_end_logit(params, -5)))
    found = [tracker.update(boxes) for boxes in [[A, B]] * 2 + [[B]] * gap + [[A, B]] * 2]
    assert found[2].ids.tolist() == [2]
    assert dict(zip(found[-1].rows.tolist(), found[-1].ids.tolist(), strict=True)) == {0: identity, 1: 2}


def test_a_track_whose_end_flag_is_up_takes_no_detection(params):
    tracker = Tracker(TrainedModel(MODEL, with_end_logit(params, 5)))
    assert [len(tracker.update([A], features=[[1, 2, 3]])) for _ in range(3)] == [1, 0, 0]
    with pytest.raises(InputError, match="2 numbers a box, where this tracker takes 3"):
        tracker.update([A], features=[[1, 2]])


def clip(frames=9):
    """Object 0 is detected throughout, and is last labelled half a width further on. Object 1 is gone in the last."""
    boxes = np.tile(np.float32([A, B]), (frames, 1, 1))
    truth, present = boxes.copy(), np.ones((frames, 2), bool)
    truth[-1, 0] += [10, 0, 10, 0]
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
    total, parts = jax.jit(MODEL.loss)(with_end_logit(params, 1), clip(), jax.random.key(0))
    expected = {"l1": 10 / 80 / 2, "iou": (1 - 1 / 3) / 2, "class": (np.log(1 + np.e) + np.log(1 + 1 / np.e)) / 2}
    assert {name: float(x) for name, x in parts.items()} == pytest.approx(expected, rel=1e-5)
    assert total == pytest.approx(2 * expected["l1"] + 5 * expected["iou"] + expected["class"], rel=1e-5)


def test_track_dropping_blanks_a_tenth_of_the_sightings():
    config = MMTTConfig(feature_size=3)
    memory = jax.vmap(lambda key: remembered(config, clip(), key))(jax.random.split(jax.random.key(0), 500))
    assert memory.seen.mean() == pytest.approx(0.9, abs=0.015)
    assert (memory.states.features.any(axis=-1) == memory.seen).all()
