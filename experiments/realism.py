"""Compares the simulator's scenes and detectors with real labels and detections, on training data.

    python experiments/realism.py data [--picture scenes.png]

It prints a Markdown table with the median of each statistic over clips of up to 224 frames.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from data_pipelines.boxes.config import BoxDataConfig, Group
from data_pipelines.boxes.cutting import cut_clip, ignored_regions
from data_pipelines.boxes.matching import NO_OBJECT, drop_ignored, match_detections
from data_pipelines.boxes.recordings import read_recordings
from data_pipelines.boxes.simulation import simulate_detector
from data_pipelines.boxes.types import ClipDetections, GroundTruth
from data_pipelines.simulator import SCENES, simulate_scene
from memot_jax.core.geometry import pairwise_iou
from memot_jax.visualize.overlay import Overlay

type Clip = tuple[GroundTruth, ClipDetections | None]

CLIP_COUNT = 40
CLIP_FRAMES = 224
PICTURE_SIDE = 300  # pixels, of each scene in the picture
PICTURE_COLUMNS = 6


class RealData(NamedTuple):
    """Some labelled sequences, and the kind of scene that stands for them."""

    name: str
    folder: str
    detections: str | None
    scene: str
    span: tuple[float, float] = (0, 1)


REAL_DATA = (
    RealData("MOT17, Faster R-CNN", "MOT17/train", "FRCNN/det/det.txt", "square", span=(0, 0.5)),
    RealData("UAVDT", "UAVDT/train", None, "road"),
    RealData("KITTI cars, YOLOv3", "KITTI-car/train", "yolov3.txt", "drive"),
    RealData("BDD100K cars, QDTrack", "BDD-car/train", "qdtrack.txt", "drive"),
    RealData("AnimalTrack", "AnimalTrack/train", None, "tank"),
    RealData("BEE24", "BEE24/train", None, "tank"),
    RealData("DanceTrack, YOLOX", "DanceTrack/val-a", "yolox.txt", "stage"),
)


def real_clips(root: Path, data: RealData, rng: np.random.Generator) -> Iterator[Clip]:
    """Yields random clips of a data set, at its own frame rate."""
    config = BoxDataConfig(root=str(root / data.folder), groups=(Group(span=data.span, development=0),))
    recordings = read_recordings(config)
    for index in rng.integers(len(recordings), size=CLIP_COUNT):
        recording = recordings[index]
        files = (file for file in recording.detection_files if file.path.as_posix().endswith(data.detections or ()))
        start = rng.integers(max(len(recording.training) - CLIP_FRAMES, 1))
        frames = np.array(recording.training[start : start + CLIP_FRAMES])
        truth, detections = cut_clip(recording, frames, next(files, None), rng)
        regions = ignored_regions(recording, frames[: truth.frame_count])
        yield truth, detections and drop_ignored(truth, detections, regions)


def simulated_clips(kind: str, rng: np.random.Generator) -> Iterator[Clip]:
    """Yields random scenes of one kind, each with a random detector."""
    for _ in range(CLIP_COUNT):
        truth = simulate_scene(CLIP_FRAMES, rng, kind)
        yield truth, simulate_detector(truth, rng)


def label_statistics(truth: GroundTruth) -> dict[str, float]:
    """Returns how many objects a clip has, how fast they move, and how often they overlap and leave."""
    continued = truth.present[1:] & truth.present[:-1]
    corners = truth.boxes.reshape(*truth.present.shape, 2, 2)
    sizes = np.sqrt(np.diff(corners, axis=2).prod(axis=-1))[..., 0]
    steps = np.linalg.norm(np.diff(corners.mean(axis=2), axis=0), axis=-1) / sizes[1:]
    others = truth.present[:, None] & ~np.eye(truth.object_count, dtype=bool)
    overlaps = (pairwise_iou(truth.boxes, truth.boxes) * others).max(axis=-1)
    exits = (truth.present.any(axis=0) & ~truth.present[-1]).sum()
    return {
        "Objects in a frame": truth.present.sum() / truth.frame_count,
        "Speed, in sizes a second": steps[continued].mean() / truth.times[1],
        "Boxes that overlap at IoU 0.2": (overlaps[truth.present] > 0.2).mean(),
        "Exits, for each second in view": exits / (truth.present.sum() * truth.times[1]),
    }


def detector_statistics(truth: GroundTruth, detections: ClipDetections) -> dict[str, float]:
    """Returns how many objects a detector finds, how well, and how many of its boxes are false."""
    identities = match_detections(truth, detections)
    is_true = identities != NO_OBJECT
    ious = np.take_along_axis(pairwise_iou(detections.boxes, truth.boxes), identities[..., None], axis=-1)[..., 0]
    return {
        "Recall": is_true.sum() / truth.present.sum(),
        "Precision": is_true.sum() / max(detections.valid.sum(), 1),
        "IoU": ious[is_true].sum() / max(is_true.sum(), 1),
    }


def median_statistics(clips: Iterator[Clip]) -> dict[str, float]:
    """Returns the median of each statistic over the clips that show an object moving."""
    rows = [
        label_statistics(truth) | (detector_statistics(truth, detections) if detections else {})
        for truth, detections in clips
        if (truth.present[1:] & truth.present[:-1]).any()
    ]
    return {name: float(np.median([row[name] for row in rows])) for name in rows[0]}


def draw_scenes(rng: np.random.Generator) -> Image.Image:
    """Returns a row of scenes of each kind. Each shows its last frame, with the objects' trails."""
    picture = Image.new("RGB", (PICTURE_COLUMNS * PICTURE_SIDE, len(SCENES) * PICTURE_SIDE))
    background = np.pad(np.full((PICTURE_SIDE - 2, PICTURE_SIDE - 2, 3), 40, np.uint8), [(1, 1), (1, 1), (0, 0)])
    for row, kind in enumerate(SCENES):
        for column in range(PICTURE_COLUMNS):
            truth = simulate_scene(CLIP_FRAMES // 4, rng, kind)
            overlay = Overlay(trail=truth.frame_count)
            for boxes, present in zip(truth.boxes * PICTURE_SIDE, truth.present, strict=True):
                ids = np.flatnonzero(present)
                image = overlay.draw(background, ids, boxes[ids], lost=np.zeros(len(ids), bool))
            picture.paste(Image.fromarray(image), (column * PICTURE_SIDE, row * PICTURE_SIDE))
    return picture


def main() -> None:
    """Prints the table, with each kind of scene above the data that it stands for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of data sets")
    parser.add_argument("--picture", type=Path, help="also draw some scenes into this image file")
    arguments = parser.parse_args()

    rng = np.random.default_rng(0)
    table = {}
    for kind in SCENES:
        table[f"`{kind}`"] = median_statistics(simulated_clips(kind, rng))
        for data in REAL_DATA:
            if data.scene == kind:
                table[data.name] = median_statistics(real_clips(arguments.root, data, rng))
    columns = list(next(iter(table.values())))
    print(f"| Median | {' | '.join(columns)} |")
    print("|---|" + "---|" * len(columns))
    for name, row in table.items():
        cells = (f"{row[column]:.2f}" if column in row else "" for column in columns)
        print(f"| {name} | {' | '.join(cells)} |")
    if arguments.picture:
        draw_scenes(rng).save(arguments.picture)


if __name__ == "__main__":
    main()
