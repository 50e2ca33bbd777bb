"""Score results against labels: HOTA, CLEAR and IDF1."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from memot_jax.cli import options
from memot_jax.core.errors import InputError

if TYPE_CHECKING:
    from memot_jax.io.sequences import Sequence
    from memot_jax.io.sources import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("truth", type=options.path, metavar="GROUND_TRUTH", help="a gt.txt, a sequence, or a folder of them")
    add("results", type=options.path, metavar="RESULTS", help="a file, or a folder of <name>.txt")
    add("--json", action="store_true", help="print every score as JSON, and nothing else")
    add("--report", type=options.path, metavar="FILE.html", help="also write a page with timelines and every switch")
    add("--frames", type=options.path, metavar="VIDEO", help="for that page's crops, where the sequence has no img1/")
    add("--sequences", type=options.names, metavar="A,B", help="score only these")
    add(
        "--rule",
        choices=("mot15", "mot17", "mot20", "plain"),
        help="which label rows count (default: the rule of the benchmark that each sequence's name belongs to)",
    )


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from memot_jax.core.files import atomic_write, protect_inputs
    from memot_jax.evaluation import evaluate
    from memot_jax.evaluation.files import find_pairs, read_pair
    from memot_jax.evaluation.table import format_table
    from memot_jax.io.benchmarks import RULES

    pairs, rule = find_pairs(arguments.truth, arguments.results, arguments.sequences or ()), RULES.get(arguments.rule)
    if arguments.frames and (not arguments.report or len(pairs) > 1):
        raise InputError("--frames goes with --report, and with one sequence")
    if arguments.report:
        inputs = [path for sequence, file in pairs for path in (sequence.label_file, file, arguments.frames) if path]
        protect_inputs([arguments.report], inputs, "--report")
        if arguments.report.suffix.lower() not in (".html", ".htm") or arguments.report.is_dir():
            raise InputError(f"{arguments.report}: --report takes the name of an .html file")
    report = evaluate((read_pair(*pair, rule) for pair in pairs), rule)
    namings = {sequence.class_names for sequence, _ in pairs}
    names = namings.pop() if len(namings) == 1 else ()
    if arguments.report:
        from memot_jax.visualize.report import render

        footage = _footage([sequence for sequence, _ in pairs], arguments.frames)
        arguments.report.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(arguments.report) as partial, partial.open("w", encoding="utf-8", errors="replace") as page:
            page.writelines(render(report, f"Tracking report: {arguments.results.resolve().name}", footage, names))
    if arguments.json:
        classes = {"classes": report.classes} if report.classes else {}
        print(json.dumps({"combined": report.combined, "sequences": report.sequences, **classes}, indent=2))
    else:
        print(format_table(report, names))


def _footage(sequences: "list[Sequence]", given: Path | None) -> "dict[str, Source]":
    from memot_jax.io.images import list_images
    from memot_jax.io.sources import find_source

    return {s.name: find_source(given or s.folder) for s in sequences if given or list_images(s.image_folder)}
