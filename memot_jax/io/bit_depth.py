"""Converting the 16-bit and floating-point images of scientific cameras to 8 bits."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

# A file does not say how many of its bits the camera used, so the values tell: 0 to 1, or 8 to 16 bits.
_FULL_SCALES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
_MIN_CONTRAST = 0.25  # values that span less of their full scale, as a thermal camera's do, are stretched


class Levels(NamedTuple):
    """The pixel values that become black and white."""

    black: float
    white: float

    @classmethod
    def fit(cls, images: Iterable[Image.Image]) -> Self:
        """Chooses the levels for some images of one video, so that all of its frames are converted alike."""
        ranges = [_finite_range(np.asarray(image)) for image in images]
        lowest = min(low for low, _ in ranges)
        highest = max(high for _, high in ranges)
        full_scale = next((scale for scale in _FULL_SCALES if scale >= highest), highest)
        fills_the_scale = lowest >= 0 and highest - lowest >= _MIN_CONTRAST * full_scale
        if fills_the_scale or highest <= lowest:
            return cls(0, full_scale)
        return cls(lowest, highest)

    def apply(self, image: Image.Image) -> Image.Image:
        """Returns an 8-bit grey image. NaN becomes black."""
        scaled = (np.asarray(image, np.float32) - self.black) * (255 / (self.white - self.black))
        return Image.fromarray(np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8))


def is_high_depth(image: Image.Image) -> bool:
    """Returns whether an image's pixels are 16-bit or 32-bit integers, or floats."""
    return image.mode.startswith(("I", "F"))


def _finite_range(pixels: np.ndarray) -> tuple[float, float]:
    finite = pixels[np.isfinite(pixels)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
