"""Reading frames from image files: a folder with one file for each frame, or one TIFF with a page for each."""

import collections
import contextlib
import decimal
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.limits import MAX_PIXELS, check_image_size
from memot_jax.io.bit_depth import Levels, is_high_depth
from memot_jax.io.reader import LazyFrame

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm", *TIFF_SUFFIXES}
_INTEGER = re.compile(r"(\d+)")
_DECIMAL = re.compile(r"((?<![\d.])\d+\.\d+(?![\d.])|\d+)")
_MAX_STRAYS = 2  # a naming pattern that at most this many files have is not that of the frames
_LEVEL_SAMPLES = 8  # frames from which the black and white levels of a high-depth video are chosen
_TRANSPOSING_ORIENTATIONS = {5, 6, 7, 8}  # EXIF's codes


def list_images(folder: Path) -> list[Path]:
    """Returns a folder's images in frame order, or nothing if there is no such folder.

    Numbers in the names are compared by value: 2.png comes before 10.png, and 1.25.png before 1.5.png. Where most files
    are named alike, a stray such as cover.jpg is left out, because it would shift the frame numbers.
    """
    files = list_files(folder, IMAGE_SUFFIXES)
    patterns = {file: _DECIMAL.sub("0", file.stem.casefold()) for file in files}
    counts = collections.Counter(patterns.values())
    if max(counts.values(), default=0) > max(len(files) / 2, _MAX_STRAYS):
        strays = [file.name for file in files if counts[patterns[file]] <= _MAX_STRAYS]
        files = [file for file in files if counts[patterns[file]] > _MAX_STRAYS]
        if strays:
            warn_input(
                f"{folder}: {len(strays)} image(s) not named as the frames are, such as {strays[0]}, are left out"
            )
    return files


def list_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """Returns a folder's files with one of these suffixes, except hidden ones, sorted by the numbers in their names."""
    files = [
        path
        for path in folder.glob("*")
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
    ]
    # In cam1.9.png and cam1.10.png the dot is only a separator. A decimal fraction would not end in 0, unless all
    # have the same number of digits, and then both readings give the same order.
    dots_are_separators = any(re.search(r"\d\.\d+0(?!\d)", file.stem) for file in files)
    number = _INTEGER if dots_are_separators else _DECIMAL

    def sort_key(file: Path) -> tuple[list[object], str]:
        parts = number.split(file.stem.casefold())  # text and numbers in turn
        return [decimal.Decimal(part) if index % 2 else part for index, part in enumerate(parts)], file.name

    return sorted(files, key=sort_key)


def read_image(file: Path | IO[bytes], name: str = "") -> Image.Image:
    """Returns an image as 8-bit RGB, turned as its EXIF tag says. `name` stands for an open file in messages."""
    with _opened(file, name) as opened:
        image = ImageOps.exif_transpose(opened)
    return _to_rgb(image, lambda: Levels.fit([image]))


class ImageFiles:
    """The frames of one video, as a file each."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files

    def read(self, number: int) -> np.ndarray:
        """Returns the frame with this number, from 1, as uint8 [H, W, 3]."""
        return np.array(_to_rgb(self._load(number - 1), lambda: self._levels))

    def size(self, number: int) -> tuple[int, int]:
        """Returns a frame's (width, height), which needs only the file's header."""
        with _opened(self._files[number - 1]) as image:
            # For a PNG, `getexif` would decode the whole file if the header has no tags.
            orientation = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else None
            width, height = image.size
        return (height, width) if orientation in _TRANSPOSING_ORIENTATIONS else (width, height)

    @functools.cached_property
    def _levels(self) -> Levels:
        return Levels.fit(map(self._load, _sample(len(self._files))))

    def _load(self, index: int) -> Image.Image:
        with _opened(self._files[index]) as image:
            return ImageOps.exif_transpose(image)


class TiffStack:
    """A `VideoReader` of a multi-page TIFF, as microscopes write. Pages of another size are thumbnails, not frames."""

    fps: float | None = None
    is_live = False
    is_real_time = False

    def __init__(self, path: Path) -> None:
        self._path = path
        with _opened(path) as tiff:
            size = tiff.size
            self._pages = []
            for page in range(getattr(tiff, "n_frames", 1)):
                tiff.seek(page)
                if tiff.size == size:
                    self._pages.append(page)
        self.length: int | None = len(self._pages)

    def frames(self, may_skip: bool = True) -> Iterator[LazyFrame]:
        """Yields a frame for each page."""
        for number, page in enumerate(self._load(self._pages), 1):
            image = _to_rgb(page, lambda: self._levels)
            yield LazyFrame(number, None, image.size, functools.partial(np.array, image))

    def interrupt(self) -> None:
        """Does nothing, because no read waits for long."""

    @functools.cached_property
    def _levels(self) -> Levels:
        return Levels.fit(self._load([self._pages[index] for index in _sample(len(self._pages))]))

    def _load(self, pages: Sequence[int]) -> Iterator[Image.Image]:
        with _opened(self._path) as tiff:
            for page in pages:
                tiff.seek(page)
                yield ImageOps.exif_transpose(tiff)


@contextlib.contextmanager
def _opened(file: Path | IO[bytes], name: str = "") -> Iterator[Image.Image]:
    """Opens an image, and turns Pillow's errors within the block into an `InputError`."""
    label = name or file
    try:
        with Image.open(file) as image:
            check_image_size(label, *image.size)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{label}: past the limit of {MAX_PIXELS // 10**6} million pixels") from error
    except (OSError, SyntaxError, EOFError, TypeError, ValueError) as error:
        raise InputError(f"{label}: not a readable image ({error})") from error


def _to_rgb(image: Image.Image, levels: Callable[[], Levels]) -> Image.Image:
    if is_high_depth(image):
        image = levels().apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _sample(count: int) -> list[int]:
    """Returns a few indices that are spread evenly over `range(count)`."""
    return sorted(set(np.linspace(0, count - 1, _LEVEL_SAMPLES).round().astype(int).tolist()))
