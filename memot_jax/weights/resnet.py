"""ResNet-50's parameters from PyTorch tensors, under timm's names or those of `transformers`."""

import numpy as np

from memot_jax.models.protocol import Params
from memot_jax.models.resnet import RESNET50_DEPTHS
from memot_jax.weights.hub import Checkpoint

_BATCH_NORM_EPSILON = 1e-5


def convert_resnet(checkpoint: Checkpoint, prefix: str) -> Params:
    """The parameters of `ResNet50`, from the tensors whose names start with `prefix`."""
    timm = f"{prefix}conv1.weight" in checkpoint.tensors

    def layer(timm_conv: str, timm_norm: str, transformers: str) -> Params:
        names = (timm_conv, timm_norm) if timm else (f"{transformers}.convolution", f"{transformers}.normalization")
        conv, norm = (prefix + name for name in names)
        scale = checkpoint[f"{norm}.weight"] / np.sqrt(checkpoint[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        shift = checkpoint[f"{norm}.bias"] - checkpoint[f"{norm}.running_mean"] * scale
        return {"kernel": checkpoint.kernel(conv), "norm_scale": scale, "norm_shift": shift}

    params = {"stem": layer("conv1", "bn1", "embedder.embedder")}
    for stage, depth in enumerate(RESNET50_DEPTHS):
        for block in range(depth):
            a, b = f"layer{stage + 1}.{block}", f"encoder.stages.{stage}.layers.{block}"
            parts = {f"conv{i}": layer(f"{a}.conv{i}", f"{a}.bn{i}", f"{b}.layer.{i - 1}") for i in (1, 2, 3)}
            if block == 0:
                parts["shortcut"] = layer(f"{a}.downsample.0", f"{a}.downsample.1", f"{b}.shortcut")
            params[f"stage{stage}_block{block}"] = parts
    return params
