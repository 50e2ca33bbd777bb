"""The spatio-temporal memory: a padded first-in-first-out bank of track states (MeMOT, section 3.3)."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from flax import struct

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

PyTree = Any


@struct.dataclass
class Memory:
    """The last T states of up to N tracks, newest first. No shape depends on the data.

    A slot is alive while it holds a seen state, so a track ends by itself after T unseen frames.
    """

    states: PyTree  # leaves [N, T, ...]; zero where not seen
    seen: Bool[Array, "N T"]  # False where the object was hidden or not yet born
    track_state: PyTree  # leaves [N, ...]: what the model keeps once for each track
    ids: Int[Array, " N"]  # from 1, never reused; 0 until `confirm` gives one; meaningless in a free slot
    last_id: Int[Array, ""]  # the last id given out
    evictions: Int[Array, ""]  # tracks pushed out, or turned away, because every slot was taken
    scene: PyTree = None  # what the model keeps once for the whole video

    @classmethod
    def empty(cls, capacity: int, length: int, state: PyTree, track_state: PyTree, scene: PyTree = None) -> Memory:
        """A memory with no tracks, for states and track_state shaped like the examples given."""
        return cls(
            states=jax.tree.map(lambda x: jnp.zeros((capacity, length, *x.shape), x.dtype), state),
            seen=jnp.zeros((capacity, length), bool),
            track_state=jax.tree.map(lambda x: jnp.zeros((capacity, *x.shape), x.dtype), track_state),
            ids=jnp.zeros(capacity, jnp.int32),
            last_id=jnp.zeros((), jnp.int32),
            evictions=jnp.zeros((), jnp.int32),
            scene=scene,
        )

    @property
    def capacity(self) -> int:
        """N, the number of slots."""
        return self.seen.shape[-2]

    @property
    def alive(self) -> Bool[Array, " N"]:
        """The slots that hold a track."""
        return self.seen.any(axis=-1)

    @property
    def unseen_for(self) -> Int[Array, " N"]:
        """Frames stored since each track was last seen; T for a free slot."""
        return jnp.where(self.alive, self.seen.argmax(axis=-1), self.seen.shape[-1])

    def latest(self) -> PyTree:
        """Each track's most recent seen state; zero for a free slot."""
        newest = self.seen.argmax(axis=-1)
        return jax.tree.map(lambda x: x[jnp.arange(self.capacity), newest], self.states)

    def recent(self, frames: int) -> Memory:
        """Only the last so many frames. A track that was seen in none of them is not alive there."""
        states, seen = jax.tree.map(lambda x: x[:, :frames], (self.states, self.seen))
        return dataclasses.replace(self, states=states, seen=seen)

    def push(self, states: PyTree, seen: Bool[Array, " N"], skip_unseen: bool = False) -> Memory:
        """Store this frame; the oldest one falls out. Free slots stay free.

        With `skip_unseen`, an unseen track stands still instead: it holds its last T sightings until it is ended.
        """
        seen = seen & self.alive

        def shift(history: Array, now: Array) -> Array:
            shifted = jnp.concatenate([now[:, None], history[:, :-1]], axis=1)
            return _where(seen, shifted, history) if skip_unseen else shifted

        return dataclasses.replace(
            self,
            states=jax.tree.map(lambda history, now: shift(history, _where(seen, now, 0)), self.states, states),
            seen=shift(self.seen, seen),
        )

    def end(self, slots: Bool[Array, " N"]) -> Memory:
        """Forget these tracks."""
        return dataclasses.replace(
            self, states=jax.tree.map(lambda x: _where(slots, 0, x), self.states), seen=self.seen & ~slots[:, None]
        )

    def start_tracks(
        self,
        wanted: Bool[Array, " C"],
        rank: Float[Array, " C"],
        states: PyTree,
        track_state: PyTree,
        absence: Float[Array, " N"] | None = None,
    ) -> tuple[Memory, Int[Array, " N"]]:
        """Start a track, as yet with no id, for each wanted candidate, highest `rank` first, in the frame just pushed.

        Free slots fill first. Then the track with the longest `absence` (by default, `unseen_for`) gives way.
        A track seen in this frame never does: the candidate is turned away instead. `evictions` counts both.

        Returns the memory, and the candidate that each slot took (-1 for none).
        """
        absence = jnp.where(self.alive, self.unseen_for if absence is None else absence, jnp.inf)
        queue = jnp.argsort(jnp.where(wanted, -rank, jnp.inf))
        place = _places(-absence)  # each slot's turn to be filled
        born = (place < wanted.sum()) & (absence > 0)
        source = queue[jnp.minimum(place, len(queue) - 1)]
        cleared = self.end(born)

        def start(history: Array, first: Array) -> Array:
            return history.at[:, 0].set(_where(born, first[source], history[:, 0]))

        memory = dataclasses.replace(
            self,
            states=jax.tree.map(start, cleared.states, states),
            seen=start(cleared.seen, wanted),
            track_state=jax.tree.map(lambda old, new: _where(born, new[source], old), self.track_state, track_state),
            ids=jnp.where(born, 0, self.ids),
            evictions=self.evictions + wanted.sum() - (born & ~self.alive).sum(),
        )
        return memory, jnp.where(born, source, -1)

    def confirm(self, slots: Bool[Array, " N"]) -> Memory:
        """Give the next ids to those of these tracks that have none."""
        new = slots & (self.ids == 0)
        ids = jnp.where(new, self.last_id + jnp.cumsum(new), self.ids)
        return dataclasses.replace(self, ids=ids, last_id=self.last_id + new.sum())


def choose(slots: Bool[Array, " N"], a: PyTree, b: PyTree) -> PyTree:
    """`a` in these slots and `b` in the others, leaf by leaf."""
    return jax.tree.map(lambda x, y: _where(slots, x, y), a, b)


def _places(keys: Array) -> Array:
    """Where each key would stand if they were sorted."""
    return jnp.zeros(len(keys), jnp.int32).at[jnp.argsort(keys)].set(jnp.arange(len(keys)), unique_indices=True)


def _where(slots: Bool[Array, " N"], a: Array | int, b: Array | int) -> Array:
    """`jnp.where` along the first axis."""
    extra_axes = max(jnp.ndim(a), jnp.ndim(b)) - 1
    return jnp.where(slots.reshape(-1, *[1] * extra_axes), a, b)
