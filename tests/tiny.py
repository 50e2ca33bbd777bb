"""A MeMOT small enough to compile in seconds, and clips for it."""

import dataclasses

import jax
import numpy as np

from memot_jax.models.deformable_detr import DetectorConfig
from memot_jax.models.memot import LossConfig, MeMOT, MeMOTConfig

PROPOSALS = 6
CONFIG = MeMOTConfig(
    classes=("person", "car"),
    image_size=(32, 48),
    detector=DetectorConfig(
        "small", 32, 32, 2, levels=2, points=1, encoder_layers=1, decoder_layers=1, proposals=PROPOSALS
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
    return MeMOT(dataclasses.replace(CONFIG, **changes))


def params(seed=0, model=None):
    """Random everywhere: the layers that start at zero would hide what lies behind them."""
    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        spread = leaf.shape[-2] ** -0.5 if leaf.ndim == 2 else 0.1
        spread = 1 if path[-1].key == "queries" else spread
        return np.float32((path[-1].key == "scale") + spread * rng.normal(size=leaf.shape))

    return jax.tree.map_with_path(draw, jax.eval_shape((model or MeMOT(CONFIG)).init, jax.random.key(0)))


def clip(ids, seed=0):
    """Noise, with a random box for each id; -1 pads."""
    rng, ids = np.random.default_rng(seed), np.array(ids, np.int32)
    return {
        "images": rng.integers(256, size=(len(ids), *CONFIG.image_size, 3), dtype=np.uint8),
        "size": np.array(CONFIG.image_size, np.int32),
        "boxes": rng.uniform(0.1, 0.7, (*ids.shape, 4)).astype(np.float32),
        "ids": ids,
        "classes": np.abs(ids) % 2,
    }
