"""Resizing, letterboxing and normalizing an image for an exported detector, and mapping its boxes back."""

import dataclasses
import enum
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

LETTERBOX_GREY = 114  # what the YOLO family pads with


class Size(NamedTuple):
    """A size in pixels, in Pillow's order."""

    width: int
    height: int


class EdgeLimits(NamedTuple):
    """The most that an image's shorter and longer side may be, in pixels."""

    shorter: int
    longer: int


class Normalization(NamedTuple):
    """A network takes (pixel - mean) / std, for pixels from 0 to 255. Both have a value for each of R, G and B."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    is_bgr: bool = False


UNIT_RANGE = Normalization(mean=(0, 0, 0), std=(255, 255, 255))
IMAGENET = Normalization(mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375))
RAW_BGR = Normalization(mean=(0, 0, 0), std=(1, 1, 1), is_bgr=True)


class Letterbox(enum.Enum):
    """Where an image that keeps its aspect ratio is put on the canvas."""

    CENTRE = enum.auto()
    TOP_LEFT = enum.auto()


class Canvas(NamedTuple):
    """An image as a network takes it."""

    pixels: np.ndarray  # float32 [3, H, W], normalized
    window: tuple[int, int, int, int]  # the (x1, y1, x2, y2) that the image takes up; the rest is padding
    image_sides: np.ndarray  # the (w, h, w, h) of the image before resizing

    def denormalize(self, boxes: np.ndarray) -> np.ndarray:
        """Converts boxes from fractions of the image to its pixels."""
        return boxes * self.image_sides

    def to_image(self, boxes: np.ndarray) -> np.ndarray:
        """Converts boxes from the canvas's pixels to the image's."""
        x1, y1, x2, y2 = self.window
        origin = np.array([x1, y1] * 2, np.float32)
        window_sides = np.array([x2 - x1, y2 - y1] * 2, np.float32)
        return (boxes - origin) * (self.image_sides / window_sides)


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """Puts images on a network's canvas.

    Attributes:
        size: the canvas's size. With `EdgeLimits`, the canvas has the image's aspect ratio and no padding.
        normalization: the values and the channel order that the network takes.
        letterbox: where the image goes. None stretches it over the whole canvas.
        stride: if given, a letterbox has only enough padding to make its sides multiples of this.
        fill: the padding's colour, before normalization.
    """

    size: Size | EdgeLimits
    normalization: Normalization
    letterbox: Letterbox | None = None
    stride: int | None = None
    fill: tuple[float, ...] = (LETTERBOX_GREY,) * 3

    def __call__(self, image: np.ndarray) -> Canvas:
        """Returns the canvas for a uint8 [H, W, 3] RGB image."""
        original = Size(width=image.shape[1], height=image.shape[0])
        resized = self._resized_size(original)
        padded = self._padded_size(resized)
        is_centred = self.letterbox is Letterbox.CENTRE
        left = (padded.width - resized.width) // 2 if is_centred else 0
        top = (padded.height - resized.height) // 2 if is_centred else 0
        right = left + resized.width
        bottom = top + resized.height

        resized_image = np.asarray(Image.fromarray(image).resize(resized, Image.Resampling.BILINEAR))
        pixels = np.full((3, padded.height, padded.width), _per_channel(self.fill))
        pixels[:, top:bottom, left:right] = resized_image.transpose(2, 0, 1)
        pixels -= _per_channel(self.normalization.mean)
        pixels /= _per_channel(self.normalization.std)
        return Canvas(
            pixels=pixels[::-1] if self.normalization.is_bgr else pixels,
            window=(left, top, right, bottom),
            image_sides=np.array([*original, *original], np.float32),
        )

    def _resized_size(self, original: Size) -> Size:
        if isinstance(self.size, EdgeLimits):
            scale = min(self.size.shorter / min(original), self.size.longer / max(original))
        elif self.letterbox:
            scale = min(self.size.width / original.width, self.size.height / original.height)
        else:
            return self.size
        return Size(*(max(round(side * scale), 1) for side in original))

    def _padded_size(self, resized: Size) -> Size:
        if isinstance(self.size, EdgeLimits):
            return resized
        if self.stride:
            return Size(*(math.ceil(side / self.stride) * self.stride for side in resized))
        return self.size


def _per_channel(values: tuple[float, ...]) -> np.ndarray:
    return np.array(values, np.float32)[:, None, None]
