import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.models.memory import Memory


def empty(capacity, length):
    return Memory.empty(capacity, length, state=jnp.zeros(()), note=jnp.zeros(()))


def admit(memory, *states):
    """Each state is its own rank and note too."""
    states = jnp.array(states, float)
    memory = memory.start_tracks(jnp.ones(len(states), bool), states, states, states)[0]
    return memory.confirm(memory.alive)


def push(memory, *states):
    """A state of 0 stands for an unseen track."""
    states = jnp.array(states, float)
    return memory.push(states + 100 * (states == 0), states != 0)


def test_newest_is_first_the_oldest_falls_out_and_unseen_frames_are_zero():
    memory = push(push(push(admit(empty(1, 3), 1), 2), 3), 0)
    assert memory.states.tolist() == [[0, 3, 2]]
    assert memory.seen.tolist() == [[False, True, True]]
    assert (memory.latest().item(), memory.unseen_for.item()) == (3, 1)


def test_a_track_ends_when_its_last_state_falls_out_and_its_id_is_not_reused():
    memory = push(push(admit(empty(1, 3), 1), 0), 0)
    assert memory.alive.item()
    memory = push(memory, 0)
    assert not memory.alive.item()
    assert not push(memory, 5).alive.item()
    assert (admit(memory, 7).ids.item(), admit(memory, 7).evictions) == (2, 0)


def test_when_full_the_longest_unseen_gives_way_and_leaves_nothing_behind():
    memory = admit(push(push(admit(empty(3, 4), 3, 2, 1), 4, 0, 5), 6, 0, 0), 9)
    assert memory.ids.tolist() == [1, 4, 3]
    assert memory.states[1].tolist() == [9, 0, 0, 0]
    assert (memory.track_state[1], memory.evictions) == (9, 1)


def test_a_visible_track_never_gives_way_and_the_weakest_candidate_is_turned_away():
    memory = admit(push(admit(empty(2, 2), 1), 2, 0), 5, 8)
    assert memory.states[:, 0].tolist() == [2, 8]
    assert (memory.last_id, memory.evictions) == (2, 1)


def test_a_track_that_skips_its_unseen_frames_holds_its_last_sightings():
    memory = admit(empty(2, 2), 2, 1).push(jnp.array([3.0, 4]), jnp.array([True, False]), skip_unseen=True)
    assert (memory.states.tolist(), memory.alive.tolist()) == ([[3, 2], [1, 0]], [True, True])


def test_ids_go_to_tracks_in_the_order_in_which_they_are_named_and_only_once():
    ones = jnp.ones(3)
    memory = empty(3, 2).start_tracks(ones > 0, ones, ones, ones)[0]
    assert memory.confirm(jnp.array([False, False, True])).confirm(jnp.array([True, False, True])).ids.tolist() == [
        2,
        0,
        1,
    ]


@pytest.mark.parametrize("seed", range(3))
def test_random_histories_match_a_dictionary_of_lists(seed):
    rng, capacity, length = np.random.default_rng(seed), 16, 4
    step = jax.jit(
        lambda memory, states, seen, wanted, new: memory.push(states, seen).start_tracks(wanted, new, new, new)[0]
    )
    memory, tracks, births = empty(capacity, length), {}, 0
    for _ in range(60):
        states, new = 1 + rng.random(capacity, np.float32), 1 + rng.random(3, np.float32)
        seen, wanted = rng.random(capacity) < 0.3, rng.random(3) < 0.25
        for slot in np.flatnonzero(memory.alive):
            identity = int(memory.ids[slot])
            tracks[identity] = [states[slot] * seen[slot], *tracks[identity][:-1]]
        tracks = {identity: history for identity, history in tracks.items() if any(history)}
        for state in sorted(new[wanted], reverse=True):
            births += 1
            tracks[births] = [state] + [0] * (length - 1)
        memory = step(memory, states, seen, wanted, new)
        memory = memory.confirm(memory.alive)
        assert {int(memory.ids[s]): memory.states[s].tolist() for s in np.flatnonzero(memory.alive)} == tracks
    assert births > capacity
