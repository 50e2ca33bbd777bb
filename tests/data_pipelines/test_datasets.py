"""Reading a downloaded data set, splitting it, and storing it as TFDS records."""

import dataclasses
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data_pipelines.batching import Batching
from data_pipelines.datasets.crowdhuman import CrowdHuman
from data_pipelines.datasets.motchallenge import MotChallenge
from data_pipelines.datasets.splits import excerpts, read_splits
from data_pipelines.images.config import DataConfig
from data_pipelines.images.datasets import open_data
from memot_jax.core.errors import InputError, InputWarning
from tests.folders import walker, write_sequence


@pytest.fixture
def mot17(tmp_path):
    """The config of a MOT17 with two training videos. The first has a pedestrian, an ignored row and a distractor."""
    labels = walker(identity=40) + walker(identity=2, mark=0) + walker(identity=3, class_id=7)
    for detector in "DPM", "FRCNN", "SDP":
        write_sequence(tmp_path / "MOT17" / "train" / f"MOT17-02-{detector}", labels)
        write_sequence(tmp_path / "MOT17" / "train" / f"MOT17-04-{detector}", walker(3), frames=4)
        write_sequence(tmp_path / "MOT17" / "test" / f"MOT17-01-{detector}")
    return DataConfig(root=str(tmp_path / "MOT17"), cache=str(tmp_path / "cache"))


@pytest.fixture
def crowdhuman(tmp_path):
    """The folder of a CrowdHuman whose one grey image has a person, a mask and an ignored person."""
    folder = tmp_path / "CrowdHuman"
    (folder / "Images").mkdir(parents=True)
    Image.new("L", (60, 40), 200).save(folder / "Images" / "273271,1a.jpg")
    person = {"tag": "person", "fbox": [20, 10, 20, 20], "vbox": [20, 10, 20, 5]}
    labels = [person, person | {"tag": "mask"}, person | {"extra": {"ignore": 1}}]
    (folder / "annotation_val.odgt").write_text(json.dumps({"ID": "273271,1a", "gtboxes": labels}) + "\n")
    return folder


def open_records(config, tmp_path, classes=("person",)):
    return MotChallenge(read_splits(config, validate=False).training, classes, tmp_path / "cache").open_records()


def test_each_mot17_video_is_stored_once_in_order_and_with_only_its_pedestrians(mot17, tmp_path):
    videos = open_records(mot17, tmp_path)
    assert videos.lengths == [6, 4]
    assert videos.max_objects == 1
    for index in range(6):
        frame = videos.frame(0, index)
        assert frame.image.getpixel((0, 0))[0] == pytest.approx(20 * (index + 1), abs=1)
        assert frame.boxes.tolist() == [[2 * index + 2, 4, 2 * index + 10, 16]]
    assert videos.frame(1, 3).boxes.shape == (0, 4)
    assert "tensorflow" not in sys.modules


def test_records_are_reused_until_a_label_is_edited_and_then_the_older_copy_is_named(mot17, tmp_path, capsys):
    open_records(mot17, tmp_path)
    assert "older copies" not in capsys.readouterr().err
    open_records(mot17, tmp_path)
    assert capsys.readouterr().err == ""
    (first_copy,) = (tmp_path / "cache").iterdir()

    for file in tmp_path.glob("MOT17/train/MOT17-04-*/gt/gt.txt"):
        file.write_text(walker(3, top=9))
    assert open_records(mot17, tmp_path).frame(1, 0).boxes[0, 1] == 9
    message = capsys.readouterr().err
    folder, kilobytes = re.search(r"older copies may be deleted.*: (.+) \(([\d.]+) kB\)\n", message).groups()
    assert Path(folder) == first_copy
    size = sum(file.stat().st_size for file in first_copy.rglob("*") if file.is_file())
    assert float(kilobytes) == pytest.approx(size / 1000, abs=0.1)


def test_without_array_record_training_on_images_says_what_it_needs(memot, mot17, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "array_record", None)
    error = memot(
        "train", "--config=mot17", f"--workdir={tmp_path}/run", f"--config.data.root={mot17.root}", fails=True
    )
    assert "needs the array-record package, which has no Windows build" in error


def test_halves_have_no_frame_in_common_but_the_default_splits_are_known_to(mot17):
    halves = read_splits(dataclasses.replace(mot17, span=(0, 0.5), validation_span=(0.5, 1)), validate=True)
    assert list(halves.training[0].images) == [1, 2, 3]
    assert set(halves.validation[0].labels.frames) == {4, 5, 6}
    assert not halves.overlap()
    assert open_data(mot17, ("person",), validate=True).validates_on_training_frames()


def test_no_folder_is_listed_twice_for_the_two_splits(mot17, monkeypatch, tmp_path):
    (tmp_path / "MOT17/train/MOT17-04-SDP/seqinfo.ini").unlink()
    listings = []
    glob = Path.glob

    def recording_glob(folder, pattern):
        listings.append((folder, pattern))
        return glob(folder, pattern)

    monkeypatch.setattr(Path, "glob", recording_glob)
    read_splits(mot17, validate=True)
    assert len(listings) == len(set(listings)) > 0


def test_a_video_without_frames_is_refused_with_the_override_that_leaves_it_out(mot17, tmp_path):
    write_sequence(tmp_path / "MOT17/train/MOT17-05-SDP", walker(), images=False)
    with pytest.raises(InputError, match=r"--config.data.exclude=MOT17-05$"):
        read_splits(mot17, validate=False)
    with pytest.warns(InputWarning, match="leaves out MOT17-05$"):
        splits = read_splits(dataclasses.replace(mot17, exclude=("MOT17-05",)), validate=False)
    assert len(splits.training) == 2


def test_a_misspelt_exclusion_is_refused_rather_than_trained_on(mot17):
    with pytest.raises(InputError, match="no video named MOT17-4 to exclude"):
        read_splits(dataclasses.replace(mot17, exclude=("MOT17-4",)), validate=False)


def test_a_missing_frame_is_refused_as_it_would_shift_the_labels(tmp_path):
    sequence = write_sequence(tmp_path / "yard", walker(5))
    (sequence / "img1" / "000003.jpg").unlink()
    with pytest.raises(InputError, match=r"5 frames, but seqinfo.ini says 6"):
        excerpts(str(tmp_path))
    (sequence / "seqinfo.ini").unlink()
    with pytest.raises(InputError, match=r"jumps from 000002.jpg to 000004.jpg"):
        excerpts(str(tmp_path))


def test_dancetrack_is_read_as_it_unpacks(tmp_path):
    for name in "train1/dancetrack0001", "train2/dancetrack0052", "val/dancetrack0004":
        write_sequence(tmp_path / name, walker(identity=0))
    splits = read_splits(DataConfig(root=str(tmp_path), validation_split="val"), validate=True)
    assert [excerpt.sequence.name for excerpt in splits.training] == ["dancetrack0001", "dancetrack0052"]
    assert [excerpt.sequence.name for excerpt in splits.validation] == ["dancetrack0004"]


def test_a_users_second_class_is_trained_on_or_refused_but_never_dropped(tmp_path):
    sequence = write_sequence(tmp_path / "yard", walker() + walker(identity=2, class_id=2))
    config = DataConfig(root=str(sequence))
    assert open_records(config, tmp_path, ("person", "car")).frame(0, 0).classes.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"class 2 .* --config.model.classes"):
        open_records(config, tmp_path, ("person",))


def test_a_single_class_may_have_any_number(tmp_path):
    sequence = write_sequence(tmp_path / "yard", walker(class_id=3))
    assert open_records(DataConfig(root=str(sequence)), tmp_path).frame(0, 0).classes.tolist() == [0]


def test_a_data_set_whose_rows_are_all_ignored_is_refused(tmp_path):
    sequence = write_sequence(tmp_path / "yard", walker(mark=0))
    with pytest.raises(InputError, match="no labels to train on"):
        open_records(DataConfig(root=str(sequence)), tmp_path)


def test_crowdhuman_keeps_full_bodies_and_drops_masks_and_ignored_people(crowdhuman, tmp_path):
    frame = CrowdHuman(crowdhuman, tmp_path / "cache").open_records().frame(0, 0)
    assert frame.boxes.tolist() == [[20, 10, 40, 30]]
    assert frame.visibility.tolist() == [0.25]
    assert frame.image.mode == "RGB"


def test_a_bad_crowdhuman_row_is_named(crowdhuman, tmp_path):
    with (crowdhuman / "annotation_val.odgt").open("a") as file:
        file.write('{"ID": "cut sho')
    with pytest.raises(InputError, match="odgt, row 2"):
        CrowdHuman(crowdhuman, tmp_path / "cache")


def test_the_mix_draws_every_frame_once_an_epoch_and_a_still_image_moves(mot17, crowdhuman):
    config = dataclasses.replace(mot17, crowdhuman=str(crowdhuman))
    clips = open_data(config, ("person",), validate=False).clips((32, 48))
    assert len(clips) == 11
    (batch,) = clips.batches(range(1), Batching(11), lambda step: 3, seed=0)
    (still,) = np.flatnonzero(batch["images"][:, 0, 0, 0, 0] > 190)  # the videos' frames are all darker
    assert batch["ids"][still].tolist() == [[0]] * 3
    centres = batch["boxes"][still, :, 0, :2]
    assert len(np.unique(centres, axis=0)) == 3
