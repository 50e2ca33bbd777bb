import json
import shutil

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax.core.errors import InputError
from memot_jax.tracking import runtime
from tests import tiny
from tests.folders import write_sequence

IMAGES = tiny.clip([[0]] * 5)["images"]
Q = tiny.PROPOSALS


def test_a_loaded_model_has_the_saved_parameters(tiny_run):
    jax.tree.map(np.testing.assert_array_equal, memot_jax.load(tiny_run).params, tiny.params())


def test_tracker_grows_rather_than_evict_and_equals_the_pure_step_with_room_to_spare(tiny_run):
    model, tracker = memot_jax.load(tiny_run), memot_jax.Tracker(model=tiny_run)
    state, step = model.initial_state(capacity=64), jax.jit(model.step)
    for image in IMAGES:
        tracks = tracker.update(image=image)
        state, out = step(model.params, state, {"image": image})
        assert tracks.ids.tolist() == out.ids[out.visible].tolist()
        np.testing.assert_allclose(
            tracks.boxes, out.boxes[out.visible] * np.array([48, 32, 48, 32]), rtol=1e-3, atol=0.01
        )
    assert len(tracks) == 5 * Q > model.model.config.capacity


def test_at_its_limit_tracker_says_that_tracks_give_way(tiny_run, monkeypatch):
    monkeypatch.setattr(runtime, "CAPACITIES", (24,))
    tracker = memot_jax.Tracker(model=tiny_run)
    for image in IMAGES[:4]:
        tracker.update(image=image)
    with pytest.warns(UserWarning, match="more than 24 tracks"):
        tracker.update(image=IMAGES[4])


def test_boxes_are_in_the_pixels_of_the_image_given_and_reset_starts_ids_again(tiny_run):
    tracker = memot_jax.Tracker(model=tiny_run)
    small = tracker.update(image=np.full((30, 20, 3), 90, np.uint8))
    tracker.reset()
    large = tracker.update(image=np.full((300, 200, 3), 90, np.uint8))
    assert large.ids.tolist() == small.ids.tolist() == list(range(1, Q + 1))
    np.testing.assert_allclose(large.boxes, 10 * small.boxes, rtol=1e-5)


def test_classes_choose_what_is_reported(tiny_run):
    every, people, cars = (
        memot_jax.Tracker(tiny_run, classes=c).update(image=IMAGES[0]) for c in (None, ["person"], "car")
    )
    assert people.ids.tolist() == every.ids[every.classes == 0].tolist()
    assert cars.ids.tolist() == every.ids[every.classes == 1].tolist()
    with pytest.raises(InputError, match="no class 'dog'; it knows person, car"):
        memot_jax.Tracker(tiny_run, classes=["dog"])


@pytest.mark.parametrize("image", [IMAGES[0] / 255, IMAGES[0, ..., 0], IMAGES[0].transpose(2, 0, 1), IMAGES[0, :0]])
def test_an_image_that_is_not_uint8_rgb_is_refused(tiny_run, image):
    with pytest.raises(InputError, match=r"uint8 \[H, W, 3\]"):
        memot_jax.Tracker(model=tiny_run).update(image=image)


def test_track_video_numbers_and_times_the_frames(tiny_run, tmp_path):
    run = memot_jax.track_video(write_sequence(tmp_path / "a", frames=3), model=tiny_run)
    assert [(f.number, f.time, f.image.shape, len(t)) for f, t in run] == [
        (n + 1, n / 25, (32, 48, 3), (n + 1) * Q) for n in range(3)
    ]


def test_a_damaged_run_or_a_newer_format_is_refused_in_words(tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.rmtree(folder / "checkpoints" / "1" / "params" / "ocdbt.process_0")
    with pytest.raises(InputError, match=r"damaged"):
        memot_jax.load(folder)
    (folder / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="format 99 is newer"):
        memot_jax.load(folder)
