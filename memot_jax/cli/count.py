"""Count the objects that cross lines and visit zones, from saved results or labels."""

import argparse
from pathlib import Path

from memot_jax.cli import options, regions
from memot_jax.core.errors import InputError
from memot_jax.core.files import protect_inputs
from memot_jax.counting import count
from memot_jax.counting.counts import EVENT_COLUMNS, check_bin
from memot_jax.counting.files import results_file
from memot_jax.counting.report import format_json, format_tables, write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("results", type=options.path, metavar="RESULTS", help="any tracker's file, labels, or a labelled sequence")
    regions.add_arguments(parser)
    add("--fps", type=float, metavar="F", help="the frame rate (default: the file's times; without, times are frames)")
    add("--bin", type=float, metavar="S", help="give the counts for every S seconds")
    add("--classes", type=options.names, metavar="A,B", help="count only these: names, or the file's numbers")
    add("--json", action="store_true", help="print the counts and the events as JSON, and nothing else")
    add("--csv", type=options.path, metavar="FILE.csv", help="also write the counts to this file")
    add("--events", type=options.path, metavar="FILE.csv", help="also write a row for each event to this file")
    options.add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Prints the counts, and writes the files that are asked for."""
    counting = regions.counting_options(arguments)
    if not counting:
        raise InputError("give a --line or a --zone; memot grid draws a frame to choose their coordinates by")
    if arguments.bin is not None:
        check_bin(arguments.bin)
    _check_outputs(results_file(arguments.results, options.read_options(arguments)), arguments.csv, arguments.events)
    counts = count(
        arguments.results,
        counting.regions,
        fps=arguments.fps,
        classes=arguments.classes,
        margin=counting.margin,
        max_gap=counting.max_gap,
        input_format=arguments.input_format,
        checks=not arguments.no_checks,
    )
    text = format_json(counts, arguments.bin) if arguments.json else format_tables(counts, arguments.bin)
    if arguments.csv:
        rows = counts.rows(arguments.bin)
        columns = dict.fromkeys(["name", "class", *(column for row in rows for column in row)])
        write_csv(arguments.csv, list(columns), rows)
    if arguments.events:
        write_csv(arguments.events, EVENT_COLUMNS, counts.event_rows())
    print(text)


def _check_outputs(results: Path, counts_path: Path | None, events_path: Path | None) -> None:
    for option, path in ("--csv", counts_path), ("--events", events_path):
        if not path:
            continue
        if path.suffix.lower() != ".csv" or path.is_dir():
            raise InputError(f"{path}: {option} takes the name of a .csv file")
        protect_inputs([path], [results], option)
    if counts_path and events_path and counts_path.resolve() == events_path.resolve():
        raise InputError(f"--csv and --events both name {counts_path}; give each a file of its own")
