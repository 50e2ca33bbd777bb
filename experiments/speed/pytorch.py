"""The same work in PyTorch, through `transformers`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.deformable_detr.modeling_deformable_detr import MultiScaleDeformableAttention

from experiments.speed import workloads
from memot_jax.models.resnet import normalise

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def attention(canvas: tuple[int, int], backward: bool) -> Callable[[], list[Any]]:
    """As `workloads.attention`."""
    *inputs, grad = (torch.tensor(x, device=DEVICE) for x in workloads.attention_inputs(canvas))
    value, locations, weights = (x.requires_grad_(backward) for x in inputs)
    shapes, attend = list(workloads.pyramid(canvas)), MultiScaleDeformableAttention()

    def run() -> list[Any]:
        out = attend(value, None, shapes, None, locations, weights, 64)
        return _finished([out.detach(), *torch.autograd.grad(out, inputs, grad)] if backward else [out])

    return run


def deformable_detr() -> Any:
    """Four layers of each kind, random weights and no dropout. The same parts train as in ours."""
    torch.manual_seed(0)
    config = transformers.DeformableDetrConfig(
        backbone_config=transformers.ResNetConfig(out_features=["stage2", "stage3", "stage4"]),
        backbone=None,
        use_timm_backbone=False,
        use_pretrained_backbone=False,
        encoder_layers=4,
        decoder_layers=4,
        dropout=0.0,
        id2label={0: "person"},
    )
    model = transformers.DeformableDetrForObjectDetection(config).to(DEVICE).eval()
    for name, tensor in model.named_parameters():
        tensor.requires_grad_("embedder" not in name and "stages.0" not in name)
    return model


def pixels(image: Any) -> Any:
    """A picture as the models take it, with its channels last in memory, which is the faster way."""
    return torch.tensor(np.asarray(normalise(image))[None], device=DEVICE).permute(0, 3, 1, 2)


def detecting(model: Any, image: np.ndarray) -> Callable[[], Any]:
    """A call that runs a detector on a picture."""
    inputs = pixels(image).to(model.dtype)
    model = model.to(memory_format=torch.channels_last)
    return torch.inference_mode()(lambda: _finished(model(inputs)))


def training(model: Any, image: np.ndarray, bfloat16: bool = False) -> Callable[[], Any]:
    """A call that runs a detector forward and backward. It has no matching and no optimiser, where ours has."""
    inputs = pixels(image)

    def step() -> None:
        model.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
            out = model(inputs)
        _finished((out.logits.square().mean() + out.pred_boxes.mean()).backward())

    return step


def _finished(result: Any) -> Any:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return result
