"""Tracking, through `Tracker` and through the command. Only frames that models may train on are used."""

import functools
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import supervision
import trackers

import memot_jax
from experiments.speed.timing import Row, duration, race, ratio, seconds
from memot_jax.cli import main as memot
from memot_jax.detectors.detr import DetrDetector
from memot_jax.evaluation import evaluate
from memot_jax.io.images import read_image
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.io.video_writer import VideoWriter

_CROWDS = (
    ("MOT17/train/MOT17-09-FRCNN", range(1, 262), 1),
    ("MOT17/train/MOT17-04-FRCNN", range(1, 300), None),
    ("MOT20/train/MOT20-05", range(1001, 1200), 2),
)
_CLIP_FRAMES = 60


def update(root: Path) -> Iterator[Row]:
    """Labels as detections. Both trackers must keep nearly all their identities."""
    for name, numbers, target in _CROWDS:
        labels = Sequence.at(root / name).labels().between(numbers[0], numbers[-1])
        labels = labels[(labels.scores > 0) & (labels.classes == 1)]
        frames = [labels.between(number, number).boxes.astype(np.float32) for number in numbers]
        times: dict[str, list[float]] = {"ours": [], "ByteTrack": []}
        for _, (who, start) in itertools.product(range(5), {"ours": _ours, "ByteTrack": _bytetrack}.items()):
            step, found = start(), list[Any]()
            for boxes in frames:
                times[who].append(seconds(functools.partial(step, found, boxes, np.full(len(boxes), 0.9, np.float32))))
            assert _scores([(name, labels, dict(zip(numbers, map(_tracks, found), strict=True)))])["IDF1"] > 90
        work = f"`Tracker.update`, {len(labels) / len(numbers):.0f} objects"
        yield ratio(work, {who: statistics.median(each) for who, each in times.items()}, "ByteTrack", target)


def cameras(root: Path) -> Iterator[Row]:
    """Sixteen streams as a batch, against as many trackers in turn."""
    name, numbers, _ = _CROWDS[0]
    labels = Sequence.at(root / name).labels()
    labels = labels[(labels.scores > 0) & (labels.classes == 1)]
    streams = [[{"boxes": labels.between(n, n).boxes} for n in numbers[start : start + 16]] for start in range(200)]

    def together() -> list[memot_jax.Tracks]:
        batch = memot_jax.Cameras(16)
        return [batch.update(frames) for frames in streams][-1]

    def in_turn() -> list[memot_jax.Tracks]:
        each = [memot_jax.Tracker() for _ in range(16)]
        return [[one.update(frame["boxes"]) for one, frame in zip(each, frames, strict=True)] for frames in streams][-1]

    assert [tracks.ids.tolist() for tracks in together()] == [tracks.ids.tolist() for tracks in in_turn()]
    times = race({"ours": together, "16 trackers": in_turn}, 3)
    yield ratio(
        "`Cameras.update`, 16 streams", {who: x / len(streams) for who, x in times.items()}, "16 trackers", None
    )


def video(root: Path) -> Iterator[Row]:
    """The command with `--video`, on 1080p footage, against the detector's network alone on as many frames."""
    files = Sequence.at(root / "MOT17/train/MOT17-09-FRCNN").images()[:_CLIP_FRAMES]
    detector, scaled = DetrDetector(), np.asarray(read_image(files[0]).resize((1333, 750)))
    with tempfile.TemporaryDirectory() as folder:
        with VideoWriter(Path(folder, "clip.mp4"), 30) as writer:
            for file in files:
                writer.write(np.asarray(read_image(file)))

        def command() -> None:
            assert memot(["track", f"{folder}/clip.mp4", "--out", f"{folder}/out", "--video"]) == 0

        command()
        before, whole, after = (
            race({"": lambda: detector.propose(scaled)}, 10)[""] if alone else seconds(command) / len(files)
            for alone in (True, False, True)
        )
    model = (before + after) / 2
    measured = f"the network {duration(model)}, the command {duration(whole)} a frame"
    yield Row("`memot track --video`, the model's share", measured, f"{model / whole:.0%}", "90%")


def precision(root: Path) -> Iterator[Row]:
    """What bfloat16 in the built-in detector does to HOTA, on every third frame of MOT17's first halves."""
    hota = {}
    for kind in "float32", "bfloat16":
        runs = []
        for sequence in map(Sequence.at, sorted(root.glob("MOT17/train/MOT17-[01][1249]-FRCNN"))):
            files, labels = sequence.images(), sequence.labels()
            numbers = range(1, len(files) // 2 + 1, 3)
            tracker = memot_jax.Tracker(fps=10, classes=["person"], precision=kind)
            found = {n: tracker.update(image=np.asarray(read_image(files[n - 1]))) for n in numbers}
            runs.append((sequence.name, labels[np.isin(labels.frames, numbers)], found))
        hota[kind] = _scores(runs)["HOTA"]
    measured = ", ".join(f"{kind} {score:.2f}" for kind, score in hota.items())
    yield Row("HOTA moved by bfloat16", measured, f"{hota['bfloat16'] - hota['float32']:+.2f}", "within 0.3")


def _ours() -> Callable[..., None]:
    tracker = memot_jax.Tracker()
    return lambda found, boxes, scores: found.append(tracker.update(boxes, scores))


def _bytetrack() -> Callable[..., None]:
    tracker = trackers.ByteTrackTracker()
    return lambda found, boxes, scores: found.append(tracker.update(supervision.Detections(boxes, confidence=scores)))


def _tracks(found: Any) -> memot_jax.Tracks:
    if isinstance(found, memot_jax.Tracks):
        return found
    kept = found[found.tracker_id >= 0]
    return memot_jax.Tracks(kept.tracker_id, kept.xyxy, kept.confidence, kept.tracker_id, kept.tracker_id)


def _scores(runs: list[tuple[str, Table, dict[int, memot_jax.Tracks]]]) -> dict[str, Any]:
    tables = [(name, labels, Table.from_tracks(found.items())) for name, labels, found in runs]
    for _, _, results in tables:
        results.classes[:] = NO_CLASS
    return dict(evaluate(tables).combined)
