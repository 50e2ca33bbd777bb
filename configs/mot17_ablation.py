"""The MeMOT paper's ablation model (section 4.5), which has two layers, trains on MOT17 and validates on MOT15.

    python -m memot_jax.train --config=configs/mot17_ablation.py \
        --config.data.root=data/MOT17 --config.data.validation_root=data/MOT15

Cost: the paper trains for 200 epochs on eight A100s.
Score: the paper reports HOTA 59.75, MOTA 68.08 and IDF1 73.15. That has not been reproduced with this code.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config

# These MOT15 training videos are also in MOT17, as 09, 10, 06, 05 and 02, so they are not validated on.
MOT15_VIDEOS_IN_MOT17 = ("ADL-Rundle-6", "ADL-Rundle-8", "ETH-Bahnhof", "ETH-Pedcross2", "Venice-2")


def get_config() -> ConfigDict:
    """Returns MOT17's config, with half the layers, a memory of 24 frames, and no CrowdHuman."""
    config = read_config("mot17")

    model = config.model
    model.detector.encoder_layers = 2
    model.detector.decoder_layers = 2
    model.memory_encoder_layers = 2
    model.memory_decoder_layers = 2
    model.long_term = 24

    data = config.data
    data.crowdhuman = ""
    data.validation_root = "data/MOT15"
    data.validation_span = (0.0, 1.0)
    data.validation_exclude = MOT15_VIDEOS_IN_MOT17

    config.train.max_clip_length = model.long_term
    return config
