"""The track memory, with one number as each state."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.models.memory import Memory


def empty(capacity, length):
    return Memory.empty(capacity, length, state=jnp.zeros(()), track_state=jnp.zeros(()))


def start(memory, *states):
    """Starts and confirms a track for each state, which is also its rank and its `track_state`."""
    states = jnp.array(states, float)
    memory, _ = memory.start_tracks(jnp.ones(len(states), bool), states, states, states)
    return memory.confirm(memory.alive)


def push(memory, *frames):
    """Pushes each frame's states. A 0 stands for an unseen track, which is given 100 to show if that gets stored."""
    for frame in frames:
        states = jnp.array(frame, float)
        memory = memory.push(states + 100 * (states == 0), seen=states != 0)
    return memory


def test_newest_is_first_the_oldest_falls_out_and_unseen_frames_are_zero():
    memory = push(start(empty(1, 3), 1), [2], [3], [0])
    assert memory.states.tolist() == [[0, 3, 2]]
    assert memory.seen.tolist() == [[False, True, True]]
    assert memory.latest().item() == 3
    assert memory.unseen_for.item() == 1


def test_a_track_ends_when_its_last_state_falls_out_and_its_id_is_not_reused():
    memory = push(start(empty(1, 3), 1), [0], [0])
    assert memory.alive.item()
    memory = push(memory, [0])
    assert not memory.alive.item()
    assert not push(memory, [5]).alive.item()
    memory = start(memory, 7)
    assert memory.ids.item() == 2
    assert memory.evictions == 0


def test_a_full_memory_evicts_the_longest_unseen_track_and_keeps_nothing_of_it():
    memory = push(start(empty(3, 4), 3, 2, 1), [4, 0, 5], [6, 0, 0])
    memory = start(memory, 9)
    assert memory.ids.tolist() == [1, 4, 3]
    assert memory.states[1].tolist() == [9, 0, 0, 0]
    assert memory.track_state[1] == 9
    assert memory.evictions == 1


def test_a_visible_track_is_never_evicted_and_the_weakest_candidate_is_dropped():
    memory = push(start(empty(2, 2), 1), [2, 0])
    memory = start(memory, 5, 8)
    assert memory.states[:, 0].tolist() == [2, 8]
    assert memory.last_id == 2
    assert memory.evictions == 1


def test_a_track_that_skips_its_unseen_frames_holds_its_last_observations():
    memory = start(empty(2, 2), 2, 1).push(jnp.array([3.0, 4]), jnp.array([True, False]), skip_unseen=True)
    assert memory.states.tolist() == [[3, 2], [1, 0]]
    assert memory.alive.all()


def test_ids_go_to_tracks_in_the_order_in_which_they_are_confirmed_and_only_once():
    ones = jnp.ones(3)
    memory, _ = empty(3, 2).start_tracks(ones > 0, ones, ones, ones)
    memory = memory.confirm(jnp.array([False, False, True]))
    memory = memory.confirm(jnp.array([True, False, True]))
    assert memory.ids.tolist() == [2, 0, 1]
    assert memory.confirmed.tolist() == [True, False, True]


@jax.jit
def step(memory, states, seen, wanted, new_states):
    memory, _ = memory.push(states, seen).start_tracks(wanted, new_states, new_states, new_states)
    return memory.confirm(memory.alive)


@pytest.mark.parametrize("seed", range(3))
def test_random_frames_give_what_a_dictionary_of_lists_does(seed):
    rng = np.random.default_rng(seed)
    capacity = 16
    length = 4
    memory = empty(capacity, length)
    expected = {}
    last_id = 0
    for _ in range(60):
        states = 1 + rng.random(capacity, np.float32)
        new_states = 1 + rng.random(3, np.float32)
        seen = rng.random(capacity) < 0.3
        wanted = rng.random(3) < 0.25

        for slot in np.flatnonzero(memory.alive):
            track_id = int(memory.ids[slot])
            expected[track_id] = [states[slot] * seen[slot], *expected[track_id][:-1]]
        expected = {track_id: history for track_id, history in expected.items() if any(history)}
        for state in sorted(new_states[wanted], reverse=True):
            last_id += 1
            expected[last_id] = [state] + [0] * (length - 1)

        memory = step(memory, states, seen, wanted, new_states)
        tracks = {int(memory.ids[slot]): memory.states[slot].tolist() for slot in np.flatnonzero(memory.alive)}
        assert tracks == expected
    assert last_id > capacity
