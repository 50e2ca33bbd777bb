"""Times writing and reading a table in each format, at two sizes, to show that both grow in proportion to its rows.

    python -m experiments.speed.tables

It takes about six minutes, 3 GB of memory and 2 GB of disk. `--rows 1000000` is a quick look.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.speed.timing import Row, format_duration, print_header
from memot_jax.io.result_paths import BOX_FILES, ResultFiles
from memot_jax.io.tables import Table, TableFile
from memot_jax.io.writers.formats import writing_results

_ROWS = 10_000_000
_SIZE_RATIO = 10  # of the large table to the small one
_BOXES_PER_FRAME = 20
_TRACK_FRAMES = 300
_BATCH_FRAMES = 256  # as `memot track` writes a recording
_CLASS_NAMES = {1: "person", 2: "car"}


class _Cost(NamedTuple):
    seconds: float  # of CPU time
    peak_bytes: int  # of the whole process

    def __str__(self) -> str:
        return f"{format_duration(self.seconds)} and {self.peak_bytes / 1e6:,.0f} MB"


def tables(_: Path, row_count: int = _ROWS, formats: tuple[str, ...] = tuple(BOX_FILES)) -> Iterator[Row]:
    """Yields a row for writing and one for reading each format. Each measurement has a process of its own."""
    sizes = row_count // _SIZE_RATIO, row_count
    for name in formats:
        with tempfile.TemporaryDirectory() as folder:
            for verb, work in ("Write", _write), ("Read", _read):
                small, large = (
                    _in_new_process(work, ResultFiles(Path(folder), str(size), [name]), size) for size in sizes
                )
                measured = f"{sizes[0]:,} rows: {small}; {sizes[1]:,} rows: {large}"
                time_ratio = large.seconds / small.seconds
                memory_ratio = large.peak_bytes / small.peak_bytes
                growth = f"{time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory"
                yield Row(f"{verb} {name}", measured, growth)


def _in_new_process(work: Callable[[ResultFiles, int], _Cost], files: ResultFiles, row_count: int) -> _Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, files, row_count).result()


def _write(files: ResultFiles, row_count: int) -> _Cost:
    random = np.random.default_rng(0)
    batch_rows = _BATCH_FRAMES * _BOXES_PER_FRAME
    start = time.process_time()
    with writing_results(files, _CLASS_NAMES) as write:
        for first in range(0, row_count, batch_rows):
            write(_street(np.arange(first, min(first + batch_rows, row_count)), random))
    return _cost_since(start)


def _read(files: ResultFiles, row_count: int) -> _Cost:
    (path,) = files.box_tables.values()
    start = time.process_time()
    table = TableFile.read(path).table
    assert len(table) == row_count
    return _cost_since(start)


def _street(rows: np.ndarray, random: np.random.Generator) -> Table:
    """Returns some rows of an endless scene, in which objects cross the image in lanes."""
    frame_indices, lanes = np.divmod(rows, _BOXES_PER_FRAME)
    generations, ages = np.divmod(frame_indices, _TRACK_FRAMES)
    top_left = np.stack([6.0 * ages, 50.0 * lanes], axis=1) + random.normal(size=(len(rows), 2))
    return Table(
        frames=frame_indices + 1,
        ids=generations * _BOXES_PER_FRAME + lanes + 1,
        boxes=np.hstack([top_left, top_left + np.array([40, 100])]),
        scores=random.uniform(0.3, 1, len(rows)),
        classes=lanes % 2 + 1,
        visibility=np.ones(len(rows)),
    ).with_times(fps=30)


def _cost_since(start: float) -> _Cost:
    unit = 1 if sys.platform == "darwin" else 1024
    return _Cost(time.process_time() - start, unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=_ROWS, help="in the larger table (default: %(default)s)")
    parser.add_argument("--formats", nargs="+", choices=BOX_FILES, default=tuple(BOX_FILES))
    arguments = parser.parse_args()
    print_header()
    for row in tables(Path(), arguments.rows, arguments.formats):
        print(row, flush=True)


if __name__ == "__main__":
    main()
