"""A clip's ground truth and detections, as padded arrays.

In this package, T is the number of frames, G of objects, D of detections in a frame and F of numbers in a re-ID
feature. A box is (x1, y1, x2, y2).
"""

import dataclasses
from typing import Self

import numpy as np

from memot_jax.core.geometry import has_area

MAX_OBJECTS = 128  # in a clip; the training step needs a fixed shape


@dataclasses.dataclass(frozen=True)
class GroundTruth:
    """Where a clip's objects are.

    Attributes:
        boxes: [T, G, 4]. Every box has an area, even where its object is absent.
        present: [T, G] whether the object is in the frame.
        visibility: [T, G] the visible fraction of the object, or 1 where the labels do not give it.
        times: [T] seconds since the clip's first frame.
    """

    boxes: np.ndarray
    present: np.ndarray
    visibility: np.ndarray
    times: np.ndarray

    @property
    def frame_count(self) -> int:
        """The number of frames, T."""
        return len(self.times)

    @property
    def object_count(self) -> int:
        """The number of objects, G."""
        return int(self.present.shape[1])

    def typical_boxes(self) -> np.ndarray:
        """Returns [K, 4] boxes at the clip's scale: all that are present or, if none is, those of the first frame."""
        return self.boxes[self.present] if self.present.any() else self.boxes[0]


@dataclasses.dataclass(frozen=True)
class ClipDetections:
    """What a detector reports in a clip.

    Attributes:
        boxes: [T, D, 4].
        scores: [T, D].
        valid: [T, D], false for padding.
        features: [T, D, F] re-ID features. F may be 0.
    """

    boxes: np.ndarray
    scores: np.ndarray
    valid: np.ndarray
    features: np.ndarray

    def top_k(self, k: int) -> Self:
        """Returns each frame's `k` best valid detections by falling score, with no more padding than they need."""
        valid = self.valid & has_area(self.boxes)
        width = int(np.clip(valid.sum(axis=1).max(), 1, k))
        frames = np.arange(len(valid))[:, None]
        rows = np.argsort(np.where(valid, -self.scores, np.inf), axis=1)[:, :width]
        return dataclasses.replace(
            self,
            boxes=self.boxes[frames, rows],
            scores=self.scores[frames, rows],
            valid=valid[frames, rows],
            features=self.features[frames, rows],
        )
