"""Pairing each label file with its results file, and reading the pair."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from memot_jax.core.errors import InputError, list_names
from memot_jax.evaluation import mismatches
from memot_jax.io.benchmarks import RULES, Rule, rule_for
from memot_jax.io.sequences import Sequence, find_sequences
from memot_jax.io.tables import Table, TableFile


def find_pairs(truth: Path, results: Path, only: Collection[str] = ()) -> list[tuple[Sequence, Path]]:
    """Returns each labelled sequence with its results file. A sequence with no results raises `InputError`.

    Args:
        truth: a label file, a sequence, or a folder of sequences.
        results: a file, or a folder of `<name>.txt`.
        only: the names of the sequences to score. If it is empty, all are scored.
    """
    for path in truth, results:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    sequences = _labelled_sequences(truth, results, only)

    if results.is_file():
        if len(sequences) > 1:
            sequences = [sequence for sequence in sequences if sequence.name == results.stem]
        if not sequences:
            raise InputError(f"{results}: one file for several sequences, and it is named after none of them")
        return [(sequence, results) for sequence in sequences]

    pairs = [(sequence, results / f"{sequence.name}.txt") for sequence in sequences]
    if missing := [sequence.name for sequence, file in pairs if not file.is_file()]:
        names = list_names(missing)
        raise InputError(f"{results}: no results for {names}; to score only some sequences, name them in --sequences")
    return pairs


def read_pair(sequence: Sequence, results_path: Path, rule: Rule | None = None) -> tuple[str, Table, Table]:
    """Reads a sequence's labels and results, and checks that they belong together.

    Args:
        sequence: a sequence that has labels.
        results_path: its results file.
        rule: which label rows count. By default, the sequence's name selects it.

    Returns:
        The sequence's name, labels and results, as `evaluate` takes them.
    """
    last_frame = sequence.last_frame()
    labels = TableFile.read(sequence.label_file, last_frame)
    results = TableFile.read(results_path, last_frame)
    rule = rule or rule_for(sequence.name)
    if len(labels.table) and not rule.objects(labels.table).any():
        raise InputError(
            f"{labels.location(0)}: no row counts under the rule ({rule.description}); column 7 is the mark"
        )
    mismatches.check_frames(labels, results, last_frame)
    mismatches.check_units(labels, results, rule)
    if rule.has_classes:
        mismatches.check_classes(labels, results)
    return sequence.name, sequence.with_ignored_regions(labels.table_with_warning()), results.table_with_warning()


def _labelled_sequences(truth: Path, results: Path, only: Collection[str]) -> list[Sequence]:
    """Returns the sequences that have labels and that `only` selects. The arguments are those of `find_pairs`."""
    candidates = [_sequence_of_label_file(truth, results)] if truth.is_file() else find_sequences(truth)
    sequences = [sequence for sequence in candidates if sequence.label_file.is_file()]
    if not sequences:
        raise InputError(f"{truth}: no sequence with a gt/gt.txt in it")
    if not only:
        return sequences
    known_names = {name for sequence in sequences for name in sequence.aliases}
    if unknown := set(only) - known_names:
        raise InputError(f"{truth}: no labelled sequence named {', '.join(sorted(unknown))}")
    return [sequence for sequence in sequences if sequence.aliases.intersection(only)]


def _sequence_of_label_file(label_file: Path, results: Path) -> Sequence:
    """Returns a sequence for a label file that was given on its own.

    It is named after its folder, the file or the results. A benchmark's name is preferred, as it selects the rule.
    """
    label_file = label_file.absolute()
    is_in_gt_folder = label_file.parent.name == "gt"
    sequence = Sequence.from_folder(label_file.parent.parent if is_in_gt_folder else label_file.parent)

    names = []
    if is_in_gt_folder:
        names.append(sequence.name)
    if label_file.stem != "gt":
        names.append(label_file.stem)
    names.append(results.stem if results.is_file() else sequence.name)
    benchmark_names = [name for name in names if rule_for(name) != RULES["plain"]]
    return dataclasses.replace(sequence, name=(benchmark_names or names)[0], label_file=label_file)
