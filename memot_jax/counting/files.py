"""Counting a file of results or labels."""

from collections.abc import Iterable, Mapping
from collections.abc import Sequence as SequenceOf
from pathlib import Path

import numpy as np

from memot_jax.core.errors import InputError, list_names
from memot_jax.core.geometry import are_normalized
from memot_jax.core.limits import check_fps
from memot_jax.counting.counts import Counts
from memot_jax.counting.events import TIME_DECIMALS
from memot_jax.counting.options import DEFAULT_MARGIN, DEFAULT_MAX_GAP, CountingOptions
from memot_jax.counting.regions import Region
from memot_jax.counting.tables import find_events, row_times
from memot_jax.io.classes import find_class
from memot_jax.io.read_options import InputFormat, ReadOptions
from memot_jax.io.readers.yolo import is_yolo_folder
from memot_jax.io.result_paths import find_results, result_names
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import Table, TableFile


def count(
    results: str | Path | Table,
    regions: SequenceOf[Region],
    *,
    fps: float | None = None,
    classes: Iterable[str | int] | None = None,
    margin: float = DEFAULT_MARGIN,
    max_gap: float = DEFAULT_MAX_GAP,
    input_format: InputFormat | None = None,
    checks: bool = True,
) -> Counts:
    """Counts a whole video's tracks.

    Args:
        results: a file of any tracker's results or of labels, a labelled sequence, or a table.
        regions: the lines and zones, each with a name of its own.
        fps: the frame rate. By default the times are the file's own, or those of its sequence. If nothing tells them,
            the events have none, and dwell times are in frames.
        classes: the classes to count, as names or numbers. By default it is all of them.
        margin: as for `CountingOptions`.
        max_gap: as for `CountingOptions`.
        input_format: what the file holds, where it cannot say so itself.
        checks: whether to run the checks of the input that rest on a guess.
    """
    options = CountingOptions(regions, margin, max_gap)
    if fps is not None:
        check_fps(fps)
    class_names: Mapping[int, str] = {}
    if isinstance(results, Table):
        table = results
    else:
        file, sequence_fps = _read(Path(results).expanduser(), ReadOptions(input_format, checks))
        table = file.table_with_warning()
        class_names = file.class_names
        if table.times is None:
            fps = fps or sequence_fps
    if checks:
        check_units(options.regions, table.is_normalized if len(table) else None)
    class_ids = None if classes is None else find_classes(classes, class_names, table)
    times = row_times(table, fps)
    counts = Counts(
        regions=options.regions,
        events=find_events(table, options, fps),
        duration=_duration(table.frames, times, fps),
        has_times=times is not None,
        class_names=class_names,
    )
    return counts if class_ids is None else counts.of_classes(class_ids)


def results_file(path: Path, options: ReadOptions) -> Path:
    """Returns what `count` reads for this path: a sequence's labels, the one video's results in a folder, or itself."""
    if not path.is_dir() or is_yolo_folder(path):
        return path
    labels = Sequence.from_folder(path).label_file
    if labels.is_file():
        return labels
    names = result_names(path)
    return (find_results(path, names[0], options) if len(names) == 1 else None) or path


def check_units(regions: Iterable[Region], boxes_are_normalized: bool | None) -> None:
    """Raises `InputError` if a line or zone is in pixels and the boxes are not, or the other way round."""
    units = {False: "pixels", True: "fractions of the image"}
    for region in regions:
        is_normalized = are_normalized(np.array(region.points))
        if boxes_are_normalized not in (None, is_normalized):
            mismatch = (
                f"{region.name} seems to be in {units[is_normalized]}, and the boxes in {units[not is_normalized]}"
            )
            raise InputError(f"{mismatch}; give it in the boxes' units, or add --no-checks")


def find_classes(classes: Iterable[str | int], class_names: Mapping[int, str], table: Table) -> list[int]:
    """Returns the ids of classes that are given by name or by number."""
    class_ids = []
    for name in [classes] if isinstance(classes, str) else map(str, classes):
        index = find_class(name, list(class_names.values()))
        if index is not None:
            class_ids.append(list(class_names)[index])
        elif name.isdecimal():
            class_ids.append(int(name))
        elif len(table):
            known = [class_names.get(class_id, str(class_id)) for class_id in np.unique(table.classes).tolist()]
            raise InputError(f"the file has no class {name!r}; its classes are {list_names(known)}")
    return class_ids


def _read(path: Path, options: ReadOptions) -> tuple[TableFile, float | None]:
    """Returns a file's rows and, if it is a sequence's labels, that sequence's frame rate."""
    path = results_file(path, options)
    if not path.exists():
        raise InputError(f"{path}: no such file")
    folder = path.absolute().parent
    if folder.name != "gt":
        return TableFile.read(path, options=options), None
    sequence = Sequence.from_folder(folder.parent)
    return sequence.read(path, options), sequence.fps


def _duration(frames: np.ndarray, times: np.ndarray | None, fps: float | None) -> float:
    """Returns the time at which the last frame ends: in seconds or, with no times, in frames."""
    if times is None or not len(frames):
        return float(frames.max(initial=0))
    frame_seconds = 1 / fps if fps else (times[-1] - times[0]) / max(frames[-1] - frames[0], 1)
    return round(float(times[-1] + frame_seconds), TIME_DECIMALS)
