"""Converts a PyTorch ResNet-50, under timm's tensor names or those of `transformers`."""

from typing import NamedTuple

import numpy as np

from memot_jax.models.layers import TORCH_NORM_EPSILON
from memot_jax.models.protocol import Params
from memot_jax.models.resnet import RESNET50_DEPTHS
from memot_jax.weights.hub import Checkpoint


class _LayerNames(NamedTuple):
    """The names of one convolution and its batch norm in each library."""

    timm_conv: str
    timm_norm: str
    transformers: str  # the module that holds both


def convert_resnet(checkpoint: Checkpoint, prefix: str) -> Params:
    """Returns the parameters of `ResNet50`, from the tensors whose names start with `prefix`."""
    has_timm_names = f"{prefix}conv1.weight" in checkpoint.tensors

    def convert(names: _LayerNames) -> Params:
        if has_timm_names:
            return _fold_batch_norm(checkpoint, conv=prefix + names.timm_conv, norm=prefix + names.timm_norm)
        module = prefix + names.transformers
        return _fold_batch_norm(checkpoint, conv=f"{module}.convolution", norm=f"{module}.normalization")

    params = {"stem": convert(_LayerNames("conv1", "bn1", "embedder.embedder"))}
    for stage, depth in enumerate(RESNET50_DEPTHS):
        for block in range(depth):
            layers = _block_names(stage, block)
            params[f"stage{stage}_block{block}"] = {name: convert(names) for name, names in layers.items()}
    return params


def _block_names(stage: int, block: int) -> dict[str, _LayerNames]:
    """Returns the PyTorch names of each layer of a `Bottleneck`."""
    timm = f"layer{stage + 1}.{block}"
    transformers = f"encoder.stages.{stage}.layers.{block}"
    layers = {
        "conv1": _LayerNames(f"{timm}.conv1", f"{timm}.bn1", f"{transformers}.layer.0"),
        "conv2": _LayerNames(f"{timm}.conv2", f"{timm}.bn2", f"{transformers}.layer.1"),
        "conv3": _LayerNames(f"{timm}.conv3", f"{timm}.bn3", f"{transformers}.layer.2"),
    }
    if block == 0:
        layers["shortcut"] = _LayerNames(f"{timm}.downsample.0", f"{timm}.downsample.1", f"{transformers}.shortcut")
    return layers


def _fold_batch_norm(checkpoint: Checkpoint, conv: str, norm: str) -> Params:
    """Returns the parameters of a `NormedConv`, with the running statistics folded into its scale and shift."""
    scale = checkpoint[f"{norm}.weight"] / np.sqrt(checkpoint[f"{norm}.running_var"] + TORCH_NORM_EPSILON)
    shift = checkpoint[f"{norm}.bias"] - checkpoint[f"{norm}.running_mean"] * scale
    return {"kernel": checkpoint.kernel(conv), "norm_scale": scale, "norm_shift": shift}
