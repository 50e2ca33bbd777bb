"""Reading the one frame that a picture is drawn on, and writing the picture."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write, protect_inputs
from memot_jax.io.source import Source


def check_outputs(paths: Iterable[Path], source: Source, *other_inputs: Path) -> None:
    """Raises `InputError` if a picture would replace an input, or would become one more frame of a folder of images."""
    paths = list(paths)
    protect_inputs(paths, [*source.files, *other_inputs])
    for path in paths:
        if source.images and path.parent.resolve() == source.images[0].parent.resolve():
            raise InputError(f"{path} would be read as one of the frames from then on; give another --out")


def read_still(source: Source, number: int) -> Image.Image:
    """Returns the frame with this number, from 1, or the next one if that is damaged or was dropped."""
    if not source.has_images:
        raise InputError(f"{source.path} has no frames to draw on; give the video or the images as SOURCE")
    if number < 1:
        raise InputError(f"frames count from 1, so there is no frame {number}")
    frames = source.frames() if source.video else source.frames_at([number])
    with contextlib.closing(frame for frame in frames if frame.number >= number) as later_frames:
        for frame in later_frames:
            return Image.fromarray(np.asarray(frame.image))
    raise InputError(f"{source.name} ends before frame {number}")


def write_still(picture: Image.Image, path: Path) -> None:
    """Writes a picture as a PNG file."""
    with atomic_write(path) as partial:
        picture.save(partial, "PNG")
