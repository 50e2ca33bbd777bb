"""The demo, and the base of MeMOT's ablations: scenes in which hidden objects exchange places. It needs no download.

    python -m memot_jax.train --config=configs/exchanges.py

Cost: about seven minutes on one core of an AMD EPYC (Zen 5).
Score: 96% of ids survive a gap of 9 to 20 frames, where a guess keeps 25%. That is the mean of three seeds, with HOTA
74.6 and IDF1 95.3. docs/ablations.md has the method.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config


def get_config() -> ConfigDict:
    """Returns a small model with the paper's 24 frames of memory, and a recipe that teaches it to use them."""
    config = read_config("synthetic")

    model = config.model
    model.capacity = 6
    model.detector.proposals = 8
    model.long_term = 24
    model.keep = 24
    # The first layer reads each proposal's colours, the second moves a track to its proposal, and the third refines.
    model.memory_decoder_layers = 3

    loss = model.loss
    loss.drop_rate = 0.02
    loss.false_track_rate = 0.05
    loss.miss_rate = 0.05
    loss.reid_weight = 10.0
    loss.attention_weight = 2.0

    # The first clips are three frames far apart, so most have a frame on each side of an exchange, at little cost.
    # The later ones fill the memory. They have consecutive frames, as no longer interval fits into a scene.
    data = config.data
    data.exchanges = 1.0
    data.min_interval = 8
    data.max_interval = 15

    train = config.train
    train.epochs = 24
    train.decay_epoch = 14
    train.first_clip_length = 3
    train.clip_growth_epochs = 14
    train.clip_growth = 21
    train.max_clip_length = model.long_term
    train.log_every = 200
    train.validate_every = 0
    return config
