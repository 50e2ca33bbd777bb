"""The built-in detector against `transformers`, with the published weights."""

import os

import jax
import numpy as np
import pytest
from PIL import Image

from memot_jax import Tracker
from memot_jax.core.defaults import DEFAULT_DETECTOR
from memot_jax.detectors.detr import DetrDetector
from memot_jax.weights.detr import convert_detr
from memot_jax.weights.hub import REVISIONS, open_checkpoint

pytestmark = [pytest.mark.torch, pytest.mark.hub]

FRAMES = ["MOT17/train/MOT17-09-FRCNN/img1/000100.jpg", "MOT17/train/MOT17-02-FRCNN/img1/000001.jpg"]
PERSON = 1  # COCO's class id


@pytest.fixture(scope="module")
def torch_model():
    import transformers

    return transformers.DetrForObjectDetection.from_pretrained(
        DEFAULT_DETECTOR, revision=REVISIONS[DEFAULT_DETECTOR]
    ).eval()


@pytest.mark.real_data
@pytest.mark.skipif("MEMOT_DATA" not in os.environ, reason="needs real frames")
@pytest.mark.parametrize("frame", FRAMES)
def test_logits_and_boxes_agree_within_1e_3_on_real_frames_resizing_included(torch_model, benchmarks, frame):
    import torch
    import transformers

    image = Image.open(benchmarks / frame)
    # The built-in detector resizes with Pillow. The default processor of transformers 5 does so with torchvision.
    processor = transformers.DetrImageProcessorPil.from_pretrained(
        DEFAULT_DETECTOR, revision=REVISIONS[DEFAULT_DETECTOR]
    )
    with torch.no_grad():
        expected = torch_model(**processor(image, return_tensors="pt"))
    actual = DetrDetector(precision="float32").propose(np.asarray(image))

    assert (expected.logits[0].argmax(dim=1) == PERSON).sum() > 5
    np.testing.assert_allclose(actual.logits, expected.logits[0], atol=1e-3, rtol=0, equal_nan=False)
    np.testing.assert_allclose(actual.boxes, expected.pred_boxes[0], atol=1e-3, rtol=0, equal_nan=False)


@pytest.mark.parametrize("original_names", [True, False])
def test_a_copy_saved_by_transformers_5_converts_to_the_published_parameters(torch_model, tmp_path, original_names):
    torch_model.save_pretrained(tmp_path, save_original_format=original_names)
    actual = convert_detr(open_checkpoint(str(tmp_path)))
    expected = convert_detr(open_checkpoint(DEFAULT_DETECTOR))
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


def test_torch_tensors_that_require_gradients_are_tracked_like_arrays():
    import torch

    boxes = torch.tensor([[0.0, 0, 40, 100], [200, 0, 240, 100]], requires_grad=True)
    scores = torch.ones(2, dtype=torch.bfloat16)
    classes = torch.tensor([3.0, 5.0])
    tracks = Tracker().update(boxes, scores, classes)
    box_of_class = dict(zip(tracks.classes.tolist(), tracks.boxes.tolist(), strict=True))
    assert box_of_class == {3: [0, 0, 40, 100], 5: [200, 0, 240, 100]}
