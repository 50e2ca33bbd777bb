"""Where boxes are, relative to the lines and zones. An object's position is the middle of its box's lower edge."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from memot_jax.core.geometry import bottom_centres
from memot_jax.counting.options import CountingOptions

BEYOND_MARGIN = 2  # the magnitude of a band that lies further from the line or edge than the margin


@dataclasses.dataclass(slots=True)
class Observation:
    """One box of a track. The fields that are not its frame, time and class are one row of `Positions`."""

    frame: int
    time: float
    class_id: int
    x: float
    y: float
    distances: list[float]
    bands: list[int]


class Positions(NamedTuple):
    """The positions of K boxes, relative to R lines and zones.

    Attributes:
        x: [K] the middle of each box.
        y: [K] its lower edge.
        distances: [K, R] from each line or zone's edge, positive on the "in" side and inside.
        bands: [K, R] the distance's sign, doubled where it exceeds the margin. While a track keeps its bands, nothing
            happens that could be counted.
    """

    x: np.ndarray
    y: np.ndarray
    distances: np.ndarray
    bands: np.ndarray

    @classmethod
    def of(cls, boxes: np.ndarray, options: CountingOptions) -> Self:
        """Returns the positions of [K, 4] boxes."""
        boxes = boxes.astype(float, copy=False)
        x, y = bottom_centres(boxes)
        left, top, right, bottom = boxes.T
        margins = np.abs(right - left + bottom - top) * (options.margin / 2)
        distances = np.array([region.distance(x, y) for region in options.regions])
        sides = np.sign(distances).astype(np.int8)
        bands = sides << (np.abs(distances) > margins)
        return cls(x, y, distances.T, bands.T)

    def observations(
        self, rows: np.ndarray, frames: Iterable[int], times: Iterable[float], class_ids: Iterable[int]
    ) -> Iterator[Observation]:
        """Returns an observation of each of these rows. The other arguments have a value for each of them."""
        return map(Observation, frames, times, class_ids, *(column[rows].tolist() for column in self), strict=True)
