"""Searching a model's thresholds for the best HOTA, by coordinate descent over a grid."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from memot_jax.core.terminal import progress_bar
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import with_settings
from memot_jax.tuning.segments import Segment, Split
from memot_jax.weights.trained import TrainedModel, describe

type Thresholds = dict[str, float]

# The values to try for each architecture. The thresholds that matter most come first.
GRIDS: dict[str, dict[str, Sequence[float]]] = {
    "mmtt_plus": {
        "naming_score": (0.02, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9),
        "report_threshold": (0.2, 0.3, 0.4, 0.48, 0.55, 0.65),
        "link_threshold": (0.05, 0.1, 0.2, 0.35, 0.5),
        "naming_threshold": (0.2, 0.35, 0.5, 0.7, 0.85),
        "max_lost_seconds": (0.5, 1.0, 3.0, 6.0),
        "steadiness": (0.0, 0.1, 0.3, 0.6),
        "birth_threshold": (0.01, 0.05, 0.2, 0.5),
    },
    "mmtt": {
        "birth_threshold": (0.1, 0.3, 0.45, 0.6, 0.75, 0.9, 0.97),
        "match_iou": (0.05, 0.1, 0.2, 0.3, 0.4, 0.5),
    },
    "memot": {
        "birth_threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
        "track_threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
        "duplicate_iou": (0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
    },
}
_MIN_HOTA_GAIN = 0.1  # a smaller gain is taken for noise
_COLUMN_FORMATS = {"HOTA": "8.2f", "MOTA": "8.2f", "IDF1": "8.2f", "IDSW": "8.0f"}


class BeforeAfter[T](NamedTuple):
    """A value with the model's own thresholds, and with the best ones found."""

    before: T
    after: T


@dataclasses.dataclass(frozen=True)
class TuningResult:
    """What a search found. Printing it gives a table."""

    model: TrainedModel  # with the new thresholds, if they were kept
    changes: dict[str, BeforeAfter[float]]
    search_scores: BeforeAfter[Scores]
    held_out_scores: BeforeAfter[Scores]
    held_out: list[Segment]
    kept: bool

    def __str__(self) -> str:
        lines = [f"{'':16}" + "".join(f"{metric:>8}" for metric in _COLUMN_FORMATS)]
        for side, pair in ("searched", self.search_scores), ("held out", self.held_out_scores):
            for when, scores in pair._asdict().items():
                cells = (format(scores[metric], spec) for metric, spec in _COLUMN_FORMATS.items())
                lines.append(f"{side + ', ' + when:16}" + "".join(cells))
        lines.append(f"Held out: {', '.join(map(str, self.held_out))}")
        lines += [f"{name}: {value.before:g} -> {value.after:g}" for name, value in self.changes.items()]
        if not self.kept:
            reason = "That is worse on the held-out part" if self.changes else "No change did better"
            lines.append(f"{reason}, so the model is saved as it was.")
        return "\n".join(lines)


def tune(trained: TrainedModel, split: Split, trials: int) -> TuningResult:
    """Searches thresholds on one side of a split, and keeps them unless they do worse on the held-out side."""
    model = trained.model
    grids = GRIDS[describe(model)["architecture"]]
    start = {name: getattr(model.config, name) for name in grids}

    def score(segments: list[Segment], thresholds: Thresholds) -> Scores:
        values = trained.place({name: np.float32(value) for name, value in thresholds.items()})
        candidate = dataclasses.replace(trained, thresholds=values)
        return evaluate(segment.track(candidate) for segment in segments).combined

    best, search_scores = coordinate_descent(functools.partial(score, split.search), start, grids, trials)
    changes = {name: BeforeAfter(start[name], value) for name, value in best.items() if value != start[name]}
    before = score(split.held_out, start)
    after = score(split.held_out, best) if changes else before
    kept = bool(changes) and after["HOTA"] >= before["HOTA"]
    tuned = TrainedModel(with_settings(model, **best), trained.params) if kept else trained
    return TuningResult(tuned, changes, search_scores, BeforeAfter(before, after), split.held_out, kept)


def coordinate_descent(
    score: Callable[[Thresholds], Scores], start: Thresholds, grids: Mapping[str, Sequence[float]], trials: int
) -> tuple[Thresholds, BeforeAfter[Scores]]:
    """Varies one threshold at a time, until a whole round gains nothing.

    Args:
        score: returns the scores of some thresholds.
        start: the thresholds to begin with.
        grids: the values to try for each threshold.
        trials: the most calls of `score`, besides the one for `start`.

    Returns:
        The best thresholds, and the scores of the first and the best.
    """
    first_scores = score(start)
    tried = {tuple(start.values()): first_scores}
    best = start
    best_scores = first_scores
    settled = 0  # thresholds in a row that are at their best value
    with progress_bar() as bar:
        task = bar.add_task("searching", total=trials)
        for name in itertools.cycle(grids):
            results = []
            for value in grids[name]:
                candidate = best | {name: value}
                key = tuple(candidate.values())
                if key not in tried and len(tried) <= trials:
                    tried[key] = score(candidate)
                    bar.advance(task)
                if key in tried:
                    results.append((candidate, tried[key]))
            winner, scores = max(results, key=lambda result: result[1]["HOTA"], default=(best, best_scores))
            if scores["HOTA"] > best_scores["HOTA"] + _MIN_HOTA_GAIN:
                best = winner
                best_scores = scores
                settled = 0
            settled += 1
            if settled >= len(grids):
                break
    return best, BeforeAfter(first_scores, best_scores)
