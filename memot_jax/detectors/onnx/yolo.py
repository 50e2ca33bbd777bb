"""The layouts of Ultralytics' exporters, and of YOLOv5 and YOLOv7, which put all their predictions in one output.

That output's name says little, so a layout is recognized by its shape, and by its values for a blank image.
"""

from typing import NamedTuple

import numpy as np

from memot_jax.core.geometry import to_corners
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.detectors.onnx.classes import Classes, classes_of_labels, classes_of_scores
from memot_jax.detectors.onnx.graph import Graph, Outputs
from memot_jax.detectors.onnx.grid import find_grid
from memot_jax.detectors.onnx.layout import Candidates, Layout, in_unit_range, is_whole
from memot_jax.detectors.onnx.preprocessing import UNIT_RANGE, Letterbox, Preprocessing, Size
from memot_jax.detectors.onnx.settings import Settings, read_settings
from memot_jax.detectors.onnx.yolox import yolox_layout

_TASKS_WITH_EXTRA_COLUMNS = ("segment", "pose")  # mask coefficients or keypoints follow the scores
_MAX_UNDECODED_VALUE = 16  # boxes that are normalized, or measured in cells, stay below this; boxes in pixels do not


class _Export(NamedTuple):
    """What is known of a file before its layout is."""

    graph: Graph
    settings: Settings
    size: Size  # the canvas's
    output_name: str
    blank_output: np.ndarray  # for a blank image, without the batch axis
    mask_count: int  # the number of prototype masks, which is 0 unless it is a segmentation model


def find_yolo_layout(graph: Graph) -> Layout:
    """Returns the graph's layout, or raises `InputError` if it is none of the YOLO family's."""
    export = _inspect(graph)
    row_count, column_count = export.blank_output.shape
    row_grid = find_grid(export.size, row_count)
    rows_end_in_scores = in_unit_range(export.blank_output[:, 4:])  # on a tiny canvas, both axes may fit a grid
    if find_grid(export.size, column_count) and not (row_grid and rows_end_in_scores):
        return _yolov8_layout(export)
    if not export.settings.task:
        if find_grid(export.size, row_count, anchors_per_cell=3):
            return _yolov5_layout(export)
        if row_grid:
            return yolox_layout(graph, export.settings, row_grid, export.output_name)
        if export.output_name != "output0":  # other exporters have lists of boxes too, with other columns
            raise graph.refusal()
    boxes = export.blank_output[:, :4]
    is_normalized = boxes.any() and in_unit_range(boxes)  # after NMS, a blank image has only rows of zeros
    if is_normalized and row_grid:
        raise graph.refusal()
    return _rt_detr_layout(export) if is_normalized else _end_to_end_layout(export)


def _inspect(graph: Graph) -> _Export:
    """Reads a file's settings and runs it on a blank image. It refuses a file that has no one output of predictions."""
    settings = read_settings(graph, "yolo(?!s).*")
    if settings.task not in (None, "detect", *_TASKS_WITH_EXTRA_COLUMNS):
        raise graph.refusal(f"its task is {settings.task!r}, and only detect, segment and pose give upright boxes")
    size = graph.input_size(settings.size)
    outputs = graph.run_on_blank(size)
    names = [name for name, array in outputs.items() if array.ndim == 3 and len(array)]
    if len(names) != 1 or len(graph.input_shapes) != 1:
        raise graph.refusal()
    maps = [array for array in outputs.values() if array.ndim == 4]
    mask_count = maps[0].shape[1] if len(maps) == 1 else 0
    return _Export(graph, settings, size, names[0], outputs[names[0]][0], mask_count)


def _yolov8_layout(export: _Export) -> Layout:
    """Returns the layout [4 + C, N], whose columns are (x, y, width, height) in pixels and then the class scores."""
    classes = _dense_classes(export, export.blank_output.T, first_class_column=4)

    def decode(outputs: Outputs) -> Candidates:
        rows = outputs[export.output_name][0].T
        return Candidates(to_corners(rows[:, :4]), *classes.best(rows[:, 4:]))

    return Layout("YOLOv8", _letterbox(export), decode, classes, needs_nms=True)


def _yolov5_layout(export: _Export) -> Layout:
    """Returns the layout [N, 5 + C], whose rows are (x, y, width, height) in pixels, objectness and class scores."""
    classes = _dense_classes(export, export.blank_output, first_class_column=5)

    def decode(outputs: Outputs) -> Candidates:
        rows = outputs[export.output_name][0]
        objectness = rows[:, 4]
        class_scores, indices = classes.best(rows[:, 5:])
        # With one class, its score is never trained.
        scores = objectness * class_scores if len(classes.names) > 1 else objectness
        return Candidates(to_corners(rows[:, :4]), scores, indices)

    return Layout("YOLOv5", _letterbox(export), decode, classes, needs_nms=True)


def _end_to_end_layout(export: _Export) -> Layout:
    """Returns the layout [K, 6], whose rows are (x1, y1, x2, y2) in pixels, a score and a class id."""
    if not _is_labelled(export):
        raise export.graph.refusal()
    classes = classes_of_labels(export.graph, export.settings.names, export.blank_output[:, 5])

    def decode(outputs: Outputs) -> Candidates:
        rows = outputs[export.output_name][0]
        return Candidates(rows[:, :4], rows[:, 4], classes.indices(rows[:, 5]))

    return Layout("YOLO, end to end", _letterbox(export), decode, classes)


def _rt_detr_layout(export: _Export) -> Layout:
    """Returns the layout of Ultralytics' RT-DETR, whose rows start with a normalized (x, y, width, height).

    A score and a class id follow or, from older versions, a score for each class.
    """
    graph, names, blank_rows = export.graph, export.settings.names, export.blank_output
    is_labelled = _is_labelled(export)
    if is_labelled:
        classes = classes_of_labels(graph, names, blank_rows[:, 5])
    elif blank_rows.shape[1] - 4 == len(names or COCO_CLASSES) and in_unit_range(blank_rows):
        classes = classes_of_scores(graph, names, blank_rows.shape[1] - 4)
    else:
        raise graph.refusal()

    def decode(outputs: Outputs) -> Candidates:
        rows = outputs[export.output_name][0]
        scores, indices = (rows[:, 4], classes.indices(rows[:, 5])) if is_labelled else classes.best(rows[:, 4:])
        return Candidates(to_corners(rows[:, :4]), scores, indices)

    preprocessing = Preprocessing(export.size, UNIT_RANGE)
    return Layout("Ultralytics' RT-DETR", preprocessing, decode, classes, has_normalized_boxes=True)


def _dense_classes(export: _Export, blank_rows: np.ndarray, first_class_column: int) -> Classes:
    """Returns the classes of an output that has a row for each anchor, or refuses one whose values do not fit."""
    graph, settings = export.graph, export.settings
    class_count = blank_rows.shape[1] - first_class_column - export.mask_count
    if settings.task == "pose":
        class_count = min(class_count, len(settings.names))
    if class_count < 1:
        raise graph.refusal()
    scores = blank_rows[:, 4 : first_class_column + class_count]
    if 0 < blank_rows[:, :4].max() <= _MAX_UNDECODED_VALUE or not in_unit_range(scores):
        raise graph.refusal("it has a YOLO's shape, but its values are not boxes in pixels and scores from 0 to 1")
    return classes_of_scores(graph, settings.names, class_count)


def _is_labelled(export: _Export) -> bool:
    """Returns whether each row of the output is a box, a score and a class id, with the extra columns of its task."""
    rows = export.blank_output
    extra_count = rows.shape[1] - 6
    has_extra_columns = export.settings.task in _TASKS_WITH_EXTRA_COLUMNS
    width_fits = extra_count >= 0 if has_extra_columns else extra_count == export.mask_count
    return width_fits and in_unit_range(rows[:, 4]) and is_whole(rows[:, 5])


def _letterbox(export: _Export) -> Preprocessing:
    """Returns a centred letterbox. A graph with dynamic axes gets no more padding than its stride requires."""
    stride = None if export.graph.fixed_size else export.settings.stride
    return Preprocessing(export.size, UNIT_RANGE, Letterbox.CENTRE, stride)
