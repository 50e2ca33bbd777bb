"""The DETR family's layouts, on made-up files. The image is 400 x 200."""

import numpy as np
import pytest
from scipy.special import expit

from memot_jax.core.errors import InputError, InputWarning
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.detectors.onnx import OnnxDetector
from tests.detectors.onnx_files import IMAGE, Reading, assert_finds, write_json, write_onnx

pytestmark = pytest.mark.filterwarnings("error")

FIXED = {"pixel_values": [1, 3, 64, 64]}
DYNAMIC = {"pixel_values": ["batch", "channels", "height", "width"]}
NORMALIZED_BOX = [0.375, 0.375, 0.25, 0.25]
IMAGE_BOX = [100, 50, 200, 100]
NORMALIZED_RED = (0.8 - 0.485) / 0.229
TWO_NAMES = {0: "ant", 1: "bee"}


def logits_with(count, *queries):
    """Returns a row for each query, which is given as its logits by column. The other logits are -20."""
    logits = np.full((len(queries), count), -20.0)
    for row, query in zip(logits, queries, strict=True):
        row[list(query)] = list(query.values())
    return logits


def transformers_export(folder, logits, inputs=FIXED, readings=()):
    outputs = {"logits": logits, "pred_boxes": np.full((len(logits), 4), NORMALIZED_BOX)}
    return OnnxDetector(write_onnx(folder / "model.onnx", inputs, outputs, readings))


def rf_detr_export(folder, logits, **options):
    outputs = {"dets": np.full((len(logits), 4), NORMALIZED_BOX), "labels": logits}
    return OnnxDetector(write_onnx(folder / "model.onnx", {"input": [1, 3, 64, 64]}, outputs, **options))


def authors_export(folder, label):
    """Returns an export with one box, whose score is the red of the canvas's last pixel."""
    inputs = {"images": ["N", 3, 64, 64], "orig_target_sizes": ["N", 2]}
    outputs = {"labels": np.array([label]), "boxes": np.zeros((1, 4)), "scores": np.full(1, 0.1)}
    readings = [
        Reading("boxes", (0, slice(0, 4, 2)), "orig_target_sizes", (0,), gain=[0.25, 0.5]),
        Reading("boxes", (0, slice(1, 4, 2)), "orig_target_sizes", (1,), gain=[0.25, 0.5]),
        Reading("scores", (0,), "images", (0, 63, 63), gain=0.5),
    ]
    return OnnxDetector(write_onnx(folder / "model.onnx", inputs, outputs, readings))


def test_detr_has_a_softmax_with_no_object_and_cocos_91_ids(tmp_path):
    no_object = 91
    logits = logits_with(
        92,
        {13: np.log(3), no_object: 0},
        {90: 0, no_object: np.log(4)},
        {1: 0, no_object: np.log(19)},  # a score of 0.05
        {12: 5},  # an id that COCO does not use
        {13: 0, no_object: 0},  # a duplicate of the first
    )
    detector = transformers_export(tmp_path, logits)
    assert detector.class_names == COCO_CLASSES
    assert_finds(detector, ("stop sign", 0.75, IMAGE_BOX), ("toothbrush", 0.2, IMAGE_BOX))


@pytest.mark.parametrize(
    ("inputs", "name", "source", "value"),
    [
        (FIXED, "pixel_values", (0, 63, 63), NORMALIZED_RED),
        (FIXED, "pixel_values", (2, 0, 0), (0.2 - 0.406) / 0.225),
        (FIXED | {"pixel_mask": [1, 64, 64]}, "pixel_mask", (31, 63), 1),
        (FIXED | {"pixel_mask": [1, 64, 64]}, "pixel_mask", (32, 0), 0),
        (FIXED | {"pixel_mask": [1, 64, 64]}, "pixel_values", (0, 32, 0), 0),
        (DYNAMIC | {"pixel_mask": ["batch", "height", "width"]}, "pixel_mask", (600, 600), 1),
        (DYNAMIC | {"pixel_mask": ["batch", 64, 64]}, "pixel_mask", (63, 63), 1),
    ],
)
def test_detr_takes_normalized_rgb_that_is_padded_only_under_a_mask(tmp_path, inputs, name, source, value):
    logits = logits_with(92, {1: 0, 91: 0})
    detector = transformers_export(tmp_path, logits, inputs, [Reading("logits", (0, 1), name, source)])
    assert_finds(detector, ("person", expit(value), IMAGE_BOX))


@pytest.mark.parametrize(
    ("processor", "height", "width"),
    [
        ({}, 666, 1333),
        ({"size": {"shortest_edge": 100, "longest_edge": 1000}}, 100, 200),
        ({"size": 100, "max_size": 120}, 60, 120),
        ({"size": {"height": 96, "width": 32}}, 96, 32),
    ],
)
def test_dynamic_axes_get_the_size_in_the_preprocessor_config(tmp_path, processor, height, width):
    write_json(tmp_path / "preprocessor_config.json", **processor)
    readings = [Reading("logits", (0, 1), "pixel_values", 2, 0.02), Reading("logits", (0, 91), "pixel_values", 3, 0.01)]
    detector = transformers_export(tmp_path, logits_with(92, {1: 0, 91: 0}), DYNAMIC, readings)
    assert_finds(detector, ("person", expit(0.02 * height - 0.01 * width), IMAGE_BOX))


@pytest.mark.parametrize(
    ("model_type", "processor", "red"),
    [
        ("rt_detr", {}, 0.8),
        ("d_fine", {"do_normalize": False, "image_mean": [0.485] * 3, "image_std": [0.229] * 3}, 0.8),
        ("rf_detr", {}, NORMALIZED_RED),
        ("deimv2", {"do_normalize": True, "image_mean": [0.5] * 3, "image_std": [0.2] * 3}, 1.5),
    ],
)
def test_the_hubs_json_files_give_the_family_the_names_and_the_normalization(tmp_path, model_type, processor, red):
    write_json(tmp_path / "config.json", model_type=model_type, id2label=TWO_NAMES)
    write_json(tmp_path / "preprocessor_config.json", **processor)
    red_as_logit = Reading("logits", (0, 1), "pixel_values", (0, 63, 63))
    detector = transformers_export(tmp_path / "onnx", logits_with(2, {1: 0}, {1: 0}), readings=[red_as_logit])
    assert_finds(detector, ("bee", expit(red), IMAGE_BOX), ("bee", 0.5, IMAGE_BOX))


def test_other_spellings_of_cocos_names_become_the_usual_ones(tmp_path):
    write_json(tmp_path / "config.json", model_type="rt_detr", id2label=dict(enumerate(COCO_CLASSES)) | {57: "sofa"})
    assert_finds(transformers_export(tmp_path, logits_with(80, {57: 0})), ("couch", 0.5, IMAGE_BOX))


def test_a_class_that_was_added_to_cocos_is_kept(tmp_path):
    write_json(tmp_path / "config.json", model_type="rt_detr", id2label=dict(enumerate([*COCO_CLASSES, "ant"])))
    assert_finds(transformers_export(tmp_path, logits_with(81, {80: 0})), ("ant", 0.5, IMAGE_BOX))


def test_80_logits_without_a_config_are_taken_for_rt_detr_with_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="taken to be an RT-DETR"):
        detector = transformers_export(tmp_path, logits_with(80, {2: 0}))
    assert_finds(detector, ("car", 0.5, IMAGE_BOX))


@pytest.mark.parametrize(
    ("config", "processor", "reason"),
    [
        ({}, {}, "a softmax or a sigmoid"),
        ({"model_type": "owlvit"}, {}, "unknown model_type 'owlvit'"),
        ({"model_type": "detr", "id2label": TWO_NAMES}, {}, "it scores 1 classes, but its class names are for 2"),
        ({"model_type": "deimv2"}, {}, "put its preprocessor_config.json"),
        ({"model_type": "rt_detr"}, {"do_pad": True, "pad_size": {"height": 64, "width": 64}}, "pads images"),
        ({"model_type": "rt_detr"}, {"size": {"max_height": 64, "max_width": 64}}, "size of an unknown kind"),
    ],
)
def test_logits_whose_conventions_are_not_known_are_refused(tmp_path, config, processor, reason):
    write_json(tmp_path / "config.json", **config)
    write_json(tmp_path / "preprocessor_config.json", **processor)
    with pytest.raises(InputError, match=reason):
        transformers_export(tmp_path, logits_with(2, {1: 0}))


@pytest.mark.parametrize(("logit", "coordinate"), [(0.01, 0.5), (-5, 32.0)], ids=["probabilities", "pixels"])
def test_outputs_that_were_already_converted_are_refused(tmp_path, logit, coordinate):
    outputs = {"logits": np.full((5, 92), logit, float), "pred_boxes": np.full((5, 4), coordinate)}
    with pytest.raises(InputError, match="not logits and normalized boxes"):
        OnnxDetector(write_onnx(tmp_path / "model.onnx", FIXED, outputs))


def test_rf_detr_has_sigmoids_over_cocos_91_ids_and_is_stretched(tmp_path):
    red_as_logit = Reading("labels", (0, 90), "input", (0, 63, 63))
    detector = rf_detr_export(tmp_path, logits_with(91, {90: 0}, {0: 3, 1: 0}), readings=[red_as_logit])
    assert_finds(detector, ("toothbrush", expit(NORMALIZED_RED), IMAGE_BOX), ("person", 0.5, IMAGE_BOX))


def test_a_fine_tuned_rf_detr_has_its_names_in_its_metadata_and_a_spare_logit(tmp_path):
    stored = """{"task": "detect", "class_id_to_name": {"0": "ant", "1": "bee", "2": "fly"},
        "means": [0.5, 0.5, 0.5], "stds": [0.2, 0.2, 0.2], "pixel_scale": 0.00392156862745098}"""
    options = {"metadata": {"rfdetr_inference": stored}, "readings": [Reading("labels", (0, 2), "input", (0, 0, 0))]}
    assert_finds(rf_detr_export(tmp_path, logits_with(4, {2: 0, 3: 5}), **options), ("fly", expit(1.5), IMAGE_BOX))


def test_the_authors_rt_detr_is_stretched_and_assumed_to_have_cocos_classes(tmp_path):
    with pytest.warns(InputWarning, match="taken to be COCO's 80"):
        detector = authors_export(tmp_path, label=2)
    assert_finds(detector, ("car", 0.1 + 0.5 * 0.8, IMAGE_BOX))


def test_the_authors_layout_takes_names_and_a_normalization_from_the_json_files(tmp_path):
    write_json(tmp_path / "config.json", id2label={1: "ant", 2: "bee"})
    write_json(tmp_path / "preprocessor_config.json", do_normalize=True)
    assert_finds(authors_export(tmp_path, label=2), ("bee", 0.1 + 0.5 * NORMALIZED_RED, IMAGE_BOX))


def test_a_class_id_that_has_no_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="its classes are not COCO's"):
        authors_export(tmp_path, label=80)
    write_json(tmp_path / "config.json", id2label=TWO_NAMES)
    detector = authors_export(tmp_path, label=2)
    with pytest.raises(InputError, match="a class that has no name"):
        detector(IMAGE)
