"""The hypothesis generators by name, and their inputs: the paper's Deformable DETR, or an adapter on a frozen DETR."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp

from memot_jax.models import detr
from memot_jax.models.deformable_detr import DeformableDetr, DetectorConfig, Hypotheses
from memot_jax.models.deformable_layers import Pyramid
from memot_jax.models.layers import BoxHead, Dense, LayerNorm, ZeroDense
from memot_jax.ops.boxes import apply_offsets

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Float

    from memot_jax.models.memot.config import MeMOTConfig

_PROBABILITY_MARGIN = 1e-4  # keeps the logits finite
_LOGIT_TEMPERATURE = 4  # DETR is overconfident
_MIN_BOX_SIZE = 1e-3  # in image sides; it keeps the log sizes finite
_TYPICAL_LOG_SIZE = -2  # subtracted to centre the log sizes


class DetrAdapter(nn.Module):
    """Projects a frozen DETR's outputs to the model's width, and learns corrections to its scores and boxes."""

    config: DetectorConfig
    classes: int

    @nn.compact
    def __call__(
        self,
        proposals: Float[Array, "Q 4"],
        chances: Float[Array, "Q C"],
        embeddings: Float[Array, "Q 256"],
        encoded: Float[Array, "24 42 256"],
    ) -> Hypotheses:
        """Adapts one frame. The corrections start at zero, and the arguments are named after the step's inputs.

        Args:
            proposals: DETR's boxes.
            chances: its probability for each of the model's classes.
            embeddings: its decoder's output.
            encoded: its encoder's output.
        """
        config = self.config
        # Whole channels are dropped, and the same ones throughout a clip, so that its frames can still be compared.
        dropout = nn.Dropout(config.dropout, broadcast_dims=(0,), deterministic=not self.has_rng("dropout"))

        def project(x: Array, name: str) -> Array:
            rows = nn.standardize(x.reshape(-1, detr.DIM).astype(jnp.float32))
            return Dense(config.dim, name=name)(dropout(rows))

        probabilities = jnp.clip(chances, _PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)
        logits = jax.scipy.special.logit(probabilities) / _LOGIT_TEMPERATURE
        boxes = proposals.at[:, 2:].max(_MIN_BOX_SIZE)
        log_sizes = jnp.log(boxes[:, 2:]) - _TYPICAL_LOG_SIZE
        score_and_size = Dense(config.dim, name="facts")(logits.max(axis=1, keepdims=True), log_sizes)
        embeddings = LayerNorm(name="norm")(project(embeddings, "embedding") + score_and_size)

        features = LayerNorm(name="projection_norm")(project(encoded, "projection"))
        pyramid = Pyramid(
            features=features,
            valid=jnp.ones(len(features), bool),
            valid_ratios=jnp.ones((1, 2)),
            shapes=(detr.ENCODED_SHAPE,),
            implementation=config.attention,
        )
        logits += ZeroDense(self.classes, name="class_head")(embeddings)
        boxes = apply_offsets(boxes, BoxHead(name="box_head")(embeddings))
        return Hypotheses(embeddings, logits[None], boxes[None], pyramid)  # as from a decoder of one layer


GENERATORS = {"deformable_detr": DeformableDetr, "frozen_detr": DetrAdapter}


def frame_input_shapes(config: MeMOTConfig) -> dict[str, jax.ShapeDtypeStruct]:
    """Returns the shape and type of each of the network's inputs for one frame."""
    if config.generator == "deformable_detr":
        return {
            "image": jax.ShapeDtypeStruct((*config.image_size, 3), jnp.uint8),
            "size": jax.ShapeDtypeStruct((2,), jnp.int32),
        }
    shapes = {
        "proposals": jax.ShapeDtypeStruct((detr.NUM_QUERIES, 4), jnp.float32),
        "chances": jax.ShapeDtypeStruct((detr.NUM_QUERIES, len(config.classes)), jnp.float32),
        "embeddings": jax.ShapeDtypeStruct((detr.NUM_QUERIES, detr.DIM), jnp.float16),
        "encoded": jax.ShapeDtypeStruct((*detr.ENCODED_SHAPE, detr.DIM), jnp.float16),
    }
    if config.uses_elapsed_time:
        shapes["elapsed"] = jax.ShapeDtypeStruct((), jnp.float32)
    return shapes


def clip_inputs(config: MeMOTConfig, clip: Mapping[str, Array]) -> dict[str, Array]:
    """Returns the network's inputs for every frame of a training clip, with time as the first axis.

    A clip of pixels holds `images` [T, H, W, 3] and one `size` for all of them. A clip of DETR's outputs holds each of
    the network's inputs under its own name.
    """
    if config.generator == "deformable_detr":
        num_frames = len(clip["images"])
        return {"image": clip["images"], "size": jnp.broadcast_to(clip["size"], (num_frames, 2))}
    return {name: clip[name] for name in frame_input_shapes(config)}
