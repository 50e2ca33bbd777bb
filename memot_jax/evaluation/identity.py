"""IDF1 (Ristani et al., 2016), for which each object is matched to one track for the whole sequence."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps


class Counts(NamedTuple):
    """The sums that the Identity metrics are computed from."""

    labels: int
    results: int
    true_positives: int


def count(overlaps: Overlaps) -> Counts:
    """Counts the boxes that the best one-to-one matching of objects and tracks gets right."""
    return Counts(len(overlaps.labels), len(overlaps.results), _true_positives(overlaps))


def scores(counts: Counts) -> dict[str, float]:
    """Returns IDF1, recall and precision in percent, and the counts as integers, under TrackEval's names."""
    return {
        "IDF1": 200 * counts.true_positives / max(counts.labels + counts.results, 1),
        "IDR": 100 * counts.true_positives / max(counts.labels, 1),
        "IDP": 100 * counts.true_positives / max(counts.results, 1),
        "IDTP": counts.true_positives,
        "IDFN": counts.labels - counts.true_positives,
        "IDFP": counts.results - counts.true_positives,
    }


def _true_positives(overlaps: Overlaps) -> int:
    id_pairs = overlaps.id_pairs
    if not len(id_pairs):
        return 0
    object_count = len(id_pairs.object_lengths)
    track_count = len(id_pairs.track_lengths)
    close_frames = np.bincount(id_pairs.of_box_pair, overlaps.iou >= MATCH_IOU)
    # The solver must match every row, so each object gets a dummy track. It reads a weight of 0 as a missing edge,
    # so every weight is raised by 1, which adds `object_count` to the total.
    edges = sparse.csr_array((close_frames + 1, (id_pairs.objects, id_pairs.tracks)), shape=(object_count, track_count))
    graph = sparse.hstack([edges, sparse.eye_array(object_count)], format="csr")
    rows, columns = min_weight_full_bipartite_matching(graph, maximize=True)
    return int(graph[rows, columns].sum()) - object_count
