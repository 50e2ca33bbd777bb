"""`Source`: one video to track, whether it is a file, a stream, a folder of images or only detections."""

import dataclasses
import filecmp
import functools
import math
from collections.abc import Collection, Iterator
from pathlib import Path

from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.types import Frame
from memot_jax.io.benchmarks import video_name
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.footage import Footage
from memot_jax.io.images import ImageFiles, TiffStack
from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions
from memot_jax.io.reader import VideoReader, first_frame_size
from memot_jax.io.tables import TableFile

_IDLE_SECONDS = 60  # without detections, after which empty frames are passed over; every track has ended by then


@dataclasses.dataclass(frozen=True)
class Source:
    """One video's frames, and the detections that go with them, if there are any. `find_sources` makes these."""

    name: str  # for its result files
    path: Path | None  # None for a stream
    length: int | None  # in frames, where it is known
    stated_fps: float | None = None  # by the source itself
    given_fps: float | None = None  # by the user; it replaces the source's rate and timestamps
    images: tuple[Path, ...] = ()
    video: VideoReader | None = None
    detections: DetectionFile | None = None
    class_names: tuple[str, ...] = ()  # of its labels, from class 1 on
    has_one_size: bool = False  # whether its images are known to be of one size, as a benchmark sequence's are

    @property
    def fps(self) -> float:
        """The frame rate to track at."""
        return self.given_fps or self.stated_fps or DEFAULT_FPS

    @property
    def fps_is_assumed(self) -> bool:
        """Whether nothing tells the frames' times. A live source that states no rate is timed by the clock."""
        return not (self.given_fps or self.stated_fps or self.is_live)

    @property
    def has_images(self) -> bool:
        """Whether there are images, rather than detections alone."""
        return bool(self.video or self.images)

    @property
    def is_live(self) -> bool:
        """Whether it is a camera, or a stream of no stated length."""
        return self.video is not None and self.video.is_live

    @property
    def is_real_time(self) -> bool:
        """Whether its frames come at their own pace, without waiting for their reader."""
        return self.video is not None and self.video.is_real_time

    @property
    def files(self) -> list[Path]:
        """The video file or image folder, and the detections file, where there are such."""
        return [path for path in (self.path, self.detections and self.detections.path) if path]

    @property
    def sound_file(self) -> Path | None:
        """The video file whose sound, if it has any, is in step with the frames' times."""
        is_video_file = self.video and not isinstance(self.video, TiffStack)
        keeps_its_speed = not self.given_fps or math.isclose(self.given_fps, self.stated_fps or 0, rel_tol=1e-4)
        return self.path if is_video_file and keeps_its_speed else None

    def frames(self, with_images: bool = True) -> Iterator[Frame]:
        """Yields the frames in order.

        Args:
            with_images: whether the frames' images are wanted. Where there are no detections they are read anyway.
                Without images, frames that come more than a minute after the last detection are left out.
        """
        if self.video:
            yield from self._video_frames(self.video)
        elif self.images and (with_images or not self.detections):
            yield from self.frames_at(range(1, len(self.images) + 1))
        elif self.detections:
            for number in self.detections.frames_near_rows(self.length or 0, math.ceil(_IDLE_SECONDS * self.fps)):
                size = self._image_files.size(number) if self.images and not self.has_one_size else None
                yield Frame(number, (number - 1) / self.fps, None, size)

    def frames_at(self, numbers: Collection[int]) -> Iterator[Frame]:
        """Yields only the frames with these numbers, in order, with their images."""
        if self.video:
            yield from (frame for frame in self._video_frames(self.video) if frame.number in numbers)
            return
        for number in sorted(number for number in numbers if number <= len(self.images)):
            read_image = functools.partial(self._image_files.read, number)
            yield Frame(number, (number - 1) / self.fps, read_image, self._image_files.size(number))

    def read(self, path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> TableFile:
        """Reads this source's results or labels, in any format."""
        return TableFile.read(path, options=options, footage=self.footage())

    def footage(self) -> Footage:
        """Returns what a reader of tables may need to know about this source."""
        footage = Footage(self.name, len(self.images) or None, self.class_names, lambda: self.images)
        if self.video and self.path:  # A stream has no path, and can be read only once.
            return dataclasses.replace(footage, find_size=functools.partial(first_frame_size, self.video))
        return footage

    def describe_frames(self, count: int) -> str:
        """Returns "N frames" for a command's summary, and says so if their rate had to be assumed."""
        assumption = f" at an assumed {self.fps:g} fps (set it with --fps)" if self.fps_is_assumed else ""
        return f"{count} frames{assumption}"

    def interrupt(self) -> None:
        """Stops a live source from waiting for a lost connection, so that the thread that reads it can end."""
        if self.video:
            self.video.interrupt()

    def is_copy_of(self, other: Source) -> bool:
        """Returns whether both are copies of one MOT17 video, byte for byte, with no detections of their own."""
        return (
            video_name(self.name) == video_name(other.name)
            and not self.detections
            and len(self.images) == len(other.images) > 0
            and all(filecmp.cmp(a, b, shallow=False) for a, b in zip(self.images, other.images, strict=True))
        )

    @functools.cached_property
    def _image_files(self) -> ImageFiles:
        return ImageFiles(self.images)

    def _video_frames(self, video: VideoReader) -> Iterator[Frame]:
        number = 0
        time = -1 / self.fps
        for frame in video.frames(may_skip=not self.detections):
            number = frame.number
            if self.given_fps or (frame.time is None and self.fps_is_assumed):
                time = (number - 1) / self.fps
            elif frame.time is not None and frame.time > time:
                time = frame.time
            else:  # its timestamp is missing, or out of order
                time += 1 / self.fps
            if frame.is_damaged and not self.detections:  # its image is another frame's, and would mislead a detector
                continue
            yield Frame(number, time, frame.to_rgb, frame.size, frame.pixel_aspect)
        if self.detections:
            self.detections.check_fits(number)
