"""Tracking a whole video."""

from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.benchmarks import RULES, rule_for
from data_pipelines.errors import InputError
from data_pipelines.sources import Frame, Source, find_sources
from memot_jax.ops.products import Precision
from memot_jax.tracking.overlap import ahead
from memot_jax.tracking.tracker import Tracker, Tracks
from memot_jax.weights.loading import DEFAULT_MODEL, load
from memot_jax.weights.trained import TrainedModel

_SEEING_THREADS = 2  # with two pictures in hand, the device works on one while the host scales the other


def track_video(
    source: str | Path,
    model: str | Path | TrainedModel = DEFAULT_MODEL,
    *,
    fps: float | None = None,
    classes: Iterable[str | int] | None = None,
    detections: str | Path | None = None,
    detector: str | Path | None = None,
    precision: Precision | None = None,
) -> Iterator[tuple[Frame, Tracks]]:
    """Each frame of a video, an image folder or a sequence, with its tracks.

    `fps` replaces the rate that the source states. `detections` is a file of boxes to track, in place of the built-in
    detector's. `model`, `classes`, `detector` and `precision` are `Tracker`'s.
    """
    sources = find_sources(Path(source).expanduser(), fps, Path(detections).expanduser() if detections else None)
    if len(sources) > 1:
        raise InputError(f"{source} holds {len(sources)} sequences; track_video takes one at a time")
    trained = model if isinstance(model, TrainedModel) else load(model)
    return track_source(sources[0], tracker_for(sources[0], trained, classes, detector=detector, precision=precision))


def tracker_for(source: Source, model: TrainedModel, classes: Iterable[str | int] | None, **options: Any) -> Tracker:
    """A tracker that suits a source. MOTChallenge's videos, known by name, ask for people alone."""
    found, takes_boxes = source.detections, model.model.image_size is None
    wanted = None if classes is None else [classes] if isinstance(classes, str | int) else list(classes)
    if found and not takes_boxes:
        raise InputError(f"this model tracks pictures, so it has no use for {found.path}")
    if found and wanted and (names := [name for name in wanted if isinstance(name, str)]):
        there = ", ".join(map(str, np.unique(found.table.classes)))
        raise InputError(f"{found.path} has no names such as {names[0]!r}: choose among its class numbers, {there}")
    if not found and takes_boxes and wanted is None and rule_for(source.name) != RULES["plain"]:
        wanted = ["person"]
    return Tracker(model, fps=source.fps / (found.looked_at.step if found else 1), classes=wanted, **options)


def track_source(source: Source, tracker: Tracker, pictures: bool = True) -> Generator[tuple[Frame, Tracks]]:
    """Run a tracker over a source, from an empty memory. A frame that its detections file skips has no tracks."""
    tracker.reset()
    found, frames = source.detections, source.frames(pictures)
    if not found:
        for frame, sight in ahead(frames, lambda frame: tracker.see(np.asarray(frame.image)), _SEEING_THREADS):
            yield frame, tracker.update(image=sight, timestamp=frame.time)
        return
    if pictures and source.has_pictures:
        frames = (frame for frame, _ in ahead(frames, lambda _: None, 1))
    for frame in frames:
        looked = frame.number in found.looked_at
        yield frame, tracker.update(*found.at(frame.number), timestamp=frame.time) if looked else Tracks.none()
