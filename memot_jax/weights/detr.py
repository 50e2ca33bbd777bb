"""Converts a DETR checkpoint of `transformers`, and holds the steps that Deformable DETR's conversion has in common."""

import dataclasses

from memot_jax.models.detr import NUM_LAYERS
from memot_jax.models.protocol import Params
from memot_jax.weights.hub import Checkpoint
from memot_jax.weights.resnet import convert_resnet

BACKBONE_PREFIX = "model.backbone.conv_encoder.model."
_BOX_HEAD_LAYERS = 3
# The published checkpoints have the tensor names of transformers 4. Version 5 renamed these modules, and its
# `save_pretrained` writes either set of names, depending on where the model came from.
_PUBLISHED_NAMES = {
    "model.backbone.model.": BACKBONE_PREFIX,
    ".o_proj.": ".out_proj.",
    ".mlp.fc": ".fc",
}


def convert_detr(checkpoint: Checkpoint) -> Params:
    """Returns the parameters of `Detr`."""
    checkpoint = with_published_names(checkpoint)
    params: Params = {
        "backbone": convert_resnet(checkpoint, BACKBONE_PREFIX),
        "projection": checkpoint.linear("model.input_projection"),
        "queries": checkpoint["model.query_position_embeddings.weight"],
        "norm": checkpoint.norm("model.decoder.layernorm"),
        "class_head": checkpoint.linear("class_labels_classifier"),
        "box_head": convert_box_head(checkpoint, "bbox_predictor"),
    }
    for layer in range(NUM_LAYERS):
        params[f"encoder{layer}"] = _encoder_layer(checkpoint, f"model.encoder.layers.{layer}")
        params[f"decoder{layer}"] = _decoder_layer(checkpoint, f"model.decoder.layers.{layer}")
    return params


def with_published_names(checkpoint: Checkpoint) -> Checkpoint:
    """Returns the checkpoint with any tensor names of transformers 5 replaced by the published ones."""

    def published_name(name: str) -> str:
        for renamed, published in _PUBLISHED_NAMES.items():
            name = name.replace(renamed, published)
        return name

    tensors = {published_name(name): tensor for name, tensor in checkpoint.tensors.items()}
    return dataclasses.replace(checkpoint, tensors=tensors)


def convert_box_head(checkpoint: Checkpoint, module: str) -> Params:
    """Returns the parameters of a `BoxHead`, from the PyTorch module of that name."""
    return {f"layer{index}": checkpoint.linear(f"{module}.layers.{index}") for index in range(_BOX_HEAD_LAYERS)}


def convert_self_attention(checkpoint: Checkpoint, layer: str) -> Params:
    """Returns the parameters of a transformer layer's self-attention and of the norm that follows it."""
    return {
        "attention": checkpoint.attention(f"{layer}.self_attn"),
        "attention_norm": checkpoint.norm(f"{layer}.self_attn_layer_norm"),
    }


def _encoder_layer(checkpoint: Checkpoint, layer: str) -> Params:
    return convert_self_attention(checkpoint, layer) | {"feed_forward": checkpoint.feed_forward(layer)}


def _decoder_layer(checkpoint: Checkpoint, layer: str) -> Params:
    cross_attention = {
        "reading": checkpoint.attention(f"{layer}.encoder_attn"),
        "reading_norm": checkpoint.norm(f"{layer}.encoder_attn_layer_norm"),
    }
    return _encoder_layer(checkpoint, layer) | cross_attention
