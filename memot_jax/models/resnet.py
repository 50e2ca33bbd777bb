"""Backbones: ResNet-50 (He et al., 2016) for pretrained weights, and a small one to train from scratch."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from memot_jax.models.layers import LayerNorm
from memot_jax.ops.convolution import convolve

if TYPE_CHECKING:
    from jaxtyping import Array, Float, UInt8

RESNET50_DEPTHS = (3, 4, 6, 3)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


def normalise(image: UInt8[Array, "H W 3"]) -> Float[Array, "H W 3"]:
    """RGB pixels as a backbone takes them."""
    # A line at a time, as an axis of three does not vectorise.
    mean, spread = (np.tile(255 * x, image.shape[1]) for x in (_IMAGENET_MEAN, _IMAGENET_STD))
    return ((image.reshape(len(image), -1) - mean) / spread).reshape(image.shape)


def _pool(x: Float[Array, "H W C"]) -> Float[Array, "h w C"]:
    """A ReLU, then 3x3 max pooling at stride 2. As slices, it fuses with the norm before it."""
    height, width, _ = x.shape
    x = jnp.pad(x, [(1, 1), (1, 1), (0, 0)])
    windows = (x[i : i + height : 2, j : j + width : 2] for i in range(3) for j in range(3))
    return nn.relu(functools.reduce(jnp.maximum, windows))


class Conv(nn.Module):
    """A convolution with a bias."""

    features: int
    size: int = 1
    stride: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "H W C"]) -> Float[Array, "h w F"]:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.he_uniform(), shape)
        return convolve(x, kernel, self.stride) + self.param("bias", nn.initializers.zeros, (self.features,))


class NormedConv(nn.Module):
    """A convolution and a frozen batch norm, whose statistics are folded into a scale and a shift."""

    features: int
    size: int = 1
    stride: int = 1
    initial_scale: float = 1.0

    @nn.compact
    def __call__(self, x: Float[Array, "H W C"]) -> Float[Array, "h w F"]:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.he_uniform(), shape)
        scale = self.param("norm_scale", nn.initializers.constant(self.initial_scale), (self.features,))
        shift = self.param("norm_shift", nn.initializers.zeros, (self.features,))
        scale, shift = jax.lax.stop_gradient((scale, shift))
        return convolve(x, kernel, self.stride) * scale + shift


class Bottleneck(nn.Module):
    """A residual block with the stride on its 3x3 convolution (ResNet v1.5)."""

    width: int
    stride: int

    @nn.compact
    def __call__(self, x: Float[Array, "H W C"]) -> Float[Array, "h w F"]:
        y = nn.relu(NormedConv(self.width, name="conv1")(x))
        y = nn.relu(NormedConv(self.width, 3, self.stride, name="conv2")(y))
        # Nothing normalises random weights, so a full-scale branch would double the variance in every block.
        y = NormedConv(4 * self.width, initial_scale=0.2, name="conv3")(y)
        if x.shape != y.shape:
            x = NormedConv(4 * self.width, 1, self.stride, name="shortcut")(x)
        # The maps are large enough that reading and writing them takes as long as the products do.
        return nn.relu(x + y).astype(self.variables["params"]["conv1"]["kernel"].dtype)


class ResNet50(nn.Module):
    """Feature maps at strides 8, 16 and 32. As in DETR, the stem and the first stage do not train."""

    @nn.compact
    def __call__(self, image: Float[Array, "H W 3"]) -> list[Array]:
        x = _pool(NormedConv(64, 7, 2, name="stem")(image))
        maps = []
        for stage, depth in enumerate(RESNET50_DEPTHS):
            for block in range(depth):
                stride = 2 if stage > 0 and block == 0 else 1
                x = Bottleneck(64 << stage, stride, name=f"stage{stage}_block{block}")(x)
            if stage == 0:
                x = jax.lax.stop_gradient(x)
            else:
                maps.append(x)
        return maps

    @staticmethod
    def is_frozen(path: tuple[str, ...]) -> bool:
        """Whether the parameter at `path`, below this module, gets no gradient."""
        return path[0].startswith(("stem", "stage0")) or path[-1].startswith("norm_")


class SmallResNet(nn.Module):
    """One feature map at stride 8, from 4x4 patches and one residual block: cheap enough for a CPU."""

    width: int = 32

    @nn.compact
    def __call__(self, image: Float[Array, "H W 3"]) -> list[Array]:
        image = jnp.pad(image, [(0, -n % 4) for n in image.shape[:2]] + [(0, 0)])
        height, width = image.shape[0] // 4, image.shape[1] // 4
        x = image.reshape(height, 4, width, 12).swapaxes(1, 2).reshape(height, width, 48)
        x = nn.relu(Conv(self.width, name="patches")(x))
        x = nn.relu(LayerNorm(name="norm")(Conv(2 * self.width, 3, 2, name="down")(x)))
        y = nn.relu(Conv(self.width, name="conv1")(x))
        y = nn.relu(Conv(2 * self.width, 3, name="conv2")(y))
        return [x + y]
