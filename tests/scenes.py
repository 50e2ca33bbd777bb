"""Small made-up scenes of boxes, for tests of what a tracker does with them."""

from typing import NamedTuple

import numpy as np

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
