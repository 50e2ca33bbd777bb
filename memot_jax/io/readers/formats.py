"""Telling which format a file, an archive or a folder is in, and handing it to that format's reader."""

import dataclasses
import zipfile
import zlib
from pathlib import Path

from memot_jax.core.errors import InputError
from memot_jax.io.classes import read_class_names
from memot_jax.io.footage import Footage
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.readers.columns import Columns, FilePath, beside, open_text
from memot_jax.io.readers.cvat import read_cvat_xml
from memot_jax.io.readers.delimited import DelimitedText
from memot_jax.io.readers.headers import is_complete, known_columns
from memot_jax.io.readers.kitti import is_kitti, read_kitti
from memot_jax.io.readers.mot import BOX_COLUMNS, read_mot
from memot_jax.io.readers.named import read_named
from memot_jax.io.readers.records import read_json
from memot_jax.io.readers.unnamed_classes import with_unnamed_classes
from memot_jax.io.readers.visdrone import with_visdrones_rules
from memot_jax.io.readers.yolo import is_yolo_folder, read_yolo

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".zip")
SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")

# Where CVAT's exports have their boxes: MOT, its own XML, COCO, Darknet's YOLO, and Ultralytics' YOLO.
_EXPORT_FILES = ("gt/gt.txt", "annotations.xml", "annotations/*.json")
_EXPORT_FOLDERS = ("obj_*_data", "labels/*", "labels")


def read_columns(path: Path, options: ReadOptions, footage: Footage, detections: bool) -> Columns:
    """Reads a table in any format.

    Args:
        path: a file, one of CVAT's exports, or a folder of YOLO files.
        options: what the user says about it.
        footage: what is known about its video.
        detections: whether it is read as detections, whose ids do not matter.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise InputError(f"{path}: a spreadsheet's own format is not read; save it as CSV")
    if path.is_dir():
        return _read_export(path, options, footage, detections)
    if path.suffix.lower() != ".zip":
        columns = _read_file(path, options, footage, detections)
        is_alone = path.name == "gt.txt" and not footage.name  # A sequence knows whether its labels.txt applies.
        return _with_labels_beside(columns, path) if is_alone else columns
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_export(zipfile.Path(archive), options, footage, detections)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last is for a password
        raise InputError(f"{path}: not a readable zip archive ({error})") from None


def _read_file(path: FilePath, options: ReadOptions, footage: Footage, detections: bool) -> Columns:
    with open_text(path) as file:
        start = file.read(100).lstrip()
    if "\0" in start:
        raise InputError(f"{path}, row 1: not UTF-8 text; save the file as UTF-8")
    suffix = path.suffix.lower()
    if suffix == ".xml" or start.startswith(("<?xml", "<annotations")):
        return read_cvat_xml(path, options.checks)
    if suffix in (".json", ".jsonl") or "".join(start.split()).startswith(('{"', '[{"')):
        return read_json(path, options, footage, detections)
    with open_text(path) as file:
        return _read_text(DelimitedText(file, str(path)), options, footage, detections)


def _read_text(text: DelimitedText, options: ReadOptions, footage: Footage, detections: bool) -> Columns:
    layout_is_given = options.format in (*BOX_COLUMNS, "visdrone")
    if text.header and is_complete(known_columns(text.header)):
        columns = read_named(text, options, footage, detections)
        return with_visdrones_rules(columns, options) if options.format == "visdrone" else columns
    if text.header and not layout_is_given:
        raise InputError(
            f"{text.header_location}: not numbers, and not a header that names frame, id, left, top, width and height "
            f"(or x1, y1, x2, y2); rename its columns, or give {options.flag} mot if they are in that order"
        )
    if options.format != "mot" and is_kitti(text):
        return read_kitti(text)
    if options.format == "yolo":
        raise InputError(f"{text.places.path}: YOLO has a file for each frame, so give the folder that holds them")
    return with_visdrones_rules(read_mot(text, options, detections), options)


def _read_export(root: FilePath, options: ReadOptions, footage: Footage, detections: bool) -> Columns:
    found = _find_in_export(root) or ([root] if options.format == "yolo" else [])
    if not found:
        raise InputError(
            f"{root}: not one of CVAT's exports, and not a folder of YOLO files, whose boxes are fractions"
        )
    path, *others = found
    if others:
        raise InputError(f"{root} holds several tables, such as {path} and {others[0]}; give one of them")
    if path.is_dir():
        return read_yolo(path, footage)
    return _with_labels_beside(_read_file(path, options, footage, detections), path)


def _find_in_export(root: FilePath) -> list[FilePath]:
    """Returns the folder itself if it has YOLO files, or else the tables of an export in it, or in a subfolder."""
    if is_yolo_folder(root):
        return [root]
    for prefix in "", "*/":
        for pattern in _EXPORT_FILES:
            if files := [path for path in _glob(root, prefix + pattern) if path.is_file()]:
                return files
        for pattern in _EXPORT_FOLDERS:
            if folders := [path for path in _glob(root, prefix + pattern) if path.is_dir() and is_yolo_folder(path)]:
                return folders
    return []


def _glob(folder: FilePath, pattern: str) -> list[FilePath]:
    """Returns the paths that match, without the hidden ones, and the copies that macOS adds to an archive."""
    paths = [folder]
    for part in pattern.split("/"):
        children = (child for path in paths if path.is_dir() for child in path.iterdir())
        paths = [child for child in children if Path(child.name).match(part) and child.name[0] not in "._"]
    return sorted(paths, key=str)


def _with_labels_beside(columns: Columns, file: FilePath) -> Columns:
    """Returns the columns of an export's gt.txt with the class names of its labels.txt."""
    names = read_class_names(beside(file, "labels.txt"))
    if columns.format != "mot" or not names or "class" not in columns.values:
        return columns
    start_is_known = bool((columns.values["frame"] > 0).all())
    class_names = dict(enumerate(names, 1))
    return with_unnamed_classes(
        dataclasses.replace(columns, format="cvat", class_names=class_names, start_is_known=start_is_known)
    )
