"""Made-up motion: objects that are not people, new meetings between real ones, and a moving camera."""

import dataclasses

import numpy as np

from data_pipelines.boxes.stage import Stage, log_uniform, wander


def invent(length: int, rng: np.random.Generator) -> Stage:
    """Things that stand, drift, drive or fly through a unit square, and may come and go anywhere in it."""
    times = np.arange(length) / rng.choice([log_uniform(rng, 3, 70), 30])
    step, count = times[1] if length > 1 else 1, int(log_uniform(rng, 1, 24))
    size = log_uniform(rng, 0.015, 0.2) * np.exp(rng.uniform(0, 0.5) * rng.normal(size=(count, 1)))
    size = size * np.exp(rng.uniform(0, 0.3) * rng.normal(size=(count, 2)))
    pace = min(log_uniform(rng, 0.2, 40), 1.2 / step) * size.mean()  # up to more than its own size in a frame
    heading = (
        rng.normal(size=2) * rng.choice([-1, 1], (count, 1)) if rng.random() < 0.4 else rng.normal(size=(count, 2))
    )
    velocity = (
        pace * (heading + rng.uniform(0, 0.3) * rng.normal(size=(count, 2))) * [0.7, max(rng.uniform(-0.3, 0.7), 0)]
    )
    swerve = pace * rng.uniform(0, 0.7) * (rng.random() < 0.4) * wander(rng, times, log_uniform(rng, 0.5, 5), count, 2)
    velocity = (velocity + swerve) * (rng.random((count, 1)) > rng.choice([0, 0.2, 0.9], p=[0.5, 0.35, 0.15]))

    # Each passes a random point at a random time.
    passing = rng.integers(length, size=count)
    path = np.cumsum(velocity * step, axis=0)
    centres = path - path[passing, np.arange(count)] + rng.random((count, 2))
    growth = rng.normal(size=count) * rng.choice([0, 0, 0.05, 0.3]) * (times[:, None] - times[passing])
    half = size / 2 * np.exp(np.clip(growth, -1, 1))[..., None]
    since = np.arange(length)[:, None] - passing
    lives = np.where(rng.random((2, count)) < 0.2, rng.integers(2, length + 2, (2, count)), length)
    reach = rng.choice([0.5, 2, np.inf], p=[0.25, 0.25, 0.5])
    present = (np.abs(centres - 0.5) < reach).all(axis=-1) & (since > -lives[0]) & (since < lives[1])
    boxes = np.concatenate([centres - half, centres + half], axis=-1).astype(np.float32)
    return Stage(boxes, present, np.ones(present.shape), times)


def reshuffle(stage: Stage, rng: np.random.Generator) -> Stage:
    """Each object keeps its own motion, but perhaps reversed, mirrored or moved aside, so that it meets others."""
    boxes, present = stage.boxes.copy(), stage.present.copy()
    for who in np.flatnonzero(present.any(axis=0) & (rng.random(present.shape[1]) < 0.6)):
        track, here = boxes[:, who].copy(), present[:, who].copy()
        left, right = track[here, 0].mean(), track[here, 2].mean()
        if rng.random() < 0.5:
            track[:, [0, 2]] = left + right - track[:, [2, 0]]
        track[:, [0, 2]] += rng.normal() * (right - left)
        order = slice(None, None, rng.choice([1, -1]))
        boxes[:, who], present[:, who] = track[order], here[order]
    return dataclasses.replace(stage, boxes=boxes, present=present, visibility=np.ones(present.shape))


def camera(stage: Stage, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A pan, a shake and a zoom, as a scale and a shift [T, 1, 4] for every box."""
    seen = stage.boxes[stage.present] if stage.present.any() else stage.boxes[0]
    height, middle = np.median(seen[:, 3] - seen[:, 1]), (seen[:, :2] + seen[:, 2:]).mean(axis=0) / 2
    times, steps = stage.times, np.diff(stage.times, prepend=0)[:, None]
    turning = wander(rng, times, log_uniform(rng, 0.3, 4), 3)
    turning *= np.abs(turning) if rng.random() < 0.5 else 1
    drift = np.cumsum(turning * steps, axis=0)
    shake = log_uniform(rng, 0.003, 0.08) * wander(rng, times, log_uniform(rng, 0.1, 0.6), 2)
    pan = height * (log_uniform(rng, 0.05, 1.5) * drift[:, :2] * [1, rng.uniform(0, 0.3)] + shake)
    zoom = np.exp(np.clip(log_uniform(rng, 0.003, 0.1) * drift[:, 2:], -1, 1))
    return zoom[:, None], np.tile(pan + middle * (1 - zoom), 2)[:, None]
