"""Labelled frames, and the interface through which the clip sampler reads a data set of them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from memot_jax.core.arrays import digest

LABEL_DTYPES = {"boxes": np.float32, "ids": np.int64, "classes": np.int64, "visibility": np.float32}


@dataclasses.dataclass(frozen=True)
class LabelledFrame:
    """An image and the K objects in it.

    Attributes:
        image: an RGB image.
        boxes: [K, 4] as (x1, y1, x2, y2) in pixels.
        ids: [K] track ids, from 0. An object keeps its id throughout a video.
        classes: [K] class ids, from 0.
        visibility: [K] the visible fraction of each object.
    """

    image: Image.Image
    boxes: np.ndarray
    ids: np.ndarray
    classes: np.ndarray
    visibility: np.ndarray


@dataclasses.dataclass(frozen=True)
class FrameOnDisk:
    """A `LabelledFrame` whose image has not been read from its file."""

    file: Path
    boxes: np.ndarray
    ids: np.ndarray
    classes: np.ndarray
    visibility: np.ndarray

    def labels(self) -> dict[str, np.ndarray]:
        """Returns the label arrays as a record stores them: flat, and with the types of `LABEL_DTYPES`."""
        return {name: getattr(self, name).astype(dtype).ravel() for name, dtype in LABEL_DTYPES.items()}


class VideoSource(Protocol):
    """A data set of labelled videos. A still image is a video of one frame."""

    @property
    def lengths(self) -> Sequence[int]:
        """The number of frames in each video."""

    @property
    def max_objects(self) -> int:
        """The largest number of objects in any one frame."""

    def frame_name(self, video: int, index: int) -> str:
        """Returns how a message should refer to a frame. Both numbers count from 0."""


class ImageSource(VideoSource, Protocol):
    """A data set of labelled videos, with random access to their images."""

    def frame(self, video: int, index: int) -> LabelledFrame:
        """Loads a frame. Both numbers count from 0."""


def labels_digest(videos: list[list[FrameOnDisk]]) -> str:
    """Returns a hash that changes when any label does."""
    return digest(array for video in videos for frame in video for array in frame.labels().values())
