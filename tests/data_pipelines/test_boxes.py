"""Clips of detections: which frames they may come from, and that their labels stay true through augmentation."""

import numpy as np
import pytest

from data_pipelines.boxes.clips import BoxClips
from data_pipelines.boxes.config import BoxDataConfig, Group
from data_pipelines.boxes.recordings import read_recordings
from data_pipelines.boxes.simulation import simulate
from data_pipelines.boxes.stage import Sightings, Stage, identify
from memot_jax.core.errors import InputError
from memot_jax.core.geometry import has_area, pairwise_iou
from memot_jax.training.experiment import Experiment, read_config
from tests.folders import walker, write_detected, write_sequence


@pytest.mark.parametrize("config", ["mmtt", "mmtt_plus"])
def test_the_packaged_configs_never_train_on_a_report_split(config, tmp_path):
    reported = [f"dancetrack{n:04d}" for n in (5, 18, 30, 43, 65, 81)]
    reported += ["MOT20-01", "PETS09-S2L1", "TUD-Campus", "TUD-Stadtmitte", "MOT16-02"]
    for name in [*reported, "dancetrack0004", "MOT17-02-DPM", "MOT17-02-SDP", "my-yard"]:
        write_detected(tmp_path / "set" / "train" / name, frames=101)
    settings = read_config(config)
    settings.data.root = str(tmp_path)
    recordings = {r.name: r for r in read_recordings(Experiment.of(settings).data)}
    assert sorted(recordings) == ["MOT17-02", "dancetrack0004", "my-yard"]
    mot17 = recordings["MOT17-02"]
    assert (mot17.labels.frames.max(), mot17.development, len(mot17.detection_files)) == (50, range(41, 51), 2)


def test_held_out_frames_reach_no_clip(tmp_path):
    write_detected(tmp_path / "yard", frames=100)
    np.save(tmp_path / "yard" / "det" / "det.npy", np.tile(np.arange(1, 101), 2)[:, None])  # each row's frame
    config = BoxDataConfig(str(tmp_path), (Group(span=(0.2, 0.8), development=0.5, simulated=0),), invented=0)
    clips = BoxClips(read_recordings(config), config, 1, real_features=True)
    drawn = [clips.clip(9, np.random.default_rng(seed)) for seed in range(150)]
    frames = np.concatenate([clip["features"][has_area(clip["boxes"])] for clip in drawn])
    assert set(frames.ravel()) == set(range(21, 51))


def test_in_any_clip_a_detection_lies_on_its_object_and_no_object_has_two(tmp_path):
    write_detected(tmp_path / "yard", frames=60)
    config = BoxDataConfig(str(tmp_path), invented=0.4, appearance=0.5)
    clips, labelled = BoxClips(read_recordings(config), config, 4, real_features=False), 0
    for seed in range(150):
        clip = clips.clip(20, np.random.default_rng(seed))
        frame, row = np.nonzero(clip["identities"] >= 0)
        who, labelled = clip["identities"][frame, row], labelled + len(row)
        assert (pairwise_iou(clip["boxes"], clip["truth"])[frame, row, who] > 0.29).all()
        assert clip["present"][frame, who].all()
        assert len(set(zip(frame, who, strict=True))) == len(who)
        assert all(np.isfinite(x).all() for x in clip.values())
        assert (clip["elapsed"] > 0).all()
    assert labelled > 4000
    np.testing.assert_equal(clip, clips.clip(20, np.random.default_rng(seed)))


def still(*boxes, frames=40):
    shape = frames, len(boxes)
    return Stage(
        np.tile(np.float32(boxes), (frames, 1, 1)), np.ones(shape, bool), np.ones(shape), np.arange(frames) / 10
    )


def test_simulated_detectors_miss_the_one_behind():
    stage = still([0, 0, 50, 110], [5, 0, 45, 100], [200, 0, 240, 100])
    found = [identify(stage, simulate(stage, np.random.default_rng(seed))) for seed in range(30)]
    front, behind, apart = (np.mean([(each == who).any(axis=1) for each in found]) for who in range(3))
    assert min(front, apart) > 0.85 > 0.5 > behind


def test_an_object_keeps_the_box_that_it_had_when_a_duplicate_fits_slightly_better():
    boxes = np.float32([[[0, 0, 10, 8], [0, 0, 0, 0]], [[0, 0, 10, 8], [0, 1.8, 10, 10]]])
    sightings = Sightings(boxes, np.ones((2, 2)), has_area(boxes), np.zeros((2, 2, 0)))
    assert identify(still([0, 0, 10, 10], frames=2), sightings).tolist() == [[0, -1], [0, -1]]


def test_a_root_with_no_labels_is_refused_with_the_option(tmp_path):
    write_sequence(tmp_path / "unlabelled", images=False)
    write_sequence(tmp_path / "ignored", walker(mark=0), images=False)
    with pytest.raises(InputError, match=r"--config\.data\.root=DIR"):
        read_recordings(BoxDataConfig(str(tmp_path)))
