"""Runs MMTT+ over a labelled clip, and says at each frame what it should have done with the tracks that it had.

Training on these histories, mistakes and all, is DAgger (Ross et al., 2011). A track belongs to the object that it
has lately followed most, so one that has just been swapped is taught to swap back.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import optax
from flax import struct

from memot_jax.models.mmtt_plus.graph import FARTHEST
from memot_jax.models.mmtt_plus.step import Trace, advance
from memot_jax.ops.boxes import from_corners, iou, offsets

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.protocol import Params

Lesson = dict[str, dict[str, "Array"]]  # a row for each of the "tracks", and a row for each of the "detections"
_DETECTION_FIELDS = ("valid", "detections", "worth")
# The track that has an object now counts for this much more. Without it, two tracks that share an object keep equal
# claims, and are taught to take turns.
_POSSESSION = 2.5


@struct.dataclass
class Claims:
    """Which of G objects each track has followed."""

    votes: Float[Array, "N G"]  # sightings, the older counting less
    held: Bool[Array, "N G"]  # the track's last sighting was of this object, and the object's last was by this track

    @classmethod
    def none(cls, tracks: int, objects: int) -> Claims:
        """Before the first frame."""
        return cls(jnp.zeros((tracks, objects)), jnp.zeros((tracks, objects), bool))

    def keep(self, slots: Bool[Array, " N"]) -> Claims:
        """Those of these tracks."""
        return Claims(self.votes * slots[:, None], self.held & slots[:, None])

    def add(self, followed: Int[Array, " N"], fade: Array) -> Claims:
        """After a frame in which each track followed this object; -1 for none."""
        vote = followed[:, None] == jnp.arange(self.votes.shape[1])
        # A claim fades while the track follows another object, or another track follows the object.
        contested = (followed >= 0)[:, None] | vote.any(axis=0)
        return Claims(self.votes * jnp.where(contested, fade, 1) + vote, jnp.where(contested, vote, self.held))


@struct.dataclass
class Targets:
    """The right answers for a `Graph`. Boxes are offsets from each track's last."""

    choice: Int[Array, " N"]  # the link that the tracker really took
    linked: Bool[Array, "N K"]  # the detection is of the object that the track belongs to
    continued: Bool[Array, "N K"]  # it is of the object that the track followed last, and that no other has since
    next_box: Float[Array, "N 4"]  # its object's detection or, failing that, its label
    has_next: Bool[Array, " N"]
    true_box: Float[Array, "N 4"]  # the label that its report would be scored against
    has_true: Bool[Array, " N"]
    needed: Bool[Array, " N"]  # it is the first claimant of an object that is here, or will be back
    worth: Float[Array, " D"]  # a detection's IoU with its object


def teach(
    config: MMTTPlusConfig, params: Params, carry: tuple[Memory, Claims], frames: Mapping[str, Array]
) -> tuple[tuple[Memory, Claims], tuple[Lesson, Array]]:
    """The lesson of each frame, and the loss that its links had.

    `frames` hold a step's inputs, each detection's `identities` (-1 for a false one), and for each of G objects its
    `truth` (corners), whether it is `present`, and whether it `returns`.
    """

    def one(carry: tuple[Memory, Claims], frame: Mapping[str, Array]) -> tuple[tuple[Memory, Claims], tuple]:
        memory, claims = carry
        after, outputs, trace = advance(config, params, memory, frame)
        targets = _targets(trace, claims.keep(trace.graph.alive), frame)
        losses = optax.sigmoid_binary_cross_entropy(trace.links, targets.linked) * trace.graph.paired

        followed = jnp.where(outputs.rows >= 0, frame["identities"][outputs.rows], -1)
        claims = claims.keep(trace.source < 0).add(followed, jnp.exp(-frame["elapsed"] / config.memory_of_truth))
        fields = dataclasses.asdict(trace.graph) | dataclasses.asdict(targets)
        lesson = {"detections": {name: fields.pop(name) for name in _DETECTION_FIELDS}, "tracks": fields}
        return (after, claims), (lesson, losses.sum())

    return jax.lax.scan(one, carry, dict(frames))


def _targets(trace: Trace, claims: Claims, frame: Mapping[str, Array]) -> Targets:
    graph, identities = trace.graph, frame["identities"]
    votes = claims.votes * jnp.where(claims.held, _POSSESSION, 1)
    slots, objects = jnp.arange(len(votes)), votes.shape[1]
    own, claim = votes.argmax(axis=1), votes.max(axis=1)
    claim = claim * (1 - 1e-5 * slots)  # no ties
    first = (claim > 0) & (claim == jax.ops.segment_max(claim, own, objects)[own])

    # A detection goes to the strongest of the claimants that can reach it.
    bids = claim[:, None] * (graph.paired & (identities[graph.nearest] == own[:, None]))
    linked = (bids > 0) & (bids == jnp.zeros(len(identities)).at[graph.nearest].max(bids)[graph.nearest])

    taken = jnp.where(trace.choice >= 0, identities[graph.nearest[slots, trace.choice]], -1)
    free = first & frame["present"][own] & ~(taken[:, None] == own).any(axis=0)
    truth = jnp.where(frame["present"][:, None], from_corners(frame["truth"]), 1)

    def label(which: Array) -> Array:
        return jnp.clip(offsets(trace.last, truth[which]), -FARTHEST, FARTHEST)

    detected = linked.any(axis=1)
    return Targets(
        choice=trace.choice,
        linked=linked,
        continued=(identities[graph.nearest] == claims.held.argmax(axis=1)[:, None]) & claims.held.any(axis=1)[:, None],
        next_box=jnp.where(detected[:, None], (graph.offsets * linked[..., None]).sum(axis=1), label(own)),
        has_next=detected | (first & frame["present"][own]),
        true_box=label(jnp.where(taken >= 0, taken, own)),
        has_true=(taken >= 0) | free,
        needed=first & frame["returns"][own],
        worth=iou(from_corners(frame["boxes"]), truth[identities]) * (identities >= 0),
    )
