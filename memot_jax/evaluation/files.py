"""Pair each label file with its results file."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from memot_jax.core.errors import InputError
from memot_jax.evaluation import mismatches
from memot_jax.io.benchmarks import RULES, Rule, rule_for
from memot_jax.io.sequences import Sequence, find_sequences
from memot_jax.io.tables import Table, TableFile


def read_pair(sequence: Sequence, results: Path, rule: Rule | None = None) -> tuple[str, Table, Table]:
    """A sequence's name, labels and results, for `evaluate`."""
    last_frame = sequence.last_frame()
    truth, found = (TableFile.read(path, last_frame) for path in (sequence.label_file, results))
    rule = rule or rule_for(sequence.name)
    if len(truth.table) and not rule.objects(truth.table).any():
        raise InputError(f"{truth.at(0)}: no row counts under the rule ({rule.description}); column 7 is the mark")
    mismatches.check_frames(truth, found, last_frame)
    mismatches.check_units(truth, found, rule)
    if rule.has_classes:
        mismatches.check_classes(truth, found)
    return sequence.name, truth.noted(), found.noted()


def find_pairs(truth: Path, results: Path, only: Collection[str] = ()) -> list[tuple[Sequence, Path]]:
    """Each labelled sequence, and its results file.

    Args:
        truth: a label file, a sequence, or a folder of sequences.
        results: a file, or a folder of `<name>.txt`.
        only: the names of the sequences to score; all, if empty.
    """
    for path in truth, results:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    sequences = [_lone_file(truth, results)] if truth.is_file() else find_sequences(truth)
    sequences = [s for s in sequences if s.label_file.is_file()]
    if not sequences:
        raise InputError(f"{truth}: no sequence with a gt/gt.txt in it")
    if unknown := set(only).difference(*(s.aliases for s in sequences)):
        raise InputError(f"{truth}: no labelled sequence named {', '.join(sorted(unknown))}")
    sequences = [s for s in sequences if not only or s.aliases.intersection(only)]
    if results.is_file() and len(sequences) > 1:
        sequences = [s for s in sequences if s.name == results.stem]
        if not sequences:
            raise InputError(f"{results}: one file for several sequences, and it is named after none of them")
    files = [results if results.is_file() else results / f"{s.name}.txt" for s in sequences]
    if missing := [file.stem for file in files if not file.is_file()]:
        names = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if len(missing) > 5 else "")
        raise InputError(f"{results}: no results for {names}; to score only some sequences, name them in --sequences")
    return list(zip(sequences, files, strict=True))


def _lone_file(labels: Path, results: Path) -> Sequence:
    """A label file is named for its sequence's folder, itself or its results. A benchmark's name comes first."""
    labels = labels.absolute()
    around = Sequence.at(labels.parent.parent if labels.parent.name == "gt" else labels.parent)
    names = [around.name] * (labels.parent.name == "gt") + [labels.stem] * (labels.stem != "gt")
    names += [results.stem if results.is_file() else around.name]
    name = next((name for name in names if rule_for(name) != RULES["plain"]), names[0])
    return dataclasses.replace(around, name=name, label_file=labels)
