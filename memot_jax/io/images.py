"""Image files, and folders of them."""

import collections
import re
from pathlib import Path
from typing import IO

from PIL import Image, ImageOps

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.limits import MAX_PIXELS, check_image_size

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
_NUMBER = re.compile(r"(\d+)")
_MOST_STRAYS = 2  # that are named alike


def list_images(folder: Path) -> list[Path]:
    """A folder's images, with 2.png before 10.png; none if there is no such folder.

    Where most are named alike, an odd one such as cover.jpg is left out, as it would shift the frames' numbers.
    """
    files = [
        p for p in folder.glob("*") if p.suffix.lower() in _SUFFIXES and not p.name.startswith(".") and not p.is_dir()
    ]
    styles = {file: _NUMBER.sub("0", file.stem.casefold()) for file in files}
    counts = collections.Counter(styles.values())
    if max(counts.values(), default=0) > max(len(files) / 2, _MOST_STRAYS):
        strays = sorted(file.name for file in files if counts[styles[file]] <= _MOST_STRAYS)
        files = [file for file in files if counts[styles[file]] > _MOST_STRAYS]
        if strays:
            warn_input(
                f"{folder}: {len(strays)} image(s) not named as the frames are, such as {strays[0]}, are left out"
            )
    return sorted(files, key=lambda p: [int(s) if i % 2 else s for i, s in enumerate(_NUMBER.split(p.stem.casefold()))])


def read_image(file: Path | IO[bytes], name: str = "") -> Image.Image:
    """The picture as 8-bit RGB, turned as its EXIF tag says. `name` stands for a stream in a message."""
    try:
        with Image.open(file) as opened:
            check_image_size(name or file, *opened.size)
            image = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError as error:
        raise InputError(f"{name or file}: past the limit of {MAX_PIXELS // 10**6} million pixels") from error
    except (OSError, SyntaxError) as error:
        raise InputError(f"{name or file}: not a readable image ({error})") from error
    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 256)  # `convert` would saturate it
    return image if image.mode == "RGB" else image.convert("RGB")
