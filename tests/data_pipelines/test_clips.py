import dataclasses

import numpy as np
import pytest
from PIL import Image

from data_pipelines.batching import Batching
from data_pipelines.datasets.footage import LabelledFrame
from data_pipelines.images.augmentation import View, apply_view
from data_pipelines.images.clips import Clips, sample_frames
from data_pipelines.images.config import DataConfig


def frame(*boxes, visibility=1.0):
    """White boxes on black, 200 by 100."""
    image, count = Image.new("RGB", (200, 100)), len(boxes)
    for box in boxes:
        image.paste("white", box)
    return LabelledFrame(
        image, np.array(boxes, float), np.arange(count), np.zeros(count, int), np.full(count, visibility)
    )


@dataclasses.dataclass
class OneBox:
    lengths: tuple
    speed: int
    most_objects = 2

    def frame(self, video, index):
        return frame((80 + self.speed * index, 40, 110 + self.speed * index, 60))


@pytest.mark.parametrize("source", [OneBox((10,), speed=1), OneBox((1,), speed=0)], ids=["video", "still"])
def test_boxes_stay_on_their_objects_under_any_flip_crop_and_resize(source):
    clips = Clips([source], (120, 160), DataConfig(min_crop=0.7))
    for seed in range(25):
        clip = clips.clip(0, 3, np.random.default_rng(seed))
        assert clip["size"].tolist() == [80, 160]
        assert clip["ids"].tolist() == [[0, -1]] * 3
        for image, box in zip(clip["images"], clip["boxes"][:, 0], strict=True):
            y, x = np.nonzero(image[..., 0] > 127)
            drawn = [x.mean() + 0.5, y.mean() + 0.5, np.ptp(x) + 1, np.ptp(y) + 1]
            np.testing.assert_allclose(box * [160, 80, 160, 80], drawn, atol=1.1)


def test_the_view_is_the_same_across_a_clip_and_differs_between_clips():
    clips = Clips([OneBox((10,), speed=0)], (50, 100), DataConfig())
    drawn = [clips.clip(0, 4, np.random.default_rng(seed))["images"] for seed in range(20)]
    assert all((images == images[0]).all() for images in drawn)
    assert len(np.unique(drawn, axis=0)) > 8


def test_a_box_may_reach_past_the_edge_but_one_that_is_cropped_away_or_hidden_is_no_target():
    frames = [frame((-30, 0, 10, 50), (95, 0, 135, 50)), frame((0, 0, 10, 10), visibility=0.1)]
    view, config = View([(0, 0, 100, 100)] * 2, flip=False), DataConfig(min_visibility=0.2)
    clip = apply_view(frames, view, (50, 50), 2, config)
    assert clip["ids"].tolist() == [[0, -1], [-1, -1]]
    assert clip["boxes"][0, 0] == pytest.approx([-0.1, 0.25, 0.4, 0.5])
    cut = apply_view(frames, view, (50, 50), 2, dataclasses.replace(config, clip_boxes=True))
    assert cut["boxes"][0, 0] == pytest.approx([0.05, 0.25, 0.1, 0.5])


def test_frames_are_one_to_ten_apart_and_reach_both_ends_of_the_video():
    rng = np.random.default_rng(0)
    clips = np.array([sample_frames(anchor, 100, 6, 10, rng) for anchor in range(100) for _ in range(5)])
    assert set(np.diff(clips).ravel()) == set(range(1, 11))
    assert not np.diff(clips, 2).any()
    assert (clips.min(), clips.max()) == (0, 99)
    assert sample_frames(2, 3, 5, 10, rng) == [0, 1, 2, 2, 2]


def test_a_batch_depends_only_on_the_seed_and_the_step():
    def batches(steps, seed=0, threads=1, workers=0, hosts=(1, 0)):
        clips = Clips([OneBox((5, 4), speed=2)], (20, 40), DataConfig(threads=threads, workers=workers))
        return [
            b["boxes"].tolist() for b in clips.batches(steps, Batching(2, *hosts), lambda step: 2 + step // 6, seed)
        ]

    whole = batches(range(12))
    assert [len(boxes[0]) for boxes in whole] == [2] * 6 + [3] * 6
    assert batches(range(5, 8), threads=4) == whole[5:8]
    assert batches(range(4, 9), workers=3) == whole[4:9]
    assert batches(range(4, 9), hosts=(2, 1)) == [batch[1:] for batch in whole[4:9]]
    assert batches(range(12), seed=1) != whole
