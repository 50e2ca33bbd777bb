"""Prints a model's scores on the reported splits, next to those of roboflow's trackers on the same detections.

    python experiments/headline.py data [--model NAME|DIR] [--development] [--no-pixels] [--no-peers]

docs/datasets.md gives the layout of the data. Every tracker runs online, from boxes alone, and at its defaults
except for the frame rate. The two splits "from pixels" run the built-in detector once, and cache its output. A MeMOT
is scored only on those two, and without the other trackers.
"""

import argparse
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import supervision
import trackers

import memot_jax
from data_pipelines.boxes.config import BoxDataConfig
from memot_jax.core.defaults import DEFAULT_MODEL
from memot_jax.core.types import Detections, Tracks
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.scoring import Scores
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.discovery import find_source
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.models.protocol import InputType
from memot_jax.pipeline.track import track_source, tracker_for
from memot_jax.training.loaders.detections import detect
from memot_jax.weights.trained import TrainedModel

type Update = Callable[[Detections], Tracks]  # tracks one frame
type TrackerFactory = Callable[[float], Update]  # starts a tracker for a frame rate

BASELINES: dict[str, Callable[..., Any]] = {
    "SORT": trackers.SORTTracker,
    "ByteTrack": trackers.ByteTrackTracker,
    "OC-SORT": trackers.OCSORTTracker,
    "BoT-SORT": functools.partial(trackers.BoTSORTTracker, enable_cmc=False),
    "C-BIoU": trackers.CBIoUTracker,
}


@dataclasses.dataclass(frozen=True)
class Split:
    """A set of sequences, with the frames and the detections to use.

    Attributes:
        name: the row's title.
        pattern: a glob of the sequences' folders, below the data's root.
        detections: a file within each sequence, or None for the built-in detector.
        second_half: whether to use only frames `n // 2 + 2` to `n`, the usual "val-half".
        stride: the step between the frames that are used.
    """

    name: str
    pattern: str
    detections: str | None
    second_half: bool = False
    stride: int = 1


SPLITS = (
    Split("KITTI cars, YOLOX", "KITTI-car/report/*", "det/yolox.txt"),
    Split("KITTI cars, PointRCNN", "KITTI-car/report/*", "det/pointrcnn.txt"),
    Split("KITTI people, YOLOX", "KITTI-ped/report/*", "det/yolox_train.txt"),
    Split("BDD100K cars", "BDD-car/report/*", "det/qdtrack.txt"),
    Split("BDD100K people", "BDD-ped/report/*", "det/qdtrack.txt"),
    Split("GMOT-40", "GMOT40/report/*", "det/iglip.txt"),
    Split("Zebrafish", "ZeF-head/report/*", "det/yolox.txt"),
    Split("DanceTrack val-b", "DanceTrack/val-b/*", "det/yolox.txt"),
    Split("the same at 5 fps", "DanceTrack/val-b/*", "det/yolox.txt", stride=4),
    Split("MOT17 val-half, YOLOX", "MOT17/train/*-FRCNN", "det/yolox.txt", second_half=True),
    Split("the same, every 6th frame", "MOT17/train/*-FRCNN", "det/yolox.txt", second_half=True, stride=6),
    Split("MOT17 val-half, SDP", "MOT17/train/*-SDP", "det/det.txt", second_half=True),
    Split("MOT20-01, YOLOX", "MOT20/train/MOT20-01", "det/yolox.txt"),
    Split("MOT15 three", "MOT15/train/[PT]*", "det/det.txt"),
    Split("MOT15 three, from pixels", "MOT15/train/[PT]*", None),
    Split("MOT17 val-half (four), from pixels", "MOT17/train/MOT17-[01][1249]-FRCNN", None, second_half=True),
)


# Sequences that MMTT+ does not train on, for choosing between recipes without a look at the reported splits.
DEVELOPMENT_SPLITS = (
    Split("KITTI cars, YOLOX", "KITTI-car/train/000[15]", "det/yolox.txt"),
    Split("KITTI cars, PointRCNN", "KITTI-car/train/000[15]", "det/pointrcnn.txt"),
    Split("KITTI cars, YOLOv3", "KITTI-car/train/000[15]", "det/yolov3.txt"),
    Split("BDD100K cars", "BDD-car/train/b25*", "det/qdtrack.txt"),
    Split("BDD100K people", "BDD-ped/train/b25*", "det/qdtrack.txt"),
    Split("Basketball", "TrackID3x3/train/Indoor-S1T1_pre", "det/trk-camel.txt"),
)


class Excerpt(NamedTuple):
    """The frames of one sequence that a split uses, and their labels."""

    sequence: Sequence
    frames: range
    labels: Table


class Video(NamedTuple):
    """An excerpt that is ready to be tracked from boxes."""

    excerpt: Excerpt
    detections: DetectionFile
    fps: float


def read_excerpts(root: Path, split: Split) -> Iterator[Excerpt]:
    """Yields the split's part of each of its sequences."""
    folders = sorted(root.glob(split.pattern))
    if not folders:
        sys.exit(f"{root} has no {split.pattern}")
    for sequence in map(Sequence.from_folder, folders):
        assert sequence.length
        first = sequence.length // 2 + 2 if split.second_half else 1
        frames = range(first, sequence.length + 1, split.stride)
        labels = sequence.labels()
        yield Excerpt(sequence, frames, labels[np.isin(labels.frames, frames)])


def read_videos(root: Path, split: Split, cache: str) -> Iterator[Video]:
    """Yields the split's excerpts with their detections. `cache` is the folder for the built-in detector's."""
    for excerpt in read_excerpts(root, split):
        sequence = excerpt.sequence
        assert sequence.fps
        if split.detections:
            detections = DetectionFile.read(sequence.folder / split.detections)
        else:
            detections = detect(sequence, excerpt.frames, BoxDataConfig(cache=cache))
        yield Video(excerpt, detections, sequence.fps / split.stride)


def start_model(model: str, use_features: bool, fps: float) -> Update:
    """Starts a tracker on one of this package's models."""
    tracker = memot_jax.Tracker(model, fps=fps)

    def update(detections: Detections) -> Tracks:
        features = detections.features if use_features else None
        return tracker.update(detections.boxes, detections.scores, features=features)

    return update


def start_baseline(name: str, fps: float) -> Update:
    """Starts one of roboflow's trackers."""
    tracker = BASELINES[name](frame_rate=fps)

    def update(detections: Detections) -> Tracks:
        output = tracker.update(supervision.Detections(detections.boxes, confidence=detections.scores))
        is_confirmed = output.tracker_id >= 0
        unused = np.zeros(is_confirmed.sum(), int)
        ids = output.tracker_id[is_confirmed]
        return Tracks(ids, output.xyxy[is_confirmed], scores=unused, classes=unused, rows=unused)

    return update


def score_from_boxes(videos: list[Video], start_tracker: TrackerFactory) -> Scores:
    """Tracks each video with a new tracker, and returns the combined scores."""
    sequences = []
    for excerpt, detections, fps in videos:
        update = start_tracker(fps)
        results = Table.from_tracks((frame, update(detections.at(frame))) for frame in excerpt.frames)
        results = dataclasses.replace(results, classes=np.full(len(results), NO_CLASS))
        sequences.append((excerpt.sequence.name, excerpt.labels, results))
    return evaluate(sequences).combined


def track_images(excerpt: Excerpt, model: TrainedModel, detector: str | None) -> Table:
    """Tracks an excerpt as `memot track` would track a folder with only its frames. Its stride must be 1."""
    source = find_source(excerpt.sequence.folder)
    offset = excerpt.frames.start - 1
    source = dataclasses.replace(source, images=source.images[offset:])
    tracker = tracker_for(source, model, None, detector=detector)
    tracked_frames = track_source(source, tracker, with_images=False)
    return Table.from_tracks((offset + frame.number, tracks) for frame, tracks in tracked_frames)


def format_cell(scores: Scores) -> str:
    """Returns HOTA / IDF1 / IDSW."""
    return "{HOTA:.1f} / {IDF1:.1f} / {IDSW:.0f}".format(**scores)


def print_row(*cells: str) -> None:
    """Prints a row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles: str) -> None:
    """Prints the header of a table with a row for each split and these further columns."""
    print_row("HOTA / IDF1 / IDSW", *titles)
    print("|---|" + "---|" * len(titles))


def report_box_model(arguments: argparse.Namespace) -> None:
    """Prints the table for a model that takes boxes, with a column for each tracker."""
    factories: dict[str, TrackerFactory] = {
        arguments.model: functools.partial(start_model, arguments.model, arguments.features)
    }
    if not arguments.no_peers:
        factories |= {name: functools.partial(start_baseline, name) for name in BASELINES}
    print_header(*factories)
    for split in DEVELOPMENT_SPLITS if arguments.development else SPLITS:
        if split.detections or not arguments.no_pixels:
            videos = list(read_videos(arguments.root, split, arguments.cache))
            cells = [format_cell(score_from_boxes(videos, factory)) for factory in factories.values()]
            print_row(split.name, *cells)


def report_image_model(arguments: argparse.Namespace, model: TrainedModel) -> None:
    """Prints the table for a MeMOT, on the splits that have images."""
    print_header(arguments.model, "HOTA by sequence")
    for split in SPLITS:
        if split.detections:
            continue
        report = evaluate(
            (excerpt.sequence.name, excerpt.labels, track_images(excerpt, model, arguments.detector))
            for excerpt in read_excerpts(arguments.root, split)
        )
        by_sequence = ", ".join(f"{name} {scores['HOTA']:.1f}" for name, scores in report.sequences.items())
        print_row(split.name, format_cell(report.combined), by_sequence)


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of data sets")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a shipped model, an export or a training run")
    parser.add_argument("--features", action="store_true", help="for MMTT: pass on the built-in detector's features")
    parser.add_argument("--development", action="store_true", help="score a model of boxes on the development splits")
    parser.add_argument("--no-pixels", action="store_true", help="skip the splits that run the built-in detector")
    parser.add_argument("--no-peers", action="store_true", help="skip roboflow's trackers")
    parser.add_argument("--cache", default=BoxDataConfig().cache, help="the folder for the built-in detector's output")
    parser.add_argument("--detector", help="for a MeMOT on a frozen DETR: a folder with a copy of that detector")
    arguments = parser.parse_args()

    model = memot_jax.load(arguments.model)
    if model.model.input_type is InputType.BOXES:
        report_box_model(arguments)
    else:
        report_image_model(arguments, model)


if __name__ == "__main__":
    main()
