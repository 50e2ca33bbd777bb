"""Scoring sequences under their benchmarks' rules, and pooling the counts over sequences and classes."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.evaluation import clear, hota, identity
from memot_jax.evaluation.overlaps import EPSILON, MATCH_IOU, Overlaps
from memot_jax.evaluation.timelines import Timeline, build_timeline
from memot_jax.io.benchmarks import MAX_IGNORED_FRACTION, Rule, rule_for
from memot_jax.io.tables import IGNORED_REGION, NO_CLASS, Table

_ROUNDING = 1e-9  # so that a result that is exactly half inside an ignored region counts

Scores = dict[str, float]  # by TrackEval's field names, with rates in percent


@dataclasses.dataclass(frozen=True)
class Report:
    """The scores of an evaluation. Each comes from pooled counts, and never from a mean of scores.

    Attributes:
        combined: the scores of all sequences and classes together.
        sequences: each sequence's scores, by name.
        classes: each class's scores, by class id. It is empty unless classes were scored separately.
        rules: the rules that were applied, in words.
        timelines: one for each sequence and class that has labels. It is empty unless they were asked for.
    """

    combined: Scores
    sequences: dict[str, Scores]
    classes: dict[int, Scores]
    rules: list[str]
    timelines: list[Timeline] = dataclasses.field(repr=False)


class _Input(NamedTuple):
    name: str
    labels: Table
    results: Table
    rule: Rule


class _Counts(NamedTuple):
    hota: hota.Counts
    clear: clear.Counts
    identity: identity.Counts


def evaluate(
    sequences: Iterable[tuple[str, Table, Table]], rule: Rule | None = None, *, with_timelines: bool = False
) -> Report:
    """Computes the HOTA, CLEAR and Identity metrics.

    Args:
        sequences: the name, the labels and the results of each of one or more sequences.
        rule: which label rows count. By default, each sequence's name selects its benchmark's rule.
        with_timelines: whether to record which track id each object had in each frame, as the HTML report needs.
    """
    inputs = [_Input(name, labels, results, rule or rule_for(name)) for name, labels, results in sequences]
    rules = sorted({sequence.rule.description for sequence in inputs})
    label_classes, result_classes = _classes_in_use(inputs)
    class_ids = _classes_to_separate(label_classes, result_classes)
    if len(label_classes) > 1 and not class_ids:
        rules.append("some rows name no class, so all classes are scored as one")
    if any(IGNORED_REGION in sequence.labels.classes for sequence in inputs):
        rules.append("unmatched results that lie mostly in a region of ignore.txt are ignored")

    all_counts = []
    by_sequence = collections.defaultdict(list)
    by_class = collections.defaultdict(list)
    timelines = []
    for sequence in inputs:
        for class_id, overlaps in _split_by_class(sequence, class_ids):
            matches = clear.match(overlaps)
            counts = _Counts(hota.count(overlaps), clear.count(overlaps, matches), identity.count(overlaps))
            all_counts.append(counts)
            by_sequence[sequence.name].append(counts)
            if class_id is not None:
                by_class[class_id].append(counts)
            if with_timelines and len(overlaps.labels):
                timelines.append(build_timeline(sequence.name, class_id, overlaps, matches))
    return Report(
        combined=_pooled_scores(all_counts),
        sequences={name: _pooled_scores(group) for name, group in by_sequence.items()},
        classes={class_id: _pooled_scores(group) for class_id, group in by_class.items()},
        rules=rules,
        timelines=timelines,
    )


def _classes_in_use(inputs: list[_Input]) -> tuple[set[int], set[int]]:
    """Returns the class ids in the scored labels and those in the results, where the rule has classes."""
    label_classes: set[int] = set()
    result_classes: set[int] = set()
    for _, labels, results, rule in inputs:
        if rule.has_classes:
            label_classes.update(np.unique(labels.classes[rule.targets(labels)]).tolist())
            result_classes.update(np.unique(results.classes).tolist())
    return label_classes, result_classes


def _classes_to_separate(label_classes: set[int], result_classes: set[int]) -> list[int]:
    """Returns the classes to score one by one. There are none if a row has no class, or neither side has two."""
    all_classes = label_classes | result_classes
    if NO_CLASS in all_classes or max(len(label_classes), len(result_classes)) < 2:
        return []
    if label_classes and 0 in result_classes - label_classes:
        raise InputError(
            f"the results number classes from 0 ({sorted(result_classes)}) and the labels do not "
            f"({sorted(label_classes)}); renumber one of them, or ignore classes with --rule mot15"
        )
    return sorted(all_classes)


def _split_by_class(sequence: _Input, class_ids: list[int]) -> Iterator[tuple[int | None, Overlaps]]:
    """Yields each class id with the overlaps to score, or None with all of them if classes are not separated."""
    overlaps = Overlaps.between(sequence.labels, sequence.results)
    overlaps = _apply_rule(_apply_ignored_regions(overlaps), sequence.rule)
    if class_ids and sequence.rule.has_classes:
        for class_id in class_ids:
            yield class_id, overlaps.select(overlaps.labels.classes == class_id, overlaps.results.classes == class_id)
    else:
        yield None, overlaps


def _apply_ignored_regions(overlaps: Overlaps) -> Overlaps:
    """Removes the ignored regions, and the results that match no label and lie mostly in one, as KITTI does."""
    is_region = overlaps.labels.classes == IGNORED_REGION
    if not is_region.any():
        return overlaps
    pair_is_region = is_region[overlaps.label_rows]
    is_inside = pair_is_region & (overlaps.result_fractions() > MAX_IGNORED_FRACTION + _ROUNDING)
    matches = overlaps.match(overlaps.iou * (overlaps.iou >= MATCH_IOU - EPSILON) * ~pair_is_region)
    kept_results = np.ones(len(overlaps.results), bool)
    kept_results[overlaps.result_rows[is_inside]] = False
    kept_results[overlaps.result_rows[matches]] = True
    return overlaps.select(~is_region, kept_results)


def _apply_rule(overlaps: Overlaps, rule: Rule) -> Overlaps:
    """Removes the results that match a distractor, and the labels that are not targets, as TrackEval does."""
    kept_results = np.ones(len(overlaps.results), bool)
    is_distractor = np.isin(overlaps.labels.classes, rule.distractors)
    if is_distractor.any():
        matches = overlaps.match(overlaps.iou * (overlaps.iou >= MATCH_IOU - EPSILON))
        kept_results[overlaps.result_rows[matches]] = ~is_distractor[overlaps.label_rows[matches]]
    return overlaps.select(rule.targets(overlaps.labels), kept_results)


def _pooled_scores(group: list[_Counts]) -> Scores:
    hota_scores = hota.scores(_sum_fields([counts.hota for counts in group]))
    clear_scores = clear.scores(_sum_fields([counts.clear for counts in group]))
    identity_scores = identity.scores(_sum_fields([counts.identity for counts in group]))
    return hota_scores | clear_scores | identity_scores


def _sum_fields[T: tuple[Any, ...]](records: list[T]) -> T:
    """Adds up named tuples of one type, field by field."""
    totals: list[Any] = [sum(field) for field in zip(*records, strict=True)]
    return type(records[0])(*totals)
