"""Shapes are static, so much of every array is padding. None of it may reach a result."""

import functools

import jax
import numpy as np
import pytest
from flax import traverse_util

from memot_jax.models.layers import Attention
from memot_jax.models.memot import LossConfig
from tests import tiny

IDS = [[0, 1, -1], [1, 2, 0], [-1, -1, -1], [2, -1, 0]]  # 1 leaves, 2 enters, and the third frame is empty
NOISY = LossConfig(drop_rate=0.2, false_track_rate=0.5, box_noise=0.1)


@functools.cache
def compiled(**changes):
    return jax.jit(jax.value_and_grad(tiny.model(loss=NOISY, **changes).loss, has_aux=True))


def loss_and_gradients(clip, **changes):
    (loss, parts), gradients = compiled(**changes)(tiny.params(), clip, jax.random.key(0))
    return {"loss": loss, **parts, **traverse_util.flatten_dict(gradients, sep="/")}


def assert_same(got, expected):
    for name, value in expected.items():
        np.testing.assert_allclose(
            got[name], value, atol=2e-5 * max(1, np.abs(value).max()), equal_nan=False, err_msg=name
        )


def test_every_parameter_gets_a_finite_gradient():
    for name, value in loss_and_gradients(tiny.clip(IDS)).items():
        assert np.isfinite(value).all(), name
        assert np.any(value) or name.endswith("key/bias"), name  # a softmax ignores a shift of all keys


def test_padding_slots_change_neither_loss_nor_gradients():
    clip = tiny.clip(IDS)
    assert_same(loss_and_gradients(clip, capacity=19), loss_and_gradients(clip))


def test_padding_targets_change_neither_loss_nor_gradients():
    clip = tiny.clip(IDS)
    junk = {"boxes": np.nan, "ids": -1, "classes": 1}
    padded = clip | {name: np.insert(clip[name], [0, 0, 1, 3, 3], junk[name], axis=1) for name in junk}
    assert_same(loss_and_gradients(padded), loss_and_gradients(clip))


def test_what_lies_on_the_canvas_beyond_the_picture_changes_nothing():
    clip = tiny.clip(IDS) | {"size": np.array([20, 37], np.int32)}
    cleared = clip["images"].copy()
    cleared[:, 20:], cleared[:, :, 37:] = 0, 0
    assert_same(loss_and_gradients(clip | {"images": cleared}), loss_and_gradients(clip))


def test_rematerialisation_changes_neither_loss_nor_gradients():
    clip = tiny.clip(IDS)
    assert_same(loss_and_gradients(clip, rematerialize=True), loss_and_gradients(clip))


def test_a_clip_with_no_objects_teaches_only_that_nothing_is_there():
    result = loss_and_gradients(tiny.clip(np.full((4, 3), -1)))
    assert all(np.isfinite(value).all() for value in result.values())
    assert result["box"] == result["uniqueness"] == 0
    assert (result["memory_decoder/objectness_head/bias"] > 0).all()
    assert not any(np.any(value) for name, value in result.items() if "box_head" in name or "memory_encoder" in name)


def test_attention_over_no_keys_gives_zero_and_no_gradient():
    x, mask = np.ones((2, 3, 8), np.float32), np.array([[False] * 3, [True, False, False]])
    params = jax.tree.map(lambda p: p + 0.1, Attention(2).init(jax.random.key(0), x, x, x))
    out, pull_back = jax.vjp(lambda x: Attention(2).apply(params, x, x, x, mask), x)
    (gradient,) = pull_back(np.ones_like(out))
    assert not out[0].any()
    assert not gradient[0].any()
    assert np.abs(gradient[1]).sum(axis=-1) == pytest.approx([np.abs(gradient[1]).sum(), 0, 0])
    assert gradient[1].any()
