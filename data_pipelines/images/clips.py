"""Clip sampling."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import grain
import numpy as np

from data_pipelines.batching import Batching
from data_pipelines.datasets.footage import Footage, Videos
from data_pipelines.images.augmentation import apply_view, random_view
from data_pipelines.images.config import DataConfig

Clip = dict[str, np.ndarray]


class Sampler[V: Videos](abc.ABC):
    """One clip for every frame of some data sets, so that each set is drawn in proportion to its size."""

    def __init__(self, sources: Sequence[V], config: DataConfig) -> None:
        self._videos = [(source, video, n) for source in sources for video, n in enumerate(source.lengths)]
        self._starts = np.cumsum([0] + [n for _, _, n in self._videos])
        self._rows = max(1, *(source.most_objects for source in sources))
        self._config = config

    def __len__(self) -> int:
        return int(self._starts[-1])

    @abc.abstractmethod
    def clip(self, index: int, length: int, rng: np.random.Generator) -> Clip:
        """The augmented clip that belongs to frame `index`."""

    def batches(
        self, steps: range, batching: Batching, length_at: Callable[[int], int], seed: int
    ) -> grain.IterDataset:
        """This host's share of these steps' batches."""
        order = self._order(seed)

        def load(place: int) -> Clip:
            return self.clip(order[place], length_at(place // batching.size), np.random.default_rng([seed, place]))

        return batching.load(steps, load, self._config.threads, self._config.workers)

    def name(self, place: int, length: int, seed: int) -> str:
        """The first and last frames of the clip that has this place in the run."""
        source, video, numbers = self._frames(self._order(seed)[place], length, np.random.default_rng([seed, place]))
        return " to ".join(source.name(video, number) for number in sorted({numbers[0], numbers[-1]}))

    def _order(self, seed: int) -> Any:
        return grain.MapDataset.range(len(self)).shuffle(seed).repeat()

    def _frames(self, index: int, length: int, rng: np.random.Generator) -> tuple[V, int, list[int]]:
        which = int(np.searchsorted(self._starts, index, side="right")) - 1
        source, video, count = self._videos[which]
        return (
            source,
            video,
            sample_frames(index - int(self._starts[which]), count, length, self._config.max_interval, rng),
        )


class Clips(Sampler[Footage]):
    """Clips of pictures, each through a view of its own."""

    def __init__(self, sources: Sequence[Footage], canvas: tuple[int, int], config: DataConfig) -> None:
        super().__init__(sources, config)
        self._canvas = canvas

    def clip(self, index: int, length: int, rng: np.random.Generator) -> Clip:
        """The augmented clip that belongs to frame `index`."""
        source, video, numbers = self._frames(index, length, rng)
        loaded = {number: source.frame(video, number) for number in set(numbers)}
        frames = [loaded[number] for number in numbers]
        view = random_view(frames[0].image.size, length, source.lengths[video] == 1, self._config, rng)
        return apply_view(frames, view, self._canvas, self._rows, self._config)


def sample_frames(anchor: int, count: int, length: int, max_interval: int, rng: np.random.Generator) -> list[int]:
    """`length` of a video's `count` frames, a random interval apart, placed as `anchor` is in the video.

    The interval is one that fits. A video shorter than the clip holds its last frame.
    """
    widest = int(np.clip((count - 1) // max(length - 1, 1), 1, max_interval))
    interval = int(rng.integers(1, widest + 1))
    starts = max(count - interval * (length - 1), 1)
    return [min(anchor * starts // count + interval * i, count - 1) for i in range(length)]
