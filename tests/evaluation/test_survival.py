import numpy as np

from experiments.ablations.survival import gaps
from memot_jax.io.tables import Table


def table(rows):
    frames, ids, left = np.array(sorted(rows)).T
    ones = np.ones(len(rows))
    return Table(frames, ids, np.stack([left, 0 * ones, left + 9, 9 * ones], axis=1), ones, ones, ones)


def test_an_identity_survives_only_if_it_was_tracked_going_in_and_has_that_id_coming_out():
    labels = table([(frame, k, 100 * k) for k in range(4) for frame in (1, 2, 5 + k, 6 + k)])
    found_late, renamed, never_back, never_before = (
        [(1, 7, 0), (6, 7, 0)],
        [(2, 8, 100), (6, 9, 100)],
        [(2, 3, 200)],
        [(8, 4, 300)],
    )
    outcomes = gaps(labels, table(found_late + renamed + never_back + never_before))
    assert sorted(outcomes) == [(2, True), (3, False), (4, False)]
