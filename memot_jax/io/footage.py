"""What a reader of tables may need to know about the video that a table belongs to."""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from memot_jax.core.errors import InputError
from memot_jax.io.images import ImageFiles

_NUMBERED_NAME = re.compile(r"(?P<prefix>.*?)(?P<number>\d{1,18})", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Footage:
    """The facts about one video. Each may be unknown.

    Attributes:
        name: the name of the video or the sequence.
        length: the number of frames.
        class_names: the names in its labels.txt, starting with that of class 1.
        find_images: returns its image files in order, if it has a file for each frame. Few readers need them.
        find_size: returns its frames' (width, height), for a video that has no image files.
    """

    name: str = ""
    length: int | None = None
    class_names: Sequence[str] = ()
    find_images: Callable[[], Sequence[Path]] = tuple
    find_size: Callable[[], tuple[int, int] | None] = lambda: None

    @functools.cached_property
    def images(self) -> Sequence[Path]:
        """The image files, or none."""
        return self.find_images()

    def sizes(self, frames: Sequence[int]) -> list[tuple[int, int]] | None:
        """Returns the (width, height) of each of these frames, or None if that is not known."""
        if self.images:
            return list(map(ImageFiles(self.images).size, frames))
        size = self.find_size()
        return [size] * len(frames) if size else None

    def frame_numbers(self, file_names: Sequence[str], table: object) -> list[int]:
        """Returns the frame, from 1, that each name of an image or of its label file stands for.

        The names are looked up among the video's images. If it has none, each must end in its frame's number, and
        those count from 0 if there is a 0 among them. `table` identifies the names' source in messages.
        """
        stems = [PureWindowsPath(name).stem for name in file_names]  # this kind of path takes both kinds of slash
        if self.images:
            frames = {image.stem: frame for frame, image in enumerate(self.images, 1)}
            for stem in stems:
                if stem not in frames:
                    raise InputError(f"{table}: {stem} is named after no image in {self.images[0].parent}")
            return [frames[stem] for stem in stems]

        numbers = []
        stems_by_prefix = collections.defaultdict(list)
        for stem in stems:
            match = _NUMBERED_NAME.fullmatch(stem)
            if not match:
                raise InputError(f"{table}: the name {stem[:40]!r} does not end in a frame's number")
            numbers.append(int(match["number"]))
            stems_by_prefix[match["prefix"]].append(stem)
        if len(stems_by_prefix) > 1:
            first, second, *_ = (group[0] for group in stems_by_prefix.values())
            raise InputError(f"{table}: {first} and {second} are not frames of one video; give one video at a time")
        return [number + 1 for number in numbers] if 0 in numbers else numbers


NO_FOOTAGE = Footage()
