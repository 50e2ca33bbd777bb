"""The memory's size as crowds come and go, and trackers that move between processes."""

import copy
import pickle
import threading

import numpy as np
import pytest

from memot_jax import Tracker
from memot_jax.tracking import idle, runtime
from tests.scenes import PEDESTRIANS, Mover, assert_one_id_each, film, track


def crowd(count, **fields):
    return [Mover((2000 + 90 * (index % 8), 200 * (index // 8)), **fields) for index in range(count)]


def test_the_memory_shrinks_after_a_crowd_has_left_and_those_who_stay_keep_their_ids():
    stays = Mover((1700, 1500), start=1.5)  # it arrives last, and so has a slot beyond the crowd's
    shots = film([*PEDESTRIANS, *crowd(30, start=1, stop=3), stays], 24, fps=10)
    tracker = Tracker(fps=10)
    results = []
    capacities = []
    for shot in shots:
        results.append(tracker.update(shot.detections))
        capacities.append(tracker.memory.capacity)
    assert (capacities[20], capacities[-1]) == (48, 16)
    assert_one_id_each(shots, results)


def test_larger_memories_are_compiled_while_the_tracker_is_idle(monkeypatch):
    compiled = []
    monkeypatch.setattr(idle, "_WINDOW_SECONDS", 0.01)
    monkeypatch.setattr(runtime, "_IDLE_WORKER", worker := idle.IdleWorker())
    monkeypatch.setattr(runtime, "_compile", lambda _, capacity, *__: compiled.append(capacity))
    tracker = Tracker()
    tracker.update([])
    worker._thread.join()
    assert compiled == [48, 128, 256, 16]


def test_a_size_that_was_compiled_ahead_is_not_compiled_again_when_the_crowd_comes():
    feature_size = 37  # a process shares its compiled steps, and no other test has this size
    tracker = Tracker()
    runtime._compile(tracker.model, 48, feature_size, batch_size=1)
    for shot in film(crowd(20), 0.1):
        tracker.update(shot.detections.boxes, shot.detections.scores, features=np.eye(20, feature_size))
    assert (tracker.memory.capacity, tracker.memory.alive.sum()) == (48, 20)
    assert runtime.compiled_step(tracker.model.model, 48, feature_size)._jitted_step._cache_size() == 1


def test_an_idle_worker_starts_nothing_while_tracking_is_busy_or_after_its_owner_has_gone(monkeypatch):
    class Busy(idle.IdleWorker):
        looks = threading.Semaphore(0)
        total = 0

        @property
        def busy_seconds(self):
            self.looks.release()
            self.total += 1
            return self.total

        @busy_seconds.setter
        def busy_seconds(self, _):
            pass

    monkeypatch.setattr(idle, "_WINDOW_SECONDS", 0.001)
    done = []
    owner = Tracker()
    worker = Busy()
    assert worker.offer([lambda: done.append(1)], owner)
    assert not worker.offer([], owner)
    for _ in range(10):
        assert worker.looks.acquire(timeout=60)
    del owner
    worker._thread.join()
    assert not done


@pytest.mark.parametrize("clone", [lambda tracker: pickle.loads(pickle.dumps(tracker)), copy.deepcopy])
def test_a_pickled_or_copied_tracker_goes_on_as_the_original_does(clone):
    shots = film([*PEDESTRIANS, Mover((1500, 900), start=1)], 2)
    tracker = Tracker(fps=25)
    for shot, expected in zip(shots, track(shots), strict=True):
        tracker = clone(tracker)
        tracks = tracker.update(shot.detections)
        assert tracks.ids.tolist() == expected.ids.tolist()
        np.testing.assert_array_equal(tracks.boxes, expected.boxes)
