"""How a decoded frame enters the memory: duplicate suppression, track updates and births.

Training and tracking both use these functions. They differ only in how they decide which queries are `present`, that
is, which proposals start a track and which tracks are seen.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.memory import Memory
from memot_jax.ops.boxes import iou

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memot.config import MeMOTConfig
    from memot_jax.models.memot.network import DecodedFrame

_TRACK_PRIORITY = 1  # added to a track's score in NMS, so that no proposal can suppress a track
_JUST_SEEN_PRIORITY = 0.2  # also added if it was seen in the previous frame, so that two duplicates do not alternate
_IOU_TOLERANCE = 1e-3  # rounding can put an IoU just above 1, and a threshold of 1 must suppress nothing


@struct.dataclass
class TrackState:
    """What the memory keeps once for each track, beside its past embeddings."""

    box: Float[Array, "N 4"]  # where the track was last seen
    dmat: Float[Array, "N D"]  # its query in the memory encoder's long-term branch


def empty_memory(config: MeMOTConfig, capacity: int) -> Memory:
    """Returns the memory before the first frame, with `capacity` free slots."""
    num_frames = config.keep or config.long_term
    embedding = jnp.zeros(config.detector.dim)
    return Memory.empty(capacity, num_frames, embedding, TrackState(box=jnp.zeros(4), dmat=embedding))


def suppress_duplicates(
    memory: Memory, decoded: DecodedFrame, present: Bool[Array, " E"], max_iou: float
) -> Bool[Array, " E"]:
    """Applies NMS to the present queries, in one pass: a suppressed query still suppresses those below it.

    Two tracks that have converged on one object are equally likely to be right, so no score threshold separates them.

    Args:
        memory: the memory before this frame.
        decoded: the network's outputs.
        present: the proposals that would be born, and the tracks that would be seen.
        max_iou: a query is suppressed if its IoU with one of higher priority exceeds this.

    Returns:
        `present`, without the duplicates and the free slots.
    """
    slots = slice(decoded.num_proposals, None)
    boxes = decoded.predictions.boxes[-1]
    present = present.at[slots].set(present[slots] & memory.alive)
    priority = decoded.scores.at[slots].add(_TRACK_PRIORITY + _JUST_SEEN_PRIORITY * memory.seen[:, 0])
    # Entry [i, j] of these says whether query j outranks query i, and whether the two overlap.
    outranked = priority > priority[:, None]
    overlapping = iou(boxes[:, None], boxes) > max_iou + _IOU_TOLERANCE
    suppressed = (present & outranked & overlapping).any(axis=1)
    return present & ~suppressed


def update_memory(
    memory: Memory, decoded: DecodedFrame, present: Bool[Array, " E"], proposal_scores: Float[Array, " Q"]
) -> tuple[Memory, Int[Array, " N"]]:
    """Stores a frame in the memory, and gives each new track a slot and an id.

    Args:
        memory: the memory before this frame.
        decoded: the network's outputs.
        present: the proposals that are born, and the tracks that are seen.
        proposal_scores: the order in which births get slots, highest first.

    Returns:
        The new memory, and for each slot the index of the query that its track came from.
    """
    born, seen = decoded.split(present)
    proposal_embeddings, track_embeddings = decoded.split(decoded.embeddings)
    proposal_boxes, track_boxes = decoded.split(jax.lax.stop_gradient(decoded.predictions.boxes[-1]))
    proposal_dmat, track_dmat = decoded.split(decoded.dmat)

    seen &= memory.alive
    last_boxes = jnp.where(seen[:, None], track_boxes, memory.track_state.box)
    memory = memory.push(track_embeddings, seen)
    memory = dataclasses.replace(memory, track_state=TrackState(last_boxes, track_dmat))

    initial_states = TrackState(proposal_boxes, proposal_dmat)
    memory, proposal_of_slot = memory.start_tracks(born, proposal_scores, proposal_embeddings, initial_states)
    is_new_track = proposal_of_slot >= 0
    own_query = decoded.num_proposals + jnp.arange(memory.capacity)
    return memory.confirm(is_new_track), jnp.where(is_new_track, proposal_of_slot, own_query)
