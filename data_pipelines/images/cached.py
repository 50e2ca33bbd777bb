"""Clips of a frozen detector's outputs, which are cached for a few fixed versions of each video."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from data_pipelines.batching import Example
from data_pipelines.datasets.splits import Excerpt
from data_pipelines.datasets.videos import FrameOnDisk
from data_pipelines.images.augmentation import View, augment_labels, numbered_views
from data_pipelines.images.clips import ClipSampler
from data_pipelines.images.config import DataConfig
from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.errors import InputError
from memot_jax.io.detection_cache import DetectionCache, ImageKey
from memot_jax.io.images import read_image


class CachedVideo:
    """A detector's outputs for one version of a video, which has about `config.detect_fps` frames a second.

    Args:
        excerpt: the video.
        version: its number, as for `numbered_views`. Successive versions take different frames.
        detector_settings: everything that the outputs depend on, besides the image and the view.
        config: the cache's folder, and how the versions are made.

    Attributes:
        size: the images' (width, height).
        frames: the numbers of the frames that it has.
        views: the augmentation of each.
        period: the seconds from one of them to the next.
    """

    def __init__(self, excerpt: Excerpt, version: int, detector_settings: object, config: DataConfig) -> None:
        name = excerpt.sequence.name
        fps = excerpt.sequence.fps or DEFAULT_FPS
        step = int(np.clip(round(fps / (config.detect_fps or fps)), 1, len(excerpt.images)))
        first = min(excerpt.images)
        # The frames do not depend on where the excerpt starts, so that training and validation share their outputs.
        self.frames = range(first + (version + 1 - first) % step, max(excerpt.images) + 1, step)
        self._files = [excerpt.images[number] for number in self.frames]
        self.size = read_image(self._files[0]).size
        self.views = numbered_views(self.size, self.frames, version, config, seed=zlib.crc32(name.encode()))
        self.period = step / fps
        self._keys = [(ImageKey.of(file), view) for file, view in zip(self._files, self.views, strict=True)]
        self._cache = DetectionCache(Path(config.cache) / "frozen", name, detector_settings)

    def __len__(self) -> int:
        return len(self.frames)

    def fill(self, detect: Callable[[Image.Image, View], Mapping[str, np.ndarray]], threads: int) -> None:
        """Calls `detect` on each image and view that is not in the cache yet, and saves the outputs."""
        files = dict(zip(self._keys, self._files, strict=True))

        def detect_view(key: tuple[ImageKey, View]) -> Mapping[str, np.ndarray]:
            _, view = key
            image = read_image(files[key])
            if image.size != self.size:
                raise InputError(f"{files[key]}: its size is {image.size}, and the first frame's {self.size}")
            return detect(image, view)

        self._cache.fill(files, detect_view, threads)

    def read(self, index: int) -> dict[str, np.ndarray]:
        """Returns the outputs for the frame with this index in `frames`."""
        return self._cache.read(self._keys[index])


class CachedVideos:
    """A `VideoSource` that has a detector's outputs in place of images. Each version of a video counts as a video.

    Attributes:
        outputs: each version's cache.
        labels: its labelled frames.
    """

    def __init__(
        self,
        excerpts: Sequence[Excerpt],
        labels: Sequence[list[FrameOnDisk]],
        detector_settings: object,
        config: DataConfig,
    ) -> None:
        self.outputs: list[CachedVideo] = []
        self.labels: list[list[FrameOnDisk]] = []
        for version in range(config.views):
            for excerpt, frames in zip(excerpts, labels, strict=True):
                video = CachedVideo(excerpt, version, detector_settings, config)
                frame_of_number = dict(zip(excerpt.images, frames, strict=True))
                self.outputs.append(video)
                self.labels.append([frame_of_number[number] for number in video.frames])
        self.lengths = [len(video) for video in self.outputs]
        self.max_objects = max(len(frame.ids) for video in labels for frame in video)

    def frame_name(self, video: int, index: int) -> str:
        """Returns the path of a frame's image file."""
        return str(self.labels[video][index].file)


class CachedClips(ClipSampler[CachedVideos]):
    """Draws each clip from one version of a video. As those are few, `config.flip` also reverses half the clips."""

    def clip(self, anchor: int, length: int, rng: np.random.Generator) -> Example:
        """Draws a clip near frame `anchor`.

        It has the arrays of `augment_labels`, the outputs stacked over time, and the seconds `elapsed` between frames.
        """
        location = self._locate(anchor, length, rng)
        reverse = self._config.flip and rng.random() < 0.5
        indices = location.frames[::-1] if reverse else location.frames
        video = location.source.outputs[location.video]

        frames = [location.source.labels[location.video][index] for index in indices]
        views = [video.views[index] for index in indices]
        labels = augment_labels(frames, views, video.size, self._label_rows, self._config)
        outputs = [video.read(index) for index in indices]
        stacked = {name: np.stack([frame[name] for frame in outputs]) for name in outputs[0]}
        interval = np.diff(location.frames).max(initial=1)
        return labels | stacked | {"elapsed": np.full(length, interval * video.period, np.float32)}
