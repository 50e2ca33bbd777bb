"""Describing the tracks in MMTT+'s memory, between steps. This takes NumPy arrays, and cannot be traced."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from memot_jax.models.mmtt_plus import linear_fits

if TYPE_CHECKING:
    from memot_jax.models.memory import Memory

_TINY = 1e-20  # keeps a division finite


class TrackSummaries(NamedTuple):
    """What long-term re-ID needs to know of G tracks."""

    classes: np.ndarray  # [G]
    features: np.ndarray  # [G, F], the long-term mean re-ID feature, L2-normalized
    spreads: np.ndarray  # [G], 1 - the typical cosine similarity of its detections to that mean; 0 if it is unknown
    hits: np.ndarray  # [G]
    age_seconds: np.ndarray  # [G]
    boxes: np.ndarray  # [G, 4], the last detection as (cx, cy, w, h)
    velocities: np.ndarray  # [G, 2], per second


def summarize_tracks(memory: Memory, slots: np.ndarray) -> TrackSummaries:
    """Describes the tracks in some slots of a memory that has re-ID features."""
    tracks = memory.track_state
    appearance = tracks.past_appearance
    features = appearance.long_term[slots]
    weights = appearance.match_weight[slots]
    _, log_spreads = appearance.match_distances[slots].T / (weights + _TINY)
    return TrackSummaries(
        classes=tracks.class_id[slots],
        features=features / (np.linalg.norm(features, axis=1, keepdims=True) + _TINY),
        spreads=np.exp(log_spreads) * (weights > 0),
        hits=tracks.hits[slots],
        age_seconds=tracks.age_seconds[slots],
        boxes=memory.states.box[slots, 0],
        velocities=tracks.fits.slope[slots, linear_fits.MEDIUM, :2],
    )
