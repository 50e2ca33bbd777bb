"""Reading CVAT's own XML, in both of its forms: "CVAT for video" and "CVAT for images"."""

import dataclasses
from xml.parsers import expat

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.io.readers.cells import CellCollector
from memot_jax.io.readers.columns import Columns, FilePath, Places, check_size

_TITLES = {
    "frame": "frame",
    "id": "id",
    "class_name": "label",
    "left": "xtl",
    "top": "ytl",
    "right": "xbr",
    "bottom": "ybr",
    "rotation": "rotation",
    "occluded": "occluded",
    "video": "task_id",
}
_OTHER_SHAPES = {"polygon", "polyline", "points", "ellipse", "cuboid", "mask", "skeleton"}
_BATCH_ROWS = 50_000


def read_cvat_xml(path: FilePath, checks: bool) -> Columns:
    """Reads the boxes. Those that are marked as outside the frame are left out, and so are other shapes."""
    check_size(path)
    boxes = _Boxes(Places(str(path)))
    try:
        with path.open("rb") as file:
            boxes.parser.ParseFile(file)
    except (expat.ExpatError, LookupError) as error:
        raise InputError(f"{path}: not valid XML ({error})") from None
    boxes.flush()
    columns = boxes.collector.finish(checks=checks)
    if boxes.other_shape_count:
        if not len(columns):
            raise InputError(f"{path}: it has no rectangles, and other shapes are not read")
        warn_input(f"{path}: {boxes.other_shape_count:,} shapes that are not rectangles are left out")

    values = columns.values
    values["frame"] += 1
    values["visibility"] = 1 - values.pop("occluded")  # as in CVAT's export to MOTChallenge's format
    _enclose_rotated_boxes(values, np.radians(values.pop("rotation")))
    return dataclasses.replace(columns, format="cvat", start_is_known=True)


class _Boxes:
    """Collects the boxes as the parser meets them. Each lies within a <track> or an <image>."""

    def __init__(self, places: Places) -> None:
        self.collector = CellCollector(places, _TITLES)
        self.other_shape_count = 0
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text
        self._places = places
        self._open_tags: list[str] = []
        self._inherited: dict[str, str | None] = {}  # what the <track> or <image> says about all of its boxes
        self._rows: list[dict[str, str | None]] = []
        self._line_numbers: list[int] = []
        self._is_in_kept_box = False
        self._is_in_track_id = False

    def flush(self) -> None:
        """Hands the waiting rows to the collector."""
        cells = {name: [row.get(title) for row in self._rows] for name, title in _TITLES.items()}
        self.collector.add(self._line_numbers, cells)
        self._rows = []
        self._line_numbers = []

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open_tags and tag != "annotations":
            raise InputError(f"{self._places.path}: not CVAT's XML, which starts with <annotations>")
        parent = self._open_tags[-1] if self._open_tags else ""
        self._open_tags.append(tag)
        if parent == "annotations":
            self._inherited = {name: attributes.get(name) for name in ("label", "task_id")}
            self._inherited["id" if tag == "track" else "frame"] = attributes.get("id")
        elif parent in ("track", "image") and attributes.get("outside") != "1":
            self.other_shape_count += tag in _OTHER_SHAPES
            if tag == "box":
                self._add_box(attributes)
        elif tag == "attribute" and self._is_in_kept_box and attributes.get("name") == "track_id":
            self._is_in_track_id = self._inherited.get("id") is None

    def _add_box(self, attributes: dict[str, str]) -> None:
        if len(self._rows) == _BATCH_ROWS:
            self.flush()
        self._rows.append({"rotation": "0", "occluded": "0"} | self._inherited | attributes)
        self._line_numbers.append(self.parser.CurrentLineNumber)
        self._is_in_kept_box = True

    def _text(self, text: str) -> None:
        if self._is_in_track_id:
            self._rows[-1]["id"] = (self._rows[-1].get("id") or "") + text

    def _end(self, tag: str) -> None:
        self._open_tags.pop()
        self._is_in_track_id = False
        if tag == "box":
            self._is_in_kept_box = False


def _enclose_rotated_boxes(values: dict[str, np.ndarray], angles: np.ndarray) -> None:
    """Replaces each box that is turned about its centre by the upright box around it."""
    width = values["right"] - values["left"]
    height = values["bottom"] - values["top"]
    cosine = np.abs(np.cos(angles))
    sine = np.abs(np.sin(angles))
    x_growth = (width * cosine + height * sine - width) / 2
    y_growth = (width * sine + height * cosine - height) / 2
    values["left"] -= x_growth
    values["right"] += x_growth
    values["top"] -= y_growth
    values["bottom"] += y_growth
