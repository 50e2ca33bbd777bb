"""A MeMOT that is small enough to compile in seconds, with random parameters and clips for it."""

import dataclasses
import functools

import jax
import numpy as np

from memot_jax.models.deformable_detr import DetectorConfig
from memot_jax.models.memot import LossConfig, MeMOT, MeMOTConfig

PROPOSALS = 6
CONFIG = MeMOTConfig(
    classes=("person", "car"),
    image_size=(32, 48),
    detector=DetectorConfig(
        backbone="small",
        dim=32,
        hidden=32,
        heads=2,
        levels=2,
        points=1,
        encoder_layers=1,
        decoder_layers=1,
        proposals=PROPOSALS,
    ),
    capacity=8,
    long_term=3,
    short_term=2,
    memory_encoder_layers=1,
    memory_decoder_layers=1,
    rematerialize=False,
)
NO_NOISE = LossConfig(drop_rate=0.0, false_track_rate=0.0)


def model(**changes):
    """Returns the tiny model, with some fields of its config replaced."""
    return MeMOT(dataclasses.replace(CONFIG, **changes))


def params(seed=0, model=None):
    """Returns parameters that are all random. A layer that starts at zero would hide the layers before it."""
    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        name = path[-1].key
        mean = 1 if name == "scale" else 0
        if name == "queries":
            std = 1
        elif leaf.ndim == 2:
            std = leaf.shape[0] ** -0.5
        else:
            std = 0.1
        return np.float32(mean + std * rng.normal(size=leaf.shape))

    return jax.tree.map_with_path(draw, _param_shapes(model or MeMOT(CONFIG)))


def clip(ids, seed=0):
    """Returns a clip of random pixels, with a random box for each of `ids` [frames, objects]. An id of -1 pads."""
    rng = np.random.default_rng(seed)
    ids = np.array(ids, np.int32)
    return {
        "images": rng.integers(256, size=(len(ids), *CONFIG.image_size, 3), dtype=np.uint8),
        "size": np.array(CONFIG.image_size, np.int32),
        "boxes": rng.uniform(0.1, 0.7, (*ids.shape, 4)).astype(np.float32),
        "ids": ids,
        "classes": np.abs(ids) % 2,
    }


@functools.cache  # tracing `init` is slow, and most tests ask for the same model
def _param_shapes(model):
    return jax.eval_shape(model.init, jax.random.key(0))
