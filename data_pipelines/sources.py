"""What can be tracked: a video, a folder of images, a sequence, a folder of sequences, or a detections file alone."""

import dataclasses
import filecmp
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data_pipelines.benchmarks import video_name
from data_pipelines.detections import DetectionFile
from data_pipelines.errors import InputError
from data_pipelines.images import list_images, read_image
from data_pipelines.sequences import Sequence, find_sequences

DEFAULT_FPS = 30.0
_IDLE_SECONDS = 60
_TABLE_SUFFIXES = {".txt", ".csv", ".tsv"}


@dataclasses.dataclass(frozen=True)
class Frame:
    """One moment of a source."""

    number: int  # from 1
    time: float  # seconds from the first frame
    image: np.ndarray | None  # uint8 [H, W, 3], RGB; None where there are only detections


@dataclasses.dataclass(frozen=True)
class Source:
    """One run of frames: a video file, image files, or neither; and the detections that go with it, if any."""

    name: str
    path: Path
    fps: float
    length: int | None
    images: tuple[Path, ...] = ()
    is_video: bool = False
    timed: bool = False  # whether the frames' times are the video's own, rather than from `fps`
    detections: DetectionFile | None = None

    @property
    def has_pictures(self) -> bool:
        """False for detections alone."""
        return self.is_video or bool(self.images)

    def frames(self, pictures: bool = True) -> Iterator[Frame]:
        """The frames, one at a time. Without `pictures`, detections are enough, and no image file is read.

        Frames of detections alone stop a minute after the last row, and go on at the next.
        """
        if self.is_video:
            yield from self._video_frames(pictures or not self.detections)
        elif self.detections and not (self.images and pictures):
            numbers = self.detections.busy(self.length or 0, math.ceil(_IDLE_SECONDS * self.fps))
            yield from (Frame(number, (number - 1) / self.fps, None) for number in numbers)
        else:
            yield from (Frame(i + 1, i / self.fps, np.array(read_image(file))) for i, file in enumerate(self.images))

    def _video_frames(self, pictures: bool) -> Iterator[Frame]:
        from data_pipelines import video

        number, time = 0, -1 / self.fps
        for number, (stamp, image) in enumerate(video.read_frames(self.path, pictures), 1):
            if not self.timed:
                time = (number - 1) / self.fps
            else:  # a stamp may be missing, or out of order
                time = stamp if stamp is not None and stamp > time else time + 1 / self.fps
            yield Frame(number, time, image)
        if self.detections and self.detections.last_frame > number:
            raise InputError(
                f"{self.detections.path}: frame {self.detections.last_frame} is past the video's last, {number}"
            )

    def repeats(self, other: "Source") -> bool:
        """Whether both are copies of one MOT17 video, byte for byte, with no detections of their own."""
        return (
            video_name(self.name) == video_name(other.name)
            and not self.detections
            and len(self.images) == len(other.images) > 0
            and all(filecmp.cmp(a, b, shallow=False) for a, b in zip(self.images, other.images, strict=True))
        )


def find_sources(path: Path, fps: float | None = None, detections: Path | None = None) -> list[Source]:
    """The sources at a path. `fps` replaces the rate that they state. With sequences, `detections` is in each one."""
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"the frame rate must be above 0, not {fps}")
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    around = path.absolute().parent
    if path.is_file() and path.suffix.lower() in _TABLE_SUFFIXES:
        if detections:
            raise InputError(f"{path} is read as detections already; leave out --detections")
        if around.name == "det":
            return [_of_sequence(Sequence.at(around.parent), fps, path)]
        found = DetectionFile.read(path)
        return [Source(path.stem, path, fps or DEFAULT_FPS, found.last_frame, detections=found)]
    if path.is_file():
        from data_pipelines import video  # only videos need PyAV

        rate, length = video.probe(path)
        given = DetectionFile.read(detections) if detections else None
        return [Source(path.stem, path, fps or rate or DEFAULT_FPS, length, (), True, fps is None, given)]

    sequences = [Sequence.at(around)] if path.name == "img1" else find_sequences(path)
    if len(sequences) > 1 and detections and detections.is_absolute():
        raise InputError(f"{path} holds several sequences, so --detections is a path within each, such as det/det.txt")
    if len(sequences) == 1 and detections and not (sequences[0].folder / detections).exists() and detections.exists():
        detections = detections.absolute()
    if sequences:
        return [_of_sequence(s, fps, detections and s.folder / detections) for s in sequences]
    if images := list_images(path):
        given = DetectionFile.read(detections, len(images)) if detections else None
        return [Source(path.resolve().name, path, fps or DEFAULT_FPS, len(images), tuple(images), detections=given)]
    raise InputError(f"{path}: no images or sequences in this folder")


def _of_sequence(sequence: Sequence, fps: float | None, detections: Path | None) -> Source:
    found = DetectionFile.read(detections, sequence.last_frame()) if detections else None
    if list_images(sequence.image_folder):
        images = tuple(sequence.images())
    elif found:
        images = ()
    else:
        raise InputError(f"{sequence.image_folder}: no frames; to track boxes alone, add --detections det/det.txt")
    length = sequence.last_frame() or (found.last_frame if found else 0)
    rate = fps or sequence.fps or DEFAULT_FPS
    return Source(sequence.name, sequence.image_folder, rate, length, images, detections=found)
