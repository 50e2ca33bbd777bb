"""Tracking a whole video."""

from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from memot_jax.core.defaults import DEFAULT_MODEL
from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.threads import prefetch
from memot_jax.core.types import Frame, Tracks
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.io.benchmarks import RULES, rule_for
from memot_jax.io.classes import find_class, label_numbers
from memot_jax.io.sources import Source, find_source
from memot_jax.models.protocol import InputType
from memot_jax.ops.products import Precision
from memot_jax.pipeline.summary import Tally
from memot_jax.postprocess.interpolation import check_gap, interpolated
from memot_jax.tracking.tracker import Tracker
from memot_jax.weights.loading import load
from memot_jax.weights.trained import TrainedModel

Call = dict[str, Any]  # the arguments of `Tracker.update`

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
    interpolate: float = 0.0,
) -> Iterator[tuple[Frame, Tracks]]:
    """Each frame of a video, a camera, a stream, an image folder or a sequence, with its tracks.

    `fps` replaces the rate that the source states. `detections` is a file of boxes to track, in place of the built-in
    detector's. `interpolate` fills gaps of up to so many seconds, and the frames come that much later. `model`,
    `classes`, `detector` and `precision` are `Tracker`'s.
    """
    check_gap(interpolate)
    found = find_source(source, fps, Path(detections).expanduser() if detections else None)
    trained = model if isinstance(model, TrainedModel) else load(model)
    tracker = tracker_for(found, trained, classes, detector=detector, precision=precision)
    return track_source(found, tracker, interpolate=interpolate)


def tracker_for(source: Source, model: TrainedModel, classes: Iterable[str | int] | None, **options: Any) -> Tracker:
    """A tracker that suits a source."""
    found = source.detections
    if found and model.model.input_type is not InputType.BOXES:
        raise InputError(f"this model tracks pictures, so it has no use for {found.path}")
    wanted = [classes] if isinstance(classes, str | int) else classes
    if found and wanted is not None:
        wanted = [_class_in_file(name, source) for name in wanted]
    if not found and wanted is None:
        wanted = _labelled_classes(source, model.model.classes or COCO_CLASSES)
    return Tracker(model, fps=source.fps / (found.detector_frames.step if found else 1), classes=wanted, **options)


def class_numbers(source: Source, tracker: Tracker) -> np.ndarray | None:
    """The number that each of the tracker's classes has in a results file; None if the detections bring their own."""
    return None if source.detections else label_numbers(tracker.class_names, source.class_names)


def calls(source: Source, tracker: Tracker, pictures: bool = True) -> Iterator[tuple[Frame, Call | None]]:
    """Each frame, with what `update` is to be given; None if its detections file skips it."""
    found, frames = source.detections, source.frames(pictures)
    if not found:
        for frame, sight in prefetch(frames, lambda frame: tracker.see(np.asarray(frame.image)), _SEEING_THREADS):
            yield frame, {"image": sight, "timestamp": frame.time}
        return
    if pictures and source.has_images:
        frames = (frame for frame, _ in prefetch(frames, lambda _: None, 1))
    for frame in frames:
        call = found.at(frame.number).arrays()
        yield frame, dict(call, timestamp=frame.time) if frame.number in found.detector_frames else None


def track_source(
    source: Source, tracker: Tracker, pictures: bool = True, interpolate: float = 0.0, tally: Tally | None = None
) -> Generator[tuple[Frame, Tracks]]:
    """Run a tracker over a source, from an empty memory. Without `pictures`, the frames come without theirs."""

    def online() -> Generator[tuple[Frame, Tracks]]:
        tracker.reset()
        for frame, call in calls(source, tracker, pictures):
            tracks = tracker.update(**call) if call else Tracks.empty()
            if tally and call:
                tally.saw(call)
                tally.found(tracks)
            yield frame if pictures or frame.image is None else Frame(frame.number, frame.time, None), tracks

    return interpolated(online(), interpolate) if interpolate else online()


def _class_in_file(name: str | int, source: Source) -> int:
    if not isinstance(name, str) or name.isdecimal():
        return int(name)
    if (place := find_class(name, source.class_names)) is None:
        assert source.detections
        path, there = source.detections.path, ", ".join(map(str, np.unique(source.detections.table.classes)))
        raise InputError(f"{path} has no names such as {name!r}: choose among its class numbers, {there}")
    return place + 1


def _labelled_classes(source: Source, known: tuple[str, ...]) -> list[str | int] | None:
    """People on MOTChallenge's videos, which are known by name; else the classes of labels.txt; else all."""
    names = source.class_names if rule_for(source.name) == RULES["plain"] else ("person",)
    places = {name: find_class(name, known) for name in names}
    shared: list[str | int] = [place for place in places.values() if place is not None]
    if shared and (unknown := [name for name, place in places.items() if place is None]):
        warn_input(f"{source.name}: the model does not know the labels' {', '.join(unknown)}")
    return shared or None
