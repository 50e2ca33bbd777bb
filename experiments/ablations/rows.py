"""Each variant's settings, and the scores that its paper prints for it."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Row:
    """A change to the `model` settings of the paper's own ablation model."""

    source: str
    settings: str
    paper: tuple[float | None, ...]  # as COLUMNS


COLUMNS = ("HOTA", "IDF1", "MOTA", "IDSW")
_UNPRINTED = (None,) * len(COLUMNS)

# A lost track is kept for 24 frames in every row, so that only what is recalled of it differs.
MEMOT = {
    "memot": Row("as published", "", (59.75, 73.15, 68.08, 93)),
    "short-2": Row("table 2", "short_term=2", (58.99, 72.52, 65.62, 76)),
    "short-4": Row("table 2", "short_term=4", (59.51, 72.40, 67.11, 93)),
    "short-5": Row("table 2", "short_term=5", (59.48, 72.75, 66.65, 92)),
    "long-3": Row("table 3", "long_term=3 keep=24", (59.09, 71.27, 67.14, 136)),
    "long-5": Row("table 3", "long_term=5 keep=24", (59.31, 71.70, 67.94, 136)),
    "long-10": Row("table 3", "long_term=10 keep=24", (59.53, 71.66, 68.29, 117)),
    "long-20": Row("table 3", "long_term=20 keep=24", (59.85, 72.83, 68.21, 96)),
    "queries-swapped": Row("table 4", "short_query=token long_query=latest", (57.36, 67.25, 69.88, 112)),
    "queries-tokens": Row("table 4", "short_query=token", (43.28, 41.09, 59.80, 207)),
    "queries-latest": Row("table 4", "long_query=latest", (58.84, 72.30, 62.68, 103)),
    "mean-3": Row("table 5", "aggregator=mean long_term=3 keep=24", (21.89, 25.04, 30.72, 267)),
    "max-3": Row("table 5", "aggregator=max long_term=3 keep=24", (35.44, 46.83, 41.28, 235)),
    "mean-24": Row("table 5", "aggregator=mean", (None, None, -7.29, None)),
    "max-24": Row("table 5", "aggregator=max", (6.54, 25.78, 10.20, 332)),
    "single-3": Row("table 6", "aggregator=single long_term=3 keep=24", (58.94, 72.64, 68.74, 137)),
    "single-24": Row("table 6", "aggregator=single", (58.73, 72.81, 66.25, 99)),
    "long-after-short": Row("table 6", "aggregator=long_after_short", (57.03, 70.30, 65.39, 101)),
    "fixed-dmat": Row("table 7", "update_dmat=false", (49.24, 61.03, 43.42, 161)),
    "one-confidence": Row("table 8", "confidence=single", (52.86, 69.09, 63.51, 104)),
    # The long-term memory and the DMAT can each carry a hidden track's looks. This row has neither.
    "long-3-fixed-dmat": Row("ours", "long_term=3 keep=24 update_dmat=false", _UNPRINTED),
}
MMTT = {
    "mmtt": Row("as published", "", (None, None, None, 717)),
    **{f"length-{n}": Row("figure 3", f"track_length={n}", _UNPRINTED) for n in (4, 6)},
    **{f"keep-{n}": Row("figure 3", f"keep={n}", _UNPRINTED) for n in (0, 1, 5, 7)},
    "no-dropping": Row("section 3.3", "drop_rate=0", (None, None, None, 916)),
}
ROWS = {"memot": MEMOT, "mmtt": MMTT}
