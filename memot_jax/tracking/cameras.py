"""Tracking many videos at once."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from memot_jax.core.defaults import DEFAULT_MODEL
from memot_jax.core.errors import InputError
from memot_jax.detectors.base import open_detector
from memot_jax.tracking.tracker import Tracker, update_batch
from memot_jax.weights.trained import TrainedModel


class Cameras:
    """Tracks independent streams as one batch. Each gets the tracks that a `Tracker` of its own would give.

    `cameras[i]` is stream i's `Tracker`. Use it to reset, save or restore that stream, or to set its `fps`.

    Args:
        count: the number of streams.
        model: as for `Tracker`.
        options: `Tracker`'s other arguments.
    """

    def __init__(self, count: int, model: str | Path | TrainedModel = DEFAULT_MODEL, **options: Any) -> None:
        if count < 1:
            raise InputError(f"there must be at least one camera, not {count}")
        options["detector"] = open_detector(options.get("detector"), options.get("device"))
        first = Tracker(model, **options)
        self._trackers = [first, *(Tracker(first.model, **options) for _ in range(count - 1))]

    def __len__(self) -> int:
        return len(self._trackers)

    def __getitem__(self, camera: int) -> Tracker:
        return self._trackers[camera]

    def update(self, frames: Iterable[Mapping[str, Any] | None]) -> list[Any]:
        """Tracks each stream's next frame. If one frame is refused, no stream advances.

        Args:
            frames: for each camera, the keyword arguments of `Tracker.update`, or None if it has no new frame.

        Returns:
            For each camera, what `Tracker.update` would return, or None.
        """
        calls = list(frames)
        if len(calls) != len(self) or not all(call is None or isinstance(call, Mapping) for call in calls):
            example = '{"boxes": ...}'
            raise InputError(f"update takes {len(self)} items: for each camera None, or a dict such as {example}")
        return update_batch(self._trackers, calls)
