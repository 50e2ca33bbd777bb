"""Simulated detectors. Each clip draws its own, from nearly perfect to poor, so that a model learns to adapt."""

import dataclasses

import numpy as np
from scipy.special import expit, logit

from data_pipelines.boxes.stage import Sightings, Stage, log_uniform, wander
from memot_jax.core.geometry import pairwise_ioa, pairwise_iou, side_lengths


def simulate(stage: Stage, rng: np.random.Generator, perfect: bool = False) -> Sightings:
    """Detections that are missed, doubted and misplaced where objects are hidden; with duplicates and false ones."""
    shape, times = stage.present.shape, stage.times
    hidden, occluder = _occlusion(stage)
    if perfect:
        seen = stage.present & (hidden <= rng.choice([1, 0.7]))
        scores = np.full(shape, rng.uniform(0.4, 1)) * (rng.uniform(0.6, 1, shape[1]) if rng.random() < 0.5 else 1)
        jitter = rng.choice([0, 0.01]) * rng.normal(size=stage.boxes.shape) * side_lengths(stage.boxes)
        return _join([(stage.boxes + jitter, scores, seen), _false_alarms(stage, rng)])

    # How plain each object is to this detector, as a logit.
    heights = np.log(side_lengths(stage.boxes)[..., 1])
    small = np.minimum(heights - np.median(heights[stage.present] if stage.present.any() else heights), 0)
    chance = rng.uniform(0.3, 1.3) * wander(rng, times, log_uniform(rng, 0.1, 2), shape[1])
    chance += rng.uniform(0.1, 0.7) * rng.normal(size=shape) + rng.uniform(0, 1) * rng.normal(size=shape[1])
    plain = rng.uniform(2.5, 5) + rng.uniform(0, 3) * small + chance
    plain = plain - log_uniform(rng, 2.5, 12) * hidden ** rng.uniform(1.3, 4)
    doubt = expit(1 - plain)

    noise = log_uniform(rng, 0.01, 0.075) * np.tile([1, rng.uniform(0.3, 0.7)], 2)
    noise = noise * (1 + rng.uniform(0, 1.5) * hidden + rng.uniform(0.3, 2) * doubt)[..., None]
    noise = np.minimum(noise, 0.22)
    pull = rng.uniform(0, 0.5) * np.clip(hidden + 0.3 * wander(rng, times, 0.3, shape[1]), 0, 1) * hidden
    boxes = stage.boxes + pull[..., None] * np.clip(
        occluder - stage.boxes, *np.multiply.outer([-0.6, 0.6], side_lengths(stage.boxes))
    )
    top, floor = rng.uniform(0.9, 1), rng.uniform(-3, 0.5)
    parts = [(boxes + noise * _errors(stage, rng), top * expit(plain), stage.present & (plain > floor))]

    # A second box on the same object, most often where it meets another.
    echo = (
        rng.uniform(-7, -3)
        + 1.5 * wander(rng, times, log_uniform(rng, 0.05, 0.5), shape[1])
        + 6 * hidden * (1 - hidden)
    )
    echo = np.minimum(echo + hidden, plain + 0.3)
    parts.append((boxes + rng.uniform(0.1, 0.25) * _errors(stage, rng), expit(echo), stage.present & (echo > floor)))
    parts += [_decoys(stage, floor, rng), _false_alarms(stage, rng)]
    return _suppress(_join(parts).best(2 * shape[1] + 8), rng.uniform(0.45, 0.85))


def roughen(sightings: Sightings, rng: np.random.Generator) -> Sightings:
    """Real detections, a little worse, so that the few that there are cannot be learnt by heart."""
    boxes, valid = sightings.boxes, sightings.valid
    noise = log_uniform(rng, 0.002, 0.025) * np.tile([1, 0.5], 2) * rng.normal(size=boxes.shape)
    kept = rng.random(valid.shape) >= log_uniform(rng, 0.002, 0.1)
    return dataclasses.replace(
        sightings, boxes=(boxes + noise * side_lengths(boxes)).astype(np.float32), valid=valid & kept
    )


def interrupt(
    stage: Stage, sightings: Sightings, identities: np.ndarray, every: float, rng: np.random.Generator
) -> Sightings:
    """Hide each object about once in `every` seconds, for up to a few seconds, as a pillar would."""
    count, span = stage.present.shape[1], stage.times[-1]
    gaps = rng.poisson(count * span / every)
    hidden = np.zeros((len(stage.times), count + 1), bool)
    for who, start in zip(rng.integers(count, size=gaps), rng.uniform(0, span, gaps), strict=True):
        hidden[(stage.times >= start) & (stage.times < start + 4 * rng.random() ** 2), who] = True
    return dataclasses.replace(sightings, valid=sightings.valid & ~np.take_along_axis(hidden, identities, axis=1))


def rescore(sightings: Sightings, rng: np.random.Generator) -> Sightings:
    """The same detections from a detector with another scale of scores, or none; and behind some threshold."""
    scores, valid, kind = sightings.scores, sightings.valid, rng.random()
    if scores[valid].min(initial=0) < 0 or scores[valid].max(initial=1) > 1:
        return sightings
    valid = valid & (scores >= rng.choice([0, 0.1, 0.25, 0.5], p=[0.4, 0.4, 0.1, 0.1]) * scores.max())
    if kind < 0.04:
        scores, valid = np.ones_like(scores), valid & (scores >= 0.4 * scores.max())
    elif kind < 0.35:
        warped = expit(log_uniform(rng, 0.5, 2.5) * logit(np.clip(scores, 1e-4, 1 - 1e-4)) + rng.normal())
        scores = warped * (rng.uniform(0.4, 1) if rng.random() < 0.3 else 1)
    return dataclasses.replace(sightings, scores=scores.astype(np.float32), valid=valid)


def appearance(stage: Stage, sightings: Sightings, size: int, rng: np.random.Generator) -> np.ndarray:
    """[T, D, size]: features that tell objects apart anywhere from perfectly to hardly at all."""
    count = stage.present.shape[1]
    noise = log_uniform(rng, 0.05, 1.5)
    looks = rng.normal(size=(count, size)) + noise * wander(rng, stage.times, log_uniform(rng, 0.3, 5), count, size)
    shown = stage.present * (1.05 - _occlusion(stage)[0])
    shares = pairwise_iou(sightings.boxes, stage.boxes) ** rng.uniform(2, 8) * shown[:, None]
    mixed = (shares @ looks) / (shares.sum(axis=-1, keepdims=True) + 1e-4)
    common = rng.uniform(0, 3) * rng.normal(size=size)
    return (mixed + common + noise * rng.normal(size=mixed.shape)).astype(np.float32)


def _occlusion(stage: Stage) -> tuple[np.ndarray, np.ndarray]:
    """The hidden share of each object, and the box that hides most of it. What stands lower is in front."""
    bottom = stage.boxes[..., 3]
    cover = pairwise_ioa(stage.boxes, stage.boxes) * (stage.present[:, None] & (bottom[:, None] > bottom[..., None]))
    occluder = np.take_along_axis(stage.boxes, cover.argmax(axis=-1)[..., None], axis=1)
    occluder = np.where(cover.any(axis=-1)[..., None], occluder, stage.boxes)
    labelled = (stage.visibility < 1).any()
    return 1 - (stage.visibility if labelled else (1 - cover).prod(axis=-1)), occluder


def _errors(stage: Stage, rng: np.random.Generator) -> np.ndarray:
    """Errors of about one box size for each edge: partly lasting, partly new in each frame, and heavy-tailed."""
    shape, times = stage.boxes.shape[1:], stage.times
    fresh = rng.uniform(0.2, 0.85)
    errors = (1 - fresh**2) ** 0.5 * wander(rng, times, log_uniform(rng, 0.08, 1), *shape)
    errors += fresh * rng.standard_normal(errors.shape, np.float32) + 0.3 * rng.normal(size=shape)
    errors *= np.exp(rng.uniform(0.2, 0.8) * (wander(rng, times, 0.3, *shape) - 0.5))
    return np.clip(errors, -5, 5) * side_lengths(stage.boxes)


Part = tuple[np.ndarray, np.ndarray, np.ndarray]  # boxes, scores, valid


def _elsewhere(stage: Stage, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Boxes like the objects', some way from where one of them is at some time."""
    seen = stage.boxes[stage.present] if stage.present.any() else stage.boxes[0]
    boxes = seen[rng.integers(len(seen), size=shape)]
    shift = np.tile(rng.normal(size=(*shape, 2)) * [2.5, 0.5], 2) + 0.15 * rng.normal(size=boxes.shape)
    return boxes + shift * side_lengths(boxes)


def _decoys(stage: Stage, floor: float, rng: np.random.Generator) -> Part:
    """Things in the background that half fool the detector, again and again."""
    count = rng.poisson(rng.uniform(0, 0.3) * stage.present.sum(axis=1).mean())
    plain = (
        rng.uniform(-4, -1.5, count)
        + wander(rng, stage.times, 0.5, count)
        + 0.5 * rng.normal(size=(len(stage.times), count))
    )
    boxes = _elsewhere(stage, (1, count), rng)
    return boxes + 0.05 * rng.normal(size=(*plain.shape, 4)) * side_lengths(boxes), expit(plain), plain > floor


def _false_alarms(stage: Stage, rng: np.random.Generator) -> Part:
    """Boxes that last one frame, at any score."""
    shape = len(stage.times), 2
    scores = expit(rng.uniform(-2, 1) + 1.5 * rng.normal(size=shape))
    return _elsewhere(stage, shape, rng), scores, rng.random(shape) < log_uniform(rng, 0.002, 0.2)


def _join(parts: list[Part]) -> Sightings:
    boxes, scores, valid = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
    return Sightings(
        boxes.astype(np.float32), scores.astype(np.float32), valid, np.zeros((*valid.shape, 0), np.float32)
    )


def _suppress(sightings: Sightings, threshold: float) -> Sightings:
    """Non-maximum suppression, on rows that are sorted by score."""
    clash = np.tril(pairwise_iou(sightings.boxes, sightings.boxes) > threshold, -1) & sightings.valid[:, None]
    return dataclasses.replace(sightings, valid=sightings.valid & ~clash.any(axis=-1))
