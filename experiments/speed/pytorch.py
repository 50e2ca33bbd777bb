"""The baselines: the work of `workloads`, done by PyTorch and `transformers`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.deformable_detr.modeling_deformable_detr import MultiScaleDeformableAttention

from experiments.speed import workloads
from memot_jax.models.resnet import normalize_image
from memot_jax.ops.deformable.trial import encoder_inputs, encoder_shapes

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

_IM2COL_STEP = 64  # a required argument that only the custom CUDA kernel reads


def attention(canvas: workloads.Canvas, backward: bool) -> Callable[[], list[Any]]:
    """Returns a call that does what `workloads.attention` does, on the same inputs."""
    shapes = encoder_shapes(canvas)
    arrays = encoder_inputs(shapes)
    value = torch.tensor(arrays.value, device=DEVICE, requires_grad=backward)
    locations = torch.tensor(arrays.locations, device=DEVICE, requires_grad=backward)
    weights = torch.tensor(arrays.weights, device=DEVICE, requires_grad=backward)
    output_gradient = torch.tensor(arrays.output_gradient, device=DEVICE)
    attend = MultiScaleDeformableAttention()

    def run() -> list[Any]:
        output = attend(value, None, list(shapes), None, locations, weights, _IM2COL_STEP)
        gradients = torch.autograd.grad(output, (value, locations, weights), output_gradient) if backward else ()
        _synchronize()
        return [output.detach(), *gradients]

    return run


def deformable_detr() -> Any:
    """Returns a Deformable DETR of MeMOT's size, with random weights, no dropout, and the same frozen layers."""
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
        is_frozen = "embedder" in name or "stages.0" in name
        tensor.requires_grad_(not is_frozen)
    return model


def to_tensor(image: Any) -> Any:
    """Normalizes a uint8 [H, W, 3] image into a [1, 3, H, W] tensor. It stays channels-last, which is faster."""
    return torch.tensor(np.asarray(normalize_image(image))[None], device=DEVICE).permute(0, 3, 1, 2)


def inference(model: Any, image: np.ndarray) -> Callable[[], Any]:
    """Returns a call that runs a detector on an image."""
    pixels = to_tensor(image).to(model.dtype)
    model = model.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def run() -> Any:
        outputs = model(pixels)
        _synchronize()
        return outputs

    return run


def train_step(model: Any, image: np.ndarray, bfloat16: bool = False) -> Callable[[], None]:
    """Returns a call that runs a detector forward and backward. Unlike our step, it has no matching or optimizer."""
    pixels = to_tensor(image)

    def step() -> None:
        model.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
            outputs = model(pixels)
        loss = outputs.logits.square().mean() + outputs.pred_boxes.mean()
        loss.backward()
        _synchronize()

    return step


def _synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
