"""Runs the CPU benchmarks. Each baseline is timed in the same run, after a check that its output agrees with ours.

    make speed DATA=data
    python -m experiments.speed data attention update

docs/development.md gives the layout of the data. Run it on an otherwise idle machine.
"""

import argparse
import multiprocessing
from pathlib import Path

from experiments.speed.timing import print_header, run_benchmark

# Each benchmark is a function of that name, which takes the data's root and yields rows.
_BENCHMARKS_BY_MODULE = {
    "networks": ("attention", "frame", "train", "detector"),
    "tracking": ("update", "cameras", "appearance", "precision"),
    "video": ("video",),
    "commands": ("evaluate", "start"),
    "counting": ("counting",),
    "tables": ("tables",),
    "training": ("memory", "loader"),
}
_MODULE_OF = {name: module for module, names in _BENCHMARKS_BY_MODULE.items() for name in names}


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of data sets")
    parser.add_argument("benchmarks", nargs="*", help=f"any of {', '.join(_MODULE_OF)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.benchmarks) - _MODULE_OF.keys():
        parser.error(f"no such benchmark: {min(unknown)}")
    print_header()
    # Each runs in a new process, so that its threads and its memory do not slow the next.
    context = multiprocessing.get_context("spawn")
    for name in arguments.benchmarks or _MODULE_OF:
        process = context.Process(target=run_benchmark, args=(_MODULE_OF[name], name, arguments.root))
        process.start()
        process.join()
        if process.exitcode:
            parser.exit(1, f"{name} failed\n")


if __name__ == "__main__":
    main()
