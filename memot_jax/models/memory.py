"""The track memory that every model uses: a fixed-size FIFO buffer of each track's states (MeMOT, section 3.3)."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

PyTree = Any


@struct.dataclass
class Memory:
    """Holds the last T states of up to N tracks, newest first. No shape depends on the data.

    Each track has one of the N slots. A slot is alive while it holds a seen state, so a track ends by itself after T
    unseen frames. A new track is tentative, with id 0, until `confirm` gives it an id.

    `Tracker.save` stores the arrays under their field names, so renaming a field here, or in one of the pytrees,
    needs a migration in `memot_jax.tracking.snapshots`.
    """

    states: PyTree  # leaves are [N, T, ...], and zero where not seen
    seen: Bool[Array, "N T"]  # False where the object was hidden or not yet born
    track_state: PyTree  # leaves are [N, ...]: what the model keeps once for each track
    ids: Int[Array, " N"]  # counted from 1 and never reused; meaningless in a free slot
    last_id: Int[Array, ""]  # the last id given out
    evictions: Int[Array, ""]  # how many tracks were dropped, or never started, because every slot was taken
    scene: PyTree = None  # what the model keeps once for the whole video

    @classmethod
    def empty(cls, capacity: int, length: int, state: PyTree, track_state: PyTree, scene: PyTree = None) -> Memory:
        """Returns a memory with no tracks.

        Args:
            capacity: N, the number of slots.
            length: T, the number of states that a track keeps.
            state: an example of one track's state in one frame. Only its shapes and types are used.
            track_state: an example of one track's `track_state`. Only its shapes and types are used.
            scene: the initial value of `scene`.
        """
        return cls(
            states=jax.tree.map(lambda leaf: jnp.zeros((capacity, length, *leaf.shape), leaf.dtype), state),
            seen=jnp.zeros((capacity, length), bool),
            track_state=jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), track_state),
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
        """Whether each slot holds a track."""
        return self.seen.any(axis=-1)

    @property
    def confirmed(self) -> Bool[Array, " N"]:
        """Whether each track has an id. It is meaningless in a free slot."""
        return self.ids > 0

    @property
    def unseen_for(self) -> Int[Array, " N"]:
        """The number of frames stored since each track was last seen, or T for a free slot."""
        return jnp.where(self.alive, self.seen.argmax(axis=-1), self.seen.shape[-1])

    def latest(self) -> PyTree:
        """Returns each track's most recent seen state, as leaves of [N, ...]. A free slot gives zeros."""
        newest = self.seen.argmax(axis=-1)
        return jax.tree.map(lambda history: history[jnp.arange(self.capacity), newest], self.states)

    def recent(self, frames: int) -> Memory:
        """Returns the memory cut to its last `frames` frames. A track that is seen in none of them is not alive."""
        states = jax.tree.map(lambda history: history[:, :frames], self.states)
        return dataclasses.replace(self, states=states, seen=self.seen[:, :frames])

    def shrunk(self, capacity: int) -> Memory:
        """Returns the memory with only its first `capacity` slots. The tracks beyond those move into free ones.

        It takes and returns NumPy arrays, and cannot be traced.
        """
        alive = np.asarray(self.alive)
        moved = capacity + np.flatnonzero(alive[capacity:])
        slots = np.arange(capacity)
        slots[np.flatnonzero(~alive[:capacity])[: len(moved)]] = moved
        per_slot = {"states": self.states, "seen": self.seen, "track_state": self.track_state, "ids": self.ids}
        return dataclasses.replace(self, **jax.tree.map(lambda leaf: leaf[slots], per_slot))

    def relabelled(self, new_ids: Mapping[int, int]) -> Memory:
        """Returns the memory with each key's track under that key's value as its id. A track that had that id ends.

        It takes and returns NumPy arrays, and cannot be traced.
        """
        keeps_its_id = ~np.isin(self.ids, list(new_ids.values()))
        ids = np.array([new_ids.get(track_id, track_id) for track_id in self.ids.tolist()], np.int32)
        changes: dict[str, Any] = {"ids": ids * keeps_its_id, "seen": self.seen & keeps_its_id[:, None]}
        return dataclasses.replace(self, **changes)

    def push(self, states: PyTree, seen: Bool[Array, " N"], skip_unseen: bool = False) -> Memory:
        """Stores one frame, and drops the oldest. Free slots stay free.

        Args:
            states: each track's state in this frame, as leaves of [N, ...].
            seen: whether each track is seen in this frame.
            skip_unseen: leaves an unseen track as it is. It then holds its last T observations, however old they are,
                and lives until `end` is called on it.
        """
        seen = seen & self.alive

        def shift(history: Array, newest: Array) -> Array:
            shifted = jnp.concatenate([newest[:, None], history[:, :-1]], axis=1)
            return _where(seen, shifted, history) if skip_unseen else shifted

        states = jax.tree.map(lambda state: _where(seen, state, 0), states)
        return dataclasses.replace(self, states=jax.tree.map(shift, self.states, states), seen=shift(self.seen, seen))

    def end(self, slots: Bool[Array, " N"]) -> Memory:
        """Ends the tracks in these slots, and frees the slots."""
        states = jax.tree.map(lambda history: _where(slots, 0, history), self.states)
        return dataclasses.replace(self, states=states, seen=self.seen & ~slots[:, None])

    def start_tracks(
        self,
        wanted: Bool[Array, " C"],
        rank: Float[Array, " C"],
        states: PyTree,
        track_state: PyTree,
        absence: Float[Array, " N"] | None = None,
    ) -> tuple[Memory, Int[Array, " N"]]:
        """Starts tentative tracks from C candidates, in the frame that was just pushed.

        Free slots fill first. After that, the track that has been absent longest is evicted. A track that is seen in
        this frame never is, and the candidate is dropped instead. `evictions` counts both cases.

        Args:
            wanted: which candidates should start a track.
            rank: their priority. The highest gets a slot first.
            states: their first states, as leaves of [C, ...].
            track_state: their initial `track_state`, as leaves of [C, ...].
            absence: how long each existing track has been unseen, in any unit. The default is `unseen_for`.

        Returns:
            The new memory, and the index of the candidate that each slot took, or -1.
        """
        if absence is None:
            absence = self.unseen_for
        absence = jnp.where(self.alive, absence, jnp.inf)
        candidate_order = jnp.argsort(jnp.where(wanted, -rank, jnp.inf))
        fill_order = _sorted_positions(-absence)
        born = (fill_order < wanted.sum()) & (absence > 0)
        candidate = candidate_order[jnp.minimum(fill_order, len(candidate_order) - 1)]
        cleared = self.end(born)

        def set_first(history: Array, first: Array) -> Array:
            return history.at[:, 0].set(_where(born, first[candidate], history[:, 0]))

        new_track_state = jax.tree.map(lambda leaf: leaf[candidate], track_state)
        born_in_free_slots = (born & ~self.alive).sum()
        memory = dataclasses.replace(
            self,
            states=jax.tree.map(set_first, cleared.states, states),
            seen=set_first(cleared.seen, wanted),
            track_state=where_slots(born, new_track_state, self.track_state),
            ids=jnp.where(born, 0, self.ids),
            evictions=self.evictions + wanted.sum() - born_in_free_slots,
        )
        return memory, jnp.where(born, candidate, -1)

    def confirm(self, slots: Bool[Array, " N"]) -> Memory:
        """Gives the next ids, in slot order, to the tentative tracks in these slots."""
        newly_confirmed = slots & (self.ids == 0)
        ids = jnp.where(newly_confirmed, self.last_id + jnp.cumsum(newly_confirmed), self.ids)
        return dataclasses.replace(self, ids=ids, last_id=self.last_id + newly_confirmed.sum())


def where_slots(slots: Bool[Array, " N"], if_true: PyTree, if_false: PyTree) -> PyTree:
    """Returns `if_true` in these slots and `if_false` in the others, for two pytrees with leaves of [N, ...]."""
    return jax.tree.map(lambda first, second: _where(slots, first, second), if_true, if_false)


def _sorted_positions(keys: Array) -> Array:
    """Returns the index that each key would have if the keys were sorted."""
    return jnp.zeros(len(keys), jnp.int32).at[jnp.argsort(keys)].set(jnp.arange(len(keys)), unique_indices=True)


def _where(slots: Bool[Array, " N"], if_true: Array | int, if_false: Array | int) -> Array:
    """Applies `jnp.where` with the condition along the first axis."""
    extra_axes = max(jnp.ndim(if_true), jnp.ndim(if_false)) - 1
    return jnp.where(slots.reshape(-1, *[1] * extra_axes), if_true, if_false)
