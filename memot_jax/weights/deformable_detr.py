"""Converts a Deformable DETR checkpoint of `transformers`."""

from collections.abc import Sequence

from memot_jax.core.errors import InputError
from memot_jax.models.deformable_detr import DetectorConfig
from memot_jax.models.protocol import Params
from memot_jax.weights.detr import BACKBONE_PREFIX, convert_box_head, convert_self_attention, with_published_names
from memot_jax.weights.hub import Checkpoint
from memot_jax.weights.resnet import convert_resnet

# With any other value of these settings, a checkpoint would load but compute something else.
_SUPPORTED_VARIANT = {
    "two_stage": False,
    "with_box_refine": False,
    "dilation": False,
    "position_embedding_type": "sine",
    "activation_function": "relu",
}
# For each field of `DetectorConfig`, the checkpoint's settings that must equal it.
_SIZE_SETTINGS = {
    "dim": ["d_model"],
    "hidden": ["encoder_ffn_dim", "decoder_ffn_dim"],
    "heads": ["encoder_attention_heads", "decoder_attention_heads"],
    "levels": ["num_feature_levels"],
    "points": ["encoder_n_points", "decoder_n_points"],
    "proposals": ["num_queries"],
    "encoder_layers": ["encoder_layers"],
    "decoder_layers": ["decoder_layers"],
}
_DEPTH_FIELDS = ("encoder_layers", "decoder_layers")  # the exception: a checkpoint may have more layers
# The PyTorch name of each layer of `DeformableAttention`.
_DEFORMABLE_ATTENTION_LAYERS = {
    "value": "value_proj",
    "offsets": "sampling_offsets",
    "weights": "attention_weights",
    "out": "output_proj",
}


def convert_deformable_detr(checkpoint: Checkpoint, config: DetectorConfig, classes: Sequence[str]) -> Params:
    """Returns the parameters of `DeformableDetr`.

    Args:
        checkpoint: the PyTorch model.
        config: our model's sizes. If it has fewer layers than the checkpoint, it takes the first ones.
        classes: our model's class names. The class head is left out unless the checkpoint has all of them.

    Raises:
        InputError: if the checkpoint is of another variant or size.
    """
    _check_variant(checkpoint)
    _check_sizes(checkpoint, config)
    checkpoint = with_published_names(checkpoint)
    params: Params = {
        "backbone": convert_resnet(checkpoint, BACKBONE_PREFIX),
        "level_embedding": checkpoint["model.level_embed"],
        "queries": checkpoint["model.query_position_embeddings.weight"],
        "reference": checkpoint.linear("model.reference_points"),
        "box_head": convert_box_head(checkpoint, _tied_head_name(checkpoint, "bbox_embed")),
    }
    for level in range(config.levels):
        params[f"projection{level}"] = checkpoint.linear(f"model.input_proj.{level}.0")
        params[f"projection_norm{level}"] = checkpoint.norm(f"model.input_proj.{level}.1")
    for index in range(config.encoder_layers):
        layer = f"model.encoder.layers.{index}"
        params[f"encoder{index}"] = _deformable_layer(checkpoint, layer, attention="self_attn")
    for index in range(config.decoder_layers):
        layer = f"model.decoder.layers.{index}"
        self_attention = convert_self_attention(checkpoint, layer)
        params[f"decoder{index}"] = self_attention | _deformable_layer(checkpoint, layer, attention="encoder_attn")

    class_ids = {name: int(class_id) for class_id, name in checkpoint.config.get("id2label", {}).items()}
    if class_ids.keys() >= set(classes):
        columns = [class_ids[name] for name in classes]
        class_head = checkpoint.linear(_tied_head_name(checkpoint, "class_embed"))
        params["class_head"] = {name: param[..., columns] for name, param in class_head.items()}
    return params


def _deformable_layer(checkpoint: Checkpoint, layer: str, attention: str) -> Params:
    """Converts a layer's deformable attention, which PyTorch names `attention`, and its feed-forward block."""
    module = f"{layer}.{attention}"
    sampling = {ours: checkpoint.linear(f"{module}.{theirs}") for ours, theirs in _DEFORMABLE_ATTENTION_LAYERS.items()}
    return {
        "sampling": sampling,
        "sampling_norm": checkpoint.norm(f"{module}_layer_norm"),
        "feed_forward": checkpoint.feed_forward(layer),
    }


def _tied_head_name(checkpoint: Checkpoint, head: str) -> str:
    """Returns the name under which a head is stored, such as "bbox_embed.0".

    All decoder layers use the same head, and safetensors stores a tied tensor under any one of its names.
    """
    stored_names = (".".join(name.split(".")[:2]) for name in checkpoint.tensors if name.startswith(f"{head}."))
    return min(stored_names, default=f"{head}.0")


def _check_variant(checkpoint: Checkpoint) -> None:
    for setting, supported in _SUPPORTED_VARIANT.items():
        if checkpoint.config.get(setting, supported) != supported:
            raise InputError(f"{checkpoint.name}: only Deformable DETR with {setting}={supported} can be imported")


def _check_sizes(checkpoint: Checkpoint, config: DetectorConfig) -> None:
    for field, settings in _SIZE_SETTINGS.items():
        ours = getattr(config, field)
        for setting in settings:
            theirs = checkpoint.config.get(setting, ours)
            fits = ours <= theirs if field in _DEPTH_FIELDS else ours == theirs
            if not fits:
                raise InputError(f"{checkpoint.name} has {theirs} where config.model.detector.{field} is {ours}")
