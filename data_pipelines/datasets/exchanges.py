"""Synthetic scenes that position cannot solve, as the objects exchange places while they are hidden.

In each round, all the objects go behind a pillar together. Each comes out in a random lane, on a random side. Their
boxes have one size, so only their colours and shapes say which is which.
"""

import numpy as np

from data_pipelines.datasets import scenes
from data_pipelines.datasets.scenes import HEIGHT, WIDTH, SyntheticScene

OBJECTS = 4  # so a guess keeps one identity in four
ROUND_FRAMES = 32

_HIDDEN_FRAMES = (7, 18)  # the shortest and longest time wholly behind the pillar; labels are missing for 2 frames more
_PILLAR_WIDTHS = (26, 34)
_PILLAR_OFFSET = 4  # the farthest that the pillar is from the middle
_SIDE_RANGE = (15, 20)  # of an object's box; four of them fit above one another
_TIMING_JITTER = 1.0  # the frames by which an object may be earlier or later than the rest


def exchange_scene(rng: np.random.Generator, rounds: int) -> SyntheticScene:
    """Draws a scene of `rounds * ROUND_FRAMES` frames, in which the objects are hidden once a round."""
    size = rng.uniform(*_SIDE_RANGE, 2)
    width, height = size
    pillar_centre = WIDTH / 2 + rng.uniform(-_PILLAR_OFFSET, _PILLAR_OFFSET)
    pillar_width = rng.uniform(*_PILLAR_WIDTHS)
    hidden_distance = (pillar_width - width) / 2  # from the pillar's centre, of an object that is only just hidden
    clear_distance = (pillar_width + width) / 2  # and of one that is only just in full view
    max_distance = WIDTH / 2 - _PILLAR_OFFSET - width / 2

    # An excursion goes out from the pillar, turns at a multiple of `ROUND_FRAMES`, and goes back.
    hidden_frames = rng.uniform(*_HIDDEN_FRAMES, rounds)
    half_visible = np.pad((ROUND_FRAMES - hidden_frames) / 2, 1, mode="edge")
    times = []
    places = []
    for excursion in range(rounds + 1):
        lanes = (rng.permutation(OBJECTS) + 0.5) * HEIGHT / OBJECTS
        sides = rng.choice([-1, 1], OBJECTS)
        turn_time = excursion * ROUND_FRAMES
        waypoints = (
            (turn_time - half_visible[excursion], hidden_distance),
            (turn_time, rng.uniform(clear_distance + 2, max_distance, OBJECTS)),
            (turn_time + half_visible[excursion + 1], hidden_distance),
        )
        for time, distance in waypoints:
            times.append(time + rng.uniform(-_TIMING_JITTER, _TIMING_JITTER, OBJECTS))
            drift = rng.uniform(-0.5, 0.5, OBJECTS) * (HEIGHT / OBJECTS - height)
            places.append(np.stack([pillar_centre + sides * distance, lanes + drift], axis=1))

    return SyntheticScene(
        centres=_interpolate(np.array(times), np.array(places), rounds * ROUND_FRAMES),
        sizes=np.tile(size, (OBJECTS, 1)),
        shapes=scenes.random_shapes(OBJECTS, rng),
        pillar=(pillar_centre - pillar_width / 2, pillar_centre + pillar_width / 2),
        palette=scenes.random_palette(scenes.random_hues(OBJECTS, rng), rng),
    )


def _interpolate(times: np.ndarray, places: np.ndarray, frame_count: int) -> np.ndarray:
    """Returns [T, K, 2] centres on straight lines between waypoints, given [W, K] times and [W, K, 2] places."""
    centres = np.zeros((frame_count, *places.shape[1:]))
    for index, axis in np.ndindex(places.shape[1:]):
        centres[:, index, axis] = np.interp(np.arange(frame_count), times[:, index], places[:, index, axis])
    return centres
