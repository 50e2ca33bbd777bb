"""Several streams as a batch, and a stream that is saved and restored."""

import numpy as np
import pytest

import memot_jax
from memot_jax.core.errors import InputError
from tests import tiny


def stream(seed, objects, frames=20):
    """Boxes that drift, of which one more appears in each frame and a tenth are missed; at uneven times."""
    rng = np.random.default_rng(seed)
    start, speed, time = rng.uniform(0, 1500, (objects, 2)), rng.normal(0, 2, (objects, 2)), 1.8e9
    for frame in range(frames):
        seen = (rng.random(objects) > 0.1) & (np.arange(objects) <= frame + 2)
        corners, time = (start + frame * speed)[seen], time + rng.uniform(0.02, 0.06)
        yield {
            "boxes": np.hstack([corners, corners + 80]),
            "scores": rng.uniform(0.7, 1, seen.sum()),
            "timestamp": time,
        }


def assert_same(got, wanted):
    assert (got.ids.tolist(), got.rows.tolist()) == (wanted.ids.tolist(), wanted.rows.tolist())
    np.testing.assert_allclose(got.boxes, wanted.boxes, atol=0.02)


def test_a_batch_gives_each_camera_the_tracks_of_its_own_tracker_though_one_grows_one_pauses_and_one_is_reset():
    cameras, alone = memot_jax.Cameras(3), [memot_jax.Tracker() for _ in range(3)]
    for number, frames in enumerate(zip(stream(0, 22), stream(1, 4), stream(2, 2), strict=True)):
        frames = [frames[0], frames[1] if number % 3 else None, frames[2]]
        if number == 17:
            cameras[2].reset()
            alone[2].reset()
        for got, tracker, frame in zip(cameras.update(frames), alone, frames, strict=True):
            if frame:
                assert_same(got, tracker.update(**frame))
            else:
                assert got is None
    assert len(cameras.update([frames[0], None, None])[0]) > 16


def test_cameras_of_images_give_the_tracks_of_their_own_trackers(tiny_run):
    cameras, alone = memot_jax.Cameras(2, tiny_run), [memot_jax.Tracker(tiny_run) for _ in range(2)]
    for pair in tiny.clip([[0]] * 4)["images"].reshape(2, 2, 32, 48, 3):
        frames = [{"image": pair[0]}, {"image": pair[1, :, :30]}]
        for got, tracker, frame in zip(cameras.update(frames), alone, frames, strict=True):
            assert_same(got, tracker.update(**frame))


def test_one_cameras_bad_frame_is_named_and_moves_no_stream():
    cameras, good = memot_jax.Cameras(3), {"boxes": [[0, 0, 9, 9]], "timestamp": 5}
    with pytest.raises(InputError, match="camera 2: boxes: row 0 is NaN"):
        cameras.update([good, None, {"boxes": [[0, 0, np.nan, 9]]}])
    with pytest.raises(InputError, match="takes 3 items"):
        cameras.update([good])
    assert cameras.update([good | {"timestamp": 1}, None, None])[0].ids.tolist() == [1]


def test_a_restored_tracker_goes_on_exactly_as_the_saved_one(tmp_path):
    first, second, frames = memot_jax.Tracker(), memot_jax.Tracker(), list(stream(0, 22, frames=26))
    frames = [frame | {"features": np.cos(frame["boxes"] / 300)} for frame in frames]
    for frame in frames[:18]:
        first.update(**frame)
    first.save(tmp_path / "state")
    second.restore(tmp_path / "state")
    with pytest.raises(InputError, match="before the last"):
        second.update(**frames[0])
    for frame in frames[18:]:
        np.testing.assert_equal(vars(second.update(**frame)), vars(first.update(**frame)))


def test_a_state_of_another_model_or_a_damaged_one_is_refused(tiny_run, tmp_path):
    path = tmp_path / "state.npz"
    memot_jax.Tracker(tiny_run).save(path)
    memot_jax.Tracker(tiny_run, precision="bfloat16").restore(path)
    with pytest.raises(InputError, match="other weights"):
        memot_jax.Tracker().restore(path)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(InputError, match="not a state"):
        memot_jax.Tracker(tiny_run).restore(path)
