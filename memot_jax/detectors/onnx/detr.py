"""The layouts of the DETR family, which are recognized by the names of their outputs."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from memot_jax.core.errors import warn_input
from memot_jax.core.geometry import to_corners
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.detectors.onnx.classes import COCO_ID_COUNT, SPARSE_COCO, classes_of_labels, classes_of_scores
from memot_jax.detectors.onnx.graph import DEFAULT_SIZE, MASK_INPUT, SIZES_INPUT, TARGET_SIDE, Graph, Outputs
from memot_jax.detectors.onnx.layout import Candidates, Layout, in_unit_range
from memot_jax.detectors.onnx.preprocessing import (
    IMAGENET,
    UNIT_RANGE,
    EdgeLimits,
    Letterbox,
    Normalization,
    Preprocessing,
    Size,
)
from memot_jax.detectors.onnx.settings import DETR_EDGE_LIMITS, Settings, read_settings


class _Family(NamedTuple):
    """The conventions of an architecture. An export's settings override the last two, and must where one is None."""

    name: str
    has_softmax: bool  # whether the last logit is "no object"; otherwise each class has a sigmoid
    size: Size | EdgeLimits | None
    normalization: Normalization | None


_DETR = _Family("DETR", has_softmax=True, size=DETR_EDGE_LIMITS, normalization=IMAGENET)
_DEFORMABLE_DETR = _Family("Deformable DETR", has_softmax=False, size=DETR_EDGE_LIMITS, normalization=IMAGENET)
_RT_DETR = _Family("RT-DETR", has_softmax=False, size=DEFAULT_SIZE, normalization=UNIT_RANGE)
_RF_DETR = _Family("RF-DETR", has_softmax=False, size=None, normalization=IMAGENET)

_FAMILY_BY_MODEL_TYPE = {
    "detr": _DETR,
    "table-transformer": _DETR,
    "yolos": _DETR,
    "deformable_detr": _DEFORMABLE_DETR,
    "conditional_detr": _DEFORMABLE_DETR,
    "dab-detr": _DEFORMABLE_DETR,
    "rt_detr": _RT_DETR,
    "rt_detr_v2": _RT_DETR,
    "d_fine": _RT_DETR,
    "deimv2": _RT_DETR._replace(normalization=None),  # it depends on the backbone
    "rf_detr": _RF_DETR,
    "lw_detr": _RF_DETR,
}
# Without a config.json, a model that was trained on COCO shows its family by its number of logits.
_FAMILY_BY_LOGIT_COUNT = {COCO_ID_COUNT + 1: _DETR, COCO_ID_COUNT: _DEFORMABLE_DETR, len(COCO_CLASSES): _RT_DETR}


def find_detr_layout(graph: Graph) -> Layout | None:
    """Returns the graph's layout, or None if its outputs do not have the names of any of the family's."""
    names = set(graph.output_names)
    if SIZES_INPUT in graph.input_shapes:
        return _postprocessed_layout(graph) if names >= {"labels", "boxes", "scores"} else None
    if names >= {"dets", "labels"}:
        return _rf_detr_layout(graph)
    for logits_name in "logits", "pred_logits":
        if names >= {logits_name, "pred_boxes"}:
            return _transformers_layout(graph, logits_name)
    return None


def _transformers_layout(graph: Graph, logits_name: str) -> Layout:
    """Returns the layout of a model from `transformers`, whose outputs have the same names in every family."""
    settings = read_settings(graph)
    logit_count = _count_logits(graph, settings, logits_name, "pred_boxes")
    if settings.model_type:
        family = _FAMILY_BY_MODEL_TYPE.get(settings.model_type)
        if not family:
            raise graph.refusal(f"its config.json has the unknown model_type {settings.model_type!r}")
    else:
        family = _FAMILY_BY_LOGIT_COUNT.get(logit_count)
        if not family:
            raise graph.refusal("its logits may need a softmax or a sigmoid, so put its config.json beside it")
        if family is _RT_DETR and not settings.normalization:
            warn_input(f"{graph.path}: it is taken to be an RT-DETR or a D-FINE; if not, put its config.json beside it")
    class_count = logit_count - 1 if family.has_softmax else logit_count
    return _query_layout(graph, family, settings, class_count, logits_name, "pred_boxes")


def _rf_detr_layout(graph: Graph) -> Layout:
    """Returns the layout of Roboflow's exporter, which calls the boxes "dets" and the logits "labels"."""
    settings = read_settings(graph, "rf_detr|lw_detr")
    class_count = _count_logits(graph, settings, "labels", "dets")
    if settings.names and max(settings.names) + 2 == class_count:
        class_count -= 1  # a fine-tuned model has a last logit that stands for no class
    return _query_layout(graph, _RF_DETR, settings, class_count, "labels", "dets")


def _query_layout(
    graph: Graph, family: _Family, settings: Settings, class_count: int, logits_name: str, boxes_name: str
) -> Layout:
    """Returns the layout of a graph that gives each query's logits, and its normalized (x, y, width, height)."""
    is_coco = not settings.names and class_count == COCO_ID_COUNT
    classes = SPARSE_COCO if is_coco else classes_of_scores(graph, settings.names, class_count)

    def decode(outputs: Outputs) -> Candidates:
        logits = outputs[logits_name][0]
        probabilities = softmax(logits, axis=1) if family.has_softmax else expit(logits)
        return Candidates(to_corners(outputs[boxes_name][0]), *classes.best(probabilities))

    preprocessing = _preprocessing(graph, family, settings)
    # The original DETR gives duplicates high scores. Its successors, which have sigmoids, do not.
    return Layout(family.name, preprocessing, decode, classes, has_normalized_boxes=True, needs_nms=family.has_softmax)


def _postprocessed_layout(graph: Graph) -> Layout:
    """Returns the layout of RT-DETR's and D-FINE's own exporters, whose graphs select and scale the best boxes."""
    settings = read_settings(graph, "rt_detr.*|d_fine|deim.*")
    outputs = graph.run_on_blank(graph.input_size(settings.size))
    labels, boxes, scores = outputs["labels"], outputs["boxes"], outputs["scores"]
    shapes_agree = labels.ndim == 2 and scores.shape == labels.shape and boxes.shape == (*labels.shape, 4)
    if not shapes_agree or not in_unit_range(scores):
        raise graph.refusal()
    classes = classes_of_labels(graph, settings.names, labels)

    def decode(outputs: Outputs) -> Candidates:
        boxes = outputs["boxes"][0] / TARGET_SIDE
        return Candidates(boxes, outputs["scores"][0], classes.indices(outputs["labels"][0]))

    preprocessing = _preprocessing(graph, _RT_DETR, settings)
    return Layout("RT-DETR, post-processed", preprocessing, decode, classes, has_normalized_boxes=True)


def _count_logits(graph: Graph, settings: Settings, logits_name: str, boxes_name: str) -> int:
    """Returns the number of logits for each query, or refuses a graph that gives no logits and normalized boxes."""
    outputs = graph.run_on_blank(graph.input_size(settings.size))
    logits, boxes = outputs[logits_name], outputs[boxes_name]
    if logits.ndim != 3 or boxes.shape != (*logits.shape[:2], 4):
        raise graph.refusal()
    # RF-DETR's boxes pass through no sigmoid, so a few may be outside the range.
    if not in_unit_range(np.median(boxes, axis=1)) or in_unit_range(logits):
        raise graph.refusal("its outputs are not logits and normalized boxes")
    return logits.shape[2]


def _preprocessing(graph: Graph, family: _Family, settings: Settings) -> Preprocessing:
    """Returns the resizing and the normalization that the settings state, or else those of the family."""
    if settings.has_other_resizing:
        raise graph.refusal("its preprocessor_config.json pads images, or has a size of an unknown kind")
    size = settings.size or family.size or graph.fixed_size
    normalization = settings.normalization or family.normalization
    if not size or not normalization:
        raise graph.refusal("it does not show how images are prepared, so put its preprocessor_config.json beside it")
    if isinstance(size, Size):
        return Preprocessing(graph.input_size(size), normalization)
    if not graph.fixed_size:
        return Preprocessing(size, normalization)

    # To keep the aspect ratio on a fixed canvas, as in training, the model needs a mask for the padding.
    width, height = graph.fixed_size
    if graph.input_shapes.get(MASK_INPUT, [])[1:] == [height, width]:
        return Preprocessing(graph.fixed_size, normalization, Letterbox.TOP_LEFT, fill=normalization.mean)
    return Preprocessing(graph.fixed_size, normalization)
