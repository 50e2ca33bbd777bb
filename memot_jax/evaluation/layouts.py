"""Finding the labelled sequences and their results, in the folder layouts of MOTChallenge, KITTI and VisDrone."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from memot_jax.core.errors import InputError, list_names
from memot_jax.io.benchmarks import RULES, rule_for
from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions
from memot_jax.io.readers.yolo import is_yolo_folder
from memot_jax.io.result_paths import find_results, result_names
from memot_jax.io.sequences import Sequence, find_sequences

# KITTI and VisDrone have a folder of <name>.txt, next to one with a folder of images for each name.
_IMAGE_FOLDERS = {"label_02": "image_02", "annotations": "sequences"}
_NOT_SEQUENCES = {"labels", "classes", "ignore"}  # in a folder of label files
_EXPORT_PARTS = ("gt/gt.txt", "annotations.xml", "annotations/*.json", "obj_*_data", "data.yaml")  # of CVAT's exports
_TRACKEVAL_SUBFOLDER = "data"  # of a tracker's folder


def find_labelled_sequences(
    truth: Path, results: list[Path], only: Collection[str] = (), options: ReadOptions = DEFAULT_OPTIONS
) -> list[Sequence]:
    """Returns the labelled sequences to score.

    Args:
        truth: a label file, a sequence, or a folder of either.
        results: the files or folders of results. A file can give a sequence its name, or select one of several.
        only: the names of the sequences to score. If it is empty, all are scored.
        options: how the labels are read.
    """
    for path in truth, *results:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    sequences = _sequences_in(truth, results, options)
    if not sequences:
        raise InputError(f"{truth}: no label files in it, and no sequence with a gt/gt.txt")
    if only:
        known_names = {name for sequence in sequences for name in sequence.aliases}
        if unknown := set(only) - known_names:
            raise InputError(f"{truth}: no labelled sequence named {', '.join(sorted(unknown))}")
        sequences = [sequence for sequence in sequences if sequence.aliases.intersection(only)]
    files = [path for path in results if path.is_file()]
    if len(sequences) == 1 or not files:
        return sequences
    named = [sequence for sequence in sequences if any(sequence.name == file.stem for file in files)]
    if not named:
        raise InputError(f"{files[0]}: one file for several sequences, and it is named after none of them")
    if len(named) > 1:
        names = list_names([sequence.name for sequence in named])
        raise InputError(
            f"each RESULTS is another tracker's, but these are for {names}; give the folder that holds them"
        )
    return named


def find_result_files(sequences: list[Sequence], results: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[Path]:
    """Returns one tracker's results for each sequence. A sequence with none raises `InputError`."""
    if results.is_file():
        return [results]
    found = {
        sequence.name: find_results(results, sequence.name, options)
        or find_results(results / _TRACKEVAL_SUBFOLDER, sequence.name, options)
        for sequence in sequences
    }
    missing = [name for name, path in found.items() if path is None]
    if missing and len(sequences) == 1 and _holds_one_table(results):
        return [results]
    if missing:
        names = list_names(missing)
        raise InputError(f"{results}: no results for {names}; to score only some sequences, name them in --sequences")
    return [path for path in found.values() if path]


def _sequences_in(truth: Path, results: list[Path], options: ReadOptions) -> list[Sequence]:
    if truth.is_file():
        return [_sequence_of_one_table(truth, results)]
    if sequences := [sequence for sequence in find_sequences(truth) if sequence.label_file.is_file()]:
        return sequences
    if _holds_one_table(truth):
        return [_sequence_of_one_table(truth, results)]
    folder = _find_label_folder(truth)
    files = [find_results(folder, name, options) for name in result_names(folder) if name not in _NOT_SEQUENCES]
    if len(files) == 1 and files[0] and files[0].stem == "gt":
        return [_sequence_of_one_table(files[0], results)]
    return [_sequence_named_after(file) for file in files if file]


def _find_label_folder(truth: Path) -> Path:
    """Returns KITTI's or VisDrone's folder of label files, in `truth` or one level down, or else `truth` itself."""
    for pattern in "{}", "*/{}":
        candidates = [folder for name in _IMAGE_FOLDERS for folder in sorted(truth.glob(pattern.format(name)))]
        folders = [folder for folder in candidates if any(folder.glob("*.txt"))]
        if len(folders) > 1:
            raise InputError(f"{truth}: labels in {list_names([str(folder) for folder in folders])}; give one of those")
        if folders:
            return folders[0]
    return truth


def _sequence_named_after(label_file: Path) -> Sequence:
    """Returns the sequence of a label file that has its name, with the images that its layout puts next to it."""
    folder = label_file.absolute().parent
    image_folder = folder.parent / _IMAGE_FOLDERS.get(folder.name, folder.name) / label_file.stem
    return Sequence(label_file.stem, folder, image_folder, label_file)


def _sequence_of_one_table(label_file: Path, results: list[Path]) -> Sequence:
    """Returns a sequence for labels that were given on their own.

    It is named after its folder, the file or the results. A benchmark's name is preferred, as it selects the rule.
    """
    label_file = label_file.absolute()
    if label_file.parent.name in _IMAGE_FOLDERS and label_file.suffix == ".txt":
        return _sequence_named_after(label_file)
    is_in_gt_folder = label_file.parent.name == "gt"
    sequence = Sequence.from_folder(label_file.parent.parent if is_in_gt_folder else label_file.parent)
    stems = [path.stem for path in results if path.is_file()]

    names = []
    if is_in_gt_folder:
        names.append(sequence.name)
    if label_file.stem != "gt":
        names.append(label_file.stem)
    names.append(stems[0] if len(set(stems)) == 1 else sequence.name)
    benchmark_names = [name for name in [*names, *stems] if rule_for(name) != RULES["plain"]]
    return dataclasses.replace(sequence, name=(benchmark_names or names)[0], label_file=label_file)


def _holds_one_table(folder: Path) -> bool:
    """Returns whether a folder is one video's YOLO files or unpacked export, rather than a file for each sequence."""
    return is_yolo_folder(folder) or any(any(folder.glob(part)) for part in _EXPORT_PARTS)
