"""Writing the archive that CVAT imports as "MOT 1.1", which holds gt/gt.txt and gt/labels.txt."""

import contextlib
import dataclasses
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from memot_jax.io.classes import renumbered
from memot_jax.io.readers.unnamed_classes import stand_in_name
from memot_jax.io.tables import Table
from memot_jax.io.writers.lines import WriteRows
from memot_jax.io.writers.mot import format_mot_lines


@contextlib.contextmanager
def writing_cvat(path: Path, class_names: Mapping[int, str], first_id: int = 1) -> Iterator[WriteRows]:
    """Yields a function that appends rows to a new archive.

    Args:
        path: the archive.
        class_names: each class's name, or "" where it has none. It is then listed under its id.
        first_id: the lowest track id. CVAT makes a track only of an id above 0, so an id 0 raises all by 1.
    """
    labels = {class_id: name or stand_in_name(class_id) for class_id, name in sorted(class_names.items())}
    lines = list(dict.fromkeys(labels.values()))  # CVAT refuses a name that is listed twice.
    line_numbers = {class_id: lines.index(label) + 1 for class_id, label in labels.items()}

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("gt/labels.txt", "\n".join(lines))
        with archive.open("gt/gt.txt", "w", force_zip64=True) as file:

            def write(table: Table) -> None:
                table = dataclasses.replace(table, ids=table.ids + (first_id == 0))
                # A mark of 0 would be imported as "ignored", and a visibility of 0 or less as "occluded".
                file.write(format_mot_lines(table, "1,%d,1.0", [renumbered(table.classes, line_numbers)]).encode())

            yield write
