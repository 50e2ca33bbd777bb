"""The embedded data set. `python -m data_pipelines.synthetic DIR` writes its test scenes as sequences."""

import argparse
import functools
from pathlib import Path

import numpy as np

from data_pipelines.datasets import scenes
from data_pipelines.datasets.footage import LabelledFrame
from data_pipelines.datasets.scenes import WIDEST_PILLAR, Scene

MIN_VISIBILITY = 0.3  # written scenes have no label for an object that shows less of itself
_SPLITS = ("train", "validation", "test")


@functools.lru_cache(maxsize=64)
def scene(split: str, number: int, widest_pillar: float = WIDEST_PILLAR) -> Scene:
    """Always the same scene for these arguments. No two splits share one."""
    return Scene.random(np.random.default_rng([_SPLITS.index(split), number]), widest_pillar)


class SyntheticFootage:
    """The training scenes, drawn when they are asked for."""

    lengths = (scenes.FRAMES,) * 10_000
    most_objects = scenes.MOST_OBJECTS

    def __init__(self, widest_pillar: float = WIDEST_PILLAR) -> None:
        self._widest_pillar = widest_pillar

    def frame(self, video: int, index: int) -> LabelledFrame:
        """One frame; both numbers count from 0."""
        return scene("train", video, self._widest_pillar).frame(index, zoom=2)

    def name(self, video: int, index: int) -> str:
        """That frame, for a message."""
        return f"frame {index + 1} of synthetic scene {video + 1}"


def write_sequences(folder: Path, split: str, count: int, zoom: int = 5, widest_pillar: float = WIDEST_PILLAR) -> None:
    """Save scenes in MOTChallenge's layout."""
    for number in range(count):
        sequence = folder / f"synthetic-{split}-{number + 1:02d}"
        for part in "img1", "gt":
            (sequence / part).mkdir(parents=True, exist_ok=True)
        rows = []
        for index in range(scenes.FRAMES):
            frame = scene(split, number, widest_pillar).frame(index, zoom)
            frame.image.save(sequence / "img1" / f"{index + 1:06d}.jpg", quality=95)
            rows += [
                f"{index + 1},{k + 1},{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},1,1,{share:.3f}\n"
                for k, (x1, y1, x2, y2), share in zip(frame.ids, frame.boxes, frame.visibility, strict=True)
                if share >= MIN_VISIBILITY
            ]
        (sequence / "gt" / "gt.txt").write_text("".join(rows))
        (sequence / "seqinfo.ini").write_text(
            f"[Sequence]\nname={sequence.name}\nimDir=img1\nframeRate=10\nseqLength={scenes.FRAMES}\n"
            f"imWidth={scenes.WIDTH * zoom}\nimHeight={scenes.HEIGHT * zoom}\nimExt=.jpg\n"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write synthetic scenes that no model trains or validates on.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenes", type=int, default=8)
    parser.add_argument("--widest-pillar", type=float, default=WIDEST_PILLAR)
    arguments = parser.parse_args()
    write_sequences(arguments.folder, "test", arguments.scenes, widest_pillar=arguments.widest_pillar)
