"""A model with a few parameters, for testing the trainer without the time that it takes to compile a real one."""

import dataclasses

import jax
import jax.numpy as jnp

from memot_jax.models.protocol import InputType

_COLOR_CHANNELS = 3
_BOX_COORDINATES = 4


@dataclasses.dataclass(frozen=True)
class ToyConfig:
    classes: tuple[str, ...] = ("person", "car")
    image_size: tuple[int, int] = (32, 48)
    hidden: int = 512


@dataclasses.dataclass(frozen=True)
class ToyModel:
    """Predicts the boxes of a frame from its mean color. It can be trained, but cannot track.

    Its loss depends on the images, the labels and the random key, so it shows any change in the order of those.
    """

    config: ToyConfig
    input_type = InputType.IMAGE

    @property
    def classes(self):
        return self.config.classes

    def init(self, key):
        hidden_key, output_key = jax.random.split(key)
        return {
            "hidden": jax.random.normal(hidden_key, (_COLOR_CHANNELS, self.config.hidden)),
            "output": 0.01 * jax.random.normal(output_key, (self.config.hidden, _BOX_COORDINATES)),
        }

    def learning_rate_scale(self, path):
        return 1.0

    def loss(self, params, clip, key):
        colors = clip["images"].mean(axis=(1, 2)) / 255
        noisy_colors = colors + 0.01 * jax.random.normal(key, colors.shape)
        boxes = jnp.tanh(noisy_colors @ params["hidden"]) @ params["output"]
        errors = boxes[:, None] - clip["boxes"]
        terms = {"l1": jnp.abs(errors).mean(), "l2": jnp.square(errors).mean()}
        return terms["l1"] + terms["l2"], terms
