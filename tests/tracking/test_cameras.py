"""Several streams as a batch, and a stream that is saved and restored."""

import threading

import numpy as np
import pytest

import memot_jax
from memot_jax.core.errors import InputError
from memot_jax.tracking import runtime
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


def test_cameras_that_come_and_go_keep_their_names_and_get_the_tracks_of_their_own_trackers():
    cameras = memot_jax.Cameras(3)
    alone = {name: memot_jax.Tracker() for name in (0, 1, 2, "door", 3)}
    streams = {name: stream(seed, 4) for seed, name in enumerate(alone)}
    for number in range(15):
        if number == 4:
            removed = cameras.remove(0)
        if number == 6:
            assert cameras.add("door") == "door"
        if number == 9:
            cameras.remove(2)
            assert cameras.add() == 3
        frames = {name: next(streams[name]) for name in cameras.names}
        for name, tracks in cameras.update(frames).items():
            assert_same(tracks, alone[name].update(**frames[name]))
    assert cameras.names == [1, "door", 3]
    assert list(cameras.update({"door": next(streams["door"])})) == ["door"]
    frame = next(streams[0])
    assert_same(removed.update(**frame), alone[0].update(**frame))


def test_no_stream_waits_while_the_step_is_compiled_for_a_new_number_of_cameras(monkeypatch):
    cameras = memot_jax.Cameras(1)
    frame = {"boxes": [[10, 20, 50, 120]]}
    cameras.update([frame])
    step = cameras[0]._runner.step
    if step._compiler:
        step._compiler.join()
    may_compile = threading.Event()
    batch_sizes = []
    run_step = runtime.CompiledStep.__call__

    def record_step(self, trained, states, frames):
        if threading.current_thread() is threading.main_thread():
            batch_sizes.append(len(frames))
        else:
            may_compile.wait(60)
        return run_step(self, trained, states, frames)

    monkeypatch.setattr(runtime.CompiledStep, "__call__", record_step)
    monkeypatch.setattr(step, "_compiled_batch_sizes", {1})
    cameras.add()
    cameras.add()
    cameras.update([frame] * 3)
    may_compile.set()
    step._compiler.join()
    cameras.update([frame] * 3)
    assert batch_sizes == [1, 1, 1, 3]


def test_a_new_cameras_rate_classes_and_features_are_its_own():
    cameras = memot_jax.Cameras(fps=25)
    assert cameras.update([]) == []
    cameras.add("yard")
    cameras.add("road", fps=5, classes=[2])
    frame = {"boxes": [[0, 0, 9, 9], [50, 0, 59, 9]], "classes": [0, 2]}
    tracks = cameras.update({"yard": frame | {"features": np.eye(2, 8)}, "road": frame})
    assert (tracks["yard"].classes.tolist(), tracks["road"].classes.tolist()) == ([0, 2], [2])
    assert [tracker.fps for tracker in cameras] == [25, 5]
    assert [tracker.memory.track_state.appearance.shape[1] for tracker in cameras] == [8, 0]


def test_a_name_that_is_taken_or_unknown_is_refused():
    cameras = memot_jax.Cameras(2)
    cameras.remove(1)
    with pytest.raises(InputError, match="already a camera 0"):
        cameras.add(0)
    with pytest.raises(InputError, match="no camera 1; the cameras are: 0"):
        cameras.update({1: {"boxes": []}})
    assert cameras.add() == 2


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
