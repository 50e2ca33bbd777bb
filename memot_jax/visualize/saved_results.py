"""Finding and reading the saved results that are drawn on a source."""

from pathlib import Path

from memot_jax.core.errors import InputError
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.readers.yolo import is_yolo_folder
from memot_jax.io.result_paths import find_results
from memot_jax.io.source import Source
from memot_jax.io.tables import TableFile


def locate_results(source: Source, results: Path, options: ReadOptions) -> Path:
    """Returns the path of a source's results, which `results` is or holds. It may not exist."""
    if not results.is_dir():
        return results
    if found := find_results(results, source.name, options):
        return found
    # YOLO writes a folder for one video, with a file for each frame.
    return results if options.format == "yolo" or is_yolo_folder(results) else results / f"{source.name}.txt"


def read_results(source: Source, path: Path, options: ReadOptions) -> TableFile:
    """Reads saved results or labels, and checks that they can be drawn on this source."""
    if not source.has_images:
        raise InputError(f"{source.path} has no frames to draw on; give the video or the images as SOURCE")
    if not path.exists():
        raise InputError(f"{path}: no such file, so {source.name} has no results to draw")
    file = source.read(path, options)
    if file.table.is_normalized:
        raise InputError(f"{file.location(0)}: the boxes are in normalized coordinates, not in pixels")
    return file
