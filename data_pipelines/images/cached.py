"""Clips of a frozen detector's outputs, which are cached for a few fixed views of each video."""

import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from data_pipelines.batching import Example
from data_pipelines.datasets.videos import FrameOnDisk
from data_pipelines.images.augmentation import View, augment_labels, numbered_view
from data_pipelines.images.clips import ClipSampler
from data_pipelines.images.config import DataConfig
from memot_jax.core.errors import InputError
from memot_jax.io.detection_cache import DetectionCache, ImageKey
from memot_jax.io.images import read_image


class CachedVideo:
    """A detector's outputs for each frame of a video, in each of its views.

    Args:
        files: the image files, in order.
        view_count: the number of views. The first is the plain image.
        detector_settings: everything that the outputs depend on, besides the image and the view.
        config: the cache's folder, and how the views are cropped.

    Attributes:
        size: the images' (width, height).
        views: the views.
    """

    def __init__(self, files: list[Path], view_count: int, detector_settings: object, config: DataConfig) -> None:
        name = files[0].absolute().parent.parent.name  # of <name>/img1/000001.jpg
        self.size = read_image(files[0]).size
        seed = zlib.crc32(name.encode())
        self.views = [numbered_view(self.size, number, config, seed) for number in range(view_count)]
        self._files = files
        self._image_keys = [ImageKey.of(file) for file in files]
        self._cache = DetectionCache(Path(config.cache) / "frozen", name, detector_settings)

    def __len__(self) -> int:
        return len(self._files)

    def fill(self, detect: Callable[[Image.Image, View], Mapping[str, np.ndarray]], threads: int) -> None:
        """Calls `detect` on each image and view that is not in the cache yet, and saves the outputs."""
        files = dict(zip(self._image_keys, self._files, strict=True))

        def detect_view(key: tuple[ImageKey, View]) -> Mapping[str, np.ndarray]:
            image_key, view = key
            image = read_image(files[image_key])
            if image.size != self.size:
                raise InputError(f"{files[image_key]}: its size is {image.size}, and the first frame's {self.size}")
            return detect(image, view)

        self._cache.fill([(image_key, view) for image_key in files for view in self.views], detect_view, threads)

    def read(self, index: int, view: View) -> dict[str, np.ndarray]:
        """Returns the outputs for the frame with this index, in one of `views`."""
        return self._cache.read((self._image_keys[index], view))


class CachedVideos:
    """A `VideoSource` that has a detector's outputs in place of images.

    Attributes:
        labels: each video's labelled frames.
        outputs: each video's cache.
    """

    def __init__(self, labels: list[list[FrameOnDisk]], detector_settings: object, config: DataConfig) -> None:
        self.labels = labels
        self.outputs = [
            CachedVideo([frame.file for frame in video], config.views, detector_settings, config) for video in labels
        ]
        self.lengths = [len(video) for video in labels]
        self.max_objects = max(len(frame.ids) for video in labels for frame in video)

    def frame_name(self, video: int, index: int) -> str:
        """Returns the path of a frame's image file."""
        return str(self.labels[video][index].file)


class CachedClips(ClipSampler[CachedVideos]):
    """Draws each clip from one of its video's views. As those are few, `config.flip` also reverses half the clips."""

    def clip(self, anchor: int, length: int, rng: np.random.Generator) -> Example:
        """Draws a clip near frame `anchor`: the arrays of `augment_labels`, and the outputs stacked over time."""
        location = self._locate(anchor, length, rng)
        reverse = self._config.flip and rng.random() < 0.5
        indices = location.frames[::-1] if reverse else location.frames
        video = location.source.outputs[location.video]
        view = video.views[rng.integers(self._config.views)]

        frames = [location.source.labels[location.video][index] for index in indices]
        labels = augment_labels(frames, [view] * length, video.size, self._label_rows, self._config)
        outputs = [video.read(index, view) for index in indices]
        return labels | {name: np.stack([frame[name] for frame in outputs]) for name in outputs[0]}
