"""What MMTT+ keeps in the memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.memory import Memory
from memot_jax.models.mmtt_plus.scene import Scene
from memot_jax.models.mmtt_plus.trends import Trends

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

_APPEARANCE_SECONDS = 1.0
# The channels of a track's trends.
PLACE, CAMERA, TRUST = slice(0, 4), slice(4, 6), slice(6, 9)


@struct.dataclass
class Sighting:
    """A detection as a track remembers it."""

    box: Float[Array, "*B 4"]  # (cx, cy, w, h)
    trust: Float[Array, "*B 4"]  # its score, the link's probability, its overlap with others, and the gap before it
    kind: Int[Array, "*B"]

    @property
    def clarity(self) -> Float[Array, "*B"]:
        """How sure and unobstructed it is."""
        return self.trust[..., 1] * (1 - self.trust[..., 2]) ** 3 + 0.02

    def channels(self, camera: Float[Array, " 2"]) -> Float[Array, "N 9"]:
        """What the trends follow."""
        return jnp.concatenate([place(self.box), jnp.broadcast_to(camera, (len(self.box), 2)), self.trust[:, :3]], 1)


@struct.dataclass
class Notes:
    """The rest of what is known of each track."""

    trends: Trends
    lost: Float[Array, " N"]  # seconds since its last sighting; 0 if that was in the latest frame
    age: Float[Array, " N"]  # seconds from its first sighting to its last
    hits: Float[Array, " N"]  # sightings
    kind: Int[Array, " N"]  # the class that it is reported as
    camera: Float[Array, "N 2"]  # the scene's, at its last sighting
    appearance: Float[Array, "N F"]  # a running mean of its unit features

    @classmethod
    def start(cls, first: Sighting, features: Array, camera: Array) -> Notes:
        """For new tracks."""
        channels, zero = first.channels(camera), jnp.zeros(len(first.box))
        return cls(
            Trends.start(channels, first.clarity), zero, zero, zero + 1, first.kind, channels[:, CAMERA], features
        )

    def add(self, sighting: Sighting, features: Array, camera: Array) -> Notes:
        """As they would be if every track were sighted."""
        channels, gap = sighting.channels(camera), sighting.trust[:, 3]
        pace = jnp.maximum(1 / (self.hits + 1), jnp.minimum(gap / _APPEARANCE_SECONDS, 0.3)) * sighting.clarity
        return Notes(
            trends=self.trends.add(channels, sighting.clarity, gap),
            lost=jnp.zeros_like(gap),
            age=self.age + gap,
            hits=self.hits + 1,
            kind=self.kind,
            camera=channels[:, CAMERA],
            appearance=self.appearance + pace[:, None] * (features - self.appearance),
        )


def place(boxes: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """(cx, cy, log w, log h). A free slot's box of zeros stays finite."""
    return jnp.concatenate([boxes[..., :2], jnp.log(jnp.maximum(boxes[..., 2:], 1e-9))], axis=-1)


def empty_memory(capacity: int, history: int, feature_size: int) -> Memory:
    """A memory with no tracks."""

    def examples() -> tuple[Sighting, Notes]:
        first = Sighting(jnp.ones((1, 4)), jnp.ones((1, 4)), jnp.zeros(1, jnp.int32))
        return jax.tree.map(lambda x: x[0], (first, Notes.start(first, jnp.zeros((1, feature_size)), jnp.zeros(2))))

    sighting, notes = jax.eval_shape(examples)
    return Memory.empty(capacity, history, sighting, notes, Scene.empty())
