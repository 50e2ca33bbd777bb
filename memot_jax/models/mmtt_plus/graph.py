"""The network's inputs: each track, each detection, and the few links that might join them.

Lengths are in units of a box's own width and height, and times in seconds. So the picture's size, its origin and its
aspect ratio cannot matter.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.detections import may_link
from memot_jax.models.mmtt_plus import trends
from memot_jax.models.mmtt_plus.state import CAMERA, PLACE, TRUST, place
from memot_jax.ops.boxes import apply_offsets, area, intersection, iou, offsets

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.detections import Detections
    from memot_jax.models.memory import Memory

FARTHEST = 50.0  # box sizes; what lies beyond is as good as this far
_HEAD_AND_FEET = np.array([-0.5, 0.5], np.float32)


@struct.dataclass
class Graph:
    """One frame or, in training, many side by side. Offsets are `ops.boxes.offsets` from a track's last box."""

    alive: Bool[Array, " N"]
    frame: Int[Array, " N"]  # which frame each track is in; below N
    log_size: Float[Array, "N 2"]  # of its last box, against the scene's usual
    moves: Float[Array, "N M"]  # offsets that its past suggests, each along the coordinate that `move_axes` gives
    facts: Float[Array, "N F"]

    nearest: Int[Array, "N K"]  # the detections that it is scored against
    paired: Bool[Array, "N K"]
    offsets: Float[Array, "N K 4"]
    cues: Float[Array, "N K C"]

    valid: Bool[Array, " D"]
    detections: Float[Array, "D G"]


def squash(x: Array) -> Array:
    """Linear near 0 and logarithmic beyond."""
    return jnp.sign(x) * jnp.log(1 + jnp.abs(x)) / 2


def move_axes(history: int) -> np.ndarray:
    """The coordinate of each column of `Graph.moves`."""
    scales = len(trends.SECONDS)
    return np.concatenate([np.tile(np.arange(4), 3 * scales + history - 1), np.tile(np.arange(2), scales + 1)])


def crowding(found: Detections, scores: Float[Array, " D"]) -> Float[Array, "D 5"]:
    """How each box meets the others: its IoU with any, and with a surer one; and how it is covered, or covers."""
    boxes, index = found.boxes, jnp.arange(len(scores))
    own, bottom = area(boxes), boxes[:, 1] + boxes[:, 3] / 2
    # The other box is along the first axis, as reductions over it vectorise.
    shared = intersection(boxes[:, None], boxes) * (found.valid[:, None] & (index[:, None] != index))
    overlap, sure = shared / (own[:, None] + own - shared), scores[:, None]
    surer = (sure > scores) | ((sure == scores) & (index[:, None] < index))
    columns = [
        (overlap * sure).max(axis=0) / (scores.max() + 1e-6),
        (overlap * surer).max(axis=0),
        (shared * surer).max(axis=0) / own,
        (shared * sure * (bottom[:, None] > bottom)).max(axis=0) / own,
        (shared * (sure / own[:, None])).max(axis=0),
    ]
    return jnp.clip(jnp.stack(columns, axis=1), 0, 1)


def last_boxes(memory: Memory) -> Float[Array, "N 4"]:
    """Each track's latest sighting; a unit box for a free slot."""
    return jnp.where(memory.alive[:, None], memory.states.box[:, 0], 1)


def build_graph(
    memory: Memory, found: Detections, scores: Array, overlaps: Array, elapsed: Array, candidates: int
) -> tuple[Graph, Float[Array, "N K"]]:
    """The graph of a frame that `memory.scene` has met, and the likeness of each pair's features.

    `scores` are in 0..1, `overlaps` are `crowding`'s, and `found.features` have unit length.
    """
    notes, scene, alive, last = memory.track_state, memory.scene, memory.alive, last_boxes(memory)
    lines, gap = notes.trends, notes.lost + elapsed
    unit = jnp.concatenate([last[:, 2:], jnp.ones_like(last[:, 2:])], axis=1)[:, None]
    slope, lag, ahead = lines.slope, lines.lag[..., None], gap[:, None, None]

    mean = (lines.mean[..., PLACE] - place(last)[:, None]) / unit
    velocity = slope[..., PLACE] / unit
    smoothed, onward = mean + velocity * lag, velocity * ahead
    past = (place(memory.states.box[:, 1:]) - place(last)[:, None]) / unit * memory.seen[:, 1:, None]
    # How far the camera is from where each trend expects it, and from where it was.
    expected = lines.mean[..., CAMERA] + slope[..., CAMERA] * (lag + ahead - elapsed)
    pan = (scene.camera - jnp.concatenate([expected, notes.camera[:, None]], axis=1)) / unit[..., :2]

    guess = apply_offsets(last, (velocity[:, trends.QUICK] * jnp.minimum(gap, 0.5)[:, None]).at[:, 2:].set(0))
    nearest = _nearest(guess, gap, alive, found, scores, candidates)
    offset = jnp.clip(offsets(last[:, None], found.boxes[nearest]), -FARTHEST, FARTHEST)
    continuity = iou(guess[:, None], found.boxes[nearest]) * (notes.lost == 0)[:, None]
    allowed = may_link(memory.states.kind, memory.seen, found.classes[nearest], continuity)
    likeness = (unit_length(notes.appearance)[:, None] * found.features[nearest]).sum(axis=-1)

    shared_facts = jnp.concatenate([scene.summary(), _log_seconds(elapsed)[None]])
    trust = memory.states.trust
    facts = [
        squash(100 * lines.scatter[..., PLACE] / unit),
        lines.mean[..., TRUST],
        _log_seconds(lines.lag),
        trust[..., :3],
        _log_seconds(trust[..., 3]),
        jnp.stack([_log_seconds(gap), _log_seconds(notes.lost), _log_seconds(jnp.minimum(notes.age, 8))], axis=1),
        jnp.log(jnp.clip(notes.hits, 1, 100)) / 2,
        scene.placement(guess),
        jnp.broadcast_to(shared_facts, (len(last), len(shared_facts))),
    ]
    references = [(smoothed + onward)[:, trends.CLEAR_QUICK], mean[:, trends.CLEAR_MIDDLE], mean[:, trends.CLEAR_SLOW]]
    score_change = scores[nearest] - lines.mean[:, trends.QUICK, TRUST.start, None]
    # With the heights of the head and of the feet, which tell people apart better than the centre's does.
    departures = [offset - reference[:, None] for reference in references]
    cues = [squash(10 * jnp.concatenate([x, x[..., 1:2] + x[..., 3:] * _HEAD_AND_FEET], axis=-1)) for x in departures]
    cues.append(squash(jnp.stack([10 * score_change, *scene.recognition(likeness)], axis=-1)))
    detections = [
        jnp.stack([scores, jnp.log((scores + 1e-3) / (1.001 - scores)) / 4, *map(squash, scene.standing(scores))], 1),
        overlaps,
        scene.placement(found.boxes),
        jnp.broadcast_to(shared_facts, (len(scores), len(shared_facts))),
    ]
    paired = alive[:, None] & found.valid[nearest] & allowed
    graph = Graph(
        alive=alive,
        frame=jnp.zeros(len(last), jnp.int32),
        log_size=scene.placement(last)[:, 4:],
        moves=_rows(alive, [mean, smoothed, onward, past, pan]),
        facts=_rows(alive, facts),
        nearest=nearest,
        paired=paired,
        offsets=jnp.where(paired[..., None], offset, 0),
        cues=jnp.where(paired[..., None], jnp.concatenate(cues, axis=-1), 0),
        valid=found.valid,
        detections=_rows(found.valid, detections),
    )
    return graph, likeness


def unit_length(features: Float[Array, "B F"]) -> Float[Array, "B F"]:
    """Zero stays zero."""
    return features * jax.lax.rsqrt((features**2).sum(axis=1, keepdims=True) + 1e-30)


def _nearest(guess: Array, gap: Array, alive: Array, found: Detections, scores: Array, count: int) -> Array:
    """Each track's likeliest detections. One that no track lies on counts as nearer, so that lost tracks see it."""
    (x, y, w, h), (u, v, p, q) = guess.T[..., None], found.boxes.T
    distance = (x - u) ** 2 / (w * p) + 3 * (y - v) ** 2 / (h * q) + 0.5 * (w - p) ** 2 / (w * p)
    distance = distance + 4 * (h - q) ** 2 / (h * q) + 0.1
    claim = jnp.where(alive[:, None], distance + (gap - gap.min(where=alive, initial=1e3))[:, None], 1e3).min(axis=0)
    appeal = jnp.sqrt(jnp.minimum(claim, 4)) * (scores + 0.2) * found.valid
    return jax.lax.top_k(appeal / distance, min(count, len(scores)))[1]


def _log_seconds(seconds: Array) -> Array:
    return jnp.log(10 * seconds + 0.1) / 2


def _rows(wanted: Array, parts: list[Array]) -> Array:
    """The parts side by side, within bounds; zero in the rows that are not wanted."""
    rows = jnp.concatenate([part.reshape(len(wanted), -1) for part in parts], axis=1)
    return jnp.where(wanted[:, None], jnp.clip(rows, -FARTHEST, FARTHEST), 0)
