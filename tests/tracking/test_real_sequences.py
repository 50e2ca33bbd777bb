"""A floor on the shipped model's HOTA, on whole real sequences. None is one that the results report on."""

import functools

import pytest

from experiments import headline

pytestmark = pytest.mark.real_data

# Each is two points below what the model scores.
FLOORS = {
    "KITTI cars, YOLOX": 65.0,
    "KITTI cars, PointRCNN": 71.5,
    "KITTI cars, YOLOv3": 73.3,
    "BDD100K cars": 60.5,
    "BDD100K people": 47.4,
    "Basketball": 67.6,
}


@pytest.mark.parametrize("split", headline.DEVELOPMENT_SPLITS, ids=lambda split: split.name)
def test_the_shipped_model_keeps_its_score(split, benchmarks):
    videos = list(headline.read_videos(benchmarks, split, cache=""))
    scores = headline.score_from_boxes(videos, functools.partial(headline.start_model, "mmtt-plus", False))
    assert scores["HOTA"] >= FLOORS[split.name]
