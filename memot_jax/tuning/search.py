"""The search: one threshold at a time, over a few values each, for the best HOTA."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from memot_jax.core.terminal import progress_bar
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import with_settings
from memot_jax.tuning.parts import Part
from memot_jax.weights.trained import TrainedModel, describe

Thresholds = dict[str, float]

# Those that matter most come first.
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
    "mmtt": {"birth_threshold": (0.1, 0.3, 0.45, 0.6, 0.75, 0.9, 0.97), "match_iou": (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)},
    "memot": {
        "birth_threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
        "track_threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
        "duplicate_iou": (0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
    },
}
_LEAST_GAIN = 0.1  # of HOTA; less is taken for noise
_SHOWN = ("HOTA", "MOTA", "IDF1", "IDSW")


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What a search found. `scores` are of each side, before and after."""

    model: TrainedModel
    changes: dict[str, tuple[float, float]]
    scores: dict[str, tuple[Scores, Scores]]
    held_out: list[Part]
    kept: bool

    def __str__(self) -> str:
        lines = [f"{'':16}" + "".join(f"{name:>8}" for name in _SHOWN)]
        for side, pair in self.scores.items():
            for when, scores in zip(("before", "after"), pair, strict=True):
                cells = (f"{scores[name]:8.{0 if name == 'IDSW' else 2}f}" for name in _SHOWN)
                lines.append(f"{side + ', ' + when:16}" + "".join(cells))
        lines.append(f"Held out: {', '.join(map(str, self.held_out))}")
        lines += [f"{name}: {old:g} -> {new:g}" for name, (old, new) in self.changes.items()]
        if not self.kept:
            why = "That is worse on the held-out part" if self.changes else "No change did better"
            lines.append(f"{why}, so the model is saved as it was.")
        return "\n".join(lines)


def tune(trained: TrainedModel, searched: list[Part], held_out: list[Part], trials: int) -> Outcome:
    """Search on some parts, and score on the others. Thresholds that do worse there are not kept."""
    model = trained.model
    grids = GRIDS[describe(model)["architecture"]]
    start = {name: getattr(model.config, name) for name in grids}

    def score(parts: list[Part], thresholds: Thresholds) -> Scores:
        values = trained.place({name: np.float32(value) for name, value in thresholds.items()})
        candidate = dataclasses.replace(trained, thresholds=values)
        return evaluate(part.replay(candidate) for part in parts).combined

    best, scores = descend(functools.partial(score, searched), start, grids, trials)
    before = score(held_out, start)
    after = before if best == start else score(held_out, best)
    changes = {name: (start[name], value) for name, value in best.items() if value != start[name]}
    kept = bool(changes) and after["HOTA"] >= before["HOTA"]
    tuned = TrainedModel(with_settings(model, **best), trained.params) if kept else trained
    return Outcome(tuned, changes, {"searched": scores, "held out": (before, after)}, held_out, kept)


def descend(
    score: Callable[[Thresholds], Scores], start: Thresholds, grids: Mapping[str, Sequence[float]], trials: int
) -> tuple[Thresholds, tuple[Scores, Scores]]:
    """The best thresholds found in at most so many further trials; and the first scores, and theirs."""
    best, tried, idle = start, {tuple(start.values()): score(start)}, 0

    def scores(thresholds: Thresholds) -> Scores:
        return tried[tuple(thresholds.values())]

    with progress_bar() as bar:
        task = bar.add_task("searching", total=trials)
        for name in itertools.cycle(grids):
            rivals = [best | {name: value} for value in grids[name]]
            for rival in rivals:
                if tuple(rival.values()) not in tried and len(tried) <= trials:
                    tried[tuple(rival.values())] = score(rival)
                    bar.advance(task)
            winner = max(
                (r for r in rivals if tuple(r.values()) in tried), key=lambda r: scores(r)["HOTA"], default=best
            )
            best, idle = (
                (winner, 1) if scores(winner)["HOTA"] > scores(best)["HOTA"] + _LEAST_GAIN else (best, idle + 1)
            )
            if idle >= len(grids):
                break
    return best, (scores(start), scores(best))
