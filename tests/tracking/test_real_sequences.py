"""A floor on the shipped models' HOTA, on whole real sequences. None is one that the results report on."""

import functools

import pytest

from experiments import headline

pytestmark = pytest.mark.real_data

# Each is about two points below what the model scores.
FLOORS = {
    "KITTI cars, YOLOX": {"mmtt-plus": 65.3, "mmtt-open": 63.2},
    "KITTI cars, PointRCNN": {"mmtt-plus": 71.6, "mmtt-open": 66.7},
    "KITTI cars, YOLOv3": {"mmtt-plus": 73.7, "mmtt-open": 77.4},
    "BDD100K cars": {"mmtt-plus": 60.5, "mmtt-open": 60.0},
    "BDD100K people": {"mmtt-plus": 47.4, "mmtt-open": 49.3},
    "Basketball": {"mmtt-plus": 67.6, "mmtt-open": 69.0},
}


@pytest.mark.parametrize("model", ["mmtt-plus", "mmtt-open"])
@pytest.mark.parametrize("split", headline.DEVELOPMENT_SPLITS, ids=lambda split: split.name)
def test_a_shipped_model_keeps_its_score(split, model, benchmarks):
    videos = list(headline.read_videos(benchmarks, split, cache=""))
    scores = headline.score_from_boxes(videos, functools.partial(headline.start_model, model, False))
    assert scores["HOTA"] >= FLOORS[split.name][model]
