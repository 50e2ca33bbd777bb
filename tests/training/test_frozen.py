"""Training MeMOT on a frozen DETR, whose network is replaced by one that always detects a person and a car."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

import memot_jax
from data_pipelines.batching import Batching
from data_pipelines.images.config import DataConfig
from memot_jax.core.errors import InputError
from memot_jax.detectors import detr
from memot_jax.training.experiment import Experiment, read_config
from memot_jax.training.loaders import frozen_detr
from memot_jax.training.schedule import Schedule
from memot_jax.weights.pretrained import import_weights
from memot_jax.weights.trained import TrainedModel
from tests.fixtures import make_models
from tests.folders import write_sequence


@pytest.fixture
def yard(tmp_path):
    """A CVAT export of six frames, which numbers its classes in another order than the model."""
    labels = "".join(f"{frame},1,30,12,12,8,1,1,1\n{frame},2,9,8,6,16,1,2,1\n" for frame in range(1, 7))
    sequence = write_sequence(tmp_path / "yard", labels)
    (sequence / "gt" / "labels.txt").write_text("car\nperson\n")
    return sequence


def experiment_on(sequence, classes=("person", "car"), **data_settings):
    config = read_config("mot17_detr")
    config.model.classes = classes
    config.model.image_size = (96, 144)
    config.train.max_clip_length = 2
    data = DataConfig(root=str(sequence), cache=str(sequence.parent / "cache"), **data_settings)
    return dataclasses.replace(Experiment.from_config(config), data=data)


def open_loader(experiment, validate=False):
    return frozen_detr.FrozenDetrLoader(experiment.model, experiment.data, validate)


def test_each_view_is_detected_once_and_its_labels_lie_where_the_detector_saw_them(calls, monkeypatch, yard):
    pixels = np.zeros((32, 48, 3), np.uint8)
    pixels[12:20, 30:42] = 255  # the car
    for file in (yard / "img1").iterdir():
        Image.fromarray(pixels).save(file, quality=100)
    constant_network = detr._run_network

    def detect_the_bright_patch(params, image):
        y, x = np.nonzero(image[..., 0] > 128)
        height, width, _ = image.shape
        top_left = np.array([x.min(), y.min()]) / (width, height)
        bottom_right = np.array([x.max() + 1, y.max() + 1]) / (width, height)
        box = np.concatenate([(top_left + bottom_right) / 2, bottom_right - top_left])
        return constant_network(params, image).replace(boxes=np.tile(box, (100, 1)))

    monkeypatch.setattr(detr, "_run_network", detect_the_bright_patch)
    experiment = experiment_on(yard, views=4, clip_boxes=True)
    for _ in range(2):
        loader = open_loader(experiment)
        assert loader.prepare() == 24
        assert len(calls) == 24

    (batch,) = loader.batches(range(1), Batching(16), Schedule(experiment.train, 1), None)
    car_boxes = batch["boxes"][:, :, 0]
    np.testing.assert_allclose(car_boxes, batch["proposals"][:, :, 0], atol=0.02)
    assert len(np.unique(car_boxes[:, 0], axis=0)) > 4  # the crops pan
    assert (batch["classes"][:, :, 0] == 1).all()


def test_only_a_new_view_or_a_changed_image_is_detected_again(calls, yard):
    open_loader(experiment_on(yard, views=1)).prepare()
    assert len(calls) == 6
    open_loader(experiment_on(yard, views=2), validate=True).prepare()
    assert len(calls) == 12
    Image.new("RGB", (48, 32), "red").save(yard / "img1" / "000003.jpg")
    open_loader(experiment_on(yard, views=2)).prepare()
    assert len(calls) == 14


def test_views_of_every_third_frame_share_out_the_frames_and_clips_know_their_elapsed_time(calls, tmp_path):
    labels = "".join(f"{frame},1,{frame},12,12,8,1,1,1\n" for frame in range(1, 19))  # it moves a pixel a frame
    sequence = write_sequence(tmp_path / "street", labels, frames=18)

    experiment = experiment_on(sequence, ("person",), views=3, detect_fps=8, max_interval=2, flip=False, min_crop=1.0)
    loader = open_loader(experiment, validate=True)
    assert loader.prepare() == 18
    assert len(calls) == 18  # the validation frames are among them

    (batch,) = loader.batches(range(1), Batching(32), Schedule(experiment.train, 1), None)
    frames = np.round(batch["boxes"][:, :, 0, 0] * 48 - 6)
    intervals = np.diff(frames)[:, 0]
    assert set(intervals) == {3, 6}
    assert set(frames[:, 0] % 3) == {0, 1, 2}
    np.testing.assert_allclose(batch["elapsed"][:, 1], intervals / 25)


def test_an_image_of_another_size_is_refused(calls, yard):
    Image.new("RGB", (40, 32)).save(yard / "img1" / "000003.jpg")
    with pytest.raises(InputError, match=r"000003\.jpg: its size is \(40, 32\)"):
        open_loader(experiment_on(yard)).prepare()


def test_a_labelled_class_that_the_model_lacks_is_refused_with_the_override(yard):
    with pytest.raises(InputError, match=r"--config\.model\.classes=car,person"):
        open_loader(experiment_on(yard, classes=("person",)))


def started_from_an_older_model():
    """Returns 0.1.0's memot-detr, and today's model of that config with its weights."""
    folder = make_models.FOLDER / "format1" / "models" / "memot-detr"
    model = Experiment.from_config(read_config("mot17_detr")).model
    params, _ = import_weights(model, str(folder))
    return memot_jax.load(folder), TrainedModel(model, params)


def test_a_model_that_counted_frames_is_fine_tuned_from_the_same_tracks_and_can_then_learn_the_elapsed_time():
    old, new = started_from_an_older_model()
    frames = make_models.frames_for("memot-detr")

    def last_tracks(trained, elapsed):
        return make_models.last_tracks(trained, [frame | {"elapsed": np.float32(elapsed)} for frame in frames])

    expected = make_models.last_tracks(old, frames)
    assert expected
    np.testing.assert_allclose(last_tracks(new, 0.4), expected, atol=1e-4)
    role = new.params["memory_decoder"]["role"]
    role["kernel"][-1] = 0.01 * np.arange(role["kernel"].shape[1])
    assert last_tracks(new, 0.4) != last_tracks(new, 0.1)


def test_the_detector_skips_frames_only_for_a_memot_that_is_told_the_elapsed_time(calls, tmp_path):
    sequence = write_sequence(tmp_path / "street", frames=12)
    detected_counts = []
    for trained in started_from_an_older_model():
        calls.clear()
        assert len(list(memot_jax.track_video(sequence, trained))) == 12
        detected_counts.append(len(calls))
    assert detected_counts[0] == 12
    assert detected_counts[1] < 10


@pytest.mark.slow
def test_two_classes_go_through_training_tracking_and_scoring(memot, calls, yard, tmp_path):
    settings = {
        "data": f"root={yard} exclude= span=0,1 validation_span=0,1 views=1 cache={tmp_path}",
        "model": "classes=person,car image_size=32,48 capacity=4 long_term=3 memory_decoder_layers=1 detector.dim=32",
        "train": "steps=60 warmup_steps=1 max_clip_length=3 clips_per_device=1 optimizer=adamw",
    }
    overrides = [f"--config.{section}.{setting}" for section, text in settings.items() for setting in text.split()]
    assert "IDF1 100.0" in memot("train", "--config=mot17_detr", f"--workdir={tmp_path / 'run'}", *overrides)
    memot("track", yard, "--model", tmp_path / "run", "--out", tmp_path)
    report = memot("evaluate", yard, tmp_path, "--json")
    assert {class_id: scores["IDF1"] for class_id, scores in report["classes"].items()} == {"1": 100, "2": 100}
