"""Tests of the packaged configs, and of overriding their settings."""

import jax
import numpy as np
import pytest

from memot_jax.core.errors import InputError
from memot_jax.training.experiment import Experiment, override, read_config
from memot_jax.training.schedule import Schedule


def load_experiment(config_name, overrides=None):
    config = read_config(config_name)
    for name, text in (overrides or {}).items():
        override(config, name, text)
    return Experiment.from_config(config)


@pytest.mark.parametrize(
    ("name", "layers", "slots", "frames", "uses_crowdhuman"),
    [
        ("mot16", 4, 300, 22, True),
        ("mot17", 4, 300, 22, True),
        ("mot20", 4, 600, 20, False),
        ("dancetrack", 4, 300, 22, False),
        ("mot17_ablation", 2, 300, 24, False),
    ],
)
def test_configs_have_the_papers_sizes(name, layers, slots, frames, uses_crowdhuman):
    experiment = load_experiment(name)
    config = experiment.model.config
    assert config.detector.encoder_layers == config.detector.decoder_layers == layers
    assert config.memory_encoder_layers == config.memory_decoder_layers == layers
    assert config.image_size == (800, 1422)
    assert jax.eval_shape(experiment.model.initial_state).states.shape == (slots, frames, 256)
    assert experiment.train.max_clip_length == frames
    assert bool(experiment.data.crowdhuman) == uses_crowdhuman


@pytest.mark.parametrize(("steps_option", "expected_steps"), [("0", 2000), ("3", 3)])
def test_mot17_follows_the_papers_schedule_wherever_it_is_told_to_stop(steps_option, expected_steps):
    config = load_experiment("mot17", {"train.steps": steps_option}).train
    schedule = Schedule.for_dataset(config, clip_count=80, batch_size=8)
    assert schedule.steps == expected_steps

    lengths_by_epoch = {0: 2, 19: 2, 20: 6, 40: 10, 99: 18, 100: 22, 199: 22}
    assert {epoch: schedule.clip_length(10 * epoch) for epoch in lengths_by_epoch} == lengths_by_epoch
    rates = schedule.learning_rate(np.array([0, 999, 1000, 1999]))
    np.testing.assert_allclose(rates, [2e-4, 2e-4, 2e-5, 2e-5], rtol=1e-6)


def test_the_pretrained_parts_learn_slowly_or_are_frozen():
    model = load_experiment("mot17").model
    params = jax.eval_shape(model.init, jax.random.key(0))

    def learning_rate_scale(path, _):
        return model.learning_rate_scale(tuple(entry.key for entry in path))

    scales = jax.tree.map_with_path(learning_rate_scale, params)
    backbone = scales["detector"]["backbone"]
    assert set(jax.tree.leaves([backbone["stem"], backbone["stage0_block2"]])) == {0}
    assert backbone["stage1_block0"]["conv2"] == {"kernel": 0.1, "norm_scale": 0, "norm_shift": 0}
    sampling = scales["memory_decoder"]["layer3"]["sampling"]
    assert sampling["offsets"]["kernel"] == 0.1
    assert sampling["value"]["kernel"] == 1
    # ResNet-50 has 25,557,032 parameters, of which its classifier has 2,049,000.
    assert sum(array.size for array in jax.tree.leaves(params["detector"]["backbone"])) == 25_557_032 - 2_049_000


def test_overrides_take_values_as_people_type_them():
    overrides = {
        "data.root": "2024",
        "data.flip": "false",
        "data.exclude": "MOT17-05, MOT17-10",
        "data.span": "(0, .5)",
        "model.classes": "['person','car']",
        "model.image_size": "320,576",
        "train.learning_rate": "1e-3",
    }
    experiment = load_experiment("mot17", overrides)
    assert experiment.data.root == "2024"
    assert experiment.data.flip is False
    assert experiment.data.exclude == ("MOT17-05", "MOT17-10")
    assert experiment.data.span == (0, 0.5)
    assert experiment.model.classes == ("person", "car")
    assert experiment.model.config.image_size == (320, 576)
    assert experiment.train.learning_rate == 1e-3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train.step", "3", "did you mean --config.train.steps"),
        ("train.steps", "many", "train.steps must be of type int"),
        ("train.steps", "-1", "0 or more"),
        ("train.log_every", "0", "log_every must be at least 1"),
        ("model.image_size", "800", "takes 2 values"),
        ("model.detector.backbone", "vit", "one of resnet50, small"),
        ("model.detector.dim", "100", "multiple of 32"),
        ("model.short_term", "30", "short_term"),
        ("data.min_crop", "0", "min_crop"),
    ],
)
def test_a_bad_override_is_refused_by_name(name, text, message):
    with pytest.raises(InputError, match=message):
        load_experiment("mot17", {name: text})
