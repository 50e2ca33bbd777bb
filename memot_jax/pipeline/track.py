"""Tracking a whole video."""

import dataclasses
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from memot_jax.core.defaults import DEFAULT_MODEL, DeviceName
from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.threads import prefetch
from memot_jax.core.types import Frame, Tracks
from memot_jax.detectors.base import Detector
from memot_jax.io.benchmarks import RULES, rule_for
from memot_jax.io.classes import find_class, label_class_ids
from memot_jax.io.discovery import find_source
from memot_jax.io.source import Source
from memot_jax.models.protocol import InputType
from memot_jax.ops.products import Precision
from memot_jax.pipeline.summary import RunSummary
from memot_jax.postprocess.interpolation import check_gap, interpolate_gaps
from memot_jax.tracking.clock import Clock
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.tracking.tracker import Tracker, as_class_list, class_names_of
from memot_jax.weights.loading import load_for_tracking
from memot_jax.weights.trained import TrainedModel

_DETECTOR_THREADS = 2  # the device works on one image while the host resizes the next


def track_video(
    source: str | Path,
    model: str | Path | TrainedModel = DEFAULT_MODEL,
    *,
    fps: float | None = None,
    classes: Iterable[str | int] | None = None,
    detections: str | Path | None = None,
    detector: Detector | str | Path | None = None,
    precision: Precision | None = None,
    device: DeviceName | None = None,
    interpolate: float = 0.0,
) -> Iterator[tuple[Frame, Tracks]]:
    """Yields each frame of a source with its tracks.

    Args:
        source: a video, a camera, a stream, a folder of images, a sequence, or a detections file.
        model: as for `Tracker`.
        fps: a frame rate that replaces the one that the source states.
        classes: as for `Tracker`.
        detections: a file of boxes to track, in place of a detector's.
        detector: as for `Tracker`. A callable gets the frames in order, on a background thread.
        precision: as for `Tracker`.
        device: as for `Tracker`.
        interpolate: fills a track's gaps of up to this many seconds. The frames then come that much later.
    """
    check_gap(interpolate)
    video = find_source(source, fps, Path(detections).expanduser() if detections else None)
    trained = load_for_tracking(model, precision, device)
    tracker = tracker_for(video, trained, classes, detector=detector, precision=precision, device=device)
    if video.fps_is_assumed and video.has_images:
        warn_input(f"{video.name} states no frame rate, so {video.fps:g} fps is assumed; set it with fps=")
    return track_source(video, tracker, interpolate=interpolate)


def tracker_for(source: Source, model: TrainedModel, classes: Iterable[str | int] | None, **options: Any) -> Tracker:
    """Returns a new tracker with the frame rate and the classes that suit a source. `options` are `Tracker`'s."""
    file = source.detections
    wanted = as_class_list(classes)
    if not file:
        wanted = wanted or _labelled_classes(source, class_names_of(model, options.get("detector")))
        return Tracker(model, fps=source.fps, classes=wanted, **options)
    if model.model.input_type is not InputType.BOXES:
        raise InputError(f"this model tracks images, so it has no use for {file.path}")
    class_ids = [_class_id_in_file(name, source) for name in wanted] if wanted else None
    return Tracker(model, fps=source.fps / file.detector_frames.step, classes=class_ids, **options)


def track_source(
    source: Source,
    tracker: Tracker,
    with_images: bool = True,
    interpolate: float = 0.0,
    summary: RunSummary | None = None,
) -> Generator[tuple[Frame, Tracks]]:
    """Runs a new tracker over a source, and yields each frame with its tracks.

    Args:
        source: the frames or detections.
        tracker: one that `tracker_for` made for this source.
        with_images: whether the yielded frames keep their images.
        interpolate: the longest gap to fill, in seconds.
        summary: if given, it counts the detections and the tracks.
    """

    tracker.clock = Clock(is_in_seconds=True)

    def track_online() -> Generator[tuple[Frame, Tracks]]:
        for frame, inputs in frame_inputs(source, tracker, with_images):
            tracks = tracker.update(image=inputs, timestamp=frame.time) if inputs else Tracks.empty()
            if summary and inputs:
                summary.add(inputs, tracks)
            drop_image = frame.image is not None and not with_images
            yield (dataclasses.replace(frame, image=None) if drop_image else frame), tracks

    return interpolate_gaps(track_online(), interpolate) if interpolate else track_online()


def frame_inputs(
    source: Source, tracker: Tracker, with_images: bool = True
) -> Iterator[tuple[Frame, ModelInputs | None]]:
    """Yields each frame with the model's inputs for it, which are None for a frame that a detections file skips."""
    file = source.detections

    def inputs_of(frame: Frame) -> ModelInputs | None:
        if not file:
            return tracker.see(np.asarray(frame.image))
        return ModelInputs(file.at(frame.number).arrays()) if frame.number in file.detector_frames else None

    frames = source.frames(with_images)
    if not file:
        threads = _DETECTOR_THREADS if tracker.preprocessor.is_thread_safe else 1
        pairs = prefetch(frames, inputs_of, threads, source.interrupt)
    elif with_images and source.has_images:
        pairs = ((frame, inputs_of(frame)) for frame, _ in prefetch(frames, lambda _: None, 1, source.interrupt))
    else:
        pairs = ((frame, inputs_of(frame)) for frame in frames)

    first_size = None
    for frame, inputs in pairs:
        first_size = first_size or frame.size
        if inputs and tracker.takes_boxes and first_size and frame.size and frame.size != first_size:
            warn_input(f"{source.name}: the resolution changes; each frame's boxes are in that frame's own pixels")
            inputs = _rescaled(inputs, frame.size, first_size)
        yield frame, inputs


def result_class_ids(source: Source, tracker: Tracker) -> np.ndarray | None:
    """Returns the id that each of the tracker's classes gets in a results file, or None if its own ids are kept."""
    return None if source.detections else label_class_ids(tracker.class_names, source.class_names)


def _rescaled(inputs: ModelInputs, size: tuple[int, int], first_size: tuple[int, int]) -> ModelInputs:
    """Returns detections in the first frame's pixels, so that tracks carry on when a video's resolution changes."""
    scale = np.tile(np.divide(size, first_size, dtype=np.float32), 2)
    return ModelInputs(inputs.inputs | {"boxes": inputs.inputs["boxes"] / scale}, scale)


def _class_id_in_file(name: str | int, source: Source) -> int:
    if not isinstance(name, str) or name.isdecimal():
        return int(name)
    index = find_class(name, source.class_names)
    if index is None:
        assert source.detections
        class_ids = ", ".join(map(str, np.unique(source.detections.table.classes)))
        advice = f"choose among its class numbers, {class_ids}"
        raise InputError(f"{source.detections.path} has no names such as {name!r}: {advice}")
    return index + 1  # labels.txt counts from 1


def _labelled_classes(source: Source, known_names: tuple[str, ...]) -> list[str | int] | None:
    """Returns the classes to track by default: people in MOTChallenge's videos, else those of labels.txt, else all."""
    names = source.class_names if rule_for(source.name) == RULES["plain"] else ("person",)
    class_ids = {name: find_class(name, known_names) for name in names}
    known: list[str | int] = [class_id for class_id in class_ids.values() if class_id is not None]
    unknown = [name for name, class_id in class_ids.items() if class_id is None]
    if known and unknown:
        warn_input(f"{source.name}: the model does not know the labels' {', '.join(unknown)}")
    return known or None
