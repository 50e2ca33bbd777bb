"""Print a model's scores on the report splits, beside roboflow's trackers on the same detections.

    python experiments/headline.py data [--model NAME|DIR] [--no-pixels] [--no-peers]

docs/development.md has the layout of the data. Everything is online, from boxes alone, and at its defaults but for the
frame rate. The two splits from pixels run the built-in detector once, and cache its output. A MeMOT is
scored on those two alone, with no peers.
"""

import argparse
import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import supervision
import trackers

import memot_jax
from data_pipelines.boxes.config import BoxDataConfig
from memot_jax.evaluation import Report, evaluate
from memot_jax.evaluation.scoring import Scores
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.sequences import Sequence
from memot_jax.io.sources import find_source
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.models.protocol import InputType
from memot_jax.pipeline.track import track_source, tracker_for
from memot_jax.training.loaders.detections import detect
from memot_jax.weights.trained import TrainedModel

PEERS: dict[str, Callable[..., Any]] = {
    "SORT": trackers.SORTTracker,
    "ByteTrack": trackers.ByteTrackTracker,
    "OC-SORT": trackers.OCSORTTracker,
    "BoT-SORT": functools.partial(trackers.BoTSORTTracker, enable_cmc=False),
    "C-BIoU": trackers.CBIoUTracker,
}
_CELL = "{HOTA:.1f} / {IDF1:.1f} / {IDSW:.0f}"


@dataclasses.dataclass(frozen=True)
class Split:
    """Some sequences, and which of their frames and detections are used."""

    name: str
    pattern: str
    detections: str | None  # within each sequence; None for the built-in detector
    second_half: bool = False
    interval: int = 1


SPLITS = (
    Split("DanceTrack val-b", "DanceTrack/val-b/*", "det/yolox.txt"),
    Split("the same at 5 fps", "DanceTrack/val-b/*", "det/yolox.txt", interval=4),
    Split("MOT17 val-half, YOLOX", "MOT17/train/*-FRCNN", "det/yolox.txt", second_half=True),
    Split("the same, every 6th frame", "MOT17/train/*-FRCNN", "det/yolox.txt", second_half=True, interval=6),
    Split("MOT17 val-half, SDP", "MOT17/train/*-SDP", "det/det.txt", second_half=True),
    Split("MOT20-01, YOLOX", "MOT20/train/MOT20-01", "det/yolox.txt"),
    Split("MOT15 three", "MOT15/train/[PT]*", "det/det.txt"),
    Split("MOT15 three, from pixels", "MOT15/train/[PT]*", None),
    Split("MOT17 val-half (four), from pixels", "MOT17/train/MOT17-[01][1249]-FRCNN", None, second_half=True),
)


@dataclasses.dataclass(frozen=True)
class Video:
    """One sequence of a split."""

    name: str
    labels: Table
    found: DetectionFile
    frames: range
    fps: float


Update = Callable[[np.ndarray, np.ndarray, np.ndarray | None], memot_jax.Tracks]  # boxes, scores, features


def excerpts(root: Path, split: Split) -> Iterator[tuple[Sequence, range, Table]]:
    """The sequences of a split, each with its frames and their labels."""
    if not (folders := sorted(root.glob(split.pattern))):
        sys.exit(f"{root} has no {split.pattern}")
    for sequence in map(Sequence.at, folders):
        assert sequence.length
        frames = range(sequence.length // 2 + 2 if split.second_half else 1, sequence.length + 1, split.interval)
        labels = sequence.labels()
        yield sequence, frames, labels[np.isin(labels.frames, frames)]


def videos(root: Path, split: Split, cache: str) -> Iterator[Video]:
    """The same, with their detections."""
    for sequence, frames, labels in excerpts(root, split):
        assert sequence.fps
        if split.detections:
            found = DetectionFile.read(sequence.folder / split.detections)
        else:
            found = detect(sequence, frames, BoxDataConfig(cache=cache))
        yield Video(sequence.name, labels, found, frames, sequence.fps / split.interval)


def score_pictures(root: Path, split: Split, model: TrainedModel, detector: str | None) -> Report:
    """As `memot track` would do it, on a folder of just those frames."""

    def track(sequence: Sequence, frames: range, labels: Table) -> tuple[str, Table, Table]:
        source = find_source(sequence.folder)
        source = dataclasses.replace(source, images=source.images[frames.start - 1 :])
        tracked = track_source(source, tracker_for(source, model, None, detector=detector), pictures=False)
        return sequence.name, labels, Table.from_tracks((frames[frame.number - 1], tracks) for frame, tracks in tracked)

    return evaluate(itertools.starmap(track, excerpts(root, split)))


def score(videos: list[Video], start: Callable[[float], Update]) -> Scores:
    """The pooled scores of the tracker that `start` makes for a frame rate."""

    def track(video: Video) -> Table:
        update = start(video.fps)
        rows = ((frame, video.found.at(frame)) for frame in video.frames)
        results = Table.from_tracks((frame, update(found.boxes, found.scores, found.features)) for frame, found in rows)
        return dataclasses.replace(results, classes=np.full(len(results), NO_CLASS))

    return evaluate((video.name, video.labels, track(video)) for video in videos).combined


def ours(model: str, use_features: bool, fps: float) -> Update:
    """A model of this package."""
    tracker = memot_jax.Tracker(model, fps=fps)
    return lambda boxes, scores, features: tracker.update(boxes, scores, features=features if use_features else None)


def peer(name: str, fps: float) -> Update:
    """One of roboflow's trackers."""
    tracker = PEERS[name](frame_rate=fps)

    def update(boxes: np.ndarray, scores: np.ndarray, _: np.ndarray | None) -> memot_jax.Tracks:
        out = tracker.update(supervision.Detections(boxes, confidence=scores))
        kept = out.tracker_id >= 0
        unused = np.zeros(kept.sum(), int)
        return memot_jax.Tracks(out.tracker_id[kept], out.xyxy[kept], unused, unused, unused)

    return update


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--model", default="mmtt-plus")
    parser.add_argument("--features", action="store_true", help="give it the built-in detector's features, for MMTT")
    parser.add_argument("--no-pixels", action="store_true")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--cache", default=BoxDataConfig().cache)
    parser.add_argument("--detector", help="for a MeMOT on a frozen DETR: a folder with a copy")
    arguments = parser.parse_args()

    if (model := memot_jax.load(arguments.model)).model.input_type is not InputType.BOXES:
        print(f"| HOTA / IDF1 / IDSW | {arguments.model} | HOTA by sequence |\n|---|---|---|")
        for split in (split for split in SPLITS if not split.detections):
            report = score_pictures(arguments.root, split, model, arguments.detector)
            each = ", ".join(f"{name} {scores['HOTA']:.1f}" for name, scores in report.sequences.items())
            print(f"| {split.name} | {_CELL.format(**report.combined)} | {each} |", flush=True)
        return

    starts = {arguments.model: functools.partial(ours, arguments.model, arguments.features)}
    starts |= {} if arguments.no_peers else {name: functools.partial(peer, name) for name in PEERS}
    print("| HOTA / IDF1 / IDSW |", " | ".join(starts), "|\n|---|" + "---|" * len(starts))
    for split in (split for split in SPLITS if split.detections or not arguments.no_pixels):
        chosen = list(videos(arguments.root, split, arguments.cache))
        cells = (_CELL.format(**score(chosen, start)) for start in starts.values())
        print(f"| {split.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
