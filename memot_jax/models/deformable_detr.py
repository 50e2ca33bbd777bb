"""Hypothesis generation with Deformable DETR (MeMOT, section 3.2)."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Literal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.deformable_layers import DecoderLayer, EncoderLayer, Pyramid
from memot_jax.models.layers import BoxHead, Dense, ScoreHead, sine_encoding
from memot_jax.models.resnet import Conv, ResNet50, SmallResNet, normalise

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int, UInt8

_NORM_GROUPS = 32
_BACKBONES = {"resnet50": ResNet50, "small": SmallResNet}


@dataclasses.dataclass(frozen=True)
class DetectorConfig:
    """Deformable DETR's sizes. MeMOT's other parts take their widths from here too."""

    backbone: Literal["resnet50", "small"] = "resnet50"
    dim: int = 256
    hidden: int = 1024  # inside the feed-forward blocks
    heads: int = 8
    levels: int = 4
    points: int = 4  # sampled by each head on each level
    encoder_layers: int = 4
    decoder_layers: int = 4
    proposals: int = 300
    dropout: float = 0.0  # in training, on a frozen DETR's outputs
    attention: Literal["xla", "pallas"] = "xla"  # "pallas" is the kernel on an NVIDIA GPU, and XLA elsewhere

    def __post_init__(self) -> None:
        for name in "dim", "hidden", "heads", "levels", "points", "decoder_layers", "proposals":
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        if self.dropout >= 1:
            raise ValueError("dropout must be below 1")
        if self.dim % _NORM_GROUPS or self.dim % self.heads:
            raise ValueError(f"dim must be a multiple of {_NORM_GROUPS}, and of heads")


@struct.dataclass
class Hypotheses:
    """A frame's proposals, and the encoded image that the memory decoder reads."""

    embeddings: Float[Array, "Q D"]
    logits: Float[Array, "layers Q C"]  # the auxiliary head, after each decoder layer
    boxes: Float[Array, "layers Q 4"]  # (cx, cy, w, h) in shares of the picture
    pyramid: Pyramid


class DeformableDetr(nn.Module):
    """The one-stage detector without box refinement, which is the published COCO model."""

    config: DetectorConfig
    classes: int

    @nn.compact
    def __call__(self, image: UInt8[Array, "H W 3"], size: Int[Array, " 2"]) -> Hypotheses:
        """The picture fills the top-left `size` (height, width) of `image`; the rest is ignored."""
        c = self.config
        pyramid, centres, level = _flatten(self._feature_maps(image, size), size, image.shape[:2])
        pyramid = dataclasses.replace(pyramid, implementation=c.attention)
        level_embedding = self.param("level_embedding", nn.initializers.normal(1.0), (c.levels, c.dim))
        position = sine_encoding(centres[:, ::-1], c.dim) + level @ level_embedding
        for layer in range(c.encoder_layers):
            pyramid = EncoderLayer(c.heads, c.points, c.hidden, name=f"encoder{layer}")(pyramid, position, centres)

        queries = self.param("queries", nn.initializers.normal(1.0), (c.proposals, 2 * c.dim))
        position, x = jnp.split(queries, 2, axis=-1)
        reference = Dense(2, name="reference")(position)
        layers = []
        for layer in range(c.decoder_layers):
            decode = DecoderLayer(c.heads, c.points, c.hidden, name=f"decoder{layer}")
            x = decode(x, position, nn.sigmoid(reference), pyramid)
            layers.append(x)

        outputs = jnp.stack(layers)
        boxes = nn.sigmoid(BoxHead(size_bias=-2.0, name="box_head")(outputs).at[..., :2].add(reference))
        return Hypotheses(x, ScoreHead(self.classes, name="class_head")(outputs), boxes, pyramid)

    def _feature_maps(self, image: Array, size: Array) -> list[Array]:
        """The backbone's last maps, then halvings of the last, all projected to the model's width."""
        c = self.config
        pixels = jnp.where(_covered(image.shape[:2], size)[..., None], normalise(image), 0)
        sources = _BACKBONES[c.backbone](name="backbone")(pixels)[-c.levels :]
        maps: list[Array] = []
        for level in range(c.levels):
            if level < len(sources):
                x = Conv(c.dim, name=f"projection{level}")(sources[level])
            else:
                x = Conv(c.dim, 3, 2, name=f"projection{level}")(sources[-1] if level == len(sources) else maps[-1])
            norm = nn.GroupNorm(_NORM_GROUPS, epsilon=1e-5, use_fast_variance=False, name=f"projection_norm{level}")
            maps.append(norm(x[None])[0])
        return maps


def _covered(shape: tuple[int, ...], size: Array) -> Array:
    """A mask of the top-left `size` cells of a map."""
    return (jnp.arange(shape[0])[:, None] < size[0]) & (jnp.arange(shape[1]) < size[1])


def _flatten(maps: list[Array], size: Array, canvas: tuple[int, ...]) -> tuple[Pyramid, Array, Array]:
    """The pyramid; each cell's centre (x, y) in shares of the picture; and its level, one-hot."""
    shapes = tuple((x.shape[0], x.shape[1]) for x in maps)
    covered = -(-size * np.array(shapes) // np.array(canvas))  # cells of each map, rounded up
    centres = [
        (jnp.stack(jnp.meshgrid(jnp.arange(w), jnp.arange(h)), axis=-1).reshape(-1, 2) + 0.5) / cells[::-1]
        for (h, w), cells in zip(shapes, covered, strict=True)
    ]
    pyramid = Pyramid(
        features=jnp.concatenate([x.reshape(-1, x.shape[-1]) for x in maps]),
        valid=jnp.concatenate([_covered(s, cells).ravel() for s, cells in zip(shapes, covered, strict=True)]),
        extent=(covered / np.array(shapes))[:, ::-1],
        shapes=shapes,
    )
    level = np.repeat(np.eye(len(maps), dtype=np.float32), [h * w for h, w in shapes], axis=0)
    return pyramid, jnp.concatenate(centres), jnp.asarray(level)
