"""Synthetic scenes, in which coloured shapes cross each other, pass behind a pillar, enter and leave."""

import colorsys
import dataclasses
from typing import Self

import numpy as np
from PIL import Image, ImageDraw

from data_pipelines.datasets.videos import LabelledFrame

FRAMES = 60
WIDTH, HEIGHT = 128, 96  # in scene units, like all lengths here; an image has `zoom` pixels per unit
MAX_OBJECTS = 7
NARROWEST_PILLAR = 23.0  # just wider than the largest object, which it can therefore hide completely
WIDEST_PILLAR = 28.0

_OBJECT_SIDES = (14, 22)  # the shortest and the longest
_STAYING_OBJECTS = 4  # that never leave the image
_HUES = 8  # evenly spaced, so that different colours are easy to tell apart
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_SHAPES = (  # an ellipse, a rectangle and a trapezium, as polygons that reach from -0.5 to 0.5
    np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1) / 2,
    np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2,
    np.array([[-0.4, -1], [0.4, -1], [1, 1], [-1, 1]]) / 2,
)


def _polygon_area(points: np.ndarray) -> float:
    x, y = points.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


_SHAPE_AREAS = np.array([_polygon_area(shape) for shape in _SHAPES])


@dataclasses.dataclass(frozen=True)
class SyntheticScene:
    """K objects that move in front of a plain background and behind a pillar. Later objects cover earlier ones.

    Attributes:
        centres: [T, K, 2] as (x, y), for T frames.
        sizes: [K, 2] as (width, height).
        shapes: [K] indices into `_SHAPES`.
        pillar: the x of its left and right edges.
        palette: the RGB bytes of the background, the K objects and the pillar.
    """

    centres: np.ndarray
    sizes: np.ndarray
    shapes: np.ndarray
    pillar: tuple[float, float]
    palette: bytes

    @classmethod
    def random(cls, rng: np.random.Generator, widest_pillar: float = WIDEST_PILLAR) -> Self:
        """Draws four objects that stay in the image, and one to three that pass through it."""
        count = int(rng.integers(_STAYING_OBJECTS + 1, MAX_OBJECTS + 1))
        sizes = rng.uniform(*_OBJECT_SIDES, (count, 2))
        shapes = random_shapes(count, rng)
        hues = random_hues(count, rng)
        for attribute in sizes, shapes, hues:
            attribute[1] = attribute[0]  # the first two look the same, so only their motion tells them apart
        paths = [_draw_path(size, stays=index < _STAYING_OBJECTS, rng=rng) for index, size in enumerate(sizes)]

        pillar_left = rng.uniform(0.25 * WIDTH, 0.75 * WIDTH - widest_pillar + 2)
        palette = random_palette(hues, rng)
        pillar_width = rng.uniform(NARROWEST_PILLAR, widest_pillar)
        return cls(
            centres=np.stack(paths, axis=1),
            sizes=sizes,
            shapes=shapes,
            pillar=(pillar_left, pillar_left + pillar_width),
            palette=palette,
        )

    def frame(self, index: int, zoom: int) -> LabelledFrame:
        """Renders a frame with `zoom` pixels per unit. Every object is labelled with its full box, even if hidden."""
        count = len(self.sizes)
        centres = self.centres[index] * zoom
        sizes = self.sizes * zoom
        image = Image.new("P", (WIDTH * zoom, HEIGHT * zoom))  # each pixel is an index into the palette
        draw = ImageDraw.Draw(image)
        for colour, (centre, size, shape) in enumerate(zip(centres, sizes, self.shapes, strict=True), 1):
            # Pillow fills the pixels of the outline too, which adds half a pixel on every side.
            points = centre + _SHAPES[shape] * (size - 1)
            draw.polygon(points.ravel().tolist(), fill=colour)
        left, right = self.pillar
        draw.rectangle((left * zoom, 0, right * zoom, image.height), fill=count + 1)

        widths, heights = sizes.T
        visible_areas = np.array(image.histogram()[1 : count + 1])
        full_areas = _SHAPE_AREAS[self.shapes] * widths * heights
        image.putpalette(self.palette)
        return LabelledFrame(
            image=image.convert("RGB"),
            boxes=np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1),
            ids=np.arange(count),
            classes=np.zeros(count, int),
            visibility=np.minimum(visible_areas / full_areas, 1),
        )


def random_shapes(count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws a value of `SyntheticScene.shapes` for this many objects."""
    return rng.integers(len(_SHAPES), size=count)


def random_hues(count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws this many clearly different hues, from 0 to 1."""
    return (rng.permutation(_HUES)[:count] + rng.random()) / _HUES


def random_palette(hues: np.ndarray, rng: np.random.Generator) -> bytes:
    """Draws a value of `SyntheticScene.palette`: a dark background, objects of these hues, and a grey pillar."""
    background_colour = rng.uniform(20, 60, 3)
    pillar_colour = rng.uniform(120, 170) + rng.uniform(-8, 8, 3)
    object_colours = [255 * np.array(colorsys.hsv_to_rgb(hue, 0.8, 0.95)) for hue in hues]
    return np.array([background_colour, *object_colours, pillar_colour], np.uint8).tobytes()


def _draw_path(size: np.ndarray, stays: bool, rng: np.random.Generator) -> np.ndarray:
    """Returns [FRAMES, 2] centres on a wavy line. It bounces off the top and bottom, and off the sides if `stays`."""
    time = np.arange(FRAMES)[:, None] - rng.uniform(0, FRAMES)
    velocity = np.array([rng.choice([-1, 1]) * rng.uniform(1.5, 3), rng.uniform(-1.2, 1.2)])
    wave = rng.uniform(0, 3, 2) * np.sin(time * rng.uniform(0.1, 0.25, 2))
    max_corner = (WIDTH, HEIGHT) - size
    corners = rng.uniform(0, max_corner) + velocity * time + wave
    bounced_corners = max_corner - np.abs(corners % (2 * max_corner) - max_corner)
    return np.where([stays, True], bounced_corners, corners) + size / 2
