"""Reading a folder of YOLO files: one for each image, with rows of class, centre, size, and maybe score and id."""

import dataclasses
import itertools
import re
from pathlib import Path

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.io.classes import read_class_names
from memot_jax.io.footage import Footage
from memot_jax.io.images import list_images
from memot_jax.io.readers.cells import CellCollector
from memot_jax.io.readers.columns import Columns, FilePath, Places, beside, open_text
from memot_jax.io.readers.delimited import is_number

_REQUIRED_COLUMNS = ("class", "centre_x", "centre_y", "width", "height")
_NAMES_FILES = ("classes.txt", "obj.names", "labels.txt")  # as labelImg, Darknet and others call the list of classes
_MAX_FRACTION = 2  # a box may reach past the image's edge, but a larger number is in pixels
_SAMPLE_FILES = 3
_BATCH_ROWS = 50_000
_ABSENT = -1  # in place of a score or an id that a row lacks


def is_yolo_folder(folder: FilePath) -> bool:
    """Returns whether any of the first few text files in a folder starts with a class and four fractions."""
    first_rows = filter(None, map(_first_row, _label_files(folder)))
    return any(map(_is_a_box, itertools.islice(first_rows, _SAMPLE_FILES)))


def read_yolo(folder: FilePath, footage: Footage) -> Columns:
    """Reads every file. The boxes are in pixels if the frames' size is known, and otherwise they stay fractions."""
    if isinstance(folder, Path) and not (footage.images or footage.find_size()):
        images = list_images(folder) or list_images(folder.parent / "images")
        footage = dataclasses.replace(footage, find_images=lambda: images)
    files = _files_of_one_video(_label_files(folder), footage)
    if not files:
        raise InputError(f"{folder}: no YOLO files, which are a .txt for each frame")
    file_names = tuple(file.name for file in files)
    frames = footage.frame_numbers(file_names, folder)
    texts = []
    for file in files:
        with open_text(file) as text:
            texts.append(text.read())
    starts = itertools.accumulate((text.count("\n") + 1 for text in texts), initial=0)
    places = Places(str(folder), "row", file_names, tuple(starts)[:-1])

    columns = _read_rows(texts, frames, places)
    _name_last_columns(columns)
    values = columns.values
    largest = np.maximum.reduce([np.abs(values[name]) for name in _REQUIRED_COLUMNS[1:]])
    columns.reject_rows(largest > _MAX_FRACTION, "YOLO's boxes are fractions of the image, but this one is not")
    _scale_to_pixels(values, footage)
    class_names = columns.class_names or _class_names(folder)
    start_is_known = bool(footage.images) or 1 in frames
    return dataclasses.replace(columns, format="yolo", class_names=class_names, start_is_known=start_is_known)


def _label_files(folder: FilePath) -> list[FilePath]:
    files = (file for file in folder.iterdir() if file.suffix.lower() == ".txt" and file.is_file())
    return sorted((file for file in files if file.name[0] != "." and file.name not in _NAMES_FILES), key=str)


def _first_row(file: FilePath) -> list[str]:
    with open_text(file) as text:
        return text.read(1000).strip().partition("\n")[0].split()


def _is_a_box(row: list[str]) -> bool:
    box = row[1 : len(_REQUIRED_COLUMNS)]
    if len(box) < 4 or not all(map(is_number, box)):
        return False
    return all(-1 < float(cell.replace(",", ".")) <= _MAX_FRACTION for cell in box)  # -1 is a detection's id


def _files_of_one_video(files: list[FilePath], footage: Footage) -> list[FilePath]:
    """Returns the files `<video>_<frame>.txt` if there are such, as several videos' may be in one folder."""
    pattern = re.compile(rf"{re.escape(footage.name)}_\d+")
    return [file for file in files if pattern.fullmatch(file.stem)] or files


def _read_rows(texts: list[str], frames: list[int], places: Places) -> Columns:
    """Returns the columns of the files' rows. What follows the box is in "sixth" and "seventh"."""
    names = (*_REQUIRED_COLUMNS, "sixth", "seventh")
    titles = {name: f"column {position}" for position, name in enumerate(names, 1)}
    collector = CellCollector(places, {"frame": "the frame"} | titles, has_decimal_commas=True)
    rows = (
        (number, frame, line.split())
        for text, frame, start in zip(texts, frames, places.file_starts, strict=True)
        for number, line in enumerate(text.split("\n"), start + 1)
        if line.strip()
    )
    for batch in itertools.batched(rows, _BATCH_ROWS, strict=False):
        numbers, batch_frames, cells = zip(*batch, strict=True)
        for number, row in zip(numbers, cells, strict=True):
            if not len(_REQUIRED_COLUMNS) <= len(row) <= len(names):
                raise InputError(
                    f"{places.describe(number)}: expected a class, a centre and a size, and then at most a score and "
                    f"an id, but found {len(row)} columns"
                )
        padded = zip(*(row + [_ABSENT] * (len(names) - len(row)) for row in cells), strict=True)
        collector.add(numbers, {"frame": batch_frames} | dict(zip(names, padded, strict=True)))
    return collector.finish()


def _name_last_columns(columns: Columns) -> None:
    """Names the score and the id. Ultralytics writes either, both or neither, and no id for an untracked box."""
    values = columns.values
    sixth = values.pop("sixth")
    seventh = values.pop("seventh")
    sixth_is_id = (seventh == _ABSENT).all() and (sixth % 1 == 0).all()
    values["id"] = sixth if sixth_is_id else seventh
    columns.reject_rows(values["id"] % 1 != 0, "the id is not a whole number")
    if not sixth_is_id:
        columns.reject_rows(sixth == _ABSENT, "this row has no score, but others have")
        values["score"] = sixth


def _scale_to_pixels(values: dict[str, np.ndarray], footage: Footage) -> None:
    frames, positions = np.unique(values["frame"].astype(np.int64), return_inverse=True)
    sizes = footage.sizes(frames.tolist())
    if not sizes:
        return
    widths, heights = np.array(sizes)[positions].T
    for name, scale in ("centre_x", widths), ("width", widths), ("centre_y", heights), ("height", heights):
        values[name] *= scale


def _class_names(folder: FilePath) -> dict[int, str]:
    """Returns the names in a list of classes that is in the folder, or next to it. They count from 0."""
    files = [folder / name for name in _NAMES_FILES] + [beside(folder, name) for name in _NAMES_FILES]
    return dict(enumerate(next((read_class_names(file) for file in files if file.is_file()), ())))
