"""Clip sampling and the grain loader."""

from collections.abc import Callable, Sequence

import grain
import numpy as np

from data_pipelines.augmentation import apply_view, random_view
from data_pipelines.config import DataConfig
from data_pipelines.footage import Footage

Clip = dict[str, np.ndarray]


class Clips:
    """One clip for every frame of some data sets, so that each set is drawn in proportion to its size."""

    def __init__(self, sources: Sequence[Footage], canvas: tuple[int, int], config: DataConfig) -> None:
        self._videos = [(source, video, n) for source in sources for video, n in enumerate(source.lengths)]
        self._starts = np.cumsum([0] + [n for _, _, n in self._videos])
        self._rows = max(1, *(source.most_objects for source in sources))
        self._canvas = canvas
        self._config = config

    def __len__(self) -> int:
        return int(self._starts[-1])

    def clip(self, index: int, length: int, rng: np.random.Generator) -> Clip:
        """The augmented clip that belongs to frame `index`."""
        which = int(np.searchsorted(self._starts, index, side="right")) - 1
        source, video, count = self._videos[which]
        numbers = sample_frames(index - int(self._starts[which]), count, length, self._config.max_interval, rng)
        loaded = {number: source.frame(video, number) for number in set(numbers)}
        frames = [loaded[number] for number in numbers]
        view = random_view(frames[0].image.size, length, count == 1, self._config, rng)
        return apply_view(frames, view, self._canvas, self._rows, self._config)

    def batches(self, steps: range, batch_size: int, length_at: Callable[[int], int], seed: int) -> grain.IterDataset:
        """The batches of these steps.

        A clip is a pure function of the seed and of its place in the run, so resuming needs no iterator state.
        """

        def load(place: int, index: int) -> Clip:
            return self.clip(index, length_at(place // batch_size), np.random.default_rng([seed, place]))

        first, last = steps.start * batch_size, steps.stop * batch_size
        order = grain.MapDataset.range(len(self)).shuffle(seed).repeat(last // len(self) + 1)
        options = grain.ReadOptions(self._config.threads, max(self._config.threads, 2 * batch_size))
        clips = order.map_with_index(load)[first:last].to_iter_dataset(options)
        return clips.mp_prefetch(grain.MultiprocessingOptions(self._config.workers)).batch(batch_size)


def sample_frames(anchor: int, count: int, length: int, max_interval: int, rng: np.random.Generator) -> list[int]:
    """`length` of a video's `count` frames, a random interval apart, placed as `anchor` is in the video.

    The interval is one that fits. A video shorter than the clip holds its last frame.
    """
    widest = int(np.clip((count - 1) // max(length - 1, 1), 1, max_interval))
    interval = int(rng.integers(1, widest + 1))
    starts = max(count - interval * (length - 1), 1)
    return [min(anchor * starts // count + interval * i, count - 1) for i in range(length)]
