"""Deformable DETR's parameters from a hub checkpoint, whose tensor names are those of `transformers` 4.x."""

from collections.abc import Sequence

from memot_jax.core.errors import InputError
from memot_jax.models.deformable_detr import DetectorConfig
from memot_jax.models.protocol import Params
from memot_jax.weights.hub import Checkpoint
from memot_jax.weights.resnet import convert_resnet


def convert_deformable_detr(checkpoint: Checkpoint, config: DetectorConfig, classes: Sequence[str]) -> Params:
    """The parameters of `DeformableDetr`. A shallower model takes the first layers.

    The class head is there only if the checkpoint knows every one of `classes` by name.
    """
    _check(checkpoint, config)
    params: Params = {
        "backbone": convert_resnet(checkpoint, "model.backbone.conv_encoder.model."),
        "level_embedding": checkpoint["model.level_embed"],
        "queries": checkpoint["model.query_position_embeddings.weight"],
        "reference": checkpoint.linear("model.reference_points"),
        "box_head": {f"layer{i}": checkpoint.linear(f"{_head(checkpoint, 'bbox_embed')}.layers.{i}") for i in range(3)},
    }
    for level in range(config.levels):
        params[f"projection{level}"] = checkpoint.linear(f"model.input_proj.{level}.0")
        params[f"projection_norm{level}"] = checkpoint.norm(f"model.input_proj.{level}.1")
    for layer in range(config.encoder_layers):
        params[f"encoder{layer}"] = _layer(checkpoint, f"model.encoder.layers.{layer}", sampling="self_attn")
    for layer in range(config.decoder_layers):
        key = f"model.decoder.layers.{layer}"
        params[f"decoder{layer}"] = _layer(checkpoint, key, sampling="encoder_attn") | {
            "attention": checkpoint.attention(f"{key}.self_attn"),
            "attention_norm": checkpoint.norm(f"{key}.self_attn_layer_norm"),
        }
    known = {name: int(row) for row, name in checkpoint.config.get("id2label", {}).items()}
    if known.keys() >= set(classes):
        head = checkpoint.linear(_head(checkpoint, "class_embed"))
        params["class_head"] = {name: x[..., [known[c] for c in classes]] for name, x in head.items()}
    return params


def _layer(checkpoint: Checkpoint, key: str, sampling: str) -> Params:
    """What encoder and decoder layers have in common."""
    parts = {"value": "value_proj", "offsets": "sampling_offsets", "weights": "attention_weights", "out": "output_proj"}
    return {
        "sampling": {ours: checkpoint.linear(f"{key}.{sampling}.{theirs}") for ours, theirs in parts.items()},
        "sampling_norm": checkpoint.norm(f"{key}.{sampling}_layer_norm"),
        "feed_forward": checkpoint.feed_forward(key),
    }


def _head(checkpoint: Checkpoint, name: str) -> str:
    """All decoder layers share one head, and safetensors keeps a shared tensor under any one of its names."""
    copies = (".".join(key.split(".")[:2]) for key in checkpoint.tensors if key.startswith(f"{name}."))
    return min(copies, default=f"{name}.0")


def _check(checkpoint: Checkpoint, config: DetectorConfig) -> None:
    """Refuse a variant that would load, but compute something else."""
    variant = {
        "two_stage": False,
        "with_box_refine": False,
        "dilation": False,
        "position_embedding_type": "sine",
        "activation_function": "relu",
    }
    for key, expected in variant.items():
        if checkpoint.config.get(key, expected) != expected:
            raise InputError(f"{checkpoint.name}: only Deformable DETR with {key}={expected} can be imported")
    sizes = {
        "dim": ["d_model"],
        "hidden": ["encoder_ffn_dim", "decoder_ffn_dim"],
        "heads": ["encoder_attention_heads", "decoder_attention_heads"],
        "levels": ["num_feature_levels"],
        "points": ["encoder_n_points", "decoder_n_points"],
        "proposals": ["num_queries"],
        "encoder_layers": ["encoder_layers"],
        "decoder_layers": ["decoder_layers"],
    }
    for name, keys in sizes.items():
        ours = getattr(config, name)
        for theirs in (checkpoint.config.get(key, ours) for key in keys):
            if ours > theirs if name.endswith("layers") else ours != theirs:
                raise InputError(f"{checkpoint.name} has {theirs} where config.model.detector.{name} is {ours}")
