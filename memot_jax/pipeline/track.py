"""Tracking a whole video."""

import dataclasses
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from memot_jax.core.defaults import DEFAULT_MODEL, DetectFps, DeviceName
from memot_jax.core.errors import InputError, list_names, warn_input
from memot_jax.core.limits import check_detect_fps
from memot_jax.core.types import Frame, Tracks
from memot_jax.detectors.base import Detector, open_detector
from memot_jax.io.benchmarks import is_people_benchmark, scored_class_names
from memot_jax.io.classes import NO_CLASS, find_class, label_class_ids
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.discovery import find_source
from memot_jax.io.read_options import InputFormat, ReadOptions
from memot_jax.io.source import Source
from memot_jax.models.protocol import InputType
from memot_jax.ops.products import Precision
from memot_jax.pipeline.inputs import FrameReader
from memot_jax.pipeline.live import track_live
from memot_jax.pipeline.schedule import make_schedule
from memot_jax.pipeline.summary import RunSummary
from memot_jax.pipeline.tracked_video import ResultClasses, TrackedVideo
from memot_jax.postprocess.interpolation import check_gap, interpolate_gaps
from memot_jax.postprocess.skipped_frames import Keyframe, fill_skipped_frames
from memot_jax.tracking.clock import Clock
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.tracking.tracker import Tracker, as_class_list, class_names_of
from memot_jax.weights.loading import load_for_tracking
from memot_jax.weights.trained import TrainedModel


def track_video(
    source: str | Path,
    model: str | Path | TrainedModel = DEFAULT_MODEL,
    *,
    fps: float | None = None,
    classes: Iterable[str | int] | None = None,
    detections: str | Path | None = None,
    detector: Detector | str | Path | None = None,
    detect_fps: DetectFps | None = None,
    appearance: bool = True,
    precision: Precision | None = None,
    device: DeviceName | None = None,
    interpolate: float = 0.0,
    input_format: InputFormat | None = None,
    checks: bool = True,
) -> TrackedVideo:
    """Yields each frame of a source with its tracks.

    Args:
        source: a video, a camera, a stream, a folder of images, a sequence, or a detections file.
        model: as for `Tracker`.
        fps: a frame rate that replaces the one that the source states.
        classes: as for `Tracker`.
        detections: a file of boxes to track, in place of a detector's.
        detector: as for `Tracker`. A callable gets the frames that are due, in order, on a background thread.
        detect_fps: how many times a second the detector runs. "all" is on every frame, and "auto" is about 7.5 times,
            or more while objects move fast. Every frame gets tracks. The default is "auto", except for a detections
            file, and for a MeMOT that is not told the time between frames.
        appearance: as for `Tracker`.
        precision: as for `Tracker`.
        device: as for `Tracker`.
        interpolate: fills a track's gaps of up to this many seconds. The frames then come that much later.
        input_format: what a file of detections holds, where it cannot say so itself.
        checks: whether to run those checks of that file that rest on a guess.
    """
    check_gap(interpolate)
    check_detect_fps(detect_fps)
    read_options = ReadOptions(input_format, checks, flag="input_format=")
    video = find_source(source, fps, Path(detections).expanduser() if detections else None, read_options)
    trained = load_for_tracking(model, precision, device)
    options = {"appearance": appearance, "precision": precision, "device": device}
    tracker = tracker_for(video, trained, classes, detector=open_detector(detector, device), **options)
    if video.fps_is_assumed and video.has_images:
        warn_input(f"{video.name} states no frame rate, so {video.fps:g} fps is assumed; set it with fps=")
    frames = track_source(video, tracker, interpolate=interpolate, detect_fps=detect_fps)
    return TrackedVideo(frames, result_classes(video, tracker))


def tracker_for(source: Source, model: TrainedModel, classes: Iterable[str | int] | None, **options: Any) -> Tracker:
    """Returns a new tracker with the frame rate and the classes that suit a source. `options` are `Tracker`'s."""
    file = source.detections
    wanted = as_class_list(classes)
    if not file:
        wanted = wanted or _labelled_classes(source, class_names_of(model, options.get("detector")))
        return Tracker(model, fps=source.fps, classes=wanted, **options)
    if model.model.input_type is not InputType.BOXES:
        raise InputError(f"this model tracks images, so it has no use for {file.path}")
    class_ids = [_class_id_in_file(name, file) for name in wanted] if wanted else _people_in_file(source)
    return Tracker(model, fps=source.fps / file.detector_frames.step, classes=class_ids, **options)


def track_source(
    source: Source,
    tracker: Tracker,
    with_images: bool = True,
    interpolate: float = 0.0,
    summary: RunSummary | None = None,
    detect_fps: DetectFps | None = None,
) -> Generator[tuple[Frame, Tracks]]:
    """Runs a new tracker over a source, and yields each frame with its tracks.

    Args:
        source: the frames or detections.
        tracker: one that `tracker_for` made for this source.
        with_images: whether the yielded frames keep their images.
        interpolate: the longest gap to fill, in seconds.
        summary: if given, it counts the detections and the tracks.
        detect_fps: as for `track_video`.
    """
    tracker.clock = Clock(is_in_seconds=True)
    reader = FrameReader(source, tracker)
    detect_fps = choose_detect_fps(detect_fps, source, tracker)
    schedule = make_schedule(detect_fps, source.fps)

    def update(frame: Frame, inputs: ModelInputs) -> Tracks:
        tracks = tracker.update(image=inputs, timestamp=frame.time)
        if summary:
            summary.add(inputs, tracks)
        return tracks

    def detect_and_update(frame: Frame) -> Tracks:
        return update(frame, reader.accept(frame, reader.inputs_of(frame), schedule))

    def keyframes() -> Generator[Keyframe]:
        skipped: list[Frame] = []
        for frame, inputs in reader.scheduled_inputs(schedule, with_images):
            if inputs:
                yield Keyframe(frame, update(frame, inputs), skipped, tracker.were_tentative())
                skipped = []
            elif tracker.clock.time is None:  # a detections file may start late, and end early
                yield Keyframe.empty(frame)
            else:
                skipped.append(frame)
        yield from map(Keyframe.empty, skipped)

    def tracked_frames() -> Generator[tuple[Frame, Tracks]]:
        if source.is_real_time and not source.detections:
            return track_live(source, schedule, detect_and_update)
        if detect_fps != "all":
            return fill_skipped_frames(keyframes())
        # The frames that a detections file itself skips are left empty.
        all_inputs = reader.scheduled_inputs(schedule, with_images)
        return ((frame, update(frame, inputs) if inputs else Tracks.empty()) for frame, inputs in all_inputs)

    def online() -> Generator[tuple[Frame, Tracks]]:
        for frame, tracks in tracked_frames():
            yield (frame if with_images or not source.has_images else dataclasses.replace(frame, image=None)), tracks

    return interpolate_gaps(online(), interpolate) if interpolate else online()


def choose_detect_fps(asked: DetectFps | None, source: Source, tracker: Tracker) -> DetectFps:
    """Returns the detector's rate. By default, frames are skipped only where that saves a detector's time."""
    if asked is None:
        asked = "all" if source.detections else "auto"
    model = tracker.model.model
    can_skip_frames = tracker.takes_boxes or "elapsed" in model.input_shapes(max_detections=0, feature_size=0)
    return "all" if asked == "auto" and not can_skip_frames else asked


def result_class_ids(source: Source, tracker: Tracker) -> np.ndarray | None:
    """Returns the id that each of the tracker's classes gets in a results file, or None if its own ids are kept."""
    return None if source.detections else label_class_ids(tracker.class_names, _label_names(source))


def result_classes(source: Source, tracker: Tracker) -> ResultClasses:
    """Returns the classes' ids and names in result files. A name from the labels is preferred to the model's."""
    label_names = dict(enumerate(_label_names(source), 1))
    ids = result_class_ids(source, tracker)
    if file := source.detections:
        file_ids = np.unique(file.table.classes).tolist()
        if file_ids == [NO_CLASS]:  # If only one class is labelled, these boxes are of that class.
            only_name = label_names[1] if len(label_names) == 1 else ""
            return ResultClasses(None, {NO_CLASS: file.class_names.get(NO_CLASS, only_name)})
        return ResultClasses(None, dict.fromkeys(file_ids, "") | file.class_names)

    assert ids is not None
    names = dict(zip(ids.tolist(), tracker.class_names, strict=False)) or {NO_CLASS: ""}
    if all(find_class(name, _label_names(source)) is None for name in tracker.class_names):
        return ResultClasses(ids, names)
    tracked_ids = ids[list(tracker.class_ids)] if tracker.class_ids else ids
    return ResultClasses(ids, {class_id: names[class_id] for class_id in tracked_ids.tolist()} | label_names)


def _label_names(source: Source) -> tuple[str, ...]:
    return scored_class_names(source.name, source.class_names)


def _class_id_in_file(name: str | int, file: DetectionFile) -> int:
    index = find_class(name, list(file.class_names.values())) if isinstance(name, str) else None
    if index is not None:
        return list(file.class_names)[index]
    if not isinstance(name, str) or name.isdecimal():
        return file.new_class_ids.get(int(name), int(name))
    if file.class_names:
        raise InputError(f"{file.path} has no class {name!r}: choose among {list_names([*file.class_names.values()])}")
    class_ids = ", ".join(map(str, np.unique(file.table.classes)))
    raise InputError(f"{file.path} has no names such as {name!r}: choose among its class numbers, {class_ids}")


def _people_in_file(source: Source) -> list[int] | None:
    """Returns the class of people in the detections of a benchmark that scores only them, if the file names it."""
    assert source.detections
    names = source.detections.class_names
    index = find_class("person", list(names.values())) if is_people_benchmark(source.name) else None
    return None if index is None or NO_CLASS in source.detections.table.classes else [list(names)[index]]


def _labelled_classes(source: Source, known_names: tuple[str, ...]) -> list[str | int] | None:
    """Returns the classes to track by default: those of labels.txt, or people in a benchmark of them, else all."""
    class_ids = {name: find_class(name, known_names) for name in _label_names(source)}
    known: list[str | int] = [class_id for class_id in class_ids.values() if class_id is not None]
    unknown = [name for name, class_id in class_ids.items() if class_id is None]
    if known and unknown:
        warn_input(f"{source.name}: the model does not know the labels' {', '.join(unknown)}")
    return known or None
