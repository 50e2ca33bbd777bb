"""Prints what it costs in HOTA to run the detector on fewer frames, on training sequences.

    python experiments/detect_rate.py data [--model NAME|DIR] [--rates auto 10 7.5]

Saved boxes stand in for the detector. Tracks are scored on every frame, as `memot track` writes them.
Each cell also has the fraction of the frames whose boxes were used.
"""

import argparse
import dataclasses
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

import memot_jax
from memot_jax.cli.options import detect_fps
from memot_jax.core.defaults import DEFAULT_MODEL, DetectFps
from memot_jax.evaluation import evaluate
from memot_jax.io.discovery import find_source
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.pipeline.summary import RunSummary
from memot_jax.pipeline.track import track_source, tracker_for
from memot_jax.weights.trained import TrainedModel

_MAX_FRAMES = 400  # of a sequence's first half


class Domain(NamedTuple):
    """Some sequences, and the file of boxes in each."""

    name: str
    pattern: str
    boxes: str
    every: int = 1  # takes one sequence in so many


DOMAINS = (
    Domain("MOT17, SDP", "MOT17/train/*-SDP", "det/det.txt"),
    Domain("MOT17, Faster R-CNN", "MOT17/train/*-FRCNN", "det/det.txt"),
    Domain("Dances, YOLOX", "DanceTrack/val-a/*", "det/yolox.txt"),
    Domain("Basketball, a tracker's boxes", "TrackID3x3/train/Indoor*", "det/trk-camel.txt", every=5),
    Domain("Sports, labels", "SportsMOT/val/*", "gt/gt.txt", every=6),
    Domain("Traffic from a drone, labels", "UAVDT/train/*", "gt/gt.txt", every=10),
    Domain("Animals, labels", "AnimalTrack/train/*", "gt/gt.txt", every=12),
    Domain("Bees, labels", "BEE24/train/*", "gt/gt.txt", every=2),
)


def score(root: Path, domain: Domain, model: TrainedModel, rate: DetectFps) -> tuple[float, float]:
    """Returns a domain's HOTA at one rate, and the fraction of its frames that were detected in."""
    sequences = []
    detected_count = 0
    frame_count = 0
    for folder in sorted(root.glob(domain.pattern))[:: domain.every]:
        source = find_source(folder, detections=Path(domain.boxes))
        assert source.length
        length = min(source.length // 2, _MAX_FRAMES)
        tracker = tracker_for(source, model, None, appearance=False)
        summary = RunSummary(tracker)
        tracked = itertools.islice(track_source(source, tracker, False, summary=summary, detect_fps=rate), length)
        results = Table.from_tracks((frame.number, tracks) for frame, tracks in tracked)
        results = dataclasses.replace(results, classes=np.full(len(results), NO_CLASS))
        sequences.append((source.name, Sequence.from_folder(folder).labels().between(1, length), results))
        detected_count += summary.frame_count
        frame_count += length
    return evaluate(sequences).combined["HOTA"], detected_count / frame_count


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of data sets")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a shipped model, an export or a training run")
    parser.add_argument("--rates", type=detect_fps, nargs="+", default=["all", "auto", 10, 7.5], metavar="F")
    arguments = parser.parse_args()

    model = memot_jax.load(arguments.model)
    print("| HOTA (frames detected in) |", " | ".join(map(str, arguments.rates)), "|")
    print("|---|" + "---|" * len(arguments.rates))

    def print_row(name: str, cells: np.ndarray) -> None:
        print(f"| {name} |", " | ".join(f"{hota:.1f} ({fraction:.0%})" for hota, fraction in cells), "|", flush=True)

    rows = []
    for domain in DOMAINS:
        rows.append(np.array([score(arguments.root, domain, model, rate) for rate in arguments.rates]))
        print_row(domain.name, rows[-1])
    print_row("Mean", np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
