"""Synthetic scenes: coloured shapes that cross, pass behind pillars, come in and leave."""

import colorsys
import dataclasses

import numpy as np
from PIL import Image, ImageDraw

from data_pipelines.datasets.footage import LabelledFrame

FRAMES = 60
WIDTH, HEIGHT = 128, 96  # in scene units; a picture has `zoom` pixels to the unit
MOST_OBJECTS = 7
NARROWEST_PILLAR, WIDEST_PILLAR = 23.0, 28.0

_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_OUTLINES = (  # each fills the square from -0.5 to 0.5
    np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1) / 2,
    np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2,
    np.array([[-0.4, -1], [0.4, -1], [1, 1], [-1, 1]]) / 2,
)
_HUES = 8


@dataclasses.dataclass(frozen=True)
class Scene:
    """Objects in front of a background and behind pillars. Later objects cover earlier ones."""

    centres: np.ndarray  # [FRAMES, K, 2]
    sizes: np.ndarray  # [K, 2]
    outlines: np.ndarray  # [K], indices into _OUTLINES
    pillars: np.ndarray  # [P, 2]: left and right edges
    palette: bytes  # RGB of the background, the K objects and the pillars

    @classmethod
    def random(cls, rng: np.random.Generator, widest_pillar: float = WIDEST_PILLAR) -> "Scene":
        """Four objects that stay, two of them identical, and one to three that pass through."""
        count = int(rng.integers(5, MOST_OBJECTS + 1))
        sizes = rng.uniform(14, 22, (count, 2))
        outlines = rng.integers(len(_OUTLINES), size=count)
        hues = (rng.permutation(_HUES)[:count] + rng.random()) / _HUES
        sizes[1], outlines[1], hues[1] = sizes[0], outlines[0], hues[0]
        paths = [_path(size, stays=k < 4, rng=rng) for k, size in enumerate(sizes)]

        left = rng.uniform(0.25 * WIDTH, 0.75 * WIDTH - widest_pillar + 2)
        background, pillar = rng.uniform(20, 60, 3), rng.uniform(120, 170) + rng.uniform(-8, 8, 3)
        colours = [255 * np.array(colorsys.hsv_to_rgb(hue, 0.8, 0.95)) for hue in hues]
        palette = np.array([background, *colours, pillar], np.uint8).tobytes()
        pillars = np.array([[left, left + rng.uniform(NARROWEST_PILLAR, widest_pillar)]])
        return cls(np.stack(paths, axis=1), sizes, outlines, pillars, palette)

    def frame(self, index: int, zoom: int) -> LabelledFrame:
        """The picture, and every object's whole box with the share of the object that shows."""
        count = len(self.sizes)
        centres, sizes = self.centres[index] * zoom, self.sizes * zoom
        picture = Image.new("P", (WIDTH * zoom, HEIGHT * zoom))
        draw = ImageDraw.Draw(picture)
        areas = np.empty(count)
        for k in range(count):
            outline = _OUTLINES[self.outlines[k]]
            # Pillow fills its outline's pixels too, which adds half a pixel all round.
            draw.polygon((centres[k] + outline * (sizes[k] - 1)).ravel().tolist(), fill=k + 1)
            areas[k] = _OUTLINE_AREAS[self.outlines[k]] * sizes[k, 0] * sizes[k, 1]
        for left, right in self.pillars * zoom:
            draw.rectangle((left, 0, right, picture.height), fill=count + 1)
        visibility = np.minimum(picture.histogram()[1 : count + 1] / areas, 1)
        picture.putpalette(self.palette)
        boxes = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)
        return LabelledFrame(picture.convert("RGB"), boxes, np.arange(count), np.zeros(count, int), visibility)


def _path(size: np.ndarray, stays: bool, rng: np.random.Generator) -> np.ndarray:
    """A gently waving line. It bounces off the top and bottom and, for an object that stays, the sides."""
    time = np.arange(FRAMES)[:, None] - rng.uniform(0, FRAMES)
    velocity = np.array([rng.choice([-1, 1]) * rng.uniform(1.5, 3), rng.uniform(-1.2, 1.2)])
    wave = rng.uniform(0, 3, 2) * np.sin(time * rng.uniform(0.1, 0.25, 2))
    room = (WIDTH, HEIGHT) - size
    free = rng.uniform(0, room) + velocity * time + wave
    bounced = room - np.abs(free % (2 * room) - room)
    return np.where([stays, True], bounced, free) + size / 2


def _polygon_area(points: np.ndarray) -> float:
    x, y = points.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


_OUTLINE_AREAS = [_polygon_area(outline) for outline in _OUTLINES]
