"""Scores one or more trackers' results against labels with HOTA, CLEAR and IDF1."""

import argparse
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from memot_jax.cli import options
from memot_jax.core.errors import InputError, warn_input

if TYPE_CHECKING:
    from memot_jax.evaluation.files import PairOptions
    from memot_jax.io.sequences import Sequence
    from memot_jax.io.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's options."""
    add = parser.add_argument
    add("truth", type=options.path, metavar="GROUND_TRUTH", help="a label file, a sequence, or a folder of either")
    add(
        "results",
        type=options.path,
        nargs="+",
        metavar="RESULTS",
        help="a file, or a folder with a file for each sequence; several are set side by side",
    )
    add("--json", action="store_true", help="print every score as JSON, and nothing else")
    add("--report", type=options.path, metavar="FILE.html", help="also write a page with every switch and merge")
    add("--frames", type=options.path, metavar="VIDEO", help="the video for that page's crops, if there is no img1/")
    add("--sequences", type=options.names, metavar="A,B", help="score only these sequences")
    add(
        "--rule",
        choices=("mot15", "mot17", "mot20", "kitti", "plain"),
        help="which label rows count (default: the rule of the benchmark that each sequence's name belongs to)",
    )
    add("--class-map", type=_class_map, metavar="A=B,C=D", help="score the results' class A as the labels' class B")
    add("--frame-offset", type=_frame_offset, metavar="N", help="add N to the results' frame numbers")
    add(
        "--score-frames",
        type=_frames,
        metavar="all|labelled|FIRST-LAST",
        help="which frames count (default: all, or the labelled ones if the labels skip frames as a rule)",
    )
    options.add_reading(parser, with_labels=True)


def run(arguments: argparse.Namespace) -> None:
    """Prints the scores, and writes the HTML report if one is asked for."""
    from memot_jax.evaluation.differences import find_differences
    from memot_jax.evaluation.files import GroundTruth
    from memot_jax.evaluation.layouts import find_labelled_sequences, find_result_files
    from memot_jax.evaluation.records import to_record
    from memot_jax.evaluation.scoring import score
    from memot_jax.evaluation.table import format_differences, format_table

    pair_options = _pair_options(arguments)
    sequences = find_labelled_sequences(
        arguments.truth, arguments.results, arguments.sequences or (), pair_options.labels
    )
    files = {
        name: find_result_files(sequences, path, pair_options.results)
        for name, path in _name_results(arguments.results).items()
    }
    if arguments.frames and (not arguments.report or len(sequences) > 1):
        raise InputError("--frames goes with --report, and with one sequence")
    if arguments.report:
        _check_report_path(arguments, sequences, [path for paths in files.values() for path in paths])

    truth = GroundTruth(sequences, pair_options)
    is_comparison = len(files) > 1
    with_timelines = is_comparison or bool(arguments.report)
    reports = {}
    for name, paths in files.items():
        pairs = truth.pair_with(paths)
        reports[name] = score(pairs, with_timelines=with_timelines, checks=pair_options.results.checks)
        if arguments.json:  # The table would have shown these notes.
            for note in (note for pair in pairs for note in pair.notes):
                warn_input(f"{name}: {note}")
    differences = find_differences(reports)

    if arguments.report:
        from memot_jax.visualize.report import write_report

        sources = _find_images(sequences, arguments.frames)
        write_report(arguments.report, reports, differences, sources, truth.class_names)
    if arguments.json:
        print(json.dumps(to_record(reports, differences), indent=2))
        return
    print(format_table(reports, truth.class_names))
    if is_comparison:
        print(f"\n{format_differences(differences)}")


def _class_map(text: str) -> dict[str, str]:
    items = [[part.strip() for part in item.split("=")] for item in options.names(text) or ()]
    if not all(len(item) == 2 and all(item) for item in items):
        raise argparse.ArgumentTypeError("this is a list such as person=Pedestrian,3=Car")
    return dict(items)


def _frame_offset(text: str) -> int:
    if not re.fullmatch(r"[+-]?\d{1,9}", text):
        raise argparse.ArgumentTypeError("this is a whole number of frames")
    return int(text)


def _frames(text: str) -> range | str:
    if text in ("all", "labelled", "labeled"):
        return text.replace("labeled", "labelled")
    match = re.fullmatch(r"(\d{1,9})-(\d{1,9})", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError("this is all, labelled, or a first and a last frame such as 301-600")
    return range(int(match[1]), int(match[2]) + 1)


def _pair_options(arguments: argparse.Namespace) -> PairOptions:
    from memot_jax.evaluation import kitti
    from memot_jax.evaluation.files import PairOptions
    from memot_jax.io.benchmarks import RULES

    return PairOptions(
        labels=options.label_options(arguments),
        results=options.read_options(arguments),
        rule=kitti.RULE if arguments.rule == "kitti" else RULES.get(arguments.rule),
        class_map=arguments.class_map or {},
        frame_offset=arguments.frame_offset,
        frames=arguments.score_frames,
    )


def _name_results(paths: list[Path]) -> dict[str, Path]:
    """Returns each path by the shortest name that tells it from the others: a/out and b/out become a and b."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100 (a link keeps its own name)
    if len(set(parts)) < len(parts):
        repeated = next(path for path, own in zip(paths, parts, strict=True) if parts.count(own) > 1)
        raise InputError(f"{repeated} is given twice")
    while len(parts) > 1 and len({own[-1:] for own in parts}) == 1:
        parts = [own[:-1] for own in parts]
    length = 1
    while len({own[-length:] for own in parts}) < len(parts):
        length += 1
    return {Path(*own[-length:]).as_posix(): path for own, path in zip(parts, paths, strict=True)}


def _check_report_path(arguments: argparse.Namespace, sequences: list[Sequence], result_files: list[Path]) -> None:
    from memot_jax.core.files import protect_inputs

    path = arguments.report
    inputs = [*result_files, *(sequence.label_file for sequence in sequences)]
    protect_inputs([path], [*inputs, arguments.frames] if arguments.frames else inputs, "--report")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path}: --report takes the name of an .html file")


def _find_images(sequences: list[Sequence], video: Path | None) -> dict[str, Source]:
    """Returns the frames of each sequence that has some, by its name."""
    from memot_jax.io.discovery import find_source, sequence_sources
    from memot_jax.io.images import list_images

    if video:
        return {sequences[0].name: find_source(video)}
    with_images = [sequence for sequence in sequences if list_images(sequence.image_folder)]
    return {source.name: source for source in sequence_sources(with_images, fps=None, detections=None)}
