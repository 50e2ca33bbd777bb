"""Prints the error of line counts from tracks, against the counts from the labels.

    python -m experiments.count_error data [--cache DIR] [--model NAME|DIR] [--also NAME] [--training]

Every sequence gets the same five lines. The error is the sum of |count - count from the labels| over sequences, lines
and directions, as a percentage of the sum of the labels' counts. The rows that `memot evaluate` ignores are left out.

Tracks are kept in `<cache>/<tracker>/<split>/<sequence>.txt`, and made only where they are missing.
`--also NAME` scores the files that something else has put in `<cache>/NAME`.
"""

import argparse
import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import supervision

from experiments.headline import (
    SPLITS,
    Excerpt,
    Split,
    TrackerFactory,
    Video,
    print_row,
    read_videos,
    start_baseline,
    start_model,
)
from memot_jax.core.defaults import DEFAULT_MODEL
from memot_jax.core.files import atomic_write
from memot_jax.core.types import Frame, Tracks
from memot_jax.counting import Line, count
from memot_jax.counting.options import DEFAULT_MARGIN
from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.evaluation.scoring import scored_overlaps
from memot_jax.io.benchmarks import rule_for
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import Table, TableFile
from memot_jax.io.writers.mot import format_mot
from memot_jax.postprocess.skipped_frames import Keyframe, fill_skipped_frames
from memot_jax.tracking.tracker import Tracker

type TrackVideo = Callable[[Video], Iterator[Tracks]]

REPORT_SPLITS = tuple(
    split for split in SPLITS if split.detections and split.name.startswith(("KITTI", "BDD100K", "MOT17"))
)
# The settings of both counters are chosen on these. Of MOT17, they use only the first halves.
TRAINING_SPLITS = (
    Split("KITTI cars, YOLOX, train", "KITTI-car/train/*", "det/yolox.txt"),
    Split("KITTI cars, PointRCNN, train", "KITTI-car/train/*", "det/pointrcnn.txt"),
    Split("KITTI people, YOLOX, train", "KITTI-ped/train/*", "det/yolox_train.txt"),
    Split("BDD100K cars, train", "BDD-car/train/b2[0-5]*", "det/qdtrack.txt"),
    Split("BDD100K people, train", "BDD-ped/train/b2[0-5]*", "det/qdtrack.txt"),
    Split("MOT17 first half, SDP", "MOT17/train/*-SDP", "det/det.txt"),
)
VERTICAL_LINES = (0.25, 0.5, 0.75)  # of the image's width
HORIZONTAL_LINES = (0.6, 0.8)  # of its height; the horizon is near the middle
LINE_ZONE_WAIT = 0.3  # seconds; on the training splits, this does better than a wait of 1, 2 or 3 frames


def lines_across(sequence: Sequence) -> list[Line]:
    """Returns a sequence's lines. They reach far past the image's edges, as boxes may."""
    assert sequence.size
    width, height = sequence.size
    vertical = [Line(f"x={x}", (x * width, -height), (x * width, 2 * height)) for x in VERTICAL_LINES]
    horizontal = [Line(f"y={y}", (-width, y * height), (2 * width, y * height)) for y in HORIZONTAL_LINES]
    return vertical + horizontal


def videos_of(root: Path, split: Split) -> Iterator[Video]:
    """Yields a split's videos. A training split gets none of the frames of MOT17 that are reported on."""
    for video in read_videos(root, split, cache=""):
        sequence, frames, labels = video.excerpt
        if split in TRAINING_SPLITS and sequence.name.startswith("MOT17"):
            frames = frames[: len(frames) // 2]
            video = video._replace(excerpt=Excerpt(sequence, frames, labels.between(frames[0], frames[-1])))
        yield video


def track_online(start_tracker: TrackerFactory, video: Video) -> Iterator[Tracks]:
    """Yields each frame's tracks as the tracker gives them."""
    update = start_tracker(video.fps)
    return (update(video.detections.at(frame)) for frame in video.excerpt.frames)


def track_with_hindsight(model: str, video: Video) -> Iterator[Tracks]:
    """Yields each frame's tracks one detection late, as `memot track` does for a video file.

    A track then has the box from before the one that confirmed it, and a single missed detection is bridged.
    """
    tracker = Tracker(model, fps=video.fps)

    def keyframe(number: int) -> Keyframe:
        detections = video.detections.at(number)
        tracks = tracker.update(detections.boxes, detections.scores)
        return Keyframe(Frame(number, number / video.fps, None), tracks, [], tracker.were_tentative())

    return (tracks for _, tracks in fill_skipped_frames(map(keyframe, video.excerpt.frames)))


def cached_tracks(path: Path, video: Video, track: TrackVideo | None) -> Table:
    """Reads a video's tracks, after tracking it if the file is missing."""
    if track and not path.exists():
        table = Table.from_tracks(zip(video.excerpt.frames, track(video), strict=True))
        with atomic_write(path) as partial:
            partial.write_text(format_mot(table))
    return TableFile.read(path, options=ReadOptions("mot", checks=False)).table


def scored_rows(excerpt: Excerpt, results: Table) -> Overlaps:
    """Returns the labels and the results that the sequence's benchmark scores, with their overlaps."""
    return scored_overlaps(excerpt.labels, results, rule_for(excerpt.sequence.name))


def with_true_ids(video: Video) -> tuple[Table, Table]:
    """Returns the scored labels, and the detections that match one of them, each with that label's id."""
    frames = video.excerpt.frames
    overlaps = scored_rows(video.excerpt, video.detections.table.between(frames[0], frames[-1]))
    matches = overlaps.match(overlaps.iou * (overlaps.iou >= MATCH_IOU))
    matched = overlaps.results[overlaps.result_rows[matches]]
    return overlaps.labels, dataclasses.replace(matched, ids=overlaps.labels.ids[overlaps.label_rows[matches]])


def our_counts(table: Table, video: Video, margin: float) -> np.ndarray:
    """Returns [lines, 2], the crossings in and out as `memot count` gives them."""
    totals = count(table, lines_across(video.excerpt.sequence), fps=video.fps, margin=margin).totals()
    return np.array([(line["in"], line["out"]) for line in totals["lines"].values()])


def line_zone_counts(table: Table, video: Video, wait: float) -> np.ndarray:
    """Returns [lines, 2], the crossings in and out as `LineZone` gives them for the same point of each box.

    It waits for `wait` seconds on the new side, or for one frame, which is its default.
    """
    threshold = max(1, round(wait * video.fps))
    anchors = [supervision.Position.BOTTOM_CENTER]
    zones = [
        supervision.LineZone(supervision.Point(*line.start), supervision.Point(*line.end), anchors, threshold)
        for line in lines_across(video.excerpt.sequence)
    ]
    for frame in video.excerpt.frames:
        rows = table.between(frame, frame)
        detections = supervision.Detections(rows.boxes, tracker_id=rows.ids)
        for zone in zones:
            zone.trigger(detections)
    return np.array([(zone.in_count, zone.out_count) for zone in zones])


def split_errors(split: Split, arguments: argparse.Namespace) -> collections.Counter[str]:
    """Returns the number of crossings in a split's labels, and then each method's summed error."""
    model_name = Path(arguments.model).name
    trackers: dict[str, TrackVideo | None] = {
        "ByteTrack": functools.partial(track_online, functools.partial(start_baseline, "ByteTrack")),
        model_name: functools.partial(track_online, functools.partial(start_model, arguments.model, False)),
        f"{model_name}-hindsight": functools.partial(track_with_hindsight, arguments.model),
        **dict.fromkeys(arguments.also),
    }
    folder = re.sub(r"\W+", "-", split.name)
    sums: collections.Counter[str] = collections.Counter()
    for video in videos_of(arguments.root, split):
        tracks = {}
        for name, track in trackers.items():
            path = arguments.cache / name / folder / f"{video.excerpt.sequence.name}.txt"
            tracks[name] = scored_rows(video.excerpt, cached_tracks(path, video, track)).results
        labels, tracks["True ids"] = with_true_ids(video)
        if arguments.line_zone_truth:
            truth = line_zone_counts(labels, video, arguments.wait)
        else:
            truth = our_counts(labels, video, arguments.margin)
        counts = {
            "ByteTrack, `LineZone`": line_zone_counts(tracks["ByteTrack"], video, wait=0),
            "the same, tuned": line_zone_counts(tracks["ByteTrack"], video, arguments.wait),
        }
        counts |= {name: our_counts(table, video, arguments.margin) for name, table in tracks.items()}
        sums["Crossings"] += int(truth.sum())
        sums.update({name: int(np.abs(counted - truth).sum()) for name, counted in counts.items()})
    return sums


def print_errors(title: str, sums: collections.Counter[str]) -> None:
    """Prints a row of the table."""
    crossings, *errors = sums.values()
    print_row(title, str(crossings), *(f"{error / crossings:.1%}" for error in errors))


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("root", type=Path, help="the folder of data sets")
    add("--cache", type=Path, default=Path("runs/count_error"), help="the folder for the tracks")
    add("--model", default=DEFAULT_MODEL, help="a shipped model, an export or a training run")
    add("--also", action="append", default=[], metavar="NAME", help="another folder of tracks in the cache")
    add("--training", action="store_true", help="score the training splits, to choose a setting")
    add("--margin", type=float, default=DEFAULT_MARGIN, help="of `memot count`")
    add("--wait", type=float, default=LINE_ZONE_WAIT, help="the seconds that the tuned `LineZone` waits for")
    add("--line-zone-truth", action="store_true", help="count the labels with the tuned `LineZone`")
    arguments = parser.parse_args()

    total: collections.Counter[str] = collections.Counter()
    for split in TRAINING_SPLITS if arguments.training else REPORT_SPLITS:
        sums = split_errors(split, arguments)
        if not total:
            print_row("Count error", *sums)
            print("|---|" + "---|" * len(sums))
        total.update(sums)
        print_errors(split.name, sums)
    print_errors("All", total)


if __name__ == "__main__":
    main()
