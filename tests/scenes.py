"""Small made-up scenes of boxes, for tests of what a tracker does with them."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from memot_jax import Detections, Tracker


class Mover(NamedTuple):
    """An object that moves in a straight line, from `start` to `stop` seconds."""

    position: tuple[float, float]
    velocity: tuple[float, float] = (0, 0)
    size: tuple[float, float] = (50, 130)
    start: float = 0
    stop: float = np.inf
    score: float = 0.88
    class_id: int = 0
    colours: tuple = ((200, 40, 40), (40, 40, 60))  # of its upper and lower half, where it is painted


class Shot(NamedTuple):
    """One frame's detections, and the index of the mover that each is of."""

    detections: Detections
    movers: np.ndarray


PEDESTRIANS = [Mover((150, 120), (40, 3)), Mover((1100, 380), (-55, 0)), Mover((400, 700), (20, -4))]


def film(movers, seconds, fps=25, jitter=0.012, seed=0):
    """Returns a `Shot` for each frame, with a little noise on the boxes and the scores."""
    rng = np.random.default_rng(seed)
    shots = []
    for time in np.arange(round(seconds * fps)) / fps:
        indices = [index for index, mover in enumerate(movers) if mover.start <= time < mover.stop]
        shown = [movers[index] for index in indices]
        centres = np.reshape([np.add(m.position, np.multiply(m.velocity, time - m.start)) for m in shown], (-1, 2))
        sizes = np.reshape([mover.size for mover in shown], (-1, 2))
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
        boxes += jitter * np.tile(sizes, 2) * rng.normal(size=boxes.shape)
        scores = [mover.score + rng.normal(0, 0.015) for mover in shown]
        shots.append(Shot(Detections(boxes, scores, [mover.class_id for mover in shown]), np.array(indices, int)))
    return shots


@functools.cache
def landscape(width=1600, height=900):
    """Returns a grey image with blotches of several sizes."""
    rng = np.random.default_rng(0)
    layers = [
        rng.normal(size=(height // cell + 1, width // cell + 1)).repeat(cell, 0).repeat(cell, 1) for cell in (9, 31)
    ]
    grey = ndimage.uniform_filter(sum(layer[:height, :width] for layer in layers), 5)
    return (128 + 20 * grey).clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)


def paint(shot, movers, background=None):
    """Returns the image of a shot, by default 1280 x 720."""
    image = (landscape()[:720, :1280] if background is None else background).copy()
    for box, index in zip(shot.detections.boxes, shot.movers, strict=True):
        x1, y1, x2, y2 = box.clip(0).astype(int)
        upper, lower = movers[index].colours
        image[y1:y2, x1:x2] = upper
        image[(y1 + y2) // 2 : y2, x1:x2] = lower
    return image


def track(shots, fps=25, **options):
    """Returns each frame's `Tracks` from a new tracker."""
    tracker = Tracker(fps=fps, **options)
    return [tracker.update(shot.detections) for shot in shots]


def ids_by_mover(shots, results):
    """Returns the id of each of a mover's detections in order, which is 0 where it has no track."""
    ids = {}
    for shot, tracks in zip(shots, results, strict=True):
        id_of_row = dict(zip(tracks.rows.tolist(), tracks.ids.tolist(), strict=True))
        for row, mover in enumerate(shot.movers.tolist()):
            ids.setdefault(mover, []).append(id_of_row.get(row, 0))
    return ids


def assert_one_id_each(shots, results):
    """Checks that each mover has one id, which no other has, in at least four fifths of its frames."""
    ids = ids_by_mover(shots, results)
    distinct = [sorted(set(history) - {0}) for history in ids.values()]
    assert all(len(each) == 1 for each in distinct), distinct
    assert len({each[0] for each in distinct}) == len(distinct), distinct
    assert all(np.mean(np.array(history) > 0) >= 0.8 for history in ids.values())
