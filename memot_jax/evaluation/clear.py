"""CLEAR MOT (Bernardin and Stiefelhagen, 2008): MOTA, MOTP, identity switches and track coverage."""

import numpy as np

from memot_jax.evaluation.overlaps import EPSILON, MATCH_IOU, Counts, Overlaps

_STAYING_BONUS = 1000  # outweighs any IoU, so that last frame's couples stay together while they overlap enough


def match(overlaps: Overlaps) -> list[np.ndarray]:
    """The pairs that are matched in each frame that has both labels and results."""
    who = overlaps.identities
    close = overlaps.iou >= MATCH_IOU - EPSILON
    last_matched = np.full(len(who.object), -2)
    found = [np.zeros(0, int)]
    for time, frame in enumerate(overlaps.frames):
        staying = last_matched[who.couple[frame.pairs]] == time - 1
        found.append(frame.match((_STAYING_BONUS * staying + overlaps.iou[frame.pairs]) * close[frame.pairs]))
        last_matched[who.couple[found[-1]]] = time
    return found


def count(overlaps: Overlaps) -> Counts:
    """Follow each true object through its matches."""
    who, found = overlaps.identities, match(overlaps)
    matched = np.concatenate(found)
    couples = who.couple[matched]
    order = np.argsort(who.object[couples], kind="stable")
    objects, tracks = who.object[couples[order]], who.track[couples[order]]
    times = np.repeat(np.arange(len(found)), [len(pairs) for pairs in found])[order]
    same_object = np.diff(objects) == 0
    coverage = np.bincount(objects, minlength=len(who.object_length)) / who.object_length
    return {
        "CLR_TP": len(matched),
        "clear_iou": overlaps.iou[matched].sum(),
        "IDSW": (same_object & (np.diff(tracks) != 0)).sum(),
        "Frag": (same_object & (np.diff(times) > 1)).sum(),
        "MT": (coverage > 0.8).sum(),
        "PT": ((coverage >= 0.2) & (coverage <= 0.8)).sum(),
        "ML": (coverage < 0.2).sum(),
    }


def scores(counts: Counts) -> dict[str, float]:
    """Rates in percent, and counts."""
    labels, hits, switches = int(counts["labels"]), int(counts["CLR_TP"]), int(counts["IDSW"])
    false = int(counts["results"]) - hits
    return {
        "MOTA": 100 * (hits - false - switches) / labels if labels else 0.0,
        "MOTP": 100 * float(counts["clear_iou"]) / max(hits, 1),
        **{name: int(counts[name]) for name in ("IDSW", "Frag", "MT", "PT", "ML", "CLR_TP")},
        "CLR_FP": false,
        "CLR_FN": labels - hits,
    }
