"""Apply each benchmark's rule, count, and pool over sequences and classes."""

import collections
import dataclasses
from collections.abc import Iterable

import numpy as np

from data_pipelines.benchmarks import Rule, rule_for
from data_pipelines.tables import NO_CLASS, Table
from memot_jax.evaluation import clear, hota, identity
from memot_jax.evaluation.overlaps import EPSILON, MATCH_IOU, Counts, Overlaps

Scores = dict[str, float]  # under TrackEval's field names; rates in percent


@dataclasses.dataclass(frozen=True)
class Report:
    """Scores from pooled counts, never from a mean of scores."""

    combined: Scores
    sequences: dict[str, Scores]
    classes: dict[int, Scores]  # empty unless several were scored
    rules: list[str]  # those that were applied, in words


def evaluate(sequences: Iterable[tuple[str, Table, Table]], rule: Rule | None = None) -> Report:
    """Score each (name, labels, results). Without a `rule`, each name chooses its benchmark's."""
    by_sequence: dict[str, list[Counts]] = {}
    by_class: dict[int, list[Counts]] = collections.defaultdict(list)
    rules = set()
    for name, labels, results in sequences:
        chosen = rule or rule_for(name)
        rules.add(chosen.description)
        overlaps = _scored_part(Overlaps.of(labels, results), chosen)
        parts = _split_classes(overlaps) if chosen.has_classes else {NO_CLASS: overlaps}
        if NO_CLASS in parts and chosen.has_classes and len(results) and len(np.unique(overlaps.labels.classes)) > 1:
            rules.add("the results name no classes, so all classes are scored as one")
        by_sequence[name] = [_count(part) for part in parts.values()]
        for kind, counts in zip(parts, by_sequence[name], strict=True):
            by_class[kind].append(counts)
    several = len(by_class) > 1 and NO_CLASS not in by_class
    return Report(
        combined=_pool([counts for parts in by_sequence.values() for counts in parts]),
        sequences={name: _pool(parts) for name, parts in by_sequence.items()},
        classes={kind: _pool(by_class[kind]) for kind in sorted(by_class)} if several else {},
        rules=sorted(rules),
    )


def _scored_part(overlaps: Overlaps, rule: Rule) -> Overlaps:
    """Drop the results that match a distractor, when matched against all rows; then all rows but the targets."""
    kept = np.ones(len(overlaps.results), bool)
    distractor = np.isin(overlaps.labels.classes, rule.distractors)
    if distractor.any():
        matched = overlaps.match(overlaps.iou * (overlaps.iou >= MATCH_IOU - EPSILON))
        kept[overlaps.result_row[matched]] = ~distractor[overlaps.label_row[matched]]
    return overlaps.keep(rule.targets(overlaps.labels), kept)


def _split_classes(overlaps: Overlaps) -> dict[int, Overlaps]:
    """One part for each class, or a single part if either side names none."""
    labels, results = overlaps.labels.classes, overlaps.results.classes
    kinds = np.union1d(labels, results).tolist()
    if not kinds or NO_CLASS in kinds:
        return {NO_CLASS: overlaps}
    return {kind: overlaps.keep(labels == kind, results == kind) for kind in kinds}


def _count(overlaps: Overlaps) -> Counts:
    sizes: Counts = {"labels": len(overlaps.labels), "results": len(overlaps.results)}
    return sizes | hota.count(overlaps) | clear.count(overlaps) | identity.count(overlaps)


def _pool(parts: list[Counts]) -> Scores:
    total: Counts = {name: np.sum([counts[name] for counts in parts], axis=0) for name in parts[0]}
    return hota.scores(total) | clear.scores(total) | identity.scores(total)
