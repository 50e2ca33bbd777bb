"""Tracking many videos at once."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, overload

from memot_jax.core.defaults import DEFAULT_MODEL
from memot_jax.core.errors import InputError, list_names
from memot_jax.detectors.base import open_detector
from memot_jax.tracking.tracker import Tracker, update_batch
from memot_jax.weights.trained import TrainedModel

type Name = int | str  # of a camera
type Arguments = Mapping[str, Any] | None  # of `Tracker.update`, or None for a camera that has no new frame


class Cameras:
    """Tracks independent streams as one batch. Each gets the tracks that a `Tracker` of its own would give.

    A camera has a number or a name, which it keeps while others are added and removed. `cameras[name]` is its
    `Tracker`. Use that to reset, save or restore the stream, or to set its `fps`.

    Args:
        count: the number of cameras to start with. They are numbered from 0.
        model: as for `Tracker`.
        options: `Tracker`'s other arguments.
    """

    def __init__(self, count: int = 0, model: str | Path | TrainedModel = DEFAULT_MODEL, **options: Any) -> None:
        if count < 0:
            raise InputError(f"there cannot be {count} cameras")
        detector = open_detector(options.get("detector"), options.get("device"))
        self._options: dict[str, Any] = options | {"detector": detector}
        self._model = Tracker(model, **self._options).model  # This checks the options even if there is no camera yet.
        self._trackers: dict[Name, Tracker] = {}
        self._next_number = 0
        for _ in range(count):
            self.add()

    def __len__(self) -> int:
        return len(self._trackers)

    def __iter__(self) -> Iterator[Tracker]:
        return iter(list(self._trackers.values()))

    def __contains__(self, name: object) -> bool:
        return name in self._trackers

    def __getitem__(self, name: Name) -> Tracker:
        if isinstance(name, int) and name < 0:  # As in a list, -1 is the last camera.
            return list(self)[name]
        self._check_exist([name])
        return self._trackers[name]

    @property
    def names(self) -> list[Name]:
        """The cameras' numbers or names, in the order in which they were added."""
        return list(self._trackers)

    def add(
        self, name: Name | None = None, *, fps: float | None = None, classes: Iterable[str | int] | None = None
    ) -> Name:
        """Adds a camera that has no tracks yet, and returns its name.

        Args:
            name: a name or number that no other camera has. By default it is a number that none has ever had.
            fps: its frame rate, if that is not the one that `Cameras` was given.
            classes: the classes that it tracks, if those are not the ones that `Cameras` was given.
        """
        if name is None:
            name = self._next_number
        if name in self._trackers:
            raise InputError(f"there is already a camera {name!r}")
        options = dict(self._options)
        if fps is not None:
            options |= {"fps": fps, "frame_rate": None}
        if classes is not None:
            options["classes"] = classes
        self._trackers[name] = Tracker(self._model, **options)
        if isinstance(name, int):
            self._next_number = max(self._next_number, name + 1)
        return name

    def remove(self, name: Name) -> Tracker:
        """Removes a camera, and returns its `Tracker`, which can be saved or go on by itself."""
        self._check_exist([name])
        return self._trackers.pop(name)

    @overload
    def update(self, frames: Mapping[Any, Arguments]) -> dict[Name, Any]: ...

    @overload
    def update(self, frames: Iterable[Arguments]) -> list[Any]: ...

    def update(self, frames: Any) -> Any:
        """Tracks each stream's next frame. If one frame is refused, no stream advances.

        Args:
            frames: for each camera, the keyword arguments of `Tracker.update`, or None if it has no new frame. It is a
                list in the order of `names`, or a dict by name, which may leave cameras out.

        Returns:
            For each item of `frames`, what `Tracker.update` would return, or None. A dict gives a dict.
        """
        if isinstance(frames, Mapping):
            self._check_exist(frames)
            tracks = self._update_by_name(frames)
            return {name: tracks[name] for name in frames}
        calls = list(frames)
        if len(calls) != len(self):
            raise InputError(f"update takes {len(self)} items, one for each camera, or a dict by the cameras' names")
        return list(self._update_by_name(dict(zip(self.names, calls, strict=True))).values())

    def _update_by_name(self, frames: Mapping[Name, Arguments]) -> dict[Name, Any]:
        for name, call in frames.items():
            if not (call is None or isinstance(call, Mapping)):
                raise InputError(f'camera {name}: its frame is None, or a dict such as {{"boxes": ...}}')
        return update_batch(self._trackers, frames)

    def _check_exist(self, names: Iterable[Name]) -> None:
        if unknown := [name for name in names if name not in self]:
            known = list_names([repr(name) for name in self.names]) or "none"
            raise InputError(f"there is no camera {unknown[0]!r}; the cameras are: {known}")
