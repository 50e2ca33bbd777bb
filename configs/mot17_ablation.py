"""The paper's ablation model (section 4.5): two layers, trained on MOT17 alone, validated on MOT15.

    python -m memot_jax.train --config=configs/mot17_ablation.py \
        --config.data.root=data/MOT17 --config.data.validation_root=data/MOT15

The paper reports HOTA 59.75, MOTA 68.08 and IDF1 73.15.
"""

from ml_collections import ConfigDict

from memot_jax.training.experiment import read_config

# MOT15's training videos that MOT17 holds too, as 09, 10, 06, 05 and 02.
IN_MOT17 = ("ADL-Rundle-6", "ADL-Rundle-8", "ETH-Bahnhof", "ETH-Pedcross2", "Venice-2")


def get_config() -> ConfigDict:
    """MOT17's config, trimmed."""
    config = read_config("mot17")
    model, data = config.model, config.data
    model.detector.encoder_layers = model.detector.decoder_layers = 2
    model.memory_encoder_layers = model.memory_decoder_layers = 2
    model.long_term = config.train.max_clip_length = 24
    data.crowdhuman = ""
    data.validation_root, data.validation_span, data.validation_exclude = "data/MOT15", (0.0, 1.0), IN_MOT17
    return config
