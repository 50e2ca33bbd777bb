"""Scores results against labels with HOTA, CLEAR and IDF1."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memot_jax.cli import options
from memot_jax.core.errors import InputError

if TYPE_CHECKING:
    from memot_jax.evaluation import Report
    from memot_jax.io.sequences import Sequence


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's options."""
    add = parser.add_argument
    add("truth", type=options.path, metavar="GROUND_TRUTH", help="a gt.txt, a sequence, or a folder of sequences")
    add("results", type=options.path, metavar="RESULTS", help="a file, or a folder of <name>.txt")
    add("--json", action="store_true", help="print every score as JSON, and nothing else")
    add("--report", type=options.path, metavar="FILE.html", help="also write a page with timelines and every switch")
    add("--frames", type=options.path, metavar="VIDEO", help="the video for that page's crops, if there is no img1/")
    add("--sequences", type=options.names, metavar="A,B", help="score only these sequences")
    add(
        "--rule",
        choices=("mot15", "mot17", "mot20", "plain"),
        help="which label rows count (default: the rule of the benchmark that each sequence's name belongs to)",
    )


def run(arguments: argparse.Namespace) -> None:
    """Prints the scores, and writes the HTML report if one is asked for."""
    from memot_jax.evaluation import evaluate
    from memot_jax.evaluation.files import find_pairs, read_pair
    from memot_jax.evaluation.table import format_table
    from memot_jax.io.benchmarks import RULES

    pairs = find_pairs(arguments.truth, arguments.results, arguments.sequences or ())
    if arguments.frames and (not arguments.report or len(pairs) > 1):
        raise InputError("--frames goes with --report, and with one sequence")
    if arguments.report:
        _check_report_path(arguments.report, pairs, arguments.frames)

    rule = RULES.get(arguments.rule)
    tables = [read_pair(sequence, results_path, rule) for sequence, results_path in pairs]
    report = evaluate(tables, rule, with_timelines=bool(arguments.report))
    sequences = [sequence for sequence, _ in pairs]
    class_names = _common_class_names(sequences)
    if arguments.report:
        _write_report(arguments, report, sequences, class_names)
    print(_format_json(report) if arguments.json else format_table(report, class_names))


def _check_report_path(path: Path, pairs: list[tuple[Sequence, Path]], video: Path | None) -> None:
    from memot_jax.core.files import protect_inputs

    inputs = [video] if video else []
    for sequence, results_path in pairs:
        inputs += [sequence.label_file, results_path]
    protect_inputs([path], inputs, "--report")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path}: --report takes the name of an .html file")


def _common_class_names(sequences: list[Sequence]) -> tuple[str, ...]:
    """Returns the class names if all sequences agree on them, and otherwise none."""
    distinct = {sequence.class_names for sequence in sequences}
    return distinct.pop() if len(distinct) == 1 else ()


def _write_report(
    arguments: argparse.Namespace, report: Report, sequences: list[Sequence], class_names: tuple[str, ...]
) -> None:
    from memot_jax.core.files import atomic_write
    from memot_jax.io.discovery import find_source
    from memot_jax.io.images import list_images
    from memot_jax.visualize.report import render

    sources = {
        sequence.name: find_source(arguments.frames or sequence.folder)
        for sequence in sequences
        if arguments.frames or list_images(sequence.image_folder)
    }
    title = f"Tracking report: {arguments.results.resolve().name}"
    with atomic_write(arguments.report) as partial, partial.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(render(report, title, sources, class_names))


def _format_json(report: Report) -> str:
    scores: dict[str, Any] = {"combined": report.combined, "sequences": report.sequences}
    if report.classes:
        scores["classes"] = report.classes
    return json.dumps(scores, indent=2)
