"""The networks on a CPU, against PyTorch and ONNX Runtime."""

import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnxruntime
import torch
import transformers

from experiments.speed import peers, workloads
from experiments.speed.timing import Row, race, ratio
from experiments.speed.workloads import CANVAS
from memot_jax.core.defaults import DEFAULT_DETECTOR
from memot_jax.detectors.detr import DetrDetector, default_precision
from memot_jax.io.canvas import fit
from memot_jax.io.images import read_image
from memot_jax.models.memot import MeMOT
from memot_jax.models.memot.network import Network
from memot_jax.models.protocol import Params
from memot_jax.weights.pretrained import import_weights

_FRAMES = 2  # in a training clip


def attention(_: Path) -> Iterator[Row]:
    """One encoder layer's, at the paper's size and at a small one."""
    for canvas, targets in (CANVAS, (6, 3)), ((240, 320), (None, None)):
        for backward, target in zip((False, True), targets, strict=True):
            calls = {"ours": workloads.attention(canvas, backward), "PyTorch": peers.attention(canvas, backward)}
            for ours, theirs in zip(*(call() for call in calls.values()), strict=True):
                # Rounding puts a few samples across a cell's edge, where the locations' gradient jumps.
                assert np.mean(np.abs(ours - theirs.numpy()) < 1e-4 * np.abs(ours).max()) > 0.9999
            work = f"Deformable attention, {canvas[0]}x{canvas[1]}, forward" + " and backward" * backward
            yield ratio(work, race(calls, 5), "PyTorch", target)


def frame(_: Path) -> Iterator[Row]:
    """All of MeMOT against the peer's detector alone."""
    model, params, peer = _twins()
    calls = {"ours": workloads.tracking(model, params), "PyTorch": peers.detecting(peer, workloads.picture(CANVAS))}
    times = race(calls | {"ours in bfloat16": workloads.tracking(model, params, "bfloat16")}, 3)
    yield ratio("A whole MeMOT frame, 300 slots", times, "PyTorch", 3)
    yield ratio("the same", times, "PyTorch", None, "ours in bfloat16")


def train(_: Path) -> Iterator[Row]:
    """The whole step against the peer's detector, forward and backward."""
    model, params, peer = _twins()
    theirs = peers.training(peer, workloads.picture(CANVAS))
    for precision, target in ("float32", 2), ("bfloat16", None):
        times = race({"ours": workloads.training(model, params, _FRAMES, precision), "PyTorch": theirs}, 2)  # type: ignore[arg-type]
        yield ratio(
            f"A train step in {precision}, a frame", times | {"ours": times["ours"] / _FRAMES}, "PyTorch", target
        )


def detector(root: Path) -> Iterator[Row]:
    """DETR on a real frame."""
    picture = read_image(root / "MOT17/train/MOT17-09-FRCNN/img1/000001.jpg")
    image, _ = fit(picture, (800, 1066), (0, 0, 1439.1, 1080))
    model = transformers.DetrForObjectDetection.from_pretrained(DEFAULT_DETECTOR).eval()
    ours, wide, session = DetrDetector(), DetrDetector(precision="float32"), _onnx_session(model, image)
    inputs = {session.get_inputs()[0].name: peers.pixels(image).contiguous().numpy()}
    narrow, plain = (peers.detecting(m, image) for m in (copy.deepcopy(model).bfloat16(), model))
    calls = {
        "ours": lambda: ours.propose(image).boxes,
        "ours in float32": lambda: wide.propose(image).boxes,
        "PyTorch": lambda: plain().pred_boxes[0],
        "PyTorch in bfloat16": lambda: narrow().pred_boxes[0].float(),
        "ONNX Runtime": lambda: session.run(None, inputs)[1][0],
    }
    sure = jax.nn.softmax(wide.propose(image).logits)[:, :-1].max(axis=1) > 0.9
    for name, call in calls.items():
        gap = np.abs(np.asarray(call()) - calls["ours in float32"]())[sure].max()
        assert gap < (0.03 if name in ("ours", "PyTorch in bfloat16") else 1e-3), (name, gap)
    times, work = race(calls, 5, 2), f"The built-in detector, 800x1066, {default_precision('cpu')}"
    yield ratio(work, times, "PyTorch", 2)
    yield ratio("the same", times, "PyTorch in bfloat16", 2)
    yield ratio("the same", times, "ONNX Runtime", 1.25)
    yield ratio("the same", times, "ONNX Runtime", None, "ours in float32")


def _twins() -> tuple[MeMOT, Params, Any]:
    """MeMOT, parameters for it, and the peer whose weights its detector has. Their boxes are checked to agree."""
    model, peer, image = workloads.memot(), peers.deformable_detr(), workloads.picture((192, 256))
    with torch.no_grad():  # from its zero, the head would give the same boxes for any picture
        peer.bbox_embed[0].layers[-1].weight.normal_(0, 0.1)
    with tempfile.TemporaryDirectory() as folder:
        peer.save_pretrained(folder)
        params = workloads.random_params(model) | import_weights(model, folder)[0]
    detect = jax.jit(
        lambda params: Network(model.config).apply(
            {"params": params}, {"image": image, "size": np.array([192, 256])}, method="detect"
        )
    )
    np.testing.assert_allclose(detect(params).boxes[-1], peers.detecting(peer, image)().pred_boxes[0], atol=1e-3)
    return model, params, peer


def _onnx_session(model: Any, image: np.ndarray) -> Any:
    class Heads(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixels: Any) -> Any:
            return self.model(pixels)[:2]

    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(Heads().eval(), (peers.pixels(image).contiguous(),), f"{folder}/detr.onnx", dynamo=False)
        return onnxruntime.InferenceSession(f"{folder}/detr.onnx")
