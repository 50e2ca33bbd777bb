"""MeMOT on a frozen DETR, whose network is replaced by one that always finds a person and a car."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from data_pipelines.batching import Batching
from memot_jax.detectors import detr as detector
from memot_jax.training.experiment import Experiment, read_config
from memot_jax.training.loaders.frozen_detr import FrozenDetrLoader
from memot_jax.training.schedule import Schedule
from tests.folders import write_sequence


@pytest.fixture
def yard(tmp_path):
    """A CVAT export that numbers its classes in another order than the model."""
    sequence = write_sequence(
        tmp_path / "yard", "".join(f"{n},1,30,12,12,8,1,1,1\n{n},2,9,8,6,16,1,2,1\n" for n in range(1, 7))
    )
    (sequence / "gt" / "labels.txt").write_text("car\nperson\n")
    return sequence


def test_each_view_is_detected_once_and_its_labels_lie_where_the_detector_saw_them(calls, monkeypatch, yard, tmp_path):
    picture = np.zeros((32, 48, 3), np.uint8)
    picture[12:20, 30:42] = 255
    for file in (yard / "img1").iterdir():
        Image.fromarray(picture).save(file, quality=100)
    always = detector._apply

    def find_the_bright_patch(params, image):
        y, x = np.nonzero(image[..., 0] > 128)
        low, high = np.array([[x.min(), y.min()], [x.max() + 1, y.max() + 1]]) / image.shape[1::-1]
        return always(params, image).replace(boxes=np.tile([*(low + high) / 2, *(high - low)], (100, 1)))

    monkeypatch.setattr(detector, "_run_network", find_the_bright_patch)
    config = read_config("mot17_detr")
    config.model.classes, config.model.image_size = ("person", "car"), (96, 144)
    experiment = Experiment.of(config)
    changes = {"root": str(yard), "exclude": (), "span": (0, 1), "views": 4, "clip_boxes": True, "cache": str(tmp_path)}
    for _ in range(2):
        feed = FrozenDetrLoader(experiment.model, dataclasses.replace(experiment.data, **changes), validate=False)
        assert (feed.prepare(), len(calls)) == (6, 24)
    (batch,) = feed.batches(
        range(1), Batching(16), Schedule(dataclasses.replace(experiment.train, max_clip_length=2), 1), None
    )
    np.testing.assert_allclose(batch["boxes"][:, :, 0], batch["proposals"][:, :, 0], atol=0.02)
    assert (len(np.unique(batch["boxes"][:, 0, 0, 0])), set(batch["classes"][:, :, 0].ravel())) == (4, {1})


def test_two_classes_go_through_training_tracking_and_scoring(memot, calls, yard, tmp_path):
    settings = {
        "data": f"root={yard} exclude= span=0,1 validation_span=0,1 views=1 cache={tmp_path}",
        "model": "image_size=32,48 capacity=4 long_term=3 memory_decoder_layers=1 detector.dim=32",
        "train": "steps=60 warmup_steps=1 max_clip_length=3 clips_per_device=1 optimizer=adamw",
    }
    words = [f"--config.{section}.{each}" for section, text in settings.items() for each in text.split()]
    command = "train", "--config=mot17_detr", f"--workdir={tmp_path / 'run'}", *words
    assert "--config.model.classes=car,person" in memot(*command, fails=True)
    assert "IDF1 100.0" in memot(*command, "--config.model.classes=person,car")
    memot("track", yard, "--model", tmp_path / "run", "--out", tmp_path)
    report = memot("evaluate", yard, tmp_path, "--json")
    assert {kind: scores["IDF1"] for kind, scores in report["classes"].items()} == {"1": 100, "2": 100}
