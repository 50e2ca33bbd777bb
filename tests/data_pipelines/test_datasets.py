"""From a download, through TFDS, to frames."""

import dataclasses
import json
import sys

import numpy as np
import pytest
from PIL import Image

from data_pipelines.batching import Batching
from data_pipelines.datasets import splits
from data_pipelines.datasets.crowdhuman import CrowdHuman
from data_pipelines.datasets.motchallenge import MotChallenge
from data_pipelines.images.config import DataConfig
from data_pipelines.images.datasets import open_data
from memot_jax.core.errors import InputError
from tests.folders import walker, write_sequence


@pytest.fixture
def mot17(tmp_path):
    labels = walker(identity=40) + walker(identity=2, mark=0) + walker(identity=3, kind=7)
    for detector in "DPM", "FRCNN", "SDP":
        write_sequence(tmp_path / "MOT17" / "train" / f"MOT17-02-{detector}", labels)
        write_sequence(tmp_path / "MOT17" / "train" / f"MOT17-04-{detector}", walker(3), frames=4)
        write_sequence(tmp_path / "MOT17" / "test" / f"MOT17-01-{detector}")
    return DataConfig(root=str(tmp_path / "MOT17"), cache=str(tmp_path / "cache"))


@pytest.fixture
def crowdhuman(tmp_path):
    folder = tmp_path / "CrowdHuman"
    (folder / "Images").mkdir(parents=True)
    Image.new("L", (60, 40), 200).save(folder / "Images" / "273271,1a.jpg")
    box = {"tag": "person", "fbox": [20, 10, 20, 20], "vbox": [20, 10, 20, 5]}
    boxes = [box, box | {"tag": "mask"}, box | {"extra": {"ignore": 1}}]
    (folder / "annotation_val.odgt").write_text(json.dumps({"ID": "273271,1a", "gtboxes": boxes}) + "\n")
    return folder


def records(config, tmp_path, classes=1):
    return MotChallenge(
        splits.training_excerpts(config), ("person", "car", "bus")[:classes], tmp_path / "cache"
    ).footage()


def test_each_mot17_video_is_stored_once_in_order_and_with_only_its_pedestrians(mot17, tmp_path):
    footage = records(mot17, tmp_path)
    assert (footage.lengths, footage.most_objects) == ([6, 4], 1)
    for index in range(6):
        frame = footage.frame(0, index)
        assert frame.image.getpixel((0, 0))[0] == pytest.approx(20 * (index + 1), abs=1)
        assert frame.boxes.tolist() == [[2 * index + 2, 4, 2 * index + 10, 16]]
    assert footage.frame(1, 3).boxes.shape == (0, 4)
    assert "tensorflow" not in sys.modules


def test_records_are_reused_until_a_label_is_edited(mot17, tmp_path):
    records(mot17, tmp_path), records(mot17, tmp_path)
    assert len(list(tmp_path.glob("cache/*/mot_challenge"))) == 1
    for file in tmp_path.glob("MOT17/train/MOT17-04-*/gt/gt.txt"):
        file.write_text(walker(3, top=9))
    assert records(mot17, tmp_path).frame(1, 0).boxes[0, 1] == 9


def test_halves_do_not_share_a_frame_but_the_default_validation_is_known_to(mot17):
    halves = dataclasses.replace(mot17, span=(0, 0.5), validation_span=(0.5, 1))
    assert list(splits.training_excerpts(halves)[0].images) == [1, 2, 3]
    assert set(splits.validation_excerpts(halves)[0].labels.frames) == {4, 5, 6}
    assert not open_data(halves, ("person",), validate=True).validates_on_training_frames()
    assert open_data(mot17, ("person",), validate=True).validates_on_training_frames()


def test_a_video_without_frames_is_refused_with_the_override_that_skips_it(mot17, tmp_path):
    write_sequence(tmp_path / "MOT17/train/MOT17-05-SDP", walker(), images=False)
    with pytest.raises(InputError, match=r"--config.data.exclude=MOT17-05$"):
        splits.training_excerpts(mot17)
    assert len(splits.training_excerpts(dataclasses.replace(mot17, exclude=("MOT17-05",)))) == 2


def test_a_missing_frame_is_refused_as_it_would_shift_the_labels(tmp_path):
    (write_sequence(tmp_path / "a", walker(5)) / "img1" / "000003.jpg").unlink()
    with pytest.raises(InputError, match=r"5 frames, but seqinfo.ini says 6"):
        splits.excerpts(str(tmp_path))
    (tmp_path / "a" / "seqinfo.ini").unlink()
    with pytest.raises(InputError, match=r"jumps from 000002.jpg to 000004.jpg"):
        splits.excerpts(str(tmp_path))


def test_dancetrack_is_found_as_it_unpacks(tmp_path):
    for name in "train1/dancetrack0001", "train2/dancetrack0052", "val/dancetrack0004":
        write_sequence(tmp_path / name, walker(identity=0))
    config = DataConfig(root=str(tmp_path), validation_split="val")
    assert [e.sequence.name for e in splits.training_excerpts(config)] == ["dancetrack0001", "dancetrack0052"]
    assert [e.sequence.name for e in splits.validation_excerpts(config)] == ["dancetrack0004"]


def test_a_users_second_class_is_trained_on_or_refused_but_never_dropped(tmp_path):
    config = DataConfig(root=str(write_sequence(tmp_path / "yard", walker() + walker(identity=2, kind=2))))
    assert records(config, tmp_path, classes=2).frame(0, 0).classes.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"class 2 .* --config.model.classes"):
        records(config, tmp_path, classes=1)


def test_a_lone_class_may_have_any_number_but_no_labels_at_all_is_refused(tmp_path):
    config = DataConfig(root=str(write_sequence(tmp_path / "yard", walker(kind=3))))
    assert records(config, tmp_path).frame(0, 0).classes.tolist() == [0]
    with pytest.raises(InputError, match="no labels to train on"):
        records(DataConfig(root=str(write_sequence(tmp_path / "lane", walker(mark=0)))), tmp_path)


def test_a_misspelt_exclusion_is_refused_rather_than_trained_on(mot17):
    with pytest.raises(InputError, match="no video named MOT17-4 to exclude"):
        splits.training_excerpts(dataclasses.replace(mot17, exclude=("MOT17-4",)))


def test_crowdhuman_keeps_full_bodies_and_drops_masks_and_ignored_people(crowdhuman, tmp_path):
    frame = CrowdHuman(crowdhuman, tmp_path / "cache").footage().frame(0, 0)
    assert (frame.boxes.tolist(), frame.visibility.tolist()) == ([[20, 10, 40, 30]], [0.25])
    assert frame.image.mode == "RGB"


def test_a_bad_crowdhuman_row_is_named(crowdhuman, tmp_path):
    with (crowdhuman / "annotation_val.odgt").open("a") as file:
        file.write('{"ID": "cut sho')
    with pytest.raises(InputError, match="odgt, row 2"):
        CrowdHuman(crowdhuman, tmp_path / "cache")


def test_the_mix_draws_every_frame_once_an_epoch_and_a_still_moves(mot17, crowdhuman):
    clips = open_data(dataclasses.replace(mot17, crowdhuman=str(crowdhuman)), ("person",), validate=False).clips(
        (32, 48)
    )
    (batch,) = clips.batches(range(1), Batching(11), lambda step: 3, seed=0)
    (still,) = np.flatnonzero(batch["images"][:, 0, 0, 0, 0] > 190)
    assert len(clips) == 11
    assert batch["ids"][still].tolist() == [[0]] * 3
    assert len(np.unique(batch["boxes"][still, :, 0, :2], axis=0)) == 3
