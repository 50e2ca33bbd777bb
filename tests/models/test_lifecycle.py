"""How MeMOT's tracks are born and end, in the training rollout and in the online step.

Thresholds and noise rates are traced, and all training clips have one shape, so that the tests reuse compiled programs.
"""

import dataclasses
import functools

import jax
import numpy as np
import pytest

from memot_jax.models.memot.rollout import roll_out
from memot_jax.ops.boxes import from_corners
from tests import tiny

NUM_PROPOSALS = tiny.PROPOSALS
CAPACITY = tiny.CONFIG.capacity
CLIP_LENGTH = 10
IMAGES = tiny.clip([[0]] * CLIP_LENGTH)["images"]

# Thresholds that no score reaches, and that every score reaches.
NEVER = 2.0
ALWAYS = 0.0
START_TRACKS = {"birth_threshold": ALWAYS, "track_threshold": ALWAYS}
SEE_TRACKS = {"birth_threshold": NEVER, "track_threshold": ALWAYS}
HIDE_TRACKS = {"birth_threshold": NEVER, "track_threshold": NEVER}


@functools.partial(jax.jit, static_argnames="capacity")
def compiled_rollout(params, clip, loss_settings, capacity):
    config = tiny.model(capacity=capacity, loss=dataclasses.replace(tiny.NO_NOISE, **loss_settings)).config
    return roll_out(config, params, clip, jax.random.key(0))


def run_rollout(clip, capacity=CAPACITY, **changes):
    """Returns the memory after a training rollout, and the frames' records. `changes` are to the loss's config."""
    defaults = {"drop_rate": 0.0, "false_track_rate": 0.0, "box_noise": 0.0, "class_weight": 2.0}
    return jax.device_get(compiled_rollout(tiny.params(), clip, defaults | changes, capacity))


def roll_out_ids(ids, **settings):
    """Runs a rollout on objects with these ids, preceded by as many empty frames as fill the clip."""
    num_frames, num_objects = np.shape(ids)
    padded_ids = np.full((CLIP_LENGTH, CAPACITY), -1)
    padded_ids[-num_frames:, :num_objects] = ids
    memory, records = run_rollout(tiny.clip(padded_ids), **settings)
    return memory, jax.tree.map(lambda field: field[-num_frames:], records)


@jax.jit
def compiled_step(params, state, image, thresholds):
    return tiny.model(**thresholds).step(params, state, {"image": image})


def track_online(schedule, images=IMAGES, state=None, capacity=CAPACITY):
    """Steps through one image for each pair of thresholds. Returns the last state and the stacked outputs."""
    params = tiny.params()
    state = state or tiny.model().initial_state(capacity)
    outputs = []
    for thresholds, image in zip(schedule, images, strict=False):
        state, frame_outputs = compiled_step(params, state, image, thresholds)
        outputs.append(frame_outputs)
    return jax.device_get(state), jax.tree.map(lambda *frames: np.stack(frames), *outputs)


def all_finite(tree):
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


SHORT_OCCLUSION = [START_TRACKS, SEE_TRACKS, HIDE_TRACKS, SEE_TRACKS, SEE_TRACKS]


@pytest.mark.parametrize(
    ("schedule", "num_births"),
    [
        pytest.param([HIDE_TRACKS] * 5 + SHORT_OCCLUSION, NUM_PROPOSALS, id="before the first tracks end"),
        pytest.param(
            SHORT_OCCLUSION + [HIDE_TRACKS] * 3 + [START_TRACKS, SEE_TRACKS], 2 * NUM_PROPOSALS, id="after new births"
        ),
    ],
)
def test_given_the_same_decisions_the_rollout_and_the_online_step_build_the_same_memory(schedule, num_births):
    expected, outputs = track_online(schedule)
    num_visible = [0 if thresholds is HIDE_TRACKS else NUM_PROPOSALS for thresholds in schedule]
    assert outputs.visible.sum(axis=1).tolist() == num_visible
    assert expected.last_id == num_births

    # The online outputs become the labels, so the rollout makes the same decisions.
    clip = tiny.clip(np.where(outputs.visible, outputs.ids, -1))
    clip |= {"images": IMAGES, "boxes": np.asarray(from_corners(outputs.boxes))}
    memory, records = run_rollout(clip, class_weight=0.0)
    assert records.object_ids[-1, :NUM_PROPOSALS].tolist() == expected.ids[:NUM_PROPOSALS].tolist()
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4, equal_nan=False), memory, expected)


def test_in_training_an_object_keeps_its_slot_while_hidden_and_is_born_again_after_its_track_ends():
    memory, records = roll_out_ids([[5], [-1], [-1], [5], [-1], [-1], [-1], [5]])
    births = records.present[:, :NUM_PROPOSALS].sum(axis=1)
    assert records.object_ids[:, 0].tolist() == [5, 5, 5, 5, 5, 5, -1, 5]
    assert births.tolist() == [1, 0, 0, 0, 0, 0, 0, 1]
    assert memory.last_id == 2


def test_a_dropped_track_is_born_again_and_false_tracks_follow_no_object():
    memory, records = roll_out_ids([[5, 6]] * 3, drop_rate=1.0, false_track_rate=1.0)
    births = records.present[:, :NUM_PROPOSALS].sum(axis=1)
    assert births.tolist() == [4, 4, 4]
    assert not records.present[:, NUM_PROPOSALS:].any()
    assert all(sorted(ids[ids >= 0]) == [5, 6] for ids in records.object_ids)
    assert memory.evictions == 0


def test_the_rollout_counts_its_positives_and_those_that_reappear():
    _, records = roll_out_ids([[5, 6], [5, -1], [5, -1], [5, 6], [-1, 6], [5, 6]])
    assert records.positives.total.tolist() == [0, 1, 1, 2, 1, 2]
    assert records.positives.reappearances.tolist() == [0, 0, 0, 1, 0, 1]


@pytest.mark.slow
def test_misses_make_visible_objects_reappear_but_end_no_track_and_old_tracks_are_counted():
    model = tiny.model(long_term=16, loss=dataclasses.replace(tiny.NO_NOISE, miss_rate=0.3))
    clip = tiny.clip([[1, 2, 3, 4]] * 40)
    memory, records = jax.jit(roll_out, static_argnums=0)(model.config, tiny.params(0, model), clip, jax.random.key(0))
    assert memory.last_id == 4
    assert records.positives.total[1:].tolist() == [4] * 39
    # A track that starts to miss in 30% of frames, and recovers in 25%, is unseen in 0.3 / 0.55 of them.
    assert records.positives.reappearances.sum() / (4 * 39) == pytest.approx(0.55, abs=0.2)
    assert not records.positives.old_tracks[:15].any()
    assert records.positives.old_tracks[15] == 4


def test_box_noise_reaches_the_decoder_but_does_not_accumulate_in_a_hidden_tracks_memory():
    ids = [[5], [-1], [-1]]
    clean_memory, clean_records = roll_out_ids(ids)
    noisy_memory, noisy_records = roll_out_ids(ids, box_noise=0.5)
    loss_change = noisy_records.tracking_terms["objectness"] - clean_records.tracking_terms["objectness"]
    assert abs(loss_change[1]) > 1e-4
    np.testing.assert_allclose(noisy_memory.track_state.box[0], clean_memory.track_state.box[0], atol=1e-5)


def test_in_training_a_full_memory_gives_a_hidden_objects_slot_to_a_new_one_and_none_to_false_tracks():
    memory, records = roll_out_ids([[1, 2, -1], [2, 3, -1], [2, 3, 4]], capacity=2, false_track_rate=1.0)
    assert [sorted(ids) for ids in records.object_ids] == [[1, 2], [2, 3], [2, 3]]
    assert memory.evictions == 2
    assert all_finite((memory, records))


def test_online_a_full_memory_keeps_its_visible_tracks_and_counts_the_births_that_it_refuses():
    state, outputs = track_online([START_TRACKS] * 3, capacity=4)
    assert outputs.ids.tolist() == [[1, 2, 3, 4]] * 3
    assert state.evictions == 3 * NUM_PROPOSALS - 4
    assert all_finite((state, outputs))

    _, with_spare_slots = track_online([START_TRACKS])
    proposal_scores = sorted(with_spare_slots.scores[0, :NUM_PROPOSALS], reverse=True)
    np.testing.assert_allclose(outputs.scores[0], proposal_scores[:4], atol=1e-5)


def test_online_an_empty_frame_reports_nothing_and_uses_no_id():
    state, outputs = track_online([SEE_TRACKS] * 2, images=np.zeros_like(IMAGES))
    assert not outputs.visible.any()
    assert not state.alive.any()
    assert state.last_id == 0
    assert all_finite((state, outputs))


def test_a_hidden_track_keeps_its_last_box_while_its_dmat_is_updated():
    at_birth, _ = track_online([START_TRACKS])
    hidden, outputs = track_online([HIDE_TRACKS], images=IMAGES[1:], state=at_birth)
    assert (at_birth.track_state.dmat[:NUM_PROPOSALS] == tiny.params()["first_dmat"]).all()
    assert not outputs.visible.any()
    assert hidden.alive.sum() == NUM_PROPOSALS
    assert (hidden.track_state.box == at_birth.track_state.box).all()
    assert len(np.unique(hidden.track_state.dmat[:NUM_PROPOSALS], axis=0)) == NUM_PROPOSALS


def test_cameras_that_are_stepped_as_a_batch_do_not_affect_each_other():
    thresholds = {"birth_threshold": 0.2, "track_threshold": 0.5}
    model = tiny.model(**thresholds)
    states = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), model.initial_state())
    _, batched = jax.jit(jax.vmap(model.step, (None, 0, 0)))(tiny.params(), states, {"image": IMAGES[:2]})
    _, alone = track_online([thresholds], images=IMAGES[1:])
    assert alone.visible.any()
    jax.tree.map(lambda both, second: np.testing.assert_allclose(both[1], second[0], atol=1e-4), batched, alone)
