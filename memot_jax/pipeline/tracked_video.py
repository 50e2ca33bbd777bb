"""What `track_video` returns."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from memot_jax.core.types import Frame, Tracks


class ResultClasses(NamedTuple):
    """The classes as they are in result files.

    Attributes:
        ids: the id of each of the tracker's classes, or None if its own ids are kept.
        names: the name of every id that may occur, or "" for one that has no name.
    """

    ids: np.ndarray | None
    names: dict[int, str]


class TrackedVideo(Generator[tuple[Frame, Tracks]]):
    """A generator of each frame with its tracks, which also knows their classes' names, for `to_dataframe`."""

    def __init__(self, frames: Generator[tuple[Frame, Tracks]], classes: ResultClasses) -> None:
        self._frames = frames
        self.classes = classes

    def send(self, value: None) -> tuple[Frame, Tracks]:
        """Returns the next frame with its tracks."""
        return self._frames.send(value)

    def throw(self, *error: Any) -> tuple[Frame, Tracks]:
        """Raises an error where the tracking has paused, which is how `close` ends it."""
        return self._frames.throw(*error)
