"""The paper's config on MOT17's own frames."""

import re

import jax
import numpy as np
import pytest
from PIL import Image

import memot_jax
from data_pipelines.datasets.motchallenge import MotChallenge
from data_pipelines.datasets.splits import excerpts
from memot_jax.weights.pretrained import import_weights


@pytest.mark.real_data
def test_records_keep_their_order_across_shards(benchmarks, tmp_path):
    videos = excerpts(str(benchmarks / "MOT17"), "train", (0, 0.4), exclude=("MOT17-05", "MOT17-10", "MOT17-13"))
    footage = MotChallenge(videos, ("person",), tmp_path).footage()
    assert footage.lengths == [240, 420, 210, 360]
    assert len(list(tmp_path.rglob("*.array_record-*"))) > 1
    for number, video in enumerate(videos):
        for index in 0, 101, footage.lengths[number] - 1:
            frame, rows = footage.frame(number, index), video.labels.between(index + 1, index + 1)
            assert frame.image.tobytes() == Image.open(video.images[index + 1]).tobytes()
            assert frame.boxes.tolist() == rows.boxes[(rows.classes == 1) & (rows.scores == 1)].tolist()


@pytest.mark.real_data
@pytest.mark.hub
def test_the_papers_model_takes_steps_at_the_papers_resolution(benchmarks, memot, tmp_path):
    log = memot(
        "train",
        "--config=configs/mot17.py",
        f"--workdir={tmp_path}/run",
        f"--config.data.root={benchmarks}/MOT17",
        f"--config.data.cache={tmp_path}/cache",
        "--config.data.exclude=MOT17-05,MOT17-10,MOT17-13",
        "--config.data.crowdhuman=",
        "--config.init.weights=microsoft/resnet-50",
        "--config.data.span=0,0.4",
        "--config.data.validation_span=0.4,0.402",
        "--config.train.steps=2",
    )
    assert len(re.findall(r"step \d/2  loss \d+\.\d+  clip 2 frames", log)) == 2
    assert "validation  HOTA" in log
    trained = memot_jax.load(tmp_path / "run")
    assert trained.model.image_size == (800, 1422)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(trained.params))
    before = import_weights(trained.model, "microsoft/resnet-50")[0]["detector"]["backbone"]
    moved = jax.tree.map(lambda a, b: float(np.abs(a - b).max()), before, trained.params["detector"]["backbone"])
    assert moved["stem"]["kernel"] == moved["stage2_block0"]["conv2"]["norm_scale"] == 0
    assert moved["stage2_block0"]["conv2"]["kernel"] == pytest.approx(2 * 2e-5, rel=0.05)  # Adam moves by its rate
