"""A detector that runs an ONNX file."""

from pathlib import Path
from typing import Any

import numpy as np

from memot_jax.core.defaults import DeviceName
from memot_jax.core.errors import InputError
from memot_jax.core.geometry import has_area, nms
from memot_jax.core.limits import MAX_BOXES
from memot_jax.core.types import Detections
from memot_jax.detectors.base import check_image
from memot_jax.detectors.onnx.classes import NAMING_ADVICE, UNNAMED
from memot_jax.detectors.onnx.detr import find_detr_layout
from memot_jax.detectors.onnx.graph import Graph
from memot_jax.detectors.onnx.layout import Candidates
from memot_jax.detectors.onnx.yolo import find_yolo_layout

_MIN_SCORE = 0.1  # low scores carry tracks through occlusions
_NMS_IOU = 0.7


class OnnxDetector:
    """Runs a YOLO, YOLOX or DETR-family detector with ONNX Runtime. Threads may share it.

    The file's layout is recognized from its inputs, outputs and metadata. One that is unknown or ambiguous raises
    `InputError`.

    Args:
        path: the ONNX file. A config.json and a preprocessor_config.json beside it are read too.
        device: "cpu" or "gpu". The default is a GPU, if ONNX Runtime has one.

    Attributes:
        class_names: the names of the classes, in the order of the ids in the detections.
        layout_name: the layout that the file was recognized as, such as "YOLOX".
    """

    def __init__(self, path: str | Path, device: DeviceName | None = None) -> None:
        self._graph = Graph(Path(path), device)
        self._layout = find_detr_layout(self._graph) or find_yolo_layout(self._graph)
        self.class_names = self._layout.classes.names
        self.layout_name = self._layout.name
        self._arguments = Path(path).absolute(), device

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxDetector, self._arguments  # a session cannot be pickled, so a copy opens the file again

    def __call__(self, image: np.ndarray) -> Detections:
        """Returns the objects in a uint8 [H, W, 3] RGB image that have a score of at least 0.1, by falling score."""
        layout = self._layout
        canvas = layout.preprocessing(check_image(image))
        candidates = layout.decode(self._graph.run(canvas))
        boxes, scores, classes = _best_candidates(candidates)
        if (classes == UNNAMED).any():
            raise InputError(f"{self._graph.path}: it found an object of a class that has no name; {NAMING_ADVICE}")

        boxes = canvas.denormalize(boxes) if layout.has_normalized_boxes else canvas.to_image(boxes)
        kept = has_area(boxes.clip(0, canvas.image_sides))  # a box may reach past the image, but not lie in the padding
        if layout.needs_nms:
            same_class = classes[:, None] == classes
            kept &= nms(boxes, np.where(same_class, np.float32(_NMS_IOU), np.float32(np.inf)))
        return Detections(boxes[kept], scores[kept], classes[kept])


def _best_candidates(candidates: Candidates) -> Candidates:
    """Returns the candidates that pass the score threshold, by falling score, and at most `MAX_BOXES` of them."""
    boxes, scores, classes = candidates
    rows = np.flatnonzero(scores >= _MIN_SCORE)
    rows = rows[np.argsort(-scores[rows], kind="stable")][:MAX_BOXES]
    return Candidates(boxes[rows], scores[rows], classes[rows])
