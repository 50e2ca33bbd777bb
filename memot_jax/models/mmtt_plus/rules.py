"""The plain rules that overrule MMTT+'s network, where any observer would know the answer.

They matter in scenes unlike those that it trained on. There, it can take an obvious object for a false positive.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp

from memot_jax.models.mmtt_plus import linear_fits
from memot_jax.models.mmtt_plus.graph import Graph, offsets_to_boxes
from memot_jax.models.mmtt_plus.state import SCORE_CHANNEL
from memot_jax.ops.boxes import area, intersection, iou

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from memot_jax.models.detections import PaddedDetections
    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt_plus.features import Overlaps

# A detection is isolated if it has this score, and overlaps no other by more than this.
_ISOLATED_SCORE = 0.3
_ISOLATED_OVERLAP = 0.1
MIN_ISOLATED_BIRTH_PROB = 0.3

_CONTINUATION_IOU = 0.5

# A track is steady if it has never been missed, is this old, and its scores vary by less than this.
_STEADY_SECONDS = 0.4
_STEADY_HITS = 3
_STEADY_SCORE_STD = 0.04
MIN_STEADY_PROB = 0.5  # the floor on its survival probability and on its box's expected IoU

# A lost object is taken to be behind another if its last detection overlapped one, and one covers its predicted box.
_MIN_LAST_OVERLAP = 0.05
_MIN_COVERED_FRACTION = 0.3


def isolated_detections(detections: PaddedDetections, overlaps: Overlaps) -> Bool[Array, " D"]:
    """Returns the detections that have a fair score and stand alone, so that they cannot be duplicates."""
    return (detections.scores >= _ISOLATED_SCORE) & (overlaps.weighted_iou <= _ISOLATED_OVERLAP)


def plain_continuations(memory: Memory, graph: Graph, is_isolated: Bool[Array, " D"]) -> Bool[Array, "N K"]:
    """Returns the links that any IoU tracker would take: from a box of the last frame to an isolated detection."""
    was_just_matched = memory.track_state.lost_seconds == 0
    last_iou = iou(offsets_to_boxes(jnp.zeros(4)), offsets_to_boxes(graph.offsets))
    return was_just_matched[:, None] & is_isolated[graph.nearest] & (last_iou >= _CONTINUATION_IOU)


def steady_tracks(memory: Memory) -> Bool[Array, " N"]:
    """Returns the tracks that have been detected in every frame, with an even score. False positives flicker."""
    tracks = memory.track_state
    is_established = (tracks.age_seconds >= _STEADY_SECONDS) & (tracks.hits >= _STEADY_HITS)
    score_std = tracks.fits.residual_std[:, linear_fits.SLOW, SCORE_CHANNEL]
    return is_established & ~tracks.was_missed & (score_std < _STEADY_SCORE_STD)


def occluded_tracks(memory: Memory, boxes: Float[Array, "N 4"], detections: PaddedDetections) -> Bool[Array, " N"]:
    """Returns whether each track's object, which is expected in `boxes`, has gone behind a detected one."""
    covered_areas = (intersection(detections.boxes[:, None], boxes) * detections.valid[:, None]).max(axis=0)
    is_covered = covered_areas >= _MIN_COVERED_FRACTION * area(boxes)
    return is_covered & (memory.states.overlap[:, 0] >= _MIN_LAST_OVERLAP)
