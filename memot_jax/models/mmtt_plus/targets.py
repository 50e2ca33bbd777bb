"""Makes MMTT+'s training examples: it tracks a labelled clip, and records each frame's graph with the right answers.

Training on the model's own rollouts, mistakes and all, is DAgger (Ross et al., 2011). A track's true identity is the
object that it has followed most of late. So a track that has just switched objects learns to switch back.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct

from memot_jax.models.mmtt_plus.graph import Graph, clipped_offsets
from memot_jax.models.mmtt_plus.step import StepTrace, track_frame
from memot_jax.ops.boxes import from_corners, iou

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.protocol import Params

# The fields of `Graph` and `Targets`, in two groups: "tracks" with a row for each slot, and "detections".
type Example = dict[str, dict[str, Array]]

_DETECTION_FIELDS = ("valid", "detection_features", "birth_iou")
# Examples are saved in a run's folder, so their keys are fixed. Every other field's key is its name.
_SAVED_KEYS = {
    "displacements": "moves",
    "track_features": "facts",
    "link_features": "cues",
    "detection_features": "detections",
    "birth_iou": "worth",
}
# The factor on the votes of the track that is following an object now. Without it, two tracks on one object keep equal
# votes, and learn to take turns.
_CURRENT_TRACK_BONUS = 2.5
_TIE_BREAK = 1e-5  # the fraction of its votes that a track loses for each slot before it


@struct.dataclass
class IdentityVotes:
    """Counts how much each track has followed each of the clip's G labelled objects."""

    votes: Float[Array, "N G"]  # the number of observations, with the older ones decayed
    current: Bool[Array, "N G"]  # the track's last observation was of this object, and the object's was by this track

    @classmethod
    def empty(cls, tracks: int, objects: int) -> IdentityVotes:
        """Returns the votes before the first frame."""
        return cls(votes=jnp.zeros((tracks, objects)), current=jnp.zeros((tracks, objects), bool))

    def keep(self, slots: Bool[Array, " N"]) -> IdentityVotes:
        """Returns the votes with those of all other slots cleared."""
        return IdentityVotes(votes=self.votes * slots[:, None], current=self.current & slots[:, None])

    def add(self, followed: Int[Array, " N"], decay: Float[Array, ""]) -> IdentityVotes:
        """Returns the votes after one more frame.

        Args:
            followed: the object that each track followed in this frame, or -1.
            decay: the factor on older votes. It applies only where the track followed some object, or the object was
                followed by some track. So a lost track keeps its votes for as long as its object is hidden.
        """
        new_votes = followed[:, None] == jnp.arange(self.votes.shape[1])
        updated = (followed >= 0)[:, None] | new_votes.any(axis=0)
        return IdentityVotes(
            votes=self.votes * jnp.where(updated, decay, 1) + new_votes,
            current=jnp.where(updated, new_votes, self.current),
        )


class RolloutState(NamedTuple):
    """What `label_rollout` carries from one frame to the next."""

    memory: Memory
    votes: IdentityVotes


@struct.dataclass
class Targets:
    """The right answers for a `Graph`. An object's main track is the one with the most votes for it."""

    choice: Int[Array, " N"]  # not a target: the link that the track took in the rollout, or -1
    linked: Bool[Array, "N K"]  # the detection is of the track's true identity, and no track has more votes for it
    continued: Bool[Array, "N K"]  # it is of the object that the track followed last, and no other track has since
    next_box: Float[Array, "N 4"]  # for the forecast, as an offset: its object's detection, or else its label
    has_next: Bool[Array, " N"]
    true_box: Float[Array, "N 4"]  # for the reported box, as an offset: the label that it would be scored against
    has_true: Bool[Array, " N"]
    needed: Bool[Array, " N"]  # for survival: it is the main track of an object that is here, or will be back
    birth_iou: Float[Array, " D"]  # a detection's IoU with its object, or 0 for a false positive


def label_rollout(
    config: MMTTPlusConfig, params: Params, state: RolloutState, frames: Mapping[str, Array]
) -> tuple[RolloutState, tuple[Example, Array]]:
    """Tracks a run of labelled frames, and makes a training example of each.

    Args:
        config: the model's settings.
        params: the parameters to track with.
        state: the state before the first of these frames.
        frames: arrays with time as their first axis. They are a step's inputs, and these labels: `identities` [D], each
            detection's object, or -1 for a false positive; `truth` [G, 4], each object's box as corners; `present` [G],
            whether it is in this frame; and `returns` [G], whether it is in this frame or a later one.

    Returns:
        The new state; and each frame's example and link loss, stacked over time.
    """

    def label_frame(state: RolloutState, frame: Mapping[str, Array]) -> tuple[RolloutState, tuple[Example, Array]]:
        memory, outputs, trace = track_frame(config, params, state.memory, frame)
        targets = _targets(trace, state.votes.keep(trace.graph.alive), frame)
        link_losses = optax.sigmoid_binary_cross_entropy(trace.link_logits, targets.linked) * trace.graph.paired

        followed = jnp.where(outputs.rows >= 0, frame["identities"][outputs.rows], -1)
        decay = jnp.exp(-frame["elapsed"] / config.memory_of_truth)
        votes = state.votes.keep(~trace.born).add(followed, decay)
        return RolloutState(memory, votes), (_to_example(trace.graph, targets), link_losses.sum())

    return jax.lax.scan(label_frame, state, dict(frames))


def read_example(arrays: Mapping[str, Array]) -> tuple[Graph, Targets]:
    """Returns the graph and the targets in an example, whose two groups have been merged into one mapping."""

    def fields_of(dataclass: Any) -> dict[str, Array]:
        keys = {field.name: _SAVED_KEYS.get(field.name, field.name) for field in dataclasses.fields(dataclass)}
        return {name: arrays[key] for name, key in keys.items() if key in arrays}

    return Graph(**fields_of(Graph)), Targets(**fields_of(Targets))


def _to_example(graph: Graph, targets: Targets) -> Example:
    example: Example = {"tracks": {}, "detections": {}}
    for name, array in (vars(graph) | vars(targets)).items():
        if array is None:
            continue
        group = "detections" if name in _DETECTION_FIELDS else "tracks"
        example[group][_SAVED_KEYS.get(name, name)] = array
    return example


def _targets(trace: StepTrace, identity_votes: IdentityVotes, frame: Mapping[str, Array]) -> Targets:
    """Works out what the tracker should have done in one frame, with the tracks that it had."""
    graph = trace.graph
    detection_objects = frame["identities"]
    link_objects = detection_objects[graph.nearest]
    true_boxes = jnp.where(frame["present"][:, None], from_corners(frame["truth"]), 1)
    slots = jnp.arange(len(graph.alive))

    # Each track's true identity, and whether it is that object's main track.
    votes = identity_votes.votes * jnp.where(identity_votes.current, _CURRENT_TRACK_BONUS, 1)
    identity = votes.argmax(axis=1)
    strength = votes.max(axis=1) * (1 - _TIE_BREAK * slots)
    is_main = (strength > 0) & (strength == jax.ops.segment_max(strength, identity, len(true_boxes))[identity])
    is_main_and_present = is_main & frame["present"][identity]

    # A detection belongs to the strongest track of its object, among those that have a link to it.
    link_strength = strength[:, None] * (graph.paired & (link_objects == identity[:, None]))
    best_strength = jnp.zeros(len(detection_objects)).at[graph.nearest].max(link_strength)
    linked = (link_strength > 0) & (link_strength == best_strength[graph.nearest])
    has_link = linked.any(axis=1)
    linked_box = (graph.offsets * linked[..., None]).sum(axis=1)

    last_followed = identity_votes.current.argmax(axis=1)
    continued = (link_objects == last_followed[:, None]) & identity_votes.current.any(axis=1)[:, None]

    # A track reports the object that it matched, rightly or not. With no such object it reports its own, unless another
    # track has matched that.
    matched_object = jnp.where(trace.choice >= 0, link_objects[slots, trace.choice], -1)
    identity_is_taken = (matched_object[:, None] == identity).any(axis=0)
    reported_object = jnp.where(matched_object >= 0, matched_object, identity)

    return Targets(
        choice=trace.choice,
        linked=linked,
        continued=continued,
        next_box=jnp.where(has_link[:, None], linked_box, clipped_offsets(trace.last_boxes, true_boxes[identity])),
        has_next=has_link | is_main_and_present,
        true_box=clipped_offsets(trace.last_boxes, true_boxes[reported_object]),
        has_true=(matched_object >= 0) | (is_main_and_present & ~identity_is_taken),
        needed=is_main & frame["returns"][identity],
        birth_iou=iou(from_corners(frame["boxes"]), true_boxes[detection_objects]) * (detection_objects >= 0),
    )
