"""The built-in detector against `transformers`, with the published weights."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from memot_jax.core.defaults import DEFAULT_DETECTOR
from memot_jax.detectors.detr import DetrDetector

pytestmark = [pytest.mark.torch, pytest.mark.hub]
FRAMES = ["MOT17/train/MOT17-09-FRCNN/img1/000100.jpg", "MOT17/train/MOT17-02-FRCNN/img1/000001.jpg"]


@pytest.mark.real_data
@pytest.mark.skipif("MEMOT_DATA" not in os.environ, reason="needs real frames")
@pytest.mark.parametrize("frame", FRAMES)
def test_logits_and_boxes_agree_within_1e_3_on_real_frames_resizing_included(frame):
    import torch
    import transformers

    image = Image.open(Path(os.environ["MEMOT_DATA"], frame))
    inputs = transformers.DetrImageProcessor.from_pretrained(DEFAULT_DETECTOR)(image, return_tensors="pt")
    with torch.no_grad():
        expected = transformers.DetrForObjectDetection.from_pretrained(
            DEFAULT_DETECTOR, use_pretrained_backbone=False
        ).eval()(**inputs)
    ours = DetrDetector(precision="float32").propose(np.asarray(image))
    assert (expected.logits[0].argmax(dim=1) == 1).sum() > 5  # people
    np.testing.assert_allclose(ours.logits, expected.logits[0], atol=1e-3, rtol=0, equal_nan=False)
    np.testing.assert_allclose(ours.boxes, expected.pred_boxes[0], atol=1e-3, rtol=0, equal_nan=False)


def test_tensors_that_want_gradients_track_as_arrays_do():
    import torch

    from memot_jax import Tracker

    boxes = torch.tensor([[0.0, 0, 40, 100], [200, 0, 240, 100]], requires_grad=True)
    tracks = Tracker().update(boxes, torch.ones(2, dtype=torch.bfloat16), torch.tensor([3.0, 5.0]))
    assert dict(zip(tracks.classes.tolist(), tracks.boxes.tolist(), strict=True)) == {
        3: [0, 0, 40, 100],
        5: [200, 0, 240, 100],
    }
