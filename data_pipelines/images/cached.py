"""Clips of a frozen detector's outputs, which lie on disk as one file for each frame and view."""

import zlib
from pathlib import Path

import numpy as np

from data_pipelines.datasets.footage import FrameOnDisk
from data_pipelines.images.augmentation import View, fixed_view, labels_in_view
from data_pipelines.images.clips import Clip, Sampler
from data_pipelines.images.config import DataConfig
from memot_jax.core.arrays import digest
from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.io.images import read_image


class CachedVideo:
    """Where the outputs for some frames are kept. Their names change with the frames, the views and the `recipe`."""

    def __init__(self, files: list[Path], views: int, recipe: str, config: DataConfig) -> None:
        self.files, self.size = files, read_image(files[0]).size
        name, root = files[0].absolute().parent.parent.name, Path(config.cache).expanduser() / "frozen"
        self.views = [fixed_view(self.size, number, config, zlib.crc32(name.encode())) for number in range(views)]
        self._folders = [root / f"{name}-{_short(recipe, view)}" for view in self.views]
        stamps = ((file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files)
        self._names = [f"{_short(stamp)}.npy" for stamp in stamps]

    def path(self, index: int, view: int) -> Path:
        """One frame's file; both numbers count from 0."""
        return self._folders[view] / self._names[index]

    def write(self, index: int, view: int, arrays: dict[str, np.ndarray]) -> None:
        """Save them as one record, which is read back in one go."""
        record = np.array(tuple(arrays.values()), [(name, x.dtype, x.shape) for name, x in arrays.items()])
        self._folders[view].mkdir(parents=True, exist_ok=True)
        with atomic_write(self.path(index, view)) as partial:
            np.save(partial, record)

    def read(self, index: int, view: int) -> dict[str, np.ndarray]:
        """What `write` was given."""
        try:
            record = np.load(self.path(index, view))
        except (ValueError, EOFError) as error:
            raise InputError(f"{self.path(index, view)}: damaged; delete it, and it is made again") from error
        return {name: record[name] for name in record.dtype.names}


class CachedVideos:
    """Labelled videos, and their outputs."""

    def __init__(self, labels: list[list[FrameOnDisk]], recipe: str, config: DataConfig) -> None:
        self.labels, self.lengths = labels, [len(video) for video in labels]
        self.outputs = [CachedVideo([frame.file for frame in video], config.views, recipe, config) for video in labels]
        self.most_objects = max(len(frame.ids) for video in labels for frame in video)

    def name(self, video: int, index: int) -> str:
        """That frame's file."""
        return str(self.labels[video][index].file)


class CachedClips(Sampler[CachedVideos]):
    """Each clip is seen through one of its video's views. With so few of those, `flip` reverses time too."""

    def clip(self, index: int, length: int, rng: np.random.Generator) -> Clip:
        """The clip that belongs to frame `index`."""
        source, video, numbers = self._frames(index, length, rng)
        numbers = numbers[::-1] if self._config.flip and rng.random() < 0.5 else numbers
        outputs, view = source.outputs[video], int(rng.integers(self._config.views))
        (window, flip), frames = outputs.views[view], [outputs.read(number, view) for number in numbers]
        labels = [source.labels[video][number] for number in numbers]
        clip = labels_in_view(labels, outputs.size, View([window] * length, flip), self._rows, self._config)
        return clip | {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}


def _short(*facts: object) -> str:
    return digest([np.array(repr(facts))])[:16]
