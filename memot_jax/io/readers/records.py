"""Reading JSON: a list of records, a record on each line, a table as pandas saves it, or COCO's annotations."""

import dataclasses
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.io.footage import Footage
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.readers.cells import CellCollector
from memot_jax.io.readers.columns import Columns, FilePath, Places, open_text
from memot_jax.io.readers.headers import check_no_scores_unread, columns_to_read, known_columns
from memot_jax.io.readers.mot import BOX_COLUMNS

type Record = dict[str, Any]

_BATCH_CHARACTERS = 1 << 22
_BATCH_RECORDS = 20_000
_BETWEEN_VALUES = re.compile(r"[\s,]*")
# The keys that hold a box as a list of four numbers, with the layout that they state.
_BOX_KEYS = {"xyxy": "xyxy", "ltrb": "xyxy", "tlwh": "mot", "ltwh": "mot", "cxcywh": "cxcywh"}
_AMBIGUOUS_BOX_KEYS = ("bbox", "box", "xywh")


def read_json(path: FilePath, options: ReadOptions, footage: Footage, detections: bool) -> Columns:
    """Reads the fields whose keys are understood. A list of records is never held in memory whole."""
    places = Places(str(path), "record")
    with open_text(path) as file:
        batches = _flat_batches(_records(file, str(path), footage), options, places)
        first_batch = next(batches, (np.zeros(0, int), list[Record]()))
        _, first_rows = first_batch
        keys = list(dict.fromkeys(key for row in first_rows for key in row)) or ["frame", "id", *BOX_COLUMNS["mot"]]
        positions = columns_to_read(keys, options, detections, places.describe(1))
        if detections and options.checks:
            check_no_scores_unread(keys, [list(map(row.get, keys)) for row in first_rows], places.describe(1))

        key_of = {name: keys[position] for name, position in positions.items()}
        collector = CellCollector(places, key_of)
        for numbers, rows in itertools.chain([first_batch], batches):
            collector.add(numbers, {name: [row.get(key) for row in rows] for name, key in key_of.items()})
    return dataclasses.replace(collector.finish(footage, options.checks), format="json")


def _records(file: IO[str], name: str, footage: Footage) -> Iterator[Any]:
    """Yields the file's records, however they are laid out."""
    text = file.read(_BATCH_CHARACTERS).lstrip()
    if text.startswith("["):
        yield from _values(file, text[1:], name, is_list=True)
        return
    values = _values(file, text, name, is_list=False)
    first_values = list(itertools.islice(values, 2))
    if len(first_values) == 1 and isinstance(first_values[0], dict):
        try:
            document = first_values[0]
            is_coco = "annotations" in document and "images" in document
            yield from _coco_records(document, name, footage) if is_coco else _records_in_document(document)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{name}: not a table of records ({type(error).__name__}: {error})") from None
    else:
        yield from itertools.chain(first_values, values)


def _values(file: IO[str], text: str, name: str, is_list: bool) -> Iterator[Any]:
    """Yields the JSON values that follow one another in `text` and the rest of the file, or in a list's remainder."""
    decode = json.JSONDecoder().raw_decode
    position = 0
    for number in itertools.count(1):
        while True:
            position = _BETWEEN_VALUES.match(text, position).end()  # type: ignore[union-attr]
            try:
                value, position = decode(text, position)
                break
            except (ValueError, RecursionError) as error:
                more = file.read(max(_BATCH_CHARACTERS, len(text) - position))
                text = text[position:] + more
                position = 0
                if more:
                    continue
                if text.strip() == ("]" if is_list else ""):
                    return
                cause = getattr(error, "msg", "it cannot be parsed") if text else "the file is cut short"
                raise InputError(f"{name}, record {number}: not valid JSON in UTF-8 ({cause})") from None
        yield value


def _records_in_document(document: Record) -> Iterable[Record]:
    """Returns the records of a file that is one JSON object."""
    if "columns" in document and "data" in document:  # pandas, with orient="split"
        return (dict(zip(document["columns"], row, strict=True)) for row in document["data"])
    if "schema" in document and "data" in document:  # pandas, with orient="table"
        return document["data"]
    if all(isinstance(value, dict | list) for value in document.values()):
        if "frame" in known_columns(list(document)):  # a column under each key, as pandas writes by default
            columns = [value.values() if isinstance(value, dict) else value for value in document.values()]
            return (dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True))
        if all(key.isdecimal() and isinstance(value, list) for key, value in document.items()):
            return ({"frame": key, "boxes": boxes} for key, boxes in document.items())
        if all(key.isdecimal() for key in document):  # pandas, with orient="index"
            return document.values()
    return [document]


def _coco_records(document: Record, name: str, footage: Footage) -> Iterator[Record]:
    """Yields a record for each of COCO's annotations. CVAT puts the track's id among its attributes."""
    class_names = {category["id"]: category["name"] for category in document.get("categories", ())}
    images = {image["id"]: image for image in document["images"]}
    if all("frame_id" in image for image in images.values()):
        frames = [image["frame_id"] for image in images.values()]
    else:
        frames = footage.frame_numbers([image["file_name"] for image in images.values()], name)
    frame_of = dict(zip(images, frames, strict=True))
    for annotation in document["annotations"]:
        image = images[annotation["image_id"]]
        yield {
            "frame": frame_of[image["id"]],
            "video": image.get("video_id"),
            "track_id": annotation.get("track_id", annotation.get("attributes", {}).get("track_id")),
            "class_id": annotation.get("category_id"),
            "class_name": class_names.get(annotation.get("category_id")),
            "score": annotation.get("score"),
            "ltwh": annotation["bbox"],
        }


def _flat_batches(
    records: Iterable[Any], options: ReadOptions, places: Places
) -> Iterator[tuple[np.ndarray, list[Record]]]:
    """Yields batches of rows that have nothing nested in them, after the number of the record that each came from."""
    first = 1
    for batch in itertools.batched(records, _BATCH_RECORDS, strict=False):
        numbers = np.arange(first, first + len(batch))
        first += len(batch)
        for number, record in zip(numbers.tolist(), batch, strict=True):
            if not isinstance(record, dict):
                raise InputError(f'{places.describe(number)}: expected a record, such as {{"frame": 1, "x1": ...}}')
        value_types = set(map(type, itertools.chain.from_iterable(map(dict.values, batch))))
        if value_types.isdisjoint({dict, list}):
            yield numbers, list(batch)
            continue
        pairs = zip(numbers.tolist(), batch, strict=True)
        groups = [_rows_of(record, options, places.describe(number)) for number, record in pairs]
        if any(groups):
            yield np.repeat(numbers, list(map(len, groups))), list(itertools.chain.from_iterable(groups))


def _rows_of(record: Record, options: ReadOptions, location: str) -> list[Record]:
    """Returns a record as one flat row or, if it lists records of its own, such as a frame's boxes, as one for each."""
    row: Record = {}
    inner_rows = None
    for key, value in record.items():
        if isinstance(value, dict):
            is_box = "box" in key.casefold() or key.casefold() == "rect"
            row |= {inner_key if is_box else f"{key}_{inner_key}": cell for inner_key, cell in value.items()}
        elif not isinstance(value, list):
            row[key] = value
        elif value and all(isinstance(inner, dict) for inner in value):
            inner_rows = [inner_row for inner in value for inner_row in _rows_of(inner, options, location)]
        elif len(value) == 4 and (key in _BOX_KEYS or key in _AMBIGUOUS_BOX_KEYS):
            row |= dict(zip(_box_titles(key, record, options, location), value, strict=True))
    if inner_rows is None:
        return [row]
    # A frame's own size, name or id says nothing about its boxes.
    keys = list(row)
    shared = [keys[position] for name, position in known_columns(keys).items() if name in ("frame", "video", "time")]
    return [{key: row[key] for key in shared} | inner_row for inner_row in inner_rows]


def _box_titles(key: str, record: Record, options: ReadOptions, location: str) -> list[str]:
    """Returns a title for each of the four numbers in a list."""
    if key in _BOX_KEYS:
        layout = _BOX_KEYS[key]
    elif options.format in BOX_COLUMNS:
        layout = options.format
    elif key == "bbox" and {"image_id", "category_id"} <= record.keys():  # COCO's results
        layout = "mot"
    else:
        raise InputError(
            f"{location}: {key} does not say what its four numbers are; give {options.flag} xyxy for two corners, "
            "mot for left, top, width, height, or cxcywh for a centre and a size"
        )
    return [f"box_{name}" for name in BOX_COLUMNS[layout]]
