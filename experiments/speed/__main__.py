"""Print every figure for a CPU, each with its peer in the same run and their outputs checked to agree.

    make speed DATA=data
    python -m experiments.speed data attention update

docs/development.md has the layout of the data. Run it on a quiet machine.
"""

import argparse
import multiprocessing
from pathlib import Path

from experiments.speed.timing import Row, run

_MODULES = {
    "networks": ("attention", "frame", "train", "detector"),
    "tracking": ("update", "cameras", "video", "precision"),
    "commands": ("evaluate", "start"),
    "training": ("memory", "loader"),
}
PARTS = {part: module for module, parts in _MODULES.items() for part in parts}


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no such part: {min(unknown)}")
    print(Row("Work", "Measured", "Figure", "Target"), Row(*["---"] * 4), sep="\n", flush=True)
    for part in arguments.parts:
        # A process each, so that one's threads and memory do not slow the next.
        process = multiprocessing.get_context("spawn").Process(target=run, args=(PARTS[part], part, arguments.root))
        process.start()
        process.join()
        if process.exitcode:
            parser.exit(1, f"{part} failed\n")


if __name__ == "__main__":
    main()
