import numpy as np
import pytest

from memot_jax.evaluation import evaluate
from memot_jax.evaluation.timelines import UNMATCHED
from memot_jax.io.tables import NO_CLASS, Table

FRAMES = 30
OBJECTS = 4


def table_with_misses(ids, rng):
    """Returns a table of objects that stand apart and have these ids [FRAMES, OBJECTS], less a fifth of its rows."""
    frame_indices, objects = np.indices(ids.shape).reshape(2, -1)
    table = Table(
        frames=frame_indices + 1,
        ids=ids.ravel(),
        boxes=20.0 * objects[:, None] + [0, 0, 10, 10],
        scores=np.ones(ids.size),
        classes=np.full(ids.size, NO_CLASS),
        visibility=np.ones(ids.size),
    )
    return table[rng.random(ids.size) < 0.8]


def random_sequence(seed):
    rng = np.random.default_rng(seed)
    object_ids = np.tile(np.arange(OBJECTS), (FRAMES, 1))
    switches_so_far = np.cumsum(rng.random(object_ids.shape) < 0.1, axis=0)
    return "a", table_with_misses(object_ids, rng), table_with_misses(object_ids + OBJECTS * switches_so_far, rng)


@pytest.mark.parametrize("seed", range(10))
def test_a_timeline_has_as_many_switches_and_misses_as_the_scores(seed):
    report = evaluate([random_sequence(seed)], with_timelines=True)
    (timeline,) = report.timelines
    segments = [segment for segments in timeline.labels.segments(stride=1).values() for segment in segments]
    misses = [segment for segment in segments if segment.matched_id == UNMATCHED]
    assert len(timeline.switches) == report.combined["IDSW"]
    assert sum(segment.last_frame - segment.first_frame + 1 for segment in misses) == report.combined["CLR_FN"]


@pytest.mark.parametrize("seed", range(3))
def test_merges_are_the_switches_of_labels_and_results_that_have_changed_places(seed):
    name, labels, results = random_sequence(seed)
    switches = evaluate([(name, labels, results)]).combined["IDSW"]
    report = evaluate([(name, results, labels)], with_timelines=True)
    assert report.combined["Merges"] == len(report.timelines[0].merges) == switches > 0


def test_timelines_are_only_built_on_request():
    assert evaluate([random_sequence(0)]).timelines == []
