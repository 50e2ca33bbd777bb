"""Score results against labels: HOTA, CLEAR and IDF1."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("truth", type=Path, metavar="GROUND_TRUTH", help="a gt.txt, a sequence, or a folder of them")
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a file, or a folder of <name>.txt")
    parser.add_argument("--json", action="store_true", help="print every score as JSON, and nothing else")
    parser.add_argument("--sequences", metavar="A,B", help="score only these")
    parser.add_argument(
        "--rule",
        choices=("mot15", "mot17", "mot20", "plain"),
        help="which label rows count (default: the rule of the benchmark that each sequence's name belongs to)",
    )


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from data_pipelines.benchmarks import RULES
    from memot_jax.evaluation import evaluate
    from memot_jax.evaluation.files import read_pairs
    from memot_jax.evaluation.table import format_table

    only = [name.strip() for name in arguments.sequences.split(",")] if arguments.sequences else []
    report = evaluate(read_pairs(arguments.truth, arguments.results, only), RULES.get(arguments.rule))
    if arguments.json:
        classes = {"classes": report.classes} if report.classes else {}
        print(json.dumps({"combined": report.combined, "sequences": report.sequences, **classes}, indent=2))
    else:
        print(format_table(report))
