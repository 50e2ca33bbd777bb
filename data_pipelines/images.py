"""Image files, and folders of them."""

import re
from pathlib import Path
from typing import IO

from PIL import Image, ImageOps

from data_pipelines.errors import InputError

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}


def list_images(folder: Path) -> list[Path]:
    """A folder's images, with 2.png before 10.png; none if there is no such folder."""
    files = (p for p in folder.glob("*") if p.suffix.lower() in _SUFFIXES and not p.name.startswith("."))
    return sorted(files, key=lambda p: [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", p.stem))])


def read_image(file: Path | IO[bytes], name: str = "") -> Image.Image:
    """The picture as 8-bit RGB, turned as its EXIF tag says. `name` stands for a stream in a message."""
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{name or file}: not a readable image ({error})") from error
    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 256)  # `convert` would saturate it
    return image if image.mode == "RGB" else image.convert("RGB")
