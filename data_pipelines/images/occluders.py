"""Pillars that are pasted over a video, so that the objects that pass behind them disappear and come back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

_WIDTHS = (0.03, 0.09)  # the narrowest and the widest, as fractions of the image's width
_TEXTURE_SIZE = (2, 6)  # (width, height) in random colours, which are stretched smoothly over the pillar
_TEXTURE_CONTRAST = 25  # the largest difference between those colours and the pillar's grey, of 255


class Occluder(NamedTuple):
    """A pillar that reaches from the top of the image to its bottom."""

    left: int  # in pixels
    width: int
    texture: bytes  # RGB, of `_TEXTURE_SIZE`


def random_occluders(size: tuple[int, int], max_count: int, rng: np.random.Generator) -> tuple[Occluder, ...]:
    """Draws from 1 to `max_count` pillars for an image of this (width, height), or none if `max_count` is 0."""
    if not max_count:
        return ()
    image_width, _ = size
    occluders = []
    for _ in range(rng.integers(1, max_count + 1)):
        width = max(round(rng.uniform(*_WIDTHS) * image_width), 1)
        grey = rng.uniform(_TEXTURE_CONTRAST, 255 - _TEXTURE_CONTRAST)
        texture = grey + rng.uniform(-_TEXTURE_CONTRAST, _TEXTURE_CONTRAST, (*_TEXTURE_SIZE, 3))
        left = int(rng.integers(image_width - width + 1))
        occluders.append(Occluder(left, width, texture.astype(np.uint8).tobytes()))
    return tuple(occluders)


def paste_occluders(image: Image.Image, occluders: Sequence[Occluder]) -> Image.Image:
    """Returns an RGB image with the pillars drawn over it. The original is left as it is."""
    occluded = image.copy() if occluders else image
    for occluder in occluders:
        texture = Image.frombytes("RGB", _TEXTURE_SIZE, occluder.texture)
        occluded.paste(texture.resize((occluder.width, image.height)), (occluder.left, 0))
    return occluded
