"""Tests of the paper's config on real MOT17 frames."""

import re

import jax
import numpy as np
import pytest
from PIL import Image

import memot_jax
from data_pipelines.datasets.motchallenge import MotChallenge
from data_pipelines.datasets.splits import excerpts
from memot_jax.weights.pretrained import import_weights

pytestmark = pytest.mark.real_data

_VIDEOS_WITHOUT_IMAGES = ("MOT17-05", "MOT17-10", "MOT17-13")  # The test data has only their labels.
_PEDESTRIAN = 1  # MOTChallenge's class id


def test_records_keep_their_order_across_shards(benchmarks, tmp_path):
    videos = excerpts(str(benchmarks / "MOT17"), "train", (0, 0.4), exclude=_VIDEOS_WITHOUT_IMAGES)
    records = MotChallenge(videos, ("person",), tmp_path).open_records()
    assert records.lengths == [240, 420, 210, 360]
    assert len(list(tmp_path.rglob("*.array_record-*"))) > 1
    for video_index, video in enumerate(videos):
        for frame_index in 0, 101, records.lengths[video_index] - 1:
            record = records.frame(video_index, frame_index)
            frame_number = frame_index + 1
            labels = video.labels.between(frame_number, frame_number)
            is_target = (labels.classes == _PEDESTRIAN) & (labels.scores == 1)
            assert record.image.tobytes() == Image.open(video.images[frame_number]).tobytes()
            assert record.boxes.tolist() == labels.boxes[is_target].tolist()


@pytest.mark.hub
def test_the_papers_model_takes_steps_at_the_papers_resolution(benchmarks, memot, tmp_path):
    log = memot(
        "train",
        "--config=configs/mot17.py",
        f"--workdir={tmp_path}/run",
        f"--config.data.root={benchmarks}/MOT17",
        f"--config.data.cache={tmp_path}/cache",
        f"--config.data.exclude={','.join(_VIDEOS_WITHOUT_IMAGES)}",
        "--config.data.crowdhuman=",
        "--config.init.weights=microsoft/resnet-50",
        "--config.data.span=0,0.4",
        "--config.data.validation_span=0.4,0.402",
        "--config.train.steps=2",
    )
    assert len(re.findall(r"step \d/2  loss \d+\.\d+  clip 2 frames", log)) == 2
    assert "validation  HOTA" in log

    trained = memot_jax.load(tmp_path / "run")
    assert trained.model.config.image_size == (800, 1422)
    assert all(np.isfinite(array).all() for array in jax.tree.leaves(trained.params))
    initial_params, _ = import_weights(trained.model, "microsoft/resnet-50")
    largest_change = jax.tree.map(
        lambda before, after: float(np.abs(after - before).max()),
        initial_params["detector"]["backbone"],
        trained.params["detector"]["backbone"],
    )
    assert largest_change["stem"]["kernel"] == 0
    assert largest_change["stage2_block0"]["conv2"]["norm_scale"] == 0
    # Each of Adam's first steps moves a weight by about the learning rate, which is 2e-5 in the backbone.
    assert largest_change["stage2_block0"]["conv2"]["kernel"] == pytest.approx(2 * 2e-5, rel=0.05)
