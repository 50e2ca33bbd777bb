"""Sampling MeMOT's training clips from labelled videos."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import grain
import numpy as np

from data_pipelines.batching import Batching, Example, example_rng
from data_pipelines.datasets.videos import ImageSource, VideoSource
from data_pipelines.images.augmentation import augment_clip, random_views
from data_pipelines.images.config import DataConfig


@dataclasses.dataclass(frozen=True)
class ClipLocation[Source: VideoSource]:
    """Where a clip is cut from: a data set, a video in it, and the indices of frames in that video."""

    source: Source
    video: int
    frames: list[int]


class ClipSampler[Source: VideoSource](abc.ABC):
    """Draws one clip an epoch for every frame of some data sets, so that each set counts in proportion to its size."""

    def __init__(self, sources: Sequence[Source], config: DataConfig) -> None:
        self._config = config
        self._intervals = range(config.min_interval, config.max_interval + 1)
        self._videos = [(source, video) for source in sources for video in range(len(source.lengths))]
        lengths = [length for source in sources for length in source.lengths]
        self._first_frames = np.cumsum([0, *lengths])
        self._label_rows = max(1, *(source.max_objects for source in sources))

    def __len__(self) -> int:
        """Returns the number of frames in all the data sets."""
        return int(self._first_frames[-1])

    @abc.abstractmethod
    def clip(self, anchor: int, length: int, rng: np.random.Generator) -> Example:
        """Draws an augmented clip of `length` frames near frame `anchor`, which counts through all the data sets."""

    def batches(
        self, steps: range, batching: Batching, length_at: Callable[[int], int], seed: int
    ) -> grain.IterDataset:
        """Returns this host's shard of each step's batch. `length_at` gives a step's clip length."""
        anchors = self._shuffled_anchors(seed)

        def clip_at(position: int) -> Example:
            step = position // batching.size
            return self.clip(anchors[position], length_at(step), example_rng(seed, position))

        return batching.load(steps, clip_at, self._config.threads, self._config.workers)

    def clip_name(self, position: int, length: int, seed: int) -> str:
        """Returns the names of the first and last frames of the clip that has this position in the run."""
        anchor = self._shuffled_anchors(seed)[position]
        location = self._locate(anchor, length, example_rng(seed, position))
        ends = sorted({location.frames[0], location.frames[-1]})
        return " to ".join(location.source.frame_name(location.video, index) for index in ends)

    def _shuffled_anchors(self, seed: int) -> Any:
        """Returns an endless sequence that has every frame once in each epoch."""
        return grain.MapDataset.range(len(self)).shuffle(seed).repeat()

    def _locate(self, anchor: int, length: int, rng: np.random.Generator) -> ClipLocation[Source]:
        """Draws a clip's frames. `clip` must call this before any other draw, for `clip_name` to agree with it."""
        index = int(np.searchsorted(self._first_frames, anchor, side="right")) - 1
        source, video = self._videos[index]
        anchor_in_video = anchor - int(self._first_frames[index])
        frames = sample_frames(anchor_in_video, source.lengths[video], length, self._intervals, rng)
        return ClipLocation(source, video, frames)


class ImageClips(ClipSampler[ImageSource]):
    """Draws clips of images, each with its own random crop and flip, on a canvas of the given (height, width)."""

    def __init__(self, sources: Sequence[ImageSource], canvas: tuple[int, int], config: DataConfig) -> None:
        super().__init__(sources, config)
        self._canvas = canvas

    def clip(self, anchor: int, length: int, rng: np.random.Generator) -> Example:
        """Draws a clip near frame `anchor`, with the arrays of `augment_clip`."""
        location = self._locate(anchor, length, rng)
        decoded = {index: location.source.frame(location.video, index) for index in set(location.frames)}
        frames = [decoded[index] for index in location.frames]
        is_still = location.source.lengths[location.video] == 1
        views = random_views(frames[0].image.size, length, is_still, self._config, rng)
        return augment_clip(frames, views, self._canvas, self._label_rows, self._config)


def sample_frames(
    anchor: int, video_length: int, clip_length: int, intervals: range, rng: np.random.Generator
) -> list[int]:
    """Draws the indices of a clip's frames, which are a random interval apart.

    Args:
        anchor: a frame's index. The clip starts as far through its possible starts as this is through the video.
        video_length: the number of frames in the video. One that is shorter than the clip repeats its last frame.
        clip_length: the number of indices to return.
        intervals: those to choose from. They are lowered if the clip would not fit in the video.
        rng: the source of randomness.
    """
    longest_fitting = (video_length - 1) // max(clip_length - 1, 1)
    longest = int(np.clip(longest_fitting, 1, intervals[-1]))
    interval = int(rng.integers(min(intervals[0], longest), longest + 1))
    possible_starts = max(video_length - interval * (clip_length - 1), 1)
    start = anchor * possible_starts // video_length
    return [min(start + interval * index, video_length - 1) for index in range(clip_length)]
