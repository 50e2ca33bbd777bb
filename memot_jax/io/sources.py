"""What can be tracked: a video, a stream, a folder of images, sequences, or a detections file alone."""

import dataclasses
import filecmp
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.errors import InputError
from memot_jax.core.limits import check_fps
from memot_jax.core.types import Frame
from memot_jax.io.benchmarks import video_name
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.images import list_images, read_image
from memot_jax.io.sequences import Sequence, find_sequences
from memot_jax.io.streams import Stream

if TYPE_CHECKING:
    from memot_jax.io.video import Video

_IDLE_SECONDS = 60
_TABLE_SUFFIXES = {".txt", ".csv", ".tsv"}


@dataclasses.dataclass(frozen=True)
class Source:
    """One run of frames: a video, image files, or neither; and the detections that go with it, if any."""

    name: str
    path: Path | None  # None for a stream
    fps: float
    length: int | None
    images: tuple[Path, ...] = ()
    video: "Video | None" = None
    timed: bool = False  # whether the frames' times are the video's own, rather than from `fps`
    detections: DetectionFile | None = None
    class_names: tuple[str, ...] = ()  # of its labels, from class 1 on

    @property
    def has_images(self) -> bool:
        """False for detections alone."""
        return bool(self.video or self.images)

    @property
    def endless(self) -> bool:
        """Whether it is a camera, or a stream of no stated length."""
        return self.video is not None and self.video.endless

    @property
    def files(self) -> list[Path]:
        """What it reads, but for image files."""
        return [path for path in (self.path, self.detections and self.detections.path) if path]

    def frames(self, pictures: bool = True) -> Iterator[Frame]:
        """The frames, one at a time. Without `pictures`, detections are enough, and no image file is read.

        Frames of detections alone stop a minute after the last row, and go on at the next.
        """
        if self.video:
            yield from self._video_frames(None if pictures or not self.detections else ())
        elif self.detections and not (self.images and pictures):
            numbers = self.detections.frames_near_rows(self.length or 0, math.ceil(_IDLE_SECONDS * self.fps))
            yield from (Frame(number, (number - 1) / self.fps, None) for number in numbers)
        else:
            yield from self.frames_at(range(1, len(self.images) + 1))

    def frames_at(self, numbers: Collection[int]) -> Iterator[Frame]:
        """Only these frames, in order, with their pictures."""
        if self.video:
            yield from (frame for frame in self._video_frames(numbers) if frame.image is not None)
        else:
            for number in sorted(n for n in numbers if n <= len(self.images)):
                yield Frame(number, (number - 1) / self.fps, np.array(read_image(self.images[number - 1])))

    def _video_frames(self, pictured: Collection[int] | None) -> Iterator[Frame]:
        from memot_jax.io.video import upright

        assert self.video
        number, time = 0, -1 / self.fps
        for number, stamp, frame in self.video.frames(every=self.detections is not None):
            if not self.timed:
                time = (number - 1) / self.fps
            else:  # a stamp may be missing, or out of order
                time = stamp if stamp is not None and stamp > time else time + 1 / self.fps
            yield Frame(number, time, upright(frame) if pictured is None or number in pictured else None)
        if self.detections:
            self.detections.check_fits(number)

    def repeats(self, other: "Source") -> bool:
        """Whether both are copies of one MOT17 video, byte for byte, with no detections of their own."""
        return (
            video_name(self.name) == video_name(other.name)
            and not self.detections
            and len(self.images) == len(other.images) > 0
            and all(filecmp.cmp(a, b, shallow=False) for a, b in zip(self.images, other.images, strict=True))
        )


def find_sources(source: str | Path, fps: float | None = None, detections: Path | None = None) -> list[Source]:
    """The sources at a path or an address. `fps` replaces the rate that they state.

    With sequences, `detections` is in each one.
    """
    if fps is not None:
        check_fps(fps)
    if stream := Stream.at(source):
        return [_of_video(stream.name, stream, fps, detections)]
    if not (path := Path(source).expanduser()).exists():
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
        return [_of_video(path.stem, path, fps, detections)]

    if sequences := [Sequence.at(around)] if path.name == "img1" else find_sequences(path):
        return sequence_sources(sequences, fps, detections)
    if images := list_images(path):
        given = DetectionFile.read(detections, len(images)) if detections else None
        return [Source(path.resolve().name, path, fps or DEFAULT_FPS, len(images), tuple(images), detections=given)]
    raise InputError(f"{path}: no images or sequences in this folder")


def find_source(source: str | Path, fps: float | None = None, detections: Path | None = None) -> Source:
    """The same, where only one will do."""
    first, *others = find_sources(source, fps, detections)
    if others:
        raise InputError(f"{source} holds {1 + len(others)} sequences; give one at a time")
    return first


def sequence_sources(sequences: list[Sequence], fps: float | None, detections: Path | None) -> list[Source]:
    """`detections` is a path within each; with a lone sequence, it may also lie elsewhere."""
    if len(sequences) > 1 and detections and detections.is_absolute():
        raise InputError("there are several sequences, so --detections is a path within each, such as det/det.txt")
    if len(sequences) == 1 and detections and not (sequences[0].folder / detections).exists() and detections.exists():
        detections = detections.absolute()
    return [_of_sequence(s, fps, detections and s.folder / detections) for s in sequences]


def _of_video(name: str, origin: Path | Stream, fps: float | None, detections: Path | None) -> Source:
    from memot_jax.io.video import Video  # only videos need PyAV

    found, video = DetectionFile.read(detections) if detections else None, Video(origin)
    path = origin if isinstance(origin, Path) else None
    return Source(name, path, fps or video.fps or DEFAULT_FPS, video.length, (), video, fps is None, found)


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
    return Source(
        sequence.name, sequence.image_folder, rate, length, images, detections=found, class_names=sequence.class_names
    )
