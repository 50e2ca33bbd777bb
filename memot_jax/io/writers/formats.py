"""Writing one video's results in several formats at once, each file whole or not at all."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from memot_jax.core.files import atomic_write
from memot_jax.io.benchmarks import is_kitti_sequence
from memot_jax.io.result_paths import ResultFiles
from memot_jax.io.tables import Table
from memot_jax.io.writers.cvat import writing_cvat
from memot_jax.io.writers.kitti import format_kitti, kitti_types
from memot_jax.io.writers.lines import WriteRows, with_rounded_boxes
from memot_jax.io.writers.mot import format_mot
from memot_jax.io.writers.records import writing_boxes, writing_tracks

_BATCH_ROWS = 50_000  # the most that are held as text at once


def write_table(files: ResultFiles, table: Table, class_names: Mapping[int, str]) -> None:
    """Writes a whole table. CSV and JSON need its times. `class_names` has the names that are known, by class id."""
    all_names = dict.fromkeys(np.unique(table.classes).tolist(), "") | dict(class_names)
    with writing_results(files, all_names, first_id=int(table.ids.min(initial=1))) as write:
        write(table)


@contextlib.contextmanager
def writing_results(files: ResultFiles, class_names: Mapping[int, str], first_id: int = 1) -> Iterator[WriteRows]:
    """Yields a function that appends rows to every table among `files`.

    If the block raises an error, earlier results are unchanged, and each `partial_path` is a valid file of the rows
    so far, if there were any.

    Args:
        files: where the results go, and in which formats.
        class_names: the name of every class id that the rows may have, or "" for one that has no name.
        first_id: the lowest track id.
    """
    class_names = {class_id: " ".join(name.split()) for class_id, name in class_names.items()}  # no line breaks
    types = kitti_types(class_names, only_kittis_own=is_kitti_sequence(files.name))
    box_writers: dict[str, Callable[[Path], contextlib.AbstractContextManager[WriteRows]]] = {
        "mot": lambda path: _writing_text(path, format_mot),
        "csv": lambda path: writing_boxes(path, "csv", class_names),
        "json": lambda path: writing_boxes(path, "json", class_names),
        "kitti": lambda path: _writing_text(path, functools.partial(format_kitti, types=types)),
        "cvat": lambda path: writing_cvat(path, class_names, first_id),
    }
    writers: list[WriteRows] = []
    has_rows = False

    def write(table: Table) -> None:
        nonlocal has_rows
        for start in range(0, len(table), _BATCH_ROWS):
            has_rows = True
            batch = with_rounded_boxes(table[start : start + _BATCH_ROWS])
            for write_rows in writers:
                write_rows(batch)

    # Every file is closed before the first is renamed, so that a full disk leaves no mix of old and new results.
    with contextlib.ExitStack() as renames:
        partials = {path: renames.enter_context(atomic_write(path)) for path in files.tables}
        try:
            with contextlib.ExitStack() as stack:
                for name, path in files.box_tables.items():
                    writers.append(stack.enter_context(box_writers[name](partials[path])))
                for name, path in files.track_tables.items():
                    writers.append(stack.enter_context(writing_tracks(partials[path], name, class_names)))
                yield write
        except BaseException:
            for partial in () if has_rows else partials.values():
                partial.unlink(missing_ok=True)
            raise
        for partial in partials.values():
            partial.touch()  # `find_results` tells the files of one run by their times.


@contextlib.contextmanager
def _writing_text(path: Path, format_rows: Callable[[Table], str]) -> Iterator[WriteRows]:
    with path.open("w", buffering=1, encoding="utf-8", newline="\n") as file:  # 1 flushes after each write of lines
        yield lambda table: file.write(format_rows(table))
