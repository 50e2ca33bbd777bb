"""Scoring sequences under their benchmarks' rules, and pooling the counts over sequences and classes."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.evaluation import clear, hota, identity
from memot_jax.evaluation.overlaps import Overlaps
from memot_jax.evaluation.timelines import Timeline, build_timeline
from memot_jax.io.benchmarks import Rule, rule_for
from memot_jax.io.tables import IGNORED_REGION, NO_CLASS, Table

Scores = dict[str, float]  # by TrackEval's field names, with rates in percent


@dataclasses.dataclass(frozen=True)
class Report:
    """The scores of an evaluation. Each comes from pooled counts, and never from a mean of scores.

    Attributes:
        combined: the scores of all sequences and classes together.
        sequences: each sequence's scores, by name.
        classes: each class's scores, by class id. It is empty unless classes were scored separately.
        rules: the rules that were applied, in words.
        timelines: one for each sequence that has labels. It is empty unless they were asked for.
    """

    combined: Scores
    sequences: dict[str, Scores]
    classes: dict[int, Scores]
    rules: list[str]
    timelines: list[Timeline] = dataclasses.field(repr=False)


class Pair(NamedTuple):
    """The labels and the results of one sequence."""

    name: str
    labels: Table
    results: Table
    rule: Rule
    notes: tuple[str, ...] = ()  # on how the files were read, for the report's rules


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
        with_timelines: whether to record which track id each object had in each frame, as a comparison and
            the HTML report need.
    """
    pairs = [Pair(name, labels, results, rule or rule_for(name)) for name, labels, results in sequences]
    return score(pairs, with_timelines=with_timelines)


def score(inputs: list[Pair], *, with_timelines: bool = False, checks: bool = True) -> Report:
    """Does `evaluate` for sequences that each have a rule. `checks` refuses class ids that seem to count from 0."""
    rules = sorted({sequence.rule.description for sequence in inputs})
    rules += sorted({note for sequence in inputs for note in sequence.notes})
    label_classes, result_classes = _classes_in_use(inputs)
    class_ids = _classes_to_separate(label_classes, result_classes)
    if checks and class_ids and label_classes and 0 in result_classes - label_classes:
        raise InputError(
            f"the results number classes from 0 ({sorted(result_classes)}) and the labels do not "
            f"({sorted(label_classes)}); pair them with --class-map, or ignore classes with --rule mot15"
        )
    if len(label_classes) > 1 and not class_ids:
        rules.append("some rows name no class, so all classes are scored as one")
    if any(IGNORED_REGION in sequence.labels.classes for sequence in inputs):
        rules.append("unmatched results that lie mostly in an unlabelled region, as in ignore.txt, are ignored")

    all_counts = []
    by_sequence = collections.defaultdict(list)
    by_class = collections.defaultdict(list)
    timelines = []
    for sequence in inputs:
        matched_classes = []
        for class_id, overlaps in _split_by_class(sequence, class_ids):
            matches = clear.match(overlaps)
            counts = _Counts(hota.count(overlaps), clear.count(overlaps, matches), identity.count(overlaps))
            all_counts.append(counts)
            by_sequence[sequence.name].append(counts)
            if class_id is not None:
                by_class[class_id].append(counts)
            if with_timelines:
                matched_classes.append((overlaps, matches))
        if any(len(overlaps.labels) for overlaps, _ in matched_classes):
            timelines.append(build_timeline(sequence.name, matched_classes))
    return Report(
        combined=_pooled_scores(all_counts),
        sequences={name: _pooled_scores(group) for name, group in by_sequence.items()},
        classes={class_id: _pooled_scores(group) for class_id, group in by_class.items()},
        rules=rules,
        timelines=timelines,
    )


def _classes_in_use(inputs: list[Pair]) -> tuple[set[int], set[int]]:
    """Returns the class ids in the scored labels and those in the results, where the rule has classes."""
    label_classes: set[int] = set()
    result_classes: set[int] = set()
    for _, labels, results, rule, _ in inputs:
        if rule.has_classes:
            label_classes.update(np.unique(labels.classes[rule.targets(labels)]).tolist())
            result_classes.update(np.unique(results.classes).tolist())
    return label_classes, result_classes


def _classes_to_separate(label_classes: set[int], result_classes: set[int]) -> list[int]:
    """Returns the classes to score one by one. There are none if a row has no class, or neither side has two."""
    all_classes = label_classes | result_classes
    if NO_CLASS in all_classes or max(len(label_classes), len(result_classes)) < 2:
        return []
    return sorted(all_classes)


def _split_by_class(sequence: Pair, class_ids: list[int]) -> Iterator[tuple[int | None, Overlaps]]:
    """Yields each class id with the overlaps to score, or None with all of them if classes are not separated."""
    overlaps = scored_overlaps(sequence.labels, sequence.results, sequence.rule)
    if class_ids and sequence.rule.has_classes:
        for class_id in class_ids:
            yield class_id, overlaps.select(overlaps.labels.classes == class_id, overlaps.results.classes == class_id)
    else:
        yield None, overlaps


def scored_overlaps(labels: Table, results: Table, rule: Rule) -> Overlaps:
    """Returns the labels and the results that the ignored regions and the rule leave, with their overlaps."""
    return _apply_rule(_apply_ignored_regions(Overlaps.between(labels, results)), rule)


def _apply_ignored_regions(overlaps: Overlaps) -> Overlaps:
    """Removes the ignored regions, and the results that match no label and lie mostly in one, as KITTI does."""
    is_region = overlaps.labels.classes == IGNORED_REGION
    if not is_region.any():
        return overlaps
    kept_results = ~overlaps.results_in_ignored_regions()
    kept_results[overlaps.result_rows[overlaps.match_objects()]] = True
    return overlaps.select(~is_region, kept_results)


def _apply_rule(overlaps: Overlaps, rule: Rule) -> Overlaps:
    """Removes the results that match a distractor, and the labels that are not targets, as TrackEval does."""
    kept_results = np.ones(len(overlaps.results), bool)
    is_distractor = np.isin(overlaps.labels.classes, rule.distractors)
    if is_distractor.any():
        matches = overlaps.match_objects()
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
