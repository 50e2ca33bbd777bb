"""The files that hold a run's rollouts, and the packing of their frames into examples."""

import numpy as np

from data_pipelines.boxes.rollouts import Packer, Rollouts

# A file as 0.1.0 wrote it. The first frame has one track and two detections, and the second has two and one.
SAVED = {
    "tracks.nearest": np.int32([[1], [0], [0]]),
    "tracks.alive": np.ones(3, bool),
    "detections.worth": np.float16([0.25, 0.5, 0.75]),
    "frames.tracks": np.array([1, 2]),
    "frames.detections": np.array([2, 1]),
    "frames.weight": np.array([1.0, 3.0]),
    "frames.share": np.array([0.9, 0.1]),
}


def read_saved(folder):
    np.savez(folder / "0.npz", **SAVED)
    return Rollouts.read(folder / "0.npz")


def test_a_file_of_the_first_release_is_read_and_written_with_the_same_keys(tmp_path):
    rollouts = read_saved(tmp_path)
    assert rollouts.loss_weights.tolist() == [1, 3]
    assert rollouts.sampling_weights.tolist() == [0.9, 0.1]
    rollouts.write(tmp_path / "1.npz")
    with np.load(tmp_path / "1.npz") as file:
        np.testing.assert_equal(dict(file), SAVED)


def test_a_packed_track_points_to_the_detection_of_its_own_frame_and_has_that_frames_weight(tmp_path):
    pack = Packer(read_saved(tmp_path), rows=200).pack(np.random.default_rng(0))
    alive = pack["alive"]
    targets = pack["worth"][pack["nearest"][alive, 0]]
    assert set(zip(targets, pack["track_weight"][alive], strict=True)) == {(0.5, 0.5), (0.75, 1.5)}
    assert not pack["track_weight"][~alive].any()
    assert np.count_nonzero(pack["detection_weight"]) >= 199
