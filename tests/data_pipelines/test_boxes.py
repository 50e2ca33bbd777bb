"""Clips of detections: which sequences and frames they come from, and that augmentation keeps their labels true."""

import numpy as np
import pytest

from data_pipelines.boxes.clips import BoxClips, pad_clip
from data_pipelines.boxes.config import BoxDataConfig, Group
from data_pipelines.boxes.matching import match_detections
from data_pipelines.boxes.recordings import read_recordings
from data_pipelines.boxes.simulation import simulate_detector
from data_pipelines.boxes.types import ClipDetections, GroundTruth
from memot_jax.core.errors import InputError, InputWarning
from memot_jax.core.geometry import has_area, pairwise_iou
from memot_jax.training.experiment import Experiment, read_config
from tests.folders import walker, write_detected, write_sequence

REPORTED_SEQUENCES = [
    *(f"dancetrack{number:04d}" for number in (5, 18, 30, 43, 65, 81)),
    *("MOT16-02", "MOT20-01", "PETS09-S2L1", "TUD-Campus", "TUD-Stadtmitte"),
]


def read_with_packaged_config(name, root):
    config = read_config(name)
    config.data.root = str(root)
    return {recording.name: recording for recording in read_recordings(Experiment.from_config(config).data)}


def standing_objects(*boxes, frames=40):
    return GroundTruth(
        boxes=np.tile(np.float32(boxes), (frames, 1, 1)),
        present=np.ones((frames, len(boxes)), bool),
        visibility=np.ones((frames, len(boxes))),
        times=np.arange(frames) / 10,
    )


@pytest.mark.parametrize("config", ["mmtt", "mmtt_plus"])
def test_the_packaged_configs_never_train_on_a_report_split_and_name_what_they_leave_out(config, tmp_path):
    for name in [*REPORTED_SEQUENCES, "dancetrack0004", "MOT17-02-DPM", "MOT17-02-SDP", "my-yard"]:
        write_detected(tmp_path / "set" / "train" / name, frames=101)
    with pytest.warns(InputWarning) as warnings:
        recordings = read_with_packaged_config(config, tmp_path)

    assert sorted(recordings) == ["MOT17-02", "dancetrack0004", "my-yard"]
    assert recordings["MOT17-02"].labels.frames.max() == 50
    assert recordings["MOT17-02"].development == range(41, 51)
    assert len(recordings["MOT17-02"].detection_files) == 2
    (warning,) = warnings
    assert f"leaves out {', '.join(sorted(REPORTED_SEQUENCES))};" in str(warning.message)


@pytest.mark.parametrize("config", ["mmtt", "mmtt_plus"])
def test_a_users_sequence_whose_name_resembles_a_benchmarks_is_trained_on_in_full(config, tmp_path):
    names = ["ETH-lobby", "TUD-canteen", "PETS09-mine", "ADL-Rundle-mall", "Venice-a", "MOT16-yard", "MOT17-yard"]
    for name in [*names, "dancetrack2"]:
        write_detected(tmp_path / name, frames=100)
    recordings = read_with_packaged_config(config, tmp_path)
    assert recordings.keys() == {*names, "dancetrack2"}
    assert all(recording.training[:90] == range(1, 91) for recording in recordings.values())


def test_sequences_that_match_no_group_or_have_no_labels_are_named(tmp_path):
    write_detected(tmp_path / "yard")
    write_detected(tmp_path / "lane")
    write_sequence(tmp_path / "yard-unlabelled", images=False)
    write_sequence(tmp_path / "yard-ignored", walker(mark=0), images=False)
    with pytest.warns(InputWarning) as warnings:
        read_recordings(BoxDataConfig(str(tmp_path), (Group("yard*"),)))
    excluded, unlabelled = (str(warning.message) for warning in warnings)
    assert "leaves out lane;" in excluded
    assert unlabelled.endswith("yard-unlabelled, yard-ignored")


def test_a_root_with_no_labels_is_refused_with_the_option(tmp_path):
    write_sequence(tmp_path / "unlabelled", images=False)
    write_sequence(tmp_path / "ignored", walker(mark=0), images=False)
    with pytest.raises(InputError, match=r"--config\.data\.root=DIR"):
        read_recordings(BoxDataConfig(str(tmp_path)))


def test_if_the_config_leaves_out_every_sequence_the_error_names_them(tmp_path):
    write_detected(tmp_path / "TUD-Campus")
    with pytest.raises(InputError, match="leaves out TUD-Campus"):
        read_with_packaged_config("mmtt_plus", tmp_path)


def test_held_out_frames_reach_no_clip(tmp_path):
    write_detected(tmp_path / "yard", frames=100)
    frame_of_each_row = np.tile(np.arange(1, 101), 2)
    np.save(tmp_path / "yard" / "det" / "det.npy", frame_of_each_row[:, None])
    config = BoxDataConfig(str(tmp_path), (Group(span=(0.2, 0.8), development=0.5, simulated=0),), invented=0)
    clips = BoxClips(read_recordings(config), config, feature_size=1, real_features=True)
    frames = set()
    for seed in range(150):
        clip = clips.clip(9, np.random.default_rng(seed))
        frames.update(clip["features"][has_area(clip["boxes"])].ravel())
    assert frames == set(range(21, 51))


def test_in_any_clip_a_detection_lies_on_its_object_and_no_object_has_two(tmp_path):
    write_detected(tmp_path / "yard", frames=60)
    config = BoxDataConfig(str(tmp_path), invented=0.4, appearance=0.5)
    clips = BoxClips(read_recordings(config), config, feature_size=4, real_features=False)
    checked = 0
    for seed in range(150):
        clip = clips.clip(20, np.random.default_rng(seed))
        frames, rows = np.nonzero(clip["identities"] >= 0)
        objects = clip["identities"][frames, rows]
        assert (pairwise_iou(clip["boxes"], clip["truth"])[frames, rows, objects] > 0.29).all()
        assert clip["present"][frames, objects].all()
        assert len(set(zip(frames, objects, strict=True))) == len(objects)
        assert all(np.isfinite(array).all() for array in clip.values())
        assert (clip["elapsed"] > 0).all()
        checked += len(rows)
    assert checked > 4000
    np.testing.assert_equal(clip, clips.clip(20, np.random.default_rng(seed)))


def test_padding_and_the_detections_of_objects_that_are_cut_belong_to_no_object():
    clip = {"identities": np.array([[0, 2]]), "present": np.ones((1, 3), bool), "elapsed": np.ones(1)}
    padded = pad_clip(clip, frames=2, detections=3, objects=2)
    assert padded["identities"].tolist() == [[0, -1, -1], [-1, -1, -1]]
    assert padded["present"].tolist() == [[True, True], [False, False]]
    assert padded["elapsed"].tolist() == [1, 0]


def test_simulated_detectors_mostly_miss_an_occluded_object():
    truth = standing_objects([0, 0, 50, 110], [5, 0, 45, 100], [200, 0, 240, 100])
    detectors = (simulate_detector(truth, np.random.default_rng(seed)) for seed in range(30))
    matches = [match_detections(truth, detections) for detections in detectors]
    front, behind, apart = (np.mean([(each == index).any(axis=1) for each in matches]) for index in range(3))
    assert min(front, apart) > 0.85
    assert behind < 0.5


def test_an_object_keeps_the_box_that_it_had_when_a_duplicate_fits_slightly_better():
    boxes = np.float32([[[0, 0, 10, 8], [0, 0, 0, 0]], [[0, 0, 10, 8], [0, 1.8, 10, 10]]])
    detections = ClipDetections(boxes, scores=np.ones((2, 2)), valid=has_area(boxes), features=np.zeros((2, 2, 0)))
    truth = standing_objects([0, 0, 10, 10], frames=2)
    assert match_detections(truth, detections).tolist() == [[0, -1], [0, -1]]


def test_a_long_list_of_sequences_that_are_left_out_is_cut_short(tmp_path):
    write_detected(tmp_path / "yard")
    for number in range(15):
        write_sequence(tmp_path / f"lane{number:02d}", images=False)
    with pytest.warns(InputWarning, match="leaves out lane00, .*, lane11 and 3 more;"):
        read_recordings(BoxDataConfig(str(tmp_path), (Group("yard"),)))
