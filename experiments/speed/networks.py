"""Benchmarks of the networks on a CPU, against PyTorch and ONNX Runtime."""

import copy
import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import jax
import numpy as np
import torch
import transformers

from experiments.speed import pytorch, workloads
from experiments.speed.timing import Row, speedup_row, time_interleaved
from experiments.speed.workloads import CANVAS, CLIP_FRAMES
from memot_jax.core.defaults import DEFAULT_DETECTOR
from memot_jax.detectors.detr import DetrDetector, default_precision
from memot_jax.io.canvas import fit
from memot_jax.io.images import read_image
from memot_jax.models.memot import MeMOT
from memot_jax.models.memot.network import Network
from memot_jax.models.protocol import Params
from memot_jax.ops.products import Precision
from memot_jax.weights.hub import REVISIONS
from memot_jax.weights.pretrained import import_weights

_SMALL_CANVAS = (240, 320)
_PARITY_CANVAS = (192, 256)
_ATTENTION_TOLERANCE = 1e-4  # as a fraction of the largest value
# Rounding moves a few samples across a cell's edge, where the gradient of their locations jumps.
_MIN_AGREEING_FRACTION = 0.9999
_BOX_TOLERANCES = {"float32": 1e-3, "bfloat16": 0.03}  # in normalized coordinates
_CONFIDENT_SCORE = 0.9


def attention(_: Path) -> Iterator[Row]:
    """Times the deformable attention of one encoder layer, at the paper's size and at a small one."""
    for canvas, backward in itertools.product((CANVAS, _SMALL_CANVAS), (False, True)):
        ours = workloads.attention(canvas, backward)
        baseline = pytorch.attention(canvas, backward)
        for array, tensor in zip(ours(), baseline(), strict=True):
            agrees = np.abs(array - tensor.numpy()) < _ATTENTION_TOLERANCE * np.abs(array).max()
            assert np.mean(agrees) > _MIN_AGREEING_FRACTION
        height, width = canvas
        work = f"Deformable attention, {height}x{width}, {'forward and backward' if backward else 'forward'}"
        yield speedup_row(work, time_interleaved({"ours": ours, "PyTorch": baseline}, rounds=5), "PyTorch")


def frame(_: Path) -> Iterator[Row]:
    """Times a frame of the whole of MeMOT against PyTorch's Deformable DETR alone."""
    model, params, baseline = _models_with_equal_detectors()
    calls = {
        "ours": workloads.tracking_step(model, params),
        "PyTorch": pytorch.inference(baseline, workloads.random_image(CANVAS)),
        "ours in bfloat16": workloads.tracking_step(model, params, "bfloat16"),
    }
    times = time_interleaved(calls, rounds=3)
    yield speedup_row("A whole MeMOT frame, 300 slots", times, "PyTorch")
    yield speedup_row("the same", times, "PyTorch", ours="ours in bfloat16")


def train(_: Path) -> Iterator[Row]:
    """Times MeMOT's whole train step, per frame, against the forward and backward pass of PyTorch's detector."""
    model, params, baseline = _models_with_equal_detectors()
    baseline_step = pytorch.train_step(baseline, workloads.random_image(CANVAS))
    for precision in get_args(Precision):
        times = time_interleaved(
            {"ours": workloads.train_step(model, params, precision), "PyTorch": baseline_step}, rounds=2
        )
        times["ours"] /= CLIP_FRAMES
        yield speedup_row(f"A train step in {precision}, a frame", times, "PyTorch")


def detector(root: Path) -> Iterator[Row]:
    """Times the built-in detector's network on a real frame."""
    full_hd = read_image(root / "MOT17/train/MOT17-09-FRCNN/img1/000001.jpg")
    image, _ = fit(full_hd, (800, 1066), window=(0, 0, 1439.1, 1080))  # a 4:3 crop
    ours = DetrDetector()
    ours_float32 = DetrDetector(precision="float32")
    model = transformers.DetrForObjectDetection.from_pretrained(
        DEFAULT_DETECTOR, revision=REVISIONS[DEFAULT_DETECTOR]
    ).eval()
    onnx_boxes = _onnx_inference(model, image)
    pytorch_bfloat16 = pytorch.inference(copy.deepcopy(model).bfloat16(), image)
    pytorch_float32 = pytorch.inference(model, image)
    calls = {
        "ours": lambda: ours.propose(image).boxes,
        "ours in float32": lambda: ours_float32.propose(image).boxes,
        "PyTorch": lambda: pytorch_float32().pred_boxes[0],
        "PyTorch in bfloat16": lambda: pytorch_bfloat16().pred_boxes[0].float(),
        "ONNX Runtime": onnx_boxes,
    }

    expected = ours_float32.propose(image)
    object_probabilities = jax.nn.softmax(expected.logits)[:, :-1]
    is_confident = object_probabilities.max(axis=1) > _CONFIDENT_SCORE
    for name, call in calls.items():
        error = np.abs(np.asarray(call()) - expected.boxes)[is_confident].max()
        tolerance = _BOX_TOLERANCES["bfloat16" if name in ("ours", "PyTorch in bfloat16") else "float32"]
        assert error < tolerance, (name, error)

    times = time_interleaved(calls, rounds=5, repeats=2)
    yield speedup_row(f"The built-in detector, 800x1066, {default_precision('cpu')}", times, "PyTorch")
    yield speedup_row("the same", times, "PyTorch in bfloat16")
    yield speedup_row("the same", times, "ONNX Runtime")
    yield speedup_row("the same", times, "ONNX Runtime", ours="ours in float32")


def _models_with_equal_detectors() -> tuple[MeMOT, Params, Any]:
    """Returns MeMOT, its parameters, and a PyTorch Deformable DETR with the same weights. Their boxes must agree."""
    model = workloads.memot()
    baseline = pytorch.deformable_detr()
    with torch.no_grad():  # The box head starts at zero, which would give the same boxes for any image.
        baseline.bbox_embed[0].layers[-1].weight.normal_(0, 0.1)
    with tempfile.TemporaryDirectory() as folder:
        baseline.save_pretrained(folder)
        detector_params, _ = import_weights(model, folder)
    params = workloads.random_params(model) | detector_params

    image = workloads.random_image(_PARITY_CANVAS)
    inputs = {"image": image, "size": np.array(_PARITY_CANVAS)}

    @jax.jit
    def detect(params: Params) -> Any:
        return Network(model.config).apply({"params": params}, inputs, method="detect")

    last_layer_boxes = detect(params).boxes[-1]
    baseline_boxes = pytorch.inference(baseline, image)().pred_boxes[0]
    np.testing.assert_allclose(last_layer_boxes, baseline_boxes, atol=_BOX_TOLERANCES["float32"])
    return model, params, baseline


def _onnx_inference(model: Any, image: np.ndarray) -> Callable[[], np.ndarray]:
    """Exports a PyTorch DETR to ONNX, and returns a call that gives its boxes for an image."""
    import onnxruntime  # only this benchmark needs it

    class LogitsAndBoxes(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixels: Any) -> Any:
            outputs = self.model(pixels)
            return outputs.logits, outputs.pred_boxes

    pixels = pytorch.to_tensor(image).contiguous()
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/detr.onnx"
        torch.onnx.export(LogitsAndBoxes().eval(), (pixels,), path, dynamo=False)
        session = onnxruntime.InferenceSession(path)
    inputs = {session.get_inputs()[0].name: pixels.numpy()}

    def run() -> np.ndarray:
        _, boxes = session.run(None, inputs)
        return boxes[0]

    return run
