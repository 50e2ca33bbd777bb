"""The backbones: ResNet-50 (He et al., 2016) for pretrained weights, and a small one to train from scratch."""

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

RESNET50_DEPTHS = (3, 4, 6, 3)  # the number of blocks in each stage
_STEM_WIDTH = 64
_BOTTLENECK_EXPANSION = 4
# A frozen batch norm does not normalize random weights, so a full-scale branch would double the variance in each block.
_RESIDUAL_INITIAL_SCALE = 0.2
_PATCH_SIZE = 4  # of the small backbone, in pixels
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


def normalize_image(image: UInt8[Array, "H W 3"]) -> Float[Array, "H W 3"]:
    """Standardizes RGB pixels by ImageNet's mean and standard deviation, as the backbones expect."""
    height, width, _ = image.shape
    # Whole rows are processed, because an axis of length 3 does not vectorize.
    row_mean = np.tile(255 * _IMAGENET_MEAN, width)
    row_std = np.tile(255 * _IMAGENET_STD, width)
    return ((image.reshape(height, -1) - row_mean) / row_std).reshape(image.shape)


class Conv(nn.Module):
    """A convolution with a bias."""

    features: int
    kernel_size: int = 1
    stride: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "H W C"]) -> Float[Array, "h w F"]:
        return self._convolve(x) + self.param("bias", nn.initializers.zeros, (self.features,))

    def _convolve(self, x: Float[Array, "H W C"]) -> Float[Array, "h w F"]:
        shape = (self.kernel_size, self.kernel_size, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.he_uniform(), shape)
        return convolve(x, kernel, self.stride)


class NormedConv(Conv):
    """A convolution with a frozen batch norm in place of the bias. Its statistics are folded into a scale and shift."""

    initial_scale: float = 1.0

    @nn.compact
    def __call__(self, x: Float[Array, "H W C"]) -> Float[Array, "h w F"]:
        x = self._convolve(x)
        scale = self.param("norm_scale", nn.initializers.constant(self.initial_scale), (self.features,))
        shift = self.param("norm_shift", nn.initializers.zeros, (self.features,))
        return x * jax.lax.stop_gradient(scale) + jax.lax.stop_gradient(shift)


class Bottleneck(nn.Module):
    """A residual block with the stride on its 3x3 convolution (ResNet v1.5)."""

    width: int
    stride: int

    @nn.compact
    def __call__(self, x: Float[Array, "H W C"]) -> Float[Array, "h w F"]:
        output_width = _BOTTLENECK_EXPANSION * self.width
        residual = nn.relu(NormedConv(self.width, name="conv1")(x))
        residual = nn.relu(NormedConv(self.width, kernel_size=3, stride=self.stride, name="conv2")(residual))
        residual = NormedConv(output_width, initial_scale=_RESIDUAL_INITIAL_SCALE, name="conv3")(residual)
        if x.shape != residual.shape:
            x = NormedConv(output_width, stride=self.stride, name="shortcut")(x)
        # The output is stored at the kernels' precision, because moving these maps takes as long as the products do.
        kernel_dtype = self.variables["params"]["conv1"]["kernel"].dtype
        return nn.relu(x + residual).astype(kernel_dtype)


class ResNet50(nn.Module):
    """ResNet-50 without its classifier. As in DETR, the stem, the first stage and the batch norms are frozen."""

    @nn.compact
    def __call__(self, image: Float[Array, "H W 3"]) -> list[Array]:
        """Returns the feature maps at strides 8, 16 and 32."""
        x = _relu_and_max_pool(NormedConv(_STEM_WIDTH, kernel_size=7, stride=2, name="stem")(image))
        feature_maps = []
        for stage, depth in enumerate(RESNET50_DEPTHS):
            width = _STEM_WIDTH * 2**stage
            for block in range(depth):
                stride = 2 if stage > 0 and block == 0 else 1
                x = Bottleneck(width, stride, name=f"stage{stage}_block{block}")(x)
            if stage == 0:
                x = jax.lax.stop_gradient(x)
            else:
                feature_maps.append(x)
        return feature_maps

    @staticmethod
    def is_frozen(path: tuple[str, ...]) -> bool:
        """Returns whether the parameter at `path`, relative to this module, gets no gradient."""
        return path[0].startswith(("stem", "stage0")) or path[-1].startswith("norm_")


class SmallResNet(nn.Module):
    """A backbone of 4x4 patches and one residual block, which is cheap enough to train on a CPU."""

    width: int = 32

    @nn.compact
    def __call__(self, image: Float[Array, "H W 3"]) -> list[Array]:
        """Returns a single feature map, at stride 8."""
        x = nn.relu(Conv(self.width, name="patches")(_to_patches(image)))
        x = Conv(2 * self.width, kernel_size=3, stride=2, name="down")(x)
        x = nn.relu(LayerNorm(name="norm")(x))
        residual = nn.relu(Conv(self.width, name="conv1")(x))
        residual = nn.relu(Conv(2 * self.width, kernel_size=3, name="conv2")(residual))
        return [x + residual]


def _relu_and_max_pool(x: Float[Array, "H W C"]) -> Float[Array, "h w C"]:
    """Applies a ReLU and 3x3 max pooling at stride 2. Written with slices, it fuses with the norm before it."""
    height, width, _ = x.shape
    padded = jnp.pad(x, [(1, 1), (1, 1), (0, 0)])
    shifted = (padded[top : top + height : 2, left : left + width : 2] for top in range(3) for left in range(3))
    return nn.relu(functools.reduce(jnp.maximum, shifted))


def _to_patches(image: Float[Array, "H W 3"]) -> Float[Array, "h w 48"]:
    """Pads an image to a whole number of patches, and flattens each patch into channels."""
    height, width, _ = image.shape
    padded = jnp.pad(image, [(0, -height % _PATCH_SIZE), (0, -width % _PATCH_SIZE), (0, 0)])
    rows = padded.shape[0] // _PATCH_SIZE
    columns = padded.shape[1] // _PATCH_SIZE
    return padded.reshape(rows, _PATCH_SIZE, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)
