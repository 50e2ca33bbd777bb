"""Benchmarks of tracking through `Tracker`. They use no frames that scores are reported on."""

import dataclasses
import functools
import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import supervision
import trackers

import memot_jax
from experiments.speed.timing import Row, format_duration, speedup_row, time_interleaved, time_once
from memot_jax.appearance.histograms import colour_histograms
from memot_jax.core.types import Tracks
from memot_jax.evaluation import evaluate
from memot_jax.io.benchmarks import rule_for
from memot_jax.io.images import read_image
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.ops.products import Precision

type Update = Callable[[np.ndarray, np.ndarray], Any]  # tracks one frame's boxes and scores


class Clip(NamedTuple):
    """Some frames of a sequence, whose folder is relative to the data's root."""

    folder: str
    frames: range


_FEW_PEOPLE = Clip("MOT17/train/MOT17-09-FRCNN", range(1, 262))
_CLIPS = (
    _FEW_PEOPLE,
    Clip("MOT17/train/MOT17-04-FRCNN", range(1, 300)),
    Clip("MOT20/train/MOT20-05", range(1001, 1200)),
)
_SCORE = 0.9  # of a label that serves as a detection
_MIN_IDF1 = 90  # Below this, a tracker is not doing the work that is being timed.
_UPDATE_ROUNDS = 5
_CAMERAS = 16
_CAMERA_STEPS = 200
_APPEARANCE_CLIPS = (
    Clip("MOT17/train/MOT17-04-FRCNN", range(1, 201)),
    Clip("MOT17/train/MOT17-11-FRCNN", range(1, 201)),
)
_APPEARANCE_BOXES = 20
_WAYS_TO_UPDATE: dict[str, Callable[[memot_jax.Tracker, np.ndarray, np.ndarray], Tracks]] = {
    "boxes alone": lambda tracker, boxes, _: tracker.update(boxes),
    "appearance": lambda tracker, boxes, image: tracker.update(boxes, features=colour_histograms(image, boxes)),
    "appearance and camera motion": lambda tracker, boxes, image: tracker.update(boxes, image=image),
}
_FPS = 30
_PRECISION_STRIDE = 3


def update(root: Path) -> Iterator[Row]:
    """Times `Tracker.update` against ByteTrack at three crowd sizes, with the labels as detections."""
    starters = {"ours": _start_ours, "ByteTrack": _start_bytetrack}
    for clip in _CLIPS:
        labels = _read_pedestrians(root, clip)
        boxes = {frame: labels.between(frame, frame).boxes.astype(np.float32) for frame in clip.frames}
        times: dict[str, list[float]] = {name: [] for name in starters}
        for _ in range(_UPDATE_ROUNDS):
            for name, start_tracker in starters.items():
                tracks, seconds = _time_updates(start_tracker(), boxes)
                assert evaluate([(clip.folder, labels, _results_table(tracks))]).combined["IDF1"] > _MIN_IDF1
                times[name] += seconds
        medians = {name: statistics.median(seconds) for name, seconds in times.items()}
        yield speedup_row(f"`Tracker.update`, {len(labels) / len(clip.frames):.0f} objects", medians, "ByteTrack")


def cameras(root: Path) -> Iterator[Row]:
    """Times `Cameras.update` on a batch of streams, against a `Tracker` for each stream."""
    labels = _read_pedestrians(root, _FEW_PEOPLE)
    frames = [{"boxes": labels.between(frame, frame).boxes} for frame in _FEW_PEOPLE.frames]
    # Each camera sees the same clip, one frame ahead of the camera before it.
    batches = [frames[step : step + _CAMERAS] for step in range(_CAMERA_STEPS)]

    def run_batched() -> list[list[int]]:
        batched = memot_jax.Cameras(_CAMERAS)
        for batch in batches:
            outputs = batched.update(batch)
        return [tracks.ids.tolist() for tracks in outputs]

    def run_separately() -> list[list[int]]:
        separate = [memot_jax.Tracker() for _ in range(_CAMERAS)]
        for batch in batches:
            outputs = [tracker.update(frame["boxes"]) for tracker, frame in zip(separate, batch, strict=True)]
        return [tracks.ids.tolist() for tracks in outputs]

    assert run_batched() == run_separately()
    baseline = f"{_CAMERAS} trackers"
    times = time_interleaved({"ours": run_batched, baseline: run_separately}, rounds=3)
    per_step = {name: seconds / _CAMERA_STEPS for name, seconds in times.items()}
    yield speedup_row(f"`Cameras.update`, {_CAMERAS} streams", per_step, baseline)


def appearance(root: Path) -> Iterator[Row]:
    """Measures what a 1080p image adds to `Tracker.update` on up to 20 people, under a still and a moving camera."""
    for clip in _APPEARANCE_CLIPS:
        labels = _read_pedestrians(root, clip)
        files = Sequence.from_folder(root / clip.folder).images()
        images = [np.asarray(read_image(files[frame - 1])) for frame in clip.frames]
        all_boxes = [labels.between(frame, frame).boxes[:_APPEARANCE_BOXES] for frame in clip.frames]
        times: dict[str, list[float]] = {name: [] for name in _WAYS_TO_UPDATE}
        for _, (name, update_tracker) in itertools.product(range(_UPDATE_ROUNDS), _WAYS_TO_UPDATE.items()):
            tracker = memot_jax.Tracker()
            for boxes, image in zip(all_boxes, images, strict=True):
                times[name].append(time_once(functools.partial(update_tracker, tracker, boxes, image)))
        baseline = statistics.median(times.pop("boxes alone"))
        count = np.mean([len(boxes) for boxes in all_boxes])
        measured = f"{Path(clip.folder).name}, {count:.0f} boxes, which alone take {format_duration(baseline)}"
        for name, seconds in times.items():
            yield Row(f"The time added by {name}", measured, format_duration(statistics.median(seconds) - baseline))


def precision(root: Path) -> Iterator[Row]:
    """Measures how bfloat16 in the built-in detector changes HOTA, on every third frame of MOT17's first halves."""
    sequences = [Sequence.from_folder(folder) for folder in sorted(root.glob("MOT17/train/MOT17-[01][1249]-FRCNN"))]
    hota = {}
    for name in get_args(Precision):
        hota[name] = evaluate(_track_first_half(sequence, name) for sequence in sequences).combined["HOTA"]
    measured = ", ".join(f"{name} {score:.2f}" for name, score in hota.items())
    yield Row("The change in HOTA with bfloat16", measured, f"{hota['bfloat16'] - hota['float32']:+.2f}")


def _track_first_half(sequence: Sequence, detector_precision: Precision) -> tuple[str, Table, Table]:
    """Returns a sequence's name, labels and results, as `evaluate` takes them."""
    files = sequence.images()
    frames = range(1, len(files) // 2 + 1, _PRECISION_STRIDE)
    tracker = memot_jax.Tracker(fps=_FPS / _PRECISION_STRIDE, classes=["person"], precision=detector_precision)
    tracks = {frame: tracker.update(image=np.asarray(read_image(files[frame - 1]))) for frame in frames}
    labels = sequence.labels()
    return sequence.name, labels[np.isin(labels.frames, frames)], _results_table(tracks)


def _read_pedestrians(root: Path, clip: Clip) -> Table:
    sequence = Sequence.from_folder(root / clip.folder)
    labels = sequence.labels().between(clip.frames[0], clip.frames[-1])
    return labels[rule_for(sequence.name).targets(labels)]


def _start_ours() -> Update:
    return memot_jax.Tracker().update


def _start_bytetrack() -> Update:
    tracker = trackers.ByteTrackTracker()
    return lambda boxes, scores: tracker.update(supervision.Detections(boxes, confidence=scores))


def _time_updates(
    update_tracker: Update, boxes_by_frame: Mapping[int, np.ndarray]
) -> tuple[dict[int, Tracks], list[float]]:
    """Returns the tracks by frame, and the seconds that each update took."""
    outputs = {}
    seconds = []
    for frame, boxes in boxes_by_frame.items():
        scores = np.full(len(boxes), _SCORE, np.float32)
        start = time.perf_counter()
        outputs[frame] = update_tracker(boxes, scores)
        seconds.append(time.perf_counter() - start)
    return {frame: _as_tracks(output) for frame, output in outputs.items()}, seconds


def _as_tracks(output: Any) -> Tracks:
    """Converts ByteTrack's output to `Tracks`. Ours is returned as it is."""
    if isinstance(output, Tracks):
        return output
    confirmed = output[output.tracker_id >= 0]
    unused = np.zeros(len(confirmed), int)
    return Tracks(confirmed.tracker_id, confirmed.xyxy, confirmed.confidence, classes=unused, rows=unused)


def _results_table(tracks_by_frame: Mapping[int, Tracks]) -> Table:
    results = Table.from_tracks(tracks_by_frame.items())
    return dataclasses.replace(results, classes=np.full(len(results), NO_CLASS))
