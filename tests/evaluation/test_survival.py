import numpy as np

from experiments.ablations.survival import Gap, find_gaps
from memot_jax.io.tables import Table


def table(rows):
    """Returns a table of 9-pixel squares, from rows of (frame, id, left)."""
    frames, ids, left = np.array(sorted(rows)).T
    boxes = left[:, None] * [1, 0, 1, 0] + [0, 0, 9, 9]
    ones = np.ones(len(rows))
    return Table(frames, ids, boxes, scores=ones, classes=ones, visibility=ones)


def test_an_id_survives_only_if_the_object_has_it_both_before_and_after_the_gap():
    # Object n stands at x = 100 n, and is hidden for 2 + n frames after frame 2.
    labels = table([(frame, index, 100 * index) for index in range(4) for frame in (1, 2, 5 + index, 6 + index)])
    recovered_late = [(1, 7, 0), (6, 7, 0)]
    given_a_new_id = [(2, 8, 100), (6, 9, 100)]
    never_recovered = [(2, 3, 200)]
    not_tracked_before = [(8, 4, 300)]
    results = table(recovered_late + given_a_new_id + never_recovered + not_tracked_before)
    assert sorted(find_gaps(labels, results)) == [Gap(2, True), Gap(3, False), Gap(4, False)]
