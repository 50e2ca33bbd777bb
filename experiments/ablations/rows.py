"""The variants in the papers' ablation tables: each one's settings and its published scores."""

from typing import NamedTuple


class Published(NamedTuple):
    """The scores that a paper gives for a variant, with None for those that it leaves out."""

    hota: float | None = None
    idf1: float | None = None
    mota: float | None = None
    idsw: int | None = None


class Row(NamedTuple):
    """A variant of the model that the paper uses for its ablations."""

    source: str  # where the paper describes it
    settings: str  # overrides of `config.model`, separated by spaces
    published: Published = Published()


METRICS = tuple(field.upper() for field in Published._fields)

# Every row keeps a lost track for 24 frames, so that the rows differ only in what the memory holds of it.
MEMOT = {
    "memot": Row("as published", "", Published(59.75, 73.15, 68.08, 93)),
    "short-2": Row("table 2", "short_term=2", Published(58.99, 72.52, 65.62, 76)),
    "short-4": Row("table 2", "short_term=4", Published(59.51, 72.40, 67.11, 93)),
    "short-5": Row("table 2", "short_term=5", Published(59.48, 72.75, 66.65, 92)),
    "long-3": Row("table 3", "long_term=3 keep=24", Published(59.09, 71.27, 67.14, 136)),
    "long-5": Row("table 3", "long_term=5 keep=24", Published(59.31, 71.70, 67.94, 136)),
    "long-10": Row("table 3", "long_term=10 keep=24", Published(59.53, 71.66, 68.29, 117)),
    "long-20": Row("table 3", "long_term=20 keep=24", Published(59.85, 72.83, 68.21, 96)),
    "queries-swapped": Row("table 4", "short_query=token long_query=latest", Published(57.36, 67.25, 69.88, 112)),
    "queries-tokens": Row("table 4", "short_query=token", Published(43.28, 41.09, 59.80, 207)),
    "queries-latest": Row("table 4", "long_query=latest", Published(58.84, 72.30, 62.68, 103)),
    "mean-3": Row("table 5", "aggregator=mean long_term=3 keep=24", Published(21.89, 25.04, 30.72, 267)),
    "max-3": Row("table 5", "aggregator=max long_term=3 keep=24", Published(35.44, 46.83, 41.28, 235)),
    "mean-24": Row("table 5", "aggregator=mean", Published(mota=-7.29)),
    "max-24": Row("table 5", "aggregator=max", Published(6.54, 25.78, 10.20, 332)),
    "single-3": Row("table 6", "aggregator=single long_term=3 keep=24", Published(58.94, 72.64, 68.74, 137)),
    "single-24": Row("table 6", "aggregator=single", Published(58.73, 72.81, 66.25, 99)),
    "long-after-short": Row("table 6", "aggregator=long_after_short", Published(57.03, 70.30, 65.39, 101)),
    "fixed-dmat": Row("table 7", "update_dmat=false", Published(49.24, 61.03, 43.42, 161)),
    "one-confidence": Row("table 8", "confidence=single", Published(52.86, 69.09, 63.51, 104)),
    # The long-term memory and the DMAT can each carry an occluded track's appearance. This row has neither.
    "long-3-fixed-dmat": Row("ours", "long_term=3 keep=24 update_dmat=false"),
}
# These take away the two losses that configs/exchanges.py adds to the paper's, so they apply only to such a config.
EXTRA_LOSSES = {
    "no-reid-loss": Row("ours", "loss.reid_weight=0"),
    "no-attention-loss": Row("ours", "loss.attention_weight=0"),
    "neither-loss": Row("ours", "loss.reid_weight=0 loss.attention_weight=0"),
}
MMTT = {
    "mmtt": Row("as published", "", Published(idsw=717)),
    **{f"length-{frames}": Row("figure 3", f"track_length={frames}") for frames in (4, 6)},
    **{f"keep-{frames}": Row("figure 3", f"keep={frames}") for frames in (0, 1, 5, 7)},
    "no-dropping": Row("section 3.3", "drop_rate=0", Published(idsw=916)),
}
ROWS = {"memot": MEMOT, "mmtt": MMTT}
