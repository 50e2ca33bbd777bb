"""IDF1 (Ristani et al., 2016): each true object is given one track for the whole sequence."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from memot_jax.evaluation.overlaps import MATCH_IOU, Counts, Overlaps


def count(overlaps: Overlaps) -> Counts:
    """The most boxes that a one-to-one matching of objects and tracks gets right."""
    who = overlaps.identities
    objects = len(who.object_length)
    if not len(who.couple):
        return {"IDTP": 0}
    hits = np.bincount(who.couple, overlaps.iou >= MATCH_IOU)
    # The solver matches every row and reads 0 as no edge: so each object gets a spare track, and all weights a 1.
    couples = sparse.csr_array((hits + 1, (who.object, who.track)), shape=(objects, len(who.track_length)))
    graph = sparse.hstack([couples, sparse.eye_array(objects)], format="csr")
    return {"IDTP": graph[min_weight_full_bipartite_matching(graph, maximize=True)].sum() - objects}


def scores(counts: Counts) -> dict[str, float]:
    """Rates in percent, and counts."""
    labels, results, hits = (int(counts[name]) for name in ("labels", "results", "IDTP"))
    return {
        "IDF1": 200 * hits / max(labels + results, 1),
        "IDR": 100 * hits / max(labels, 1),
        "IDP": 100 * hits / max(results, 1),
        "IDTP": hits,
        "IDFN": labels - hits,
        "IDFP": results - hits,
    }
