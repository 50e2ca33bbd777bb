"""What the clip sampler needs from a data set."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PIL import Image


@dataclasses.dataclass(frozen=True)
class LabelledFrame:
    """A picture and its objects."""

    image: Image.Image
    boxes: np.ndarray  # [K, 4] as (x1, y1, x2, y2) in pixels
    ids: np.ndarray  # [K], from 0, the same all through a video
    classes: np.ndarray  # [K], from 0
    visibility: np.ndarray  # [K], the share of each object that shows


class Footage(Protocol):
    """Labelled videos with random access. A still is a video of one frame."""

    @property
    def lengths(self) -> Sequence[int]:
        """The number of frames in each video."""

    @property
    def most_objects(self) -> int:
        """The most labels in any one frame."""

    def frame(self, video: int, index: int) -> LabelledFrame:
        """One frame; both numbers count from 0."""

    def name(self, video: int, index: int) -> str:
        """That frame, for a message."""
