"""Prints what the frames add to a model's scores, on the reported splits that have any.

    python -m experiments.with_frames data [--model NAME|DIR]

Each sequence goes through the same code as in `memot track`. On the splits "from pixels", the built-in detector's
output is cached, in float32, and the default schedule chooses which frames' boxes are used.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np

import memot_jax
from data_pipelines.boxes.config import BoxDataConfig
from experiments.headline import SPLITS, Split, Video, format_cell, print_header, print_row, read_videos
from memot_jax.core.defaults import DEFAULT_MODEL, DetectFps
from memot_jax.evaluation import evaluate
from memot_jax.io.discovery import find_source
from memot_jax.io.tables import NO_CLASS, Table
from memot_jax.pipeline.track import track_source, tracker_for
from memot_jax.weights.trained import TrainedModel

SPLITS_WITH_FRAMES = (
    Split("Flies, with their labels as boxes", "LabAnimals/report/*", "gt/gt.txt"),
    Split("MOT17 val-half (four), SDP", "MOT17/train/MOT17-[01][1249]-SDP", "det/det.txt", second_half=True),
    *(split for split in SPLITS if split.name.startswith("MOT15") or not split.detections),
)


def track(video: Video, model: TrainedModel, appearance: bool, detect_fps: DetectFps) -> tuple[str, Table, Table]:
    """Tracks an excerpt as if it were a whole sequence. Returns its name, labels and results."""
    excerpt = video.excerpt
    offset = excerpt.frames.start - 1
    rows = video.detections.table.between(excerpt.frames.start, excerpt.frames[-1])
    rows = dataclasses.replace(rows, frames=rows.frames - offset)
    detections = dataclasses.replace(video.detections, table=rows, features=None)
    source = find_source(excerpt.sequence.folder)
    source = dataclasses.replace(
        source, images=source.images[offset:], length=len(excerpt.frames), detections=detections
    )
    tracker = tracker_for(source, model, None, appearance=appearance)
    tracked_frames = track_source(source, tracker, with_images=False, detect_fps=detect_fps)
    results = Table.from_tracks((offset + frame.number, tracks) for frame, tracks in tracked_frames)
    return source.name, excerpt.labels, dataclasses.replace(results, classes=np.full(len(results), NO_CLASS))


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of data sets")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a shipped model, an export or a training run")
    parser.add_argument("--cache", default=BoxDataConfig().cache, help="the folder for the built-in detector's output")
    arguments = parser.parse_args()

    model = memot_jax.load(arguments.model)
    print_header("Boxes alone, every frame", "With appearance, every frame", "With appearance, `--detect-fps auto`")
    for split in SPLITS_WITH_FRAMES:
        videos = list(read_videos(arguments.root, split, arguments.cache))
        settings: list[tuple[bool, DetectFps]] = [(False, "all"), (True, "all")]
        if not split.detections:
            settings.append((True, "auto"))
        reports = [evaluate(track(video, model, *setting) for video in videos) for setting in settings]
        print_row(split.name, *(format_cell(report.combined) for report in reports))


if __name__ == "__main__":
    main()
