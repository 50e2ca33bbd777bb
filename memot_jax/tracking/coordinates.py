"""Moving boxes into the range that float32 resolves, for coordinates such as longitude and latitude."""

from typing import NamedTuple

import numpy as np

from memot_jax.core.geometry import has_area

# float32 has 24 bits. Up to this many box sizes from the origin, half of them are left to resolve a box.
_MAX_DISTANCE_IN_BOXES = 2**12
_MIN_BOX_SIZE = 2**-12  # the areas of smaller boxes come near the floor that keeps an IoU finite


class Coordinates(NamedTuple):
    """The origin and the unit of length that a model sees one video's boxes in. The default changes nothing."""

    x: float = 0.0
    y: float = 0.0
    unit: float = 1.0

    @classmethod
    def for_boxes(cls, boxes: np.ndarray) -> Coordinates | None:
        """Returns the coordinates for a video that starts with these [K, 4] boxes, or None if none has an area."""
        boxes = boxes[has_area(boxes)]
        if not len(boxes):
            return None
        x, y = np.median(boxes[:, :2], axis=0).tolist()
        size = float(np.median(boxes[:, 2:] - boxes[:, :2]))
        is_resolved = size >= _MIN_BOX_SIZE and max(abs(x), abs(y)) <= _MAX_DISTANCE_IN_BOXES * size
        return cls() if is_resolved else cls(x, y, size)

    def to_model(self, boxes: np.ndarray) -> np.ndarray:
        """Converts [K, 4] boxes from the caller's coordinates."""
        return boxes if self == _UNCHANGED else (boxes - self._origin()) / self.unit

    def from_model(self, boxes: np.ndarray) -> np.ndarray:
        """Converts [K, 4] boxes back. Those that have to be moved come back as float64."""
        return boxes if self == _UNCHANGED else boxes.astype(np.float64) * self.unit + self._origin()

    def _origin(self) -> np.ndarray:
        return np.array([self.x, self.y, self.x, self.y])


_UNCHANGED = Coordinates()
