"""Births and ends, in the training scan and in the online step."""

import dataclasses
import functools

import jax
import numpy as np

from memot_jax.models.memot import LossConfig
from memot_jax.models.memot.rollout import roll_out
from tests import tiny

Q = tiny.PROPOSALS
NEVER, ALWAYS = 2.0, 0.0


def scan(clip, **changes):
    config = tiny.model(**{"loss": tiny.NO_NOISE} | changes).config
    return jax.device_get(jax.jit(functools.partial(roll_out, config))(tiny.params(), clip, jax.random.key(0)))


def online(images, state=None, **changes):
    model = tiny.model(**changes)
    step = functools.partial(model.step, tiny.params())
    return jax.device_get(jax.lax.scan(step, state or model.initial_state(), {"image": images}))


def test_given_the_same_births_and_ends_the_scan_and_the_online_step_agree():
    # The online step runs first, and its output becomes the labels: so the scan makes the same decisions.
    images = tiny.clip([[0]] * 10)["images"]
    steps = [(ALWAYS, ALWAYS), (NEVER, ALWAYS), (NEVER, NEVER), (NEVER, ALWAYS), (NEVER, ALWAYS)]
    steps += [(NEVER, NEVER)] * 3 + [(ALWAYS, ALWAYS), (NEVER, ALWAYS)]
    step = {s: jax.jit(tiny.model(birth_threshold=s[0], track_threshold=s[1]).step) for s in set(steps)}
    state, states, outputs = tiny.model().initial_state(), [], []
    for image, thresholds in zip(images, steps, strict=True):
        state, out = step[thresholds](tiny.params(), state, {"image": image})
        states.append(state)
        outputs.append(out)
    out = jax.tree.map(lambda *parts: np.stack(parts), *outputs)
    assert out.visible.sum(axis=1).tolist() == [Q, Q, 0, Q, Q, 0, 0, 0, Q, Q]
    assert state.last_id == 2 * Q

    corner, size = out.boxes[..., :2], out.boxes[..., 2:] - out.boxes[..., :2]
    clip = tiny.clip(np.where(out.visible, out.ids, -1)) | {"images": images}
    clip["boxes"] = np.concatenate([corner + size / 2, size], axis=-1)
    for frames in 5, 10:  # before the first tracks end, and after the second are born
        expected = states[frames - 1]
        part = {name: x if name == "size" else x[:frames] for name, x in clip.items()}
        memory, records = scan(part, loss=dataclasses.replace(tiny.NO_NOISE, class_weight=0.0))
        assert records.objects[-1, :Q].tolist() == expected.ids[:Q].tolist()
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4, equal_nan=False), memory, expected)


def test_in_training_an_object_keeps_its_slot_while_hidden_and_is_born_again_once_forgotten():
    memory, records = scan(tiny.clip([[5], [-1], [-1], [5], [-1], [-1], [-1], [5]]))
    assert records.objects[:, 0].tolist() == [5, 5, 5, 5, 5, 5, -1, 5]
    assert records.present[:, :Q].sum(axis=1).tolist() == [1, 0, 0, 0, 0, 0, 0, 1]
    assert memory.last_id == 2


def test_a_dropped_track_is_born_again_and_false_tracks_follow_nothing():
    memory, records = scan(tiny.clip([[5, 6]] * 3), loss=LossConfig(drop_rate=1.0, false_track_rate=1.0))
    assert records.present[:, :Q].sum(axis=1).tolist() == [4, 4, 4]
    assert not records.present[:, Q:].any()
    assert all(sorted(objects[objects >= 0]) == [5, 6] for objects in records.objects)
    assert memory.evictions == 0


def test_box_noise_reaches_the_decoder_but_does_not_pile_up_in_a_hidden_tracks_memory():
    clip = tiny.clip([[5], [-1], [-1]])
    (calm, before), (shaken, after) = (
        scan(clip, loss=dataclasses.replace(tiny.NO_NOISE, box_noise=s)) for s in (0, 0.5)
    )
    assert abs(after.tracking["objectness"][1] - before.tracking["objectness"][1]) > 1e-4
    np.testing.assert_allclose(shaken.track_state.box[0], calm.track_state.box[0], atol=1e-5)


def test_in_training_a_full_memory_gives_a_hidden_objects_slot_to_a_new_one_and_none_to_false_tracks():
    noise = LossConfig(drop_rate=0.0, false_track_rate=1.0)
    memory, records = scan(tiny.clip([[1, 2, -1], [2, 3, -1], [2, 3, 4]]), capacity=2, loss=noise)
    assert [sorted(objects) for objects in records.objects] == [[1, 2], [2, 3], [2, 3]]
    assert memory.evictions == 2
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((memory, records)))


def test_online_a_full_memory_keeps_its_visible_tracks_and_counts_what_it_turns_away():
    images = tiny.clip([[0]] * 3)["images"]
    state, out = online(images, capacity=4, birth_threshold=ALWAYS, track_threshold=ALWAYS)
    _, roomy = online(images[:1], birth_threshold=ALWAYS)
    assert out.ids.tolist() == [[1, 2, 3, 4]] * 3
    assert state.evictions == 3 * Q - 4
    np.testing.assert_allclose(out.scores[0], np.sort(roomy.scores[0, :Q])[::-1][:4], atol=1e-5)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((state, out)))


def test_online_a_frame_with_nothing_in_it_reports_nothing_and_spends_no_id():
    state, out = online(np.zeros((2, 32, 48, 3), np.uint8), birth_threshold=NEVER)
    assert not out.visible.any()
    assert (state.last_id, state.alive.sum()) == (0, 0)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((state, out)))


def test_a_hidden_track_keeps_its_last_box_while_its_dmat_moves_on():
    images = tiny.clip([[0]] * 2)["images"]
    born, _ = online(images[:1], birth_threshold=ALWAYS)
    hidden, out = online(images[1:], born, birth_threshold=NEVER, track_threshold=NEVER)
    assert (born.track_state.dmat[:Q] == tiny.params()["first_dmat"]).all()
    assert not out.visible.any()
    assert hidden.alive.sum() == Q
    assert (hidden.track_state.box == born.track_state.box).all()
    assert len(np.unique(hidden.track_state.dmat[:Q], axis=0)) == Q


def test_cameras_stepped_as_a_batch_do_not_see_each_other():
    model, images = tiny.model(birth_threshold=0.2), tiny.clip([[0]] * 2)["images"]
    states = jax.tree.map(lambda x: np.stack([x, x]), model.initial_state())
    _, both = jax.jit(jax.vmap(model.step, (None, 0, 0)))(tiny.params(), states, {"image": images})
    _, second = online(images[1:], birth_threshold=0.2)
    assert second.visible.any()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a[1], b[0], atol=1e-4), both, second)
