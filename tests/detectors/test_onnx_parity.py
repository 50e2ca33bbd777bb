"""Real exports through PyTorch, against the pre- and post-processing of `transformers`.

PyTorch is imported inside the tests, because the default environment collects this file without it.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from memot_jax.core.defaults import DEFAULT_DETECTOR
from memot_jax.core.geometry import pairwise_iou
from memot_jax.detectors.onnx import OnnxDetector
from memot_jax.weights.hub import REVISIONS

pytestmark = [
    pytest.mark.torch,
    pytest.mark.hub,
    pytest.mark.real_data,
    pytest.mark.skipif("MEMOT_DATA" not in os.environ, reason="needs a real frame"),
]

MANUAL = Path(__file__).parents[2] / "docs" / "detectors.md"
PUBLISHED = {"pretrained_model_name_or_path": DEFAULT_DETECTOR, "revision": REVISIONS[DEFAULT_DETECTOR]}


@pytest.fixture(scope="module")
def image(benchmarks):
    return np.array(Image.open(benchmarks / "MOT17/train/MOT17-09-FRCNN/img1/000100.jpg"))


@pytest.fixture(scope="module")
def detr():
    import transformers

    return transformers.DetrForObjectDetection.from_pretrained(**PUBLISHED).eval()


@pytest.fixture(scope="module")
def expected(detr, image):
    """The boxes, scores and class names that `transformers` finds, after torchvision's NMS."""
    import torch
    import torchvision
    import transformers

    processor = transformers.DetrImageProcessorPil.from_pretrained(**PUBLISHED)
    with torch.no_grad():
        outputs = detr(**processor(image, return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, threshold=0.1, target_sizes=[image.shape[:2]])
    kept = torchvision.ops.batched_nms(found["boxes"], found["scores"], found["labels"], 0.7)
    names = [detr.config.id2label[label] for label in found["labels"][kept].tolist()]
    assert names.count("person") > 5
    assert len(set(names)) > 1
    return found["boxes"][kept].numpy(), found["scores"][kept].numpy(), names


@pytest.fixture(scope="module")
def exported(detr, tmp_path_factory):
    """DETR with a dynamic height and width, and with no config.json beside it."""
    import torch

    path = tmp_path_factory.mktemp("detr") / "detr.onnx"
    torch.onnx.export(
        detr,
        (torch.zeros(1, 3, 160, 224), torch.ones(1, 160, 224, dtype=torch.int64)),
        path,
        input_names=["pixel_values", "pixel_mask"],
        output_names=["logits", "pred_boxes"],
        dynamic_shapes={"pixel_values": {2: "height", 3: "width"}, "pixel_mask": {1: "height", 2: "width"}},
        external_data=False,
    )
    return path


def test_an_exported_detr_finds_what_transformers_finds(exported, image, expected):
    boxes, scores, names = expected
    detector = OnnxDetector(exported)
    actual = detector(image)
    assert [detector.class_names[index] for index in actual.classes] == names
    np.testing.assert_allclose(actual.boxes, boxes, atol=0.1, rtol=0)
    np.testing.assert_allclose(actual.scores, scores, atol=1e-3, rtol=0)


def test_on_a_fixed_canvas_the_mask_keeps_the_boxes_in_place(exported, image, expected, tmp_path):
    import onnx

    model = onnx.load(exported)
    for node in model.graph.input:
        height, width = node.type.tensor_type.shape.dim[-2:]
        height.dim_value = 960  # the frame takes up 750 of these rows
        width.dim_value = 1333
    onnx.save(model, tmp_path / "fixed.onnx")
    boxes, scores, _ = expected
    actual = OnnxDetector(tmp_path / "fixed.onnx")(image)
    assert pairwise_iou(boxes[scores > 0.99], actual.boxes).max(axis=1).min() > 0.85


def test_the_manuals_transformers_detector_finds_the_same_objects(image, expected):
    blocks = re.findall(r"```py\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    [code] = [block for block in blocks if "transformers" in block]
    names = {}
    exec(code, names)
    actual = names["detect"](image)
    boxes, scores, class_names = expected
    overlaps = pairwise_iou(boxes[scores > 0.9], actual.boxes)
    assert overlaps.max(axis=1).min() > 0.9
    found_names = [names["tracker"].class_names[index] for index in actual.classes[overlaps.argmax(axis=1)]]
    assert found_names == class_names[: len(overlaps)]
