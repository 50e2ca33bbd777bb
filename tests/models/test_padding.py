"""Shapes are static, so much of every array is padding. None of it may reach MeMOT's loss or its gradients."""

import functools

import jax
import numpy as np
import pytest
from flax import traverse_util

from memot_jax.models.layers import Attention
from memot_jax.models.memot import LossConfig
from tests import tiny

# Object 1 leaves, object 2 enters, and the third frame is empty.
IDS = [[0, 1, -1, -1], [1, 2, 0, -1], [-1, -1, -1, -1], [2, -1, 0, -1]]
NOISY = LossConfig(drop_rate=0.2, false_track_rate=0.5, box_noise=0.1)
JUNK_ROW = {"boxes": np.nan, "ids": -1, "classes": 1}


@functools.cache
def compiled_gradient(**changes):
    return jax.jit(jax.value_and_grad(tiny.model(loss=NOISY, **changes).loss, has_aux=True))


def loss_and_gradients(clip, **changes):
    """Returns the loss, its terms and every parameter's gradient, by name."""
    (loss, terms), gradients = jax.device_get(compiled_gradient(**changes)(tiny.params(), clip, jax.random.key(0)))
    return {"loss": loss, **terms, **traverse_util.flatten_dict(gradients, sep="/")}


def assert_same(actual, expected):
    for name, value in expected.items():
        tolerance = 2e-5 * max(1, np.abs(value).max())
        np.testing.assert_allclose(actual[name], value, atol=tolerance, equal_nan=False, err_msg=name)


@pytest.mark.slow
def test_every_parameter_gets_a_finite_gradient():
    values = loss_and_gradients(tiny.clip(IDS))
    assert values.pop("positives/old_tracks") == 0  # a count for the log; no track grows old in four frames
    for name, value in values.items():
        assert np.isfinite(value).all(), name
        assert np.any(value) or name.endswith("key/bias"), name  # a softmax ignores a shift of all keys


def test_the_position_and_contents_of_a_padding_row_change_neither_loss_nor_gradients():
    clip = tiny.clip(IDS)
    junk_first = {name: np.insert(clip[name][:, :-1], 0, junk, axis=1) for name, junk in JUNK_ROW.items()}
    assert_same(loss_and_gradients(clip | junk_first), loss_and_gradients(clip))


@pytest.mark.slow
def test_more_slots_more_padding_rows_and_rematerialization_change_neither_loss_nor_gradients():
    # The three are changed together, because each would need a compilation of its own.
    clip = tiny.clip(IDS)
    more_rows = {name: np.insert(clip[name], [0, 0, 1, 3, 3], junk, axis=1) for name, junk in JUNK_ROW.items()}
    assert_same(loss_and_gradients(clip | more_rows, capacity=19, rematerialize=True), loss_and_gradients(clip))


def test_the_canvas_outside_the_image_changes_neither_loss_nor_gradients():
    height, width = 20, 37
    clip = tiny.clip(IDS) | {"size": np.array([height, width], np.int32)}
    cleared = np.zeros_like(clip["images"])
    cleared[:, :height, :width] = clip["images"][:, :height, :width]
    assert_same(loss_and_gradients(clip | {"images": cleared}), loss_and_gradients(clip))


def test_a_clip_with_no_objects_only_lowers_the_scores():
    results = loss_and_gradients(tiny.clip(np.full_like(IDS, -1)))
    assert all(np.isfinite(value).all() for value in results.values())
    assert results["box"] == results["uniqueness"] == 0
    assert (results["memory_decoder/objectness_head/bias"] > 0).all()
    assert not any(np.any(value) for name, value in results.items() if "box_head" in name or "memory_encoder" in name)


def test_attention_over_no_keys_gives_zero_and_no_gradient():
    attention = Attention(heads=2)
    mask = np.array([[False, False, False], [True, False, False]])

    @jax.jit
    def output_and_gradient(tokens):
        variables = attention.init(jax.random.key(0), tokens, tokens, tokens)
        variables = jax.tree.map(lambda param: param + 0.1, variables)  # so that no bias is zero
        output, vjp = jax.vjp(lambda x: attention.apply(variables, x, x, x, mask), tokens)
        return output, *vjp(np.ones(output.shape, np.float32))

    output, gradient = jax.device_get(output_and_gradient(np.ones((2, 3, 8), np.float32)))
    assert not output[0].any()
    assert not gradient[0].any()
    # With one key, only that token has a gradient.
    assert gradient[1, 0].any()
    assert gradient[1, 1:] == pytest.approx(0)
