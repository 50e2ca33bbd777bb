"""The built-in synthetic data set, which needs no download.

`python -m data_pipelines.synthetic DIR` writes its test scenes as MOTChallenge sequences.
"""

import argparse
import functools
from pathlib import Path

import numpy as np

from data_pipelines.datasets import scenes
from data_pipelines.datasets.scenes import WIDEST_PILLAR, SyntheticScene
from data_pipelines.datasets.videos import LabelledFrame

MIN_VISIBILITY = 0.3  # a written sequence has no label for an object that is less visible
_SPLITS = ("train", "validation", "test")
_TRAINING_SCENES = 10_000
_TRAINING_ZOOM = 2  # pixels per scene unit
_FPS = 10


@functools.lru_cache(maxsize=64)
def scene(split: str, number: int, widest_pillar: float = WIDEST_PILLAR) -> SyntheticScene:
    """Returns a scene of the "train", "validation" or "test" split. The same arguments always give the same scene."""
    rng = np.random.default_rng([_SPLITS.index(split), number])
    return SyntheticScene.random(rng, widest_pillar)


class SyntheticVideos:
    """The training scenes, as an `ImageSource` that renders each frame when it is asked for."""

    lengths = (scenes.FRAMES,) * _TRAINING_SCENES
    max_objects = scenes.MAX_OBJECTS

    def __init__(self, widest_pillar: float = WIDEST_PILLAR) -> None:
        self._widest_pillar = widest_pillar

    def frame(self, video: int, index: int) -> LabelledFrame:
        """Renders a frame. Both numbers count from 0."""
        return scene("train", video, self._widest_pillar).frame(index, _TRAINING_ZOOM)

    def frame_name(self, video: int, index: int) -> str:
        """Returns how a message should refer to a frame."""
        return f"frame {index + 1} of synthetic scene {video + 1}"


def write_sequences(folder: Path, split: str, count: int, zoom: int = 5, widest_pillar: float = WIDEST_PILLAR) -> None:
    """Saves the first `count` scenes of a split as MOTChallenge sequences, with `zoom` pixels per scene unit."""
    for number in range(count):
        _write_sequence(folder / f"synthetic-{split}-{number + 1:02d}", scene(split, number, widest_pillar), zoom)


def _write_sequence(folder: Path, source: SyntheticScene, zoom: int) -> None:
    (folder / "img1").mkdir(parents=True, exist_ok=True)
    (folder / "gt").mkdir(exist_ok=True)
    rows = []
    for number in range(1, scenes.FRAMES + 1):
        frame = source.frame(number - 1, zoom)
        frame.image.save(folder / "img1" / f"{number:06d}.jpg", quality=95)
        for track_id, (x1, y1, x2, y2), visibility in zip(frame.ids + 1, frame.boxes, frame.visibility, strict=True):
            if visibility >= MIN_VISIBILITY:
                box = f"{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f}"
                rows.append(f"{number},{track_id},{box},1,1,{visibility:.3f}\n")
    (folder / "gt" / "gt.txt").write_text("".join(rows))
    (folder / "seqinfo.ini").write_text(
        f"[Sequence]\nname={folder.name}\nimDir=img1\nframeRate={_FPS}\nseqLength={scenes.FRAMES}\n"
        f"imWidth={scenes.WIDTH * zoom}\nimHeight={scenes.HEIGHT * zoom}\nimExt=.jpg\n"
    )


def main() -> None:
    """Writes test scenes to the folder that the command line names."""
    parser = argparse.ArgumentParser(description="Write synthetic scenes that no model trains or validates on.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenes", type=int, default=8, help="how many to write (default: %(default)s)")
    parser.add_argument(
        "--widest-pillar",
        type=float,
        default=WIDEST_PILLAR,
        help=f"in a scene that is {scenes.WIDTH} wide; raising it hides objects for longer (default: %(default)g)",
    )
    arguments = parser.parse_args()
    write_sequences(arguments.folder, "test", arguments.scenes, widest_pillar=arguments.widest_pillar)


if __name__ == "__main__":
    main()
