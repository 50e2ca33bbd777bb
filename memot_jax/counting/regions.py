"""Lines and zones, and how far a point is from them. The coordinates are the boxes', with y pointing down."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from memot_jax.core.errors import InputError

MAX_CORNERS = 256
MAX_COORDINATE = 1e12  # so that products of coordinates cannot overflow

type Point = tuple[float, float]


@dataclasses.dataclass(frozen=True, init=False)
class Line:
    """A segment whose crossings are counted.

    Seen from `start` towards `end`, a crossing to the left is "in", as with supervision's `LineZone`. So "in" is up the
    image for a line from left to right, and to the right for a line from top to bottom.

    Attributes:
        name: what the counts are listed under.
        start: (x, y) of one end.
        end: (x, y) of the other.
    """

    name: str
    start: Point
    end: Point

    def __init__(self, name: str, start: ArrayLike, end: ArrayLike) -> None:
        _check_name(name)
        first, second = _as_points(name, [start, end])
        if first == second:
            raise InputError(f"the two ends of {name} are the same point")
        vars(self).update(name=name, start=first, end=second)  # the way to set the fields of a frozen dataclass

    @property
    def points(self) -> tuple[Point, ...]:
        """The two ends."""
        return self.start, self.end

    @functools.cached_property
    def direction(self) -> Point:
        """The vector from `start` to `end`."""
        (start_x, start_y), (end_x, end_y) = self.points
        return end_x - start_x, end_y - start_y

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns each point's distance from the line, as if it had no ends. It is positive on the "in" side."""
        start_x, start_y = self.start
        dx, dy = self.direction
        return (dy * (x - start_x) - dx * (y - start_y)) / math.hypot(dx, dy)

    def spans(self, x: float, y: float) -> bool:
        """Returns whether a point on the line lies between its ends."""
        start_x, start_y = self.start
        dx, dy = self.direction
        return 0 <= dx * (x - start_x) + dy * (y - start_y) <= dx * dx + dy * dy


@dataclasses.dataclass(frozen=True, init=False)
class Zone:
    """A polygon whose visits are counted. It may be concave, and its edge belongs to it.

    Attributes:
        name: what the counts are listed under.
        points: the corners as (x, y), in order around the zone, either way round.
    """

    name: str
    points: tuple[Point, ...]

    def __init__(self, name: str, points: ArrayLike) -> None:
        _check_name(name)
        given = _as_points(name, points)
        corners = tuple(point for point, following in _sides(given) if point != following)
        if not 3 <= len(corners) <= MAX_CORNERS:
            raise InputError(f"a zone has 3 to {MAX_CORNERS} different corners, and {name} has {len(corners)}")
        if not any(_turn(corners[0], *side) for side in _sides(corners)):
            raise InputError(f"{name} has no area, as its corners lie on one line")
        if any(itertools.starmap(_intersect, itertools.combinations(_sides(corners), 2))):
            raise InputError(f"two sides of {name} cross; list its corners in order around it")
        vars(self).update(name=name, points=corners)

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns each point's distance from the zone's edge. It is positive inside."""
        start_x, start_y, end_y, dx, dy = self._side_arrays
        offset_x = x - start_x  # [sides, K]
        offset_y = y - start_y
        squared_length = dx * dx + dy * dy
        turn = dx * offset_y - dy * offset_x
        along = dx * offset_x + dy * offset_y
        overshoot = np.maximum(np.maximum(-along, along - squared_length), 0)
        distance = np.sqrt(((turn * turn + overshoot * overshoot) / squared_length).min(axis=0))
        # A point is inside if a ray from it to the right meets an odd number of sides.
        meets_ray = ((start_y > y) != (end_y > y)) & (turn * dy > 0)
        return np.where(np.logical_xor.reduce(meets_ray), distance, -distance)

    @functools.cached_property
    def _side_arrays(self) -> tuple[np.ndarray, ...]:
        start_x, start_y, end_x, end_y = np.reshape(_sides(self.points), (-1, 4)).T[..., None]
        return start_x, start_y, end_y, end_x - start_x, end_y - start_y


type Region = Line | Zone


def _check_name(name: str) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"a line's or zone's name is printable text, not {name!r}")


def _as_points(name: str, values: object) -> list[Point]:
    try:
        points = np.asarray(values, float)
    except TypeError, ValueError:
        points = np.zeros(0)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"the points of {name} are pairs of numbers, (x, y)")
    if not (np.abs(points) < MAX_COORDINATE).all():
        raise InputError(f"a coordinate of {name} is not a number within ±{MAX_COORDINATE:g}")
    return [(x, y) for x, y in points.tolist()]


def _sides(corners: Sequence[Point]) -> list[tuple[Point, Point]]:
    return list(itertools.pairwise([*corners, *corners[:1]]))


def _turn(origin: Point, first: Point, second: Point) -> float:
    """Returns the cross product of the vectors to two points, which is 0 if all three lie on one line."""
    (x, y), (x1, y1), (x2, y2) = origin, first, second
    return (x1 - x) * (y2 - y) - (y1 - y) * (x2 - x)


def _intersect(side: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
    """Returns whether two segments pass through each other. Touching is not enough."""

    def separates(divider: tuple[Point, Point], start: Point, end: Point) -> bool:
        return _turn(*divider, start) * _turn(*divider, end) < 0

    return separates(side, *other) and separates(other, *side)
