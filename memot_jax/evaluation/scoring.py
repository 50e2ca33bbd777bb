"""Apply each benchmark's rule, count, and pool over sequences and classes."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.evaluation import clear, hota, identity
from memot_jax.evaluation.overlaps import EPSILON, MATCH_IOU, Counts, Overlaps
from memot_jax.io.benchmarks import Rule, rule_for
from memot_jax.io.tables import NO_CLASS, Table

Scores = dict[str, float]  # under TrackEval's field names; rates in percent


class Part(NamedTuple):
    """Rows that were scored together."""

    sequence: str
    kind: int | None  # their class, if several were scored
    overlaps: Overlaps


@dataclasses.dataclass(frozen=True)
class Report:
    """Scores from pooled counts, never from a mean of scores."""

    combined: Scores
    sequences: dict[str, Scores]
    classes: dict[int, Scores]  # empty unless several were scored
    rules: list[str]  # those that were applied, in words
    parts: list[Part] = dataclasses.field(repr=False)


def evaluate(sequences: Iterable[tuple[str, Table, Table]], rule: Rule | None = None) -> Report:
    """Score each (name, labels, results). Without a `rule`, each name chooses its benchmark's."""
    ruled = [(name, labels, results, rule or rule_for(name)) for name, labels, results in sequences]
    rules = sorted({chosen.description for *_, chosen in ruled})
    own = [(labels[chosen.targets(labels)], results) for _, labels, results, chosen in ruled if chosen.has_classes]
    labelled, found = ({kind for pair in own for kind in np.unique(pair[side].classes).tolist()} for side in (0, 1))
    kinds = _separate_classes(labelled, found)
    if len(labelled) > 1 and not kinds:
        rules.append("some rows name no class, so all classes are scored as one")

    parts = []
    for name, labels, results, chosen in ruled:
        whole = _scored_part(Overlaps.of(labels, results), chosen)
        if kinds and chosen.has_classes:
            parts += [Part(name, k, whole.keep(whole.labels.classes == k, whole.results.classes == k)) for k in kinds]
        else:
            parts.append(Part(name, None, whole))
    counts = [_count(part.overlaps) for part in parts]

    def pooled(keys: list[Any]) -> dict[Any, Scores]:
        groups = collections.defaultdict(list)
        for key, each in zip(keys, counts, strict=True):
            groups[key].append(each)
        return {key: _pool(group) for key, group in groups.items() if key is not None}

    return Report(_pool(counts), pooled([p.sequence for p in parts]), pooled([p.kind for p in parts]), rules, parts)


def _separate_classes(labelled: set[int], found: set[int]) -> list[int]:
    """The classes to score one by one. None if a side names no class, or if neither has more than one."""
    if NO_CLASS in labelled | found or max(len(labelled), len(found)) < 2:
        return []
    if labelled and 0 in found - labelled:
        raise InputError(
            f"the results number classes from 0 ({sorted(found)}) and the labels do not ({sorted(labelled)}); "
            "renumber one of them, or ignore classes with --rule mot15"
        )
    return sorted(labelled | found)


def _scored_part(overlaps: Overlaps, rule: Rule) -> Overlaps:
    """Drop the results that match a distractor, when matched against all rows; then all rows but the targets."""
    kept = np.ones(len(overlaps.results), bool)
    distractor = np.isin(overlaps.labels.classes, rule.distractors)
    if distractor.any():
        matched = overlaps.match(overlaps.iou * (overlaps.iou >= MATCH_IOU - EPSILON))
        kept[overlaps.result_row[matched]] = ~distractor[overlaps.label_row[matched]]
    return overlaps.keep(rule.targets(overlaps.labels), kept)


def _count(overlaps: Overlaps) -> Counts:
    sizes: Counts = {"labels": len(overlaps.labels), "results": len(overlaps.results)}
    return sizes | hota.count(overlaps) | clear.count(overlaps) | identity.count(overlaps)


def _pool(parts: list[Counts]) -> Scores:
    total: Counts = {name: sum(counts[name] for counts in parts) for name in parts[0]}
    return hota.scores(total) | clear.scores(total) | identity.scores(total)
