"""Hypothesis generation with Deformable DETR (MeMOT, section 3.2)."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Literal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.deformable_layers import DecoderLayer, EncoderLayer, Pyramid
from memot_jax.models.layers import TORCH_NORM_EPSILON, BoxHead, Dense, ScoreHead, sine_encoding
from memot_jax.models.resnet import Conv, ResNet50, SmallResNet, normalize_image

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int, UInt8

    from memot_jax.ops.deformable.bilinear import Shapes

_NORM_GROUPS = 32
_INITIAL_SIZE_LOGIT = -2.0  # boxes start at 0.12 of the image's sides, as in Deformable DETR
_BACKBONES = {"resnet50": ResNet50, "small": SmallResNet}


@dataclasses.dataclass(frozen=True)
class DetectorConfig:
    """Deformable DETR's sizes. MeMOT's memory encoder and decoder take their widths from here too."""

    backbone: Literal["resnet50", "small"] = "resnet50"  # "small" is a shallow ResNet for tiny images
    dim: int = 256  # the width of every embedding
    hidden: int = 1024  # the width inside the feed-forward blocks
    heads: int = 8  # the number of attention heads
    levels: int = 4  # the number of feature maps
    points: int = 4  # the samples that each head takes from each level
    encoder_layers: int = 4  # the depth of the transformer's encoder
    decoder_layers: int = 4  # the depth of its decoder
    proposals: int = 300  # the number of object queries
    dropout: float = 0.0  # applied in training, and only to a frozen DETR's outputs
    # what runs deformable attention on an NVIDIA GPU. "auto" takes the Pallas kernel if it agrees with XLA and is
    # faster. Other devices always use XLA.
    attention: Literal["auto", "xla", "pallas"] = "auto"

    def __post_init__(self) -> None:
        for name in ("dim", "hidden", "heads", "levels", "points", "decoder_layers", "proposals"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        if self.dropout >= 1:
            raise ValueError("dropout must be below 1")
        if self.dim % _NORM_GROUPS or self.dim % self.heads:
            raise ValueError(f"dim must be a multiple of {_NORM_GROUPS}, and of heads")


@struct.dataclass
class Hypotheses:
    """A frame's Q proposals, and the encoded image that the memory decoder attends to."""

    embeddings: Float[Array, "Q D"]
    logits: Float[Array, "layers Q C"]  # from the auxiliary head, after each decoder layer
    boxes: Float[Array, "layers Q 4"]  # normalized (cx, cy, w, h)
    pyramid: Pyramid


class DeformableDetr(nn.Module):
    """The one-stage detector without box refinement, which is the published COCO model."""

    config: DetectorConfig
    classes: int

    @nn.compact
    def __call__(self, image: UInt8[Array, "H W 3"], size: Int[Array, " 2"]) -> Hypotheses:
        """Detects the objects in one image.

        Args:
            image: a canvas with the image at its top left. The rest of it is ignored.
            size: the image's (height, width) in pixels. Boxes are normalized by it.
        """
        pyramid = self._encode(image, size)
        return self._decode(pyramid)

    def _encode(self, image: Array, size: Array) -> Pyramid:
        """Runs the backbone and the transformer encoder."""
        config = self.config
        feature_maps = self._feature_maps(image, size)
        shapes = tuple((feature_map.shape[0], feature_map.shape[1]) for feature_map in feature_maps)
        # The (height, width) of the part of each map that the image covers, rounded up.
        valid_sizes = -(-size * np.array(shapes) // np.array(image.shape[:2]))
        masks = [_valid_mask(shape, valid_size) for shape, valid_size in zip(shapes, valid_sizes, strict=True)]
        pyramid = Pyramid(
            features=jnp.concatenate([feature_map.reshape(-1, config.dim) for feature_map in feature_maps]),
            valid=jnp.concatenate([mask.ravel() for mask in masks]),
            valid_ratios=(valid_sizes / np.array(shapes))[:, ::-1],
            shapes=shapes,
            implementation=config.attention,
        )

        centres = _pixel_centres(shapes, valid_sizes)
        level_embedding = self.param("level_embedding", nn.initializers.normal(1.0), (config.levels, config.dim))
        position = sine_encoding(centres[:, ::-1], config.dim) + _one_hot_levels(shapes) @ level_embedding
        for layer in range(config.encoder_layers):
            encoder_layer = EncoderLayer(config.heads, config.points, config.hidden, name=f"encoder{layer}")
            pyramid = encoder_layer(pyramid, position, centres)
        return pyramid

    def _decode(self, pyramid: Pyramid) -> Hypotheses:
        """Runs the transformer decoder, and applies the heads to the output of each of its layers."""
        config = self.config
        queries = self.param("queries", nn.initializers.normal(1.0), (config.proposals, 2 * config.dim))
        position, embeddings = jnp.split(queries, 2, axis=-1)
        reference_logits = Dense(2, name="reference")(position)
        layer_outputs = []
        for layer in range(config.decoder_layers):
            decoder_layer = DecoderLayer(config.heads, config.points, config.hidden, name=f"decoder{layer}")
            embeddings = decoder_layer(embeddings, position, nn.sigmoid(reference_logits), pyramid)
            layer_outputs.append(embeddings)

        stacked_outputs = jnp.stack(layer_outputs)
        box_logits = BoxHead(size_bias=_INITIAL_SIZE_LOGIT, name="box_head")(stacked_outputs)
        boxes = nn.sigmoid(box_logits.at[..., :2].add(reference_logits))
        logits = ScoreHead(self.classes, name="class_head")(stacked_outputs)
        return Hypotheses(embeddings, logits, boxes, pyramid)

    def _feature_maps(self, image: Array, size: Array) -> list[Array]:
        """Projects the backbone's last maps to the model's width. Each further level halves the one before it."""
        config = self.config
        pixels = jnp.where(_valid_mask(image.shape[:2], size)[..., None], normalize_image(image), 0)
        backbone_maps = _BACKBONES[config.backbone](name="backbone")(pixels)[-config.levels :]
        feature_maps: list[Array] = []
        for level in range(config.levels):
            if level < len(backbone_maps):
                projected = Conv(config.dim, name=f"projection{level}")(backbone_maps[level])
            else:
                # The first extra level reads the backbone's last map, and not its projection.
                source = backbone_maps[-1] if level == len(backbone_maps) else feature_maps[-1]
                projected = Conv(config.dim, kernel_size=3, stride=2, name=f"projection{level}")(source)
            norm = nn.GroupNorm(
                _NORM_GROUPS, epsilon=TORCH_NORM_EPSILON, use_fast_variance=False, name=f"projection_norm{level}"
            )
            feature_maps.append(norm(projected[None])[0])
        return feature_maps


def _valid_mask(shape: tuple[int, ...], valid_size: Int[Array, " 2"]) -> Bool[Array, "H W"]:
    """Returns a mask of the given shape that is True in its top-left `valid_size` (height, width)."""
    height, width = shape
    valid_rows = jnp.arange(height)[:, None] < valid_size[0]
    valid_columns = jnp.arange(width) < valid_size[1]
    return valid_rows & valid_columns


def _pixel_centres(shapes: Shapes, valid_sizes: Int[Array, "L 2"]) -> Float[Array, "S 2"]:
    """Returns the (x, y) centre of every pixel of every map, normalized by the part that the image covers."""
    centres = []
    for (height, width), valid_size in zip(shapes, valid_sizes, strict=True):
        indices = jnp.stack(jnp.meshgrid(jnp.arange(width), jnp.arange(height)), axis=-1).reshape(-1, 2)
        centres.append((indices + 0.5) / valid_size[::-1])
    return jnp.concatenate(centres)


def _one_hot_levels(shapes: Shapes) -> Float[Array, "S L"]:
    """Returns the level that each pixel belongs to, one-hot."""
    pixel_counts = [height * width for height, width in shapes]
    return jnp.asarray(np.repeat(np.eye(len(shapes), dtype=np.float32), pixel_counts, axis=0))
