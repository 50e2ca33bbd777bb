"""What can be tracked: a video, a folder of images, a sequence, or a folder of sequences."""

import dataclasses
import filecmp
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data_pipelines import video
from data_pipelines.benchmarks import video_name
from data_pipelines.errors import InputError
from data_pipelines.images import list_images, read_image
from data_pipelines.sequences import Sequence, find_sequences

DEFAULT_FPS = 30.0


@dataclasses.dataclass(frozen=True)
class Frame:
    """One picture of a source."""

    number: int  # from 1
    time: float  # seconds from the first frame
    image: np.ndarray  # uint8 [H, W, 3], RGB


@dataclasses.dataclass(frozen=True)
class Source:
    """One run of frames: a video file, or image files."""

    name: str
    path: Path
    fps: float
    length: int | None
    images: tuple[Path, ...] = ()  # none for a video

    def frames(self) -> Iterator[Frame]:
        """Decode the frames, one at a time."""
        pictures = (
            ((None, np.array(read_image(f))) for f in self.images) if self.images else video.read_frames(self.path)
        )
        for number, (time, image) in enumerate(pictures, 1):
            yield Frame(number, (number - 1) / self.fps if time is None else time, image)

    def repeats(self, other: "Source") -> bool:
        """Whether both are copies of one MOT17 video, byte for byte."""
        return (
            video_name(self.name) == video_name(other.name)
            and len(self.images) == len(other.images) > 0
            and all(filecmp.cmp(a, b, shallow=False) for a, b in zip(self.images, other.images, strict=True))
        )


def find_sources(path: Path, fps: float | None = None) -> list[Source]:
    """The sources at a path. `fps` replaces the rate that they state."""
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"the frame rate must be above 0, not {fps}")
    if path.is_file():
        rate, length = video.probe(path)
        return [Source(path.stem, path, fps or rate or DEFAULT_FPS, length)]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder")
    around = path.absolute().parent
    sequences = [Sequence.at(around)] if path.name == "img1" else find_sequences(path)
    if sequences:
        return [_of_images(s.name, s.image_folder, s.images(), fps or s.fps) for s in sequences]
    if images := list_images(path):
        return [_of_images(path.resolve().name, path, images, fps)]
    raise InputError(f"{path}: no images or sequences in this folder")


def _of_images(name: str, folder: Path, images: list[Path], fps: float | None) -> Source:
    return Source(name, folder, fps or DEFAULT_FPS, len(images), tuple(images))
