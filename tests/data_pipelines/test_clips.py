"""Clips of images: their frames, their augmentation and their order."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from data_pipelines.batching import Batching
from data_pipelines.datasets.videos import LabelledFrame
from data_pipelines.images.augmentation import View, augment_clip
from data_pipelines.images.clips import ImageClips, sample_frames
from data_pipelines.images.config import DataConfig


def frame_with(*boxes, visibility=1.0):
    """Returns a black image of 200 by 100 pixels, with white boxes that are labelled."""
    image = Image.new("RGB", (200, 100))
    for box in boxes:
        image.paste("white", box)
    count = len(boxes)
    return LabelledFrame(
        image=image,
        boxes=np.array(boxes, float),
        ids=np.arange(count),
        classes=np.zeros(count, int),
        visibility=np.full(count, visibility),
    )


@dataclasses.dataclass
class MovingBox:
    """Videos in which one box moves right by `speed` pixels a frame."""

    lengths: tuple
    speed: int
    max_objects = 2

    def frame(self, video, index):
        left = 80 + self.speed * index
        return frame_with((left, 40, left + 30, 60))


@pytest.mark.parametrize("source", [MovingBox((10,), speed=1), MovingBox((1,), speed=0)], ids=["video", "still"])
def test_boxes_stay_on_their_objects_under_any_flip_crop_and_resize(source):
    clips = ImageClips([source], (120, 160), DataConfig(min_crop=0.7))
    for seed in range(25):
        clip = clips.clip(0, 3, np.random.default_rng(seed))
        assert clip["size"].tolist() == [80, 160]
        assert clip["ids"].tolist() == [[0, -1]] * 3
        for image, box in zip(clip["images"], clip["boxes"][:, 0], strict=True):
            y, x = np.nonzero(image[..., 0] > 127)
            drawn_box = [x.mean() + 0.5, y.mean() + 0.5, np.ptp(x) + 1, np.ptp(y) + 1]
            np.testing.assert_allclose(box * [160, 80, 160, 80], drawn_box, atol=1.1)


def test_the_augmentation_is_the_same_across_a_clip_and_differs_between_clips():
    clips = ImageClips([MovingBox((10,), speed=0)], (50, 100), DataConfig())
    drawn = [clips.clip(0, 4, np.random.default_rng(seed))["images"] for seed in range(20)]
    assert all((images == images[0]).all() for images in drawn)
    assert len({images.tobytes() for images in drawn}) > 8


def test_a_box_may_reach_past_the_edge_but_one_that_is_cropped_away_or_hidden_is_no_target():
    frames = [frame_with((-30, 0, 10, 50), (95, 0, 135, 50)), frame_with((0, 0, 10, 10), visibility=0.1)]
    views = [View((0, 0, 100, 100), flip=False)] * 2
    config = DataConfig(min_visibility=0.2)
    clip = augment_clip(frames, views, (50, 50), 2, config)
    assert clip["ids"].tolist() == [[0, -1], [-1, -1]]
    assert clip["boxes"][0, 0] == pytest.approx([-0.1, 0.25, 0.4, 0.5])
    clipped = augment_clip(frames, views, (50, 50), 2, dataclasses.replace(config, clip_boxes=True))
    assert clipped["boxes"][0, 0] == pytest.approx([0.05, 0.25, 0.1, 0.5])


def test_frames_are_evenly_one_to_ten_apart_and_reach_both_ends_of_the_video():
    rng = np.random.default_rng(0)
    clips = np.array([sample_frames(anchor, 100, 6, range(1, 11), rng) for anchor in range(100) for _ in range(5)])
    assert set(np.diff(clips).ravel()) == set(range(1, 11))
    assert not np.diff(clips, 2).any()
    assert clips.min() == 0
    assert clips.max() == 99


def test_a_video_that_is_shorter_than_the_clip_repeats_its_last_frame():
    frames = sample_frames(2, video_length=3, clip_length=5, intervals=range(2, 11), rng=np.random.default_rng(0))
    assert frames == [0, 1, 2, 2, 2]


def test_the_least_interval_holds_unless_the_clip_would_not_fit():
    rng = np.random.default_rng(0)

    def intervals(video_length):
        return {np.diff(sample_frames(0, video_length, 6, range(3, 6), rng))[0] for _ in range(50)}

    assert intervals(100) == {3, 4, 5}
    assert intervals(11) == {2}


def test_a_pasted_pillar_covers_the_same_columns_throughout_a_clip_and_leaves_the_labels():
    source = MovingBox((10,), speed=1)
    changed_clips = 0
    for seed in range(10):
        plain, occluded = (
            ImageClips([source], (100, 200), DataConfig(occluders=count)).clip(0, 3, np.random.default_rng(seed))
            for count in (0, 2)
        )
        np.testing.assert_array_equal(plain["boxes"], occluded["boxes"])
        top_row_changed = (plain["images"] != occluded["images"])[:, 0].any(axis=-1)
        assert (top_row_changed == top_row_changed[0]).all()
        assert top_row_changed.mean() < 0.35
        changed_clips += top_row_changed.any()
    assert 0 < changed_clips < 10


def test_a_batch_depends_only_on_the_seed_and_the_step():
    def boxes(steps, seed=0, threads=1, workers=0, hosts=1, host=0):
        clips = ImageClips([MovingBox((5, 4), speed=2)], (20, 40), DataConfig(threads=threads, workers=workers))
        batches = clips.batches(steps, Batching(2, hosts, host), lambda step: 2 + step // 6, seed)
        return [batch["boxes"].tolist() for batch in batches]

    whole = boxes(range(12))
    assert [len(batch[0]) for batch in whole] == [2] * 6 + [3] * 6
    assert boxes(range(5, 8), threads=4) == whole[5:8]
    assert boxes(range(4, 9), workers=2) == whole[4:9]
    assert boxes(range(4, 9), hosts=2, host=1) == [batch[1:] for batch in whole[4:9]]
    assert boxes(range(12), seed=1) != whole
