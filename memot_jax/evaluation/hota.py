"""HOTA (Luiten et al., 2021): detection and association accuracy, averaged over 19 IoU thresholds."""

import numpy as np

from memot_jax.evaluation.overlaps import EPSILON, Counts, Overlaps

_THRESHOLDS = np.arange(0.05, 0.99, 0.05)


def count(overlaps: Overlaps) -> Counts:
    """Match once, favouring couples that go together over the whole sequence; then count at each threshold."""
    iou, who = overlaps.iou, overlaps.identities
    object_length, track_length = who.object_length[who.object], who.track_length[who.track]
    rivals = sum(np.bincount(rows, iou)[rows] for rows in (overlaps.result_row, overlaps.label_row))
    together = np.bincount(who.couple, iou / (rivals - iou))
    alignment = together / (object_length + track_length - together)
    matched = overlaps.match(alignment[who.couple] * iou)

    passed = iou[matched] >= _THRESHOLDS[:, None] - EPSILON
    hits = np.stack([np.bincount(who.couple[matched[row]], minlength=len(together)) for row in passed])
    return {
        "hota_hits": passed.sum(axis=1),
        "hota_iou": (passed * iou[matched]).sum(axis=1),
        "association": (hits**2 / (object_length + track_length - hits)).sum(axis=1),
        "association_recall": (hits**2 / object_length).sum(axis=1),
        "association_precision": (hits**2 / track_length).sum(axis=1),
    }


def scores(counts: Counts) -> dict[str, float]:
    """Rates in percent."""
    hits = counts["hota_hits"]
    detection = hits / np.maximum(1, counts["labels"] + counts["results"] - hits)
    association = counts["association"] / np.maximum(1, hits)
    rates = {
        "HOTA": np.sqrt(detection * association),
        "DetA": detection,
        "AssA": association,
        "DetRe": hits / np.maximum(1, counts["labels"]),
        "DetPr": hits / np.maximum(1, counts["results"]),
        "AssRe": counts["association_recall"] / np.maximum(1, hits),
        "AssPr": counts["association_precision"] / np.maximum(1, hits),
        "LocA": np.where(hits > 0, counts["hota_iou"] / np.maximum(1, hits), 1),
    }
    return {name: 100 * float(rate.mean()) for name, rate in rates.items()}
