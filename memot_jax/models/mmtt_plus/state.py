"""What MMTT+ keeps for each track: its last `Observation`s in `Memory.states`, and one `TrackState`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.detections import MIN_SIDE
from memot_jax.models.memory import Memory
from memot_jax.models.mmtt_plus.appearance import TrackAppearance
from memot_jax.models.mmtt_plus.linear_fits import WEIGHTED_SLOW, LinearFits
from memot_jax.models.mmtt_plus.scene import SceneStatistics

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

# The channels of a track's linear fits, in the order that `Observation.fit_channels` gives them.
BOX_CHANNELS = slice(0, 4)  # the box, as `log_size_boxes` gives it
CAMERA_CHANNELS = slice(4, 6)  # the camera's position at the time
RELIABILITY_CHANNELS = slice(6, 9)  # `Observation.reliability`
SCORE_CHANNEL = RELIABILITY_CHANNELS.start

_MIN_WEIGHT = 0.02  # so that a track whose every observation is occluded still has a fit
_APPEARANCE_SECONDS = 1.0  # the time constant of a track's mean re-ID feature
_MAX_APPEARANCE_RATE = 0.3  # so that the first detection after a long gap does not replace that mean


@struct.dataclass
class Observation:
    """A detection that a track has matched.

    Four numbers are packed into `stats` and read through properties, as each array in the state adds XLA kernels.
    """

    box: Float[Array, "*B 4"]
    stats: Float[Array, "*B 4"]
    class_id: Int[Array, "*B"]

    @classmethod
    def create(
        cls, *, box: Array, class_id: Array, score: Array, match_prob: Array, overlap: Array, gap: Array
    ) -> Observation:
        """Returns a batch of observations. The properties below describe the arguments."""
        return cls(box, jnp.stack([score, match_prob, overlap, gap], axis=-1), class_id)

    @property
    def match_prob(self) -> Float[Array, "*B"]:
        """The probability of the match or, for a track's first observation, the birth probability."""
        return self.stats[..., 1]

    @property
    def overlap(self) -> Float[Array, "*B"]:
        """How far other detections overlapped this one, from 0 to 1: its `Overlaps.weighted_iou`."""
        return self.stats[..., 2]

    @property
    def gap(self) -> Float[Array, "*B"]:
        """The seconds since the track's previous observation."""
        return self.stats[..., 3]

    @property
    def reliability(self) -> Float[Array, "*B 3"]:
        """The detection's score, `match_prob` and `overlap`."""
        return self.stats[..., :3]

    @property
    def weight(self) -> Float[Array, "*B"]:
        """The observation weight. It is about 1 for a confident, unoccluded match, and falls fast with overlap."""
        return self.match_prob * (1 - self.overlap) ** 3 + _MIN_WEIGHT

    def fit_channels(self, camera: Float[Array, " 2"]) -> Float[Array, "N 9"]:
        """Returns the values that the linear fits follow, given the camera's position."""
        cameras = jnp.broadcast_to(camera, (len(self.box), 2))
        return jnp.concatenate([log_size_boxes(self.box), cameras, self.reliability], axis=1)


@struct.dataclass
class TrackState:
    """What each track keeps besides its last T observations."""

    fits: LinearFits
    lost_seconds: Float[Array, " N"]  # since its last observation; 0 if that was in the latest frame
    age_seconds: Float[Array, " N"]  # from its first observation to its last
    hits: Float[Array, " N"]  # the number of its observations
    was_missed: Bool[Array, " N"]  # whether it has ever gone a frame without an observation
    class_id: Int[Array, " N"]  # the class that it is reported as
    camera: Float[Array, "N 2"]  # the camera's position at its last observation
    appearance: Float[Array, "N F"]  # a running mean of its L2-normalized re-ID features
    past_appearance: TrackAppearance | None  # None if F is 0

    @classmethod
    def start(cls, first: Observation, features: Float[Array, "N F"], camera: Float[Array, " 2"]) -> TrackState:
        """Returns the state of new tracks, from their first observations and re-ID features."""
        channels = first.fit_channels(camera)
        count = len(first.box)
        return cls(
            fits=LinearFits.start(channels, first.weight),
            lost_seconds=jnp.zeros(count),
            age_seconds=jnp.zeros(count),
            hits=jnp.ones(count),
            was_missed=jnp.zeros(count, bool),
            class_id=first.class_id,
            camera=channels[:, CAMERA_CHANNELS],
            appearance=features,
            past_appearance=TrackAppearance.start(features) if features.shape[1] else None,
        )

    def add(self, observation: Observation, features: Float[Array, "N F"], camera: Float[Array, " 2"]) -> TrackState:
        """Returns the state after one more observation of every track. The caller keeps the rows that had a match."""
        channels = observation.fit_channels(camera)
        gap = observation.gap
        # A young track takes the plain mean of its features, and an older one an exponential moving average.
        moving_average_rate = jnp.minimum(gap / _APPEARANCE_SECONDS, _MAX_APPEARANCE_RATE)
        appearance_rate = jnp.maximum(1 / (self.hits + 1), moving_average_rate) * observation.weight
        fits = self.fits.add(channels, observation.weight, gap)
        past_appearance = self.past_appearance
        if past_appearance is not None:
            long_term_rate = observation.weight / fits.weight[:, WEIGHTED_SLOW]
            past_appearance = past_appearance.add(features, self.appearance, long_term_rate)
        return TrackState(
            fits=fits,
            lost_seconds=jnp.zeros_like(gap),
            age_seconds=self.age_seconds + gap,
            hits=self.hits + 1,
            was_missed=self.was_missed | (self.lost_seconds > 0),
            class_id=self.class_id,
            camera=channels[:, CAMERA_CHANNELS],
            appearance=self.appearance + appearance_rate[:, None] * (features - self.appearance),
            past_appearance=past_appearance,
        )


def log_size_boxes(boxes: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Converts boxes to (cx, cy, log w, log h). A free slot's box of zeros stays finite."""
    return jnp.concatenate([boxes[..., :2], jnp.log(jnp.maximum(boxes[..., 2:], MIN_SIDE))], axis=-1)


def last_boxes(memory: Memory) -> Float[Array, "N 4"]:
    """Returns the box of each track's last observation, or a unit box for a free slot."""
    return jnp.where(memory.alive[:, None], memory.states.box[:, 0], 1)


def shift_tracks(memory: Memory, shift: Float[Array, " 2"]) -> Memory:
    """Returns the memory with every track's past moved by (x, y), as the background has moved in the image."""
    fits = memory.track_state.fits
    box_shift = jnp.pad(shift, (0, 2))
    channel_shift = jnp.pad(shift, (0, fits.mean.shape[-1] - 2))
    states = dataclasses.replace(memory.states, box=memory.states.box + box_shift * memory.seen[..., None])
    fits = dataclasses.replace(fits, mean=fits.mean + channel_shift)
    return dataclasses.replace(memory, states=states, track_state=dataclasses.replace(memory.track_state, fits=fits))


def empty_memory(capacity: int, history: int, feature_size: int) -> Memory:
    """Returns a memory with no tracks, N = `capacity`, T = `history` and F = `feature_size`."""

    def one_track() -> tuple[Observation, TrackState]:
        first = Observation(box=jnp.ones((1, 4)), stats=jnp.ones((1, 4)), class_id=jnp.zeros(1, jnp.int32))
        track_state = TrackState.start(first, jnp.zeros((1, feature_size)), camera=jnp.zeros(2))
        return jax.tree.map(lambda leaf: leaf[0], (first, track_state))

    observation, track_state = jax.eval_shape(one_track)
    return Memory.empty(capacity, history, observation, track_state, SceneStatistics.empty(feature_size > 0))
