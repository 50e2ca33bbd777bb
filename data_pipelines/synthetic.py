"""The built-in synthetic data set, which needs no download.

`python -m data_pipelines.synthetic DIR` writes its test scenes as MOTChallenge sequences.
"""

import argparse
import dataclasses
import functools
from pathlib import Path

import numpy as np

from data_pipelines.datasets import scenes
from data_pipelines.datasets.exchanges import ROUND_FRAMES, exchange_scene
from data_pipelines.datasets.scenes import WIDEST_PILLAR, SyntheticScene
from data_pipelines.datasets.videos import LabelledFrame

MIN_VISIBILITY = 0.3  # a written sequence has no label for an object that is less visible
_SPLITS = ("train", "validation", "test")
_TRAINING_SCENES = 10_000
_TRAINING_ZOOM = 2  # pixels per scene unit
_FPS = 10
_EXCHANGE_ROUNDS = {"train": 1, "validation": 3, "test": 3}  # with one, nearly every training clip has an exchange


@dataclasses.dataclass(frozen=True)
class SceneMix:
    """Which scenes the data set has.

    Attributes:
        widest_pillar: in the scenes where objects cross each other. Raising it hides them for longer.
        exchanges: the fraction of the scenes in which objects instead exchange places while they are hidden.
    """

    widest_pillar: float = WIDEST_PILLAR
    exchanges: float = 0.0

    def is_exchange(self, number: int) -> bool:
        """Returns whether the scene with this number, from 0, is one of exchanges. Those are spread evenly."""
        return int((number + 1) * self.exchanges) > int(number * self.exchanges)


@functools.lru_cache(maxsize=64)
def scene(split: str, number: int, mix: SceneMix) -> SyntheticScene:
    """Returns a scene of the "train", "validation" or "test" split. The same arguments always give the same scene."""
    rng = np.random.default_rng([_SPLITS.index(split), number])
    if mix.is_exchange(number):
        return exchange_scene(rng, _EXCHANGE_ROUNDS[split])
    return SyntheticScene.random(rng, mix.widest_pillar)


class SyntheticVideos:
    """The training scenes, as an `ImageSource` that renders each frame when it is asked for."""

    max_objects = scenes.MAX_OBJECTS

    def __init__(self, mix: SceneMix) -> None:
        self._mix = mix
        exchange_frames = _EXCHANGE_ROUNDS["train"] * ROUND_FRAMES
        self.lengths = [exchange_frames if mix.is_exchange(n) else scenes.FRAMES for n in range(_TRAINING_SCENES)]

    def frame(self, video: int, index: int) -> LabelledFrame:
        """Renders a frame. Both numbers count from 0."""
        return scene("train", video, self._mix).frame(index, _TRAINING_ZOOM)

    def frame_name(self, video: int, index: int) -> str:
        """Returns how a message should refer to a frame."""
        return f"frame {index + 1} of synthetic scene {video + 1}"


def write_sequences(folder: Path, split: str, count: int, mix: SceneMix, zoom: int = 5) -> None:
    """Saves the first `count` scenes of a split as MOTChallenge sequences, with `zoom` pixels per scene unit."""
    for number in range(count):
        _write_sequence(folder / f"synthetic-{split}-{number + 1:02d}", scene(split, number, mix), zoom)


def _write_sequence(folder: Path, source: SyntheticScene, zoom: int) -> None:
    (folder / "img1").mkdir(parents=True, exist_ok=True)
    (folder / "gt").mkdir(exist_ok=True)
    rows = []
    for number in range(1, len(source.centres) + 1):
        frame = source.frame(number - 1, zoom)
        frame.image.save(folder / "img1" / f"{number:06d}.jpg", quality=95)
        for track_id, (x1, y1, x2, y2), visibility in zip(frame.ids + 1, frame.boxes, frame.visibility, strict=True):
            if visibility >= MIN_VISIBILITY:
                box = f"{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f}"
                rows.append(f"{number},{track_id},{box},1,1,{visibility:.3f}\n")
    (folder / "gt" / "gt.txt").write_text("".join(rows))
    (folder / "seqinfo.ini").write_text(
        f"[Sequence]\nname={folder.name}\nimDir=img1\nframeRate={_FPS}\nseqLength={len(source.centres)}\n"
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
    parser.add_argument(
        "--exchanges",
        type=float,
        default=0.0,
        help="the fraction of scenes in which hidden objects exchange places (default: %(default)g)",
    )
    arguments = parser.parse_args()
    write_sequences(arguments.folder, "test", arguments.scenes, SceneMix(arguments.widest_pillar, arguments.exchanges))


if __name__ == "__main__":
    main()
