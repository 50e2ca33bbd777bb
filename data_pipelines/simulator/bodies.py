"""The things in a scene, as upright cuboids."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np


class BodyType(NamedTuple):
    """The typical size and speed of a kind of object."""

    length: float  # along its heading
    width: float
    height: float
    speed: float  # in metres a second
    size_spread: float  # the standard deviation of the logarithm of its size

    def draw_sizes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns [G, 3], the length, width and height of each of `count` bodies."""
        log_factors = self.size_spread * (rng.normal(size=(count, 1)) + 0.5 * rng.normal(size=(count, 3)))
        return np.array([self.length, self.width, self.height]) * np.exp(log_factors)


PERSON = BodyType(length=0.5, width=0.5, height=1.7, speed=1.4, size_spread=0.08)
CAR = BodyType(length=4.3, width=1.8, height=1.5, speed=11, size_spread=0.14)


@dataclasses.dataclass(frozen=True)
class Bodies:
    """Where some bodies are in each frame.

    Attributes:
        positions: [T, G, 3], the middle of each body's base.
        headings: [T, G], in radians from the x axis.
        sizes: [T, G, 3], the length, width and height.
        exists: [T, G], false before a body comes in at a door, and after it has gone out.
    """

    positions: np.ndarray
    headings: np.ndarray
    sizes: np.ndarray
    exists: np.ndarray

    @classmethod
    def on_ground(cls, x: np.ndarray, y: np.ndarray, headings: np.ndarray, sizes: np.ndarray) -> Self:
        """Returns bodies that always exist. `x` is [T, G], and the other arguments are broadcast to fit it."""
        return cls(
            positions=np.stack(np.broadcast_arrays(x, y, 0), axis=-1),
            headings=np.broadcast_to(headings, x.shape),
            sizes=np.broadcast_to(sizes, (*x.shape, 3)),
            exists=np.ones(x.shape, bool),
        )

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Returns the bodies of all the parts, in order."""
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts], axis=1) for name in vars(parts[0])})

    @property
    def count(self) -> int:
        """The number of bodies, G."""
        return int(self.exists.shape[1])

    def corners(self) -> np.ndarray:
        """Returns float32 [3, 8, T, G], the x, y and z of each body's corners."""
        along, across, up = np.indices((2, 2, 2), np.float32).reshape(3, 8, 1, 1)
        length, width, height = np.moveaxis(self.sizes, -1, 0).astype(np.float32)
        x, y, z = np.moveaxis(self.positions, -1, 0).astype(np.float32)
        forward = (along - 0.5) * length
        left = (across - 0.5) * width
        cos = np.cos(self.headings, dtype=np.float32)
        sin = np.sin(self.headings, dtype=np.float32)
        return np.stack([x + cos * forward - sin * left, y + sin * forward + cos * left, z + up * height])
