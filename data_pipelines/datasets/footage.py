"""What the clip sampler needs from a data set."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from memot_jax.core.arrays import digest

LABEL_TYPES = {"boxes": np.float32, "ids": np.int64, "classes": np.int64, "visibility": np.float32}


@dataclasses.dataclass(frozen=True)
class FrameOnDisk:
    """An image file and its labels, which are as `LabelledFrame` describes them."""

    file: Path
    boxes: np.ndarray
    ids: np.ndarray
    classes: np.ndarray
    visibility: np.ndarray

    def labels(self) -> dict[str, np.ndarray]:
        """The arrays, flat and in their stored types."""
        return {name: getattr(self, name).astype(dtype).ravel() for name, dtype in LABEL_TYPES.items()}


def labels_digest(videos: list[list[FrameOnDisk]]) -> str:
    """It changes when any label does."""
    return digest(array for video in videos for frame in video for array in frame.labels().values())


@dataclasses.dataclass(frozen=True)
class LabelledFrame:
    """A picture and its objects."""

    image: Image.Image
    boxes: np.ndarray  # [K, 4] as (x1, y1, x2, y2) in pixels
    ids: np.ndarray  # [K], from 0, the same all through a video
    classes: np.ndarray  # [K], from 0
    visibility: np.ndarray  # [K], the share of each object that shows


class Videos(Protocol):
    """Labelled videos. A still is a video of one frame."""

    @property
    def lengths(self) -> Sequence[int]:
        """The number of frames in each video."""

    @property
    def most_objects(self) -> int:
        """The most labels in any one frame."""

    def name(self, video: int, index: int) -> str:
        """A frame, for a message; both numbers count from 0."""


class Footage(Videos, Protocol):
    """Videos with random access to their pictures."""

    def frame(self, video: int, index: int) -> LabelledFrame:
        """One frame."""
