"""Reading labels and results, and checking that they belong together."""

import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.geometry import has_area
from memot_jax.evaluation import box_checks, coverage, frame_checks, kitti
from memot_jax.evaluation.classes import Classes
from memot_jax.evaluation.fit import sample_overlaps
from memot_jax.evaluation.layouts import find_labelled_sequences, find_result_files
from memot_jax.evaluation.scoring import Pair
from memot_jax.io.benchmarks import Rule, is_kitti_sequence, rule_for
from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import Table, TableFile


@dataclasses.dataclass(frozen=True)
class PairOptions:
    """What a user can say about how labels and results go together.

    Attributes:
        labels: how the labels are read.
        results: how the results are read. Its `checks` also switches the checks that compare the two.
        rule: which label rows count. By default, each sequence's name selects it.
        class_map: the labels' class for some of the results' classes, by name or number.
        frame_offset: what to add to the results' frame numbers.
        frames: the frames to score. By default those are all, unless the labels skip frames as a rule.
    """

    labels: ReadOptions = DEFAULT_OPTIONS
    results: ReadOptions = DEFAULT_OPTIONS
    rule: Rule | None = None
    class_map: Mapping[str, str] = dataclasses.field(default_factory=dict)
    frame_offset: int | None = None
    frames: range | Literal["all", "labelled"] | None = None


class _Labels(NamedTuple):
    sequence: Sequence
    file: TableFile
    rule: Rule


class GroundTruth:
    """The labels of some sequences. They are read once, however many results are scored against them."""

    def __init__(self, sequences: list[Sequence], options: PairOptions) -> None:
        self._options = options
        self._labels = [_read_labels(sequence, options) for sequence in sequences]
        self._with_classes = [index for index, labels in enumerate(self._labels) if labels.rule.has_classes]
        self._classes = Classes([self._labels[index].file for index in self._with_classes], options.class_map)
        for index, file in zip(self._with_classes, self._classes.labels, strict=True):
            self._labels[index] = self._labels[index]._replace(file=file)

    @property
    def class_names(self) -> dict[int, str]:
        """The names of the classes in the labels and in the results that were read, by class id."""
        return self._classes.names

    def pair_with(self, paths: list[Path]) -> list[Pair]:
        """Reads one tracker's results, given a file for each sequence, and returns what `score` takes."""
        options = self._options
        files = [_read_results(labels, path, options) for labels, path in zip(self._labels, paths, strict=True)]
        with_classes = [files[index] for index in self._with_classes]
        renumbered, class_notes = self._classes.renumber(with_classes, options.results.checks)
        for index, file in zip(self._with_classes, renumbered, strict=True):
            files[index] = file
        return [self._pair(labels, file, class_notes) for labels, file in zip(self._labels, files, strict=True)]

    def _pair(self, labels: _Labels, results_file: TableFile, notes: list[str]) -> Pair:
        """Returns a sequence's labels and results in the frames that are scored."""
        truth = labels.sequence.with_ignored_regions(labels.file.labels())
        results = results_file.table_with_warning()
        frames = self._options.frames
        may_guess = self._options.results.checks and not isinstance(frames, str)
        if isinstance(frames, range):
            truth = truth.between(frames[0], frames[-1])
            results = results.between(frames[0], frames[-1])
            if not len(truth):
                raise InputError(f"{labels.file.path}: no labels in frames {frames[0]} to {frames[-1]}")
            notes = [*notes, f"only frames {frames[0]} to {frames[-1]} are scored"]
        if frames == "labelled" or (may_guess and coverage.has_only_keyframes(labels.file.table)):
            is_labelled = np.isin(results.frames, labels.file.table.frames)
            if not is_labelled.all():
                results = results[is_labelled]
                notes = [*notes, "frames that have no labels are not scored; --score-frames all scores them"]
        elif may_guess and coverage.has_every_nth_frame(results):
            warn_input(f"{results_file.path} skips frames as a rule, and the labels in those count as missed")
        elif may_guess and frames is None:
            coverage.check_coverage(labels.file, results_file)
        if labels.rule is kitti.RULE:
            truth, results = kitti.apply_rule(truth, results, self.class_names)
        return Pair(labels.sequence.name, truth, results, labels.rule, tuple(notes))


def find_pairs(truth: Path, results: Path, only: Collection[str] = ()) -> list[tuple[Sequence, Path]]:
    """Returns each labelled sequence with its results file. A sequence with no results raises `InputError`.

    Args:
        truth: a label file, a sequence, or a folder of either.
        results: a file, or a folder with a file for each sequence.
        only: the names of the sequences to score. If it is empty, all are scored.
    """
    sequences = find_labelled_sequences(truth, [results], only)
    return list(zip(sequences, find_result_files(sequences, results), strict=True))


def read_pair(sequence: Sequence, results_path: Path, rule: Rule | None = None) -> tuple[str, Table, Table]:
    """Reads and checks one sequence's labels and results, and returns them with its name, as `evaluate` takes them."""
    (pair,) = GroundTruth([sequence], PairOptions(rule=rule)).pair_with([results_path])
    return pair.name, pair.labels, pair.results


def _read_labels(sequence: Sequence, options: PairOptions) -> _Labels:
    file = sequence.read(sequence.label_file, options.labels)
    is_kittis_own = file.format == "kitti" and is_kitti_sequence(sequence.name)
    rule = options.rule or (kitti.RULE if is_kittis_own else rule_for(sequence.name))
    if len(file.table) and not rule.objects(file.table).any():
        raise InputError(f"{file.location(0)}: no row counts under the rule ({rule.description}); column 7 is the mark")
    if rule is kitti.RULE:
        file = kitti.with_marks(file)
    return _Labels(sequence, file, rule)


def _read_results(labels: _Labels, path: Path, options: PairOptions) -> TableFile:
    """Reads a sequence's results, and checks that their frames and boxes are in the labels' terms."""
    sequence = labels.sequence
    last_frame = sequence.last_frame()
    offset = options.frame_offset or 0
    if last_frame and offset < 0:
        sequence = dataclasses.replace(sequence, length=last_frame - offset)
    file = sequence.read(path, options.results)
    if last_frame and file.table.frames.max(initial=0) + offset > last_frame:
        raise InputError(f"{path}: --frame-offset {offset} takes it past the sequence's last frame, {last_frame}")
    if offset:
        file = _shifted(file, offset)
    if not options.results.checks:
        return file

    table = labels.file.table
    targets = table[labels.rule.targets(table) & has_area(table.boxes)]
    sample = sample_overlaps(targets, file.table[has_area(file.table.boxes)])
    if options.frame_offset is None:
        frame_checks.check_first_frames(labels.file, file, last_frame)
        frame_checks.check_frame_numbers(labels.file, file, targets, sample)
    box_checks.check_boxes(labels.file, file, sample)
    return file


def _shifted(file: TableFile, offset: int) -> TableFile:
    """Returns a file with an offset added to its frames. Rows that then come before frame 1 are left out."""
    table = dataclasses.replace(file.table, frames=file.table.frames + offset)
    is_kept = table.frames >= 1
    return dataclasses.replace(file, table=table[is_kept], line_numbers=file.line_numbers[is_kept])
