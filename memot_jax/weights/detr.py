"""DETR's parameters from a hub checkpoint."""

from memot_jax.models.detr import LAYERS
from memot_jax.models.protocol import Params
from memot_jax.weights.hub import Checkpoint
from memot_jax.weights.resnet import convert_resnet


def convert_detr(checkpoint: Checkpoint) -> Params:
    """The parameters of `Detr`."""
    params: Params = {
        "backbone": convert_resnet(checkpoint, "model.backbone.conv_encoder.model."),
        "projection": checkpoint.linear("model.input_projection"),
        "queries": checkpoint["model.query_position_embeddings.weight"],
        "norm": checkpoint.norm("model.decoder.layernorm"),
        "class_head": checkpoint.linear("class_labels_classifier"),
        "box_head": {f"layer{i}": checkpoint.linear(f"bbox_predictor.layers.{i}") for i in range(3)},
    }
    attentions = {
        "encoder": {"attention": "self_attn"},
        "decoder": {"attention": "self_attn", "reading": "encoder_attn"},
    }
    for stack, names in attentions.items():
        for index in range(LAYERS):
            key = f"model.{stack}.layers.{index}"
            layer = params[f"{stack}{index}"] = {"feed_forward": checkpoint.feed_forward(key)}
            for ours, theirs in names.items():
                layer[ours] = checkpoint.attention(f"{key}.{theirs}")
                layer[f"{ours}_norm"] = checkpoint.norm(f"{key}.{theirs}_layer_norm")
    return params
