"""YOLOX's layout: [N, 5 + C], with a row for each cell that holds its box, its objectness and its class scores."""

import numpy as np

from memot_jax.core.errors import warn_input
from memot_jax.core.geometry import to_corners
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.detectors.onnx.classes import NAMING_ADVICE, classes_of_scores
from memot_jax.detectors.onnx.graph import Graph, Outputs
from memot_jax.detectors.onnx.grid import Grid
from memot_jax.detectors.onnx.layout import Candidates, Layout, in_unit_range, is_whole
from memot_jax.detectors.onnx.preprocessing import IMAGENET, RAW_BGR, Letterbox, Normalization, Preprocessing
from memot_jax.detectors.onnx.settings import Settings

_MAX_LOG_SIZE = 10  # of a box's side in cells; no working network comes near e^10 or e^-10


def yolox_layout(graph: Graph, settings: Settings, grid: Grid, output_name: str) -> Layout:
    """Returns the layout of an output that has a row for each cell, or raises `InputError` if it is not YOLOX's."""
    normalization, blank_rows = _find_normalization(graph, settings, grid, output_name)
    class_count = blank_rows.shape[1] - 5
    is_decoded = grid.is_followed_by(blank_rows[:, :2])
    has_normalized_boxes = in_unit_range(blank_rows) and grid.is_followed_by(blank_rows[:, :2] * grid.size)
    # YOLOv6 has this shape with an objectness of 1, and some exporters put a class id after the score.
    has_other_columns = (blank_rows[:, 4] == 1).all() or (class_count == 1 and is_whole(blank_rows[:, 5]))
    if has_normalized_boxes or (is_decoded and has_other_columns):
        raise graph.refusal("it has YOLOX's shape, but not its values")
    if is_decoded and not settings.names and class_count != len(COCO_CLASSES):
        raise graph.refusal(f"it may be a decoded YOLOX or a transposed YOLOv8; if it is a YOLOX, {NAMING_ADVICE}")
    classes = classes_of_scores(graph, settings.names, class_count)
    if normalization is IMAGENET and not settings.normalization:
        warn_input(f"{graph.path}: it is taken to be an early YOLOX, such as ByteTrack's, which takes normalized RGB")

    def decode(outputs: Outputs) -> Candidates:
        rows = outputs[output_name][0]
        boxes = rows[:, :4] if is_decoded else _decode_boxes(rows, grid)
        class_scores, indices = classes.best(rows[:, 5:])
        return Candidates(to_corners(boxes), rows[:, 4] * class_scores, indices)

    preprocessing = Preprocessing(grid.size, normalization, Letterbox.TOP_LEFT)
    return Layout("YOLOX", preprocessing, decode, classes, needs_nms=True)


def _decode_boxes(rows: np.ndarray, grid: Grid) -> np.ndarray:
    """Converts offsets and log sizes, both in cells, to (x, y, width, height) in pixels."""
    return np.concatenate([grid.cells + rows[:, :2], np.exp(rows[:, 2:4])], axis=1) * grid.strides


def _find_normalization(
    graph: Graph, settings: Settings, grid: Grid, output_name: str
) -> tuple[Normalization, np.ndarray]:
    """Returns the normalization that the network takes, and its rows for a blank image that is normalized so.

    YOLOX takes raw BGR. Its first release took ImageNet's normalization, and the two export to the same shapes. Raw
    pixels are some 60 times larger than what the first release was trained on, so they give it absurd box sizes.
    """
    for normalization in [settings.normalization] if settings.normalization else [RAW_BGR, IMAGENET]:
        rows = graph.run_on_blank(grid.size, normalization)[output_name][0]
        if rows.shape[1] > 5 and in_unit_range(rows[:, 4:]) and _has_plausible_sizes(rows, grid):
            return normalization, rows
    raise graph.refusal("it has YOLOX's shape, but not its values")


def _has_plausible_sizes(rows: np.ndarray, grid: Grid) -> bool:
    sizes = rows[:, 2:4]
    with np.errstate(divide="ignore", invalid="ignore"):
        log_sizes = np.log(sizes / grid.strides) if grid.is_followed_by(rows[:, :2]) else sizes
    return bool((np.abs(log_sizes) < _MAX_LOG_SIZE).all())
