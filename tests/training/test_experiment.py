"""The packaged configs, and overrides."""

import jax
import numpy as np
import pytest

from memot_jax.core.errors import InputError
from memot_jax.training.experiment import Experiment, override, read_config
from memot_jax.training.schedule import Schedule


def experiment(name, **overrides):
    config = read_config(name)
    for path, text in overrides.items():
        override(config, path, text)
    return Experiment.of(config)


@pytest.mark.parametrize(
    ("name", "layers", "slots", "frames", "crowdhuman"),
    [
        ("mot16", 4, 300, 22, True),
        ("mot17", 4, 300, 22, True),
        ("mot20", 4, 600, 20, False),
        ("dancetrack", 4, 300, 22, False),
        ("mot17_ablation", 2, 300, 24, False),
    ],
)
def test_configs_have_the_papers_sizes(name, layers, slots, frames, crowdhuman):
    e = experiment(name)
    c = e.model.config
    assert {c.detector.encoder_layers, c.detector.decoder_layers, c.memory_encoder_layers, c.memory_decoder_layers} == {
        layers
    }
    assert jax.eval_shape(e.model.initial_state).states.shape == (slots, frames, 256)
    assert (e.train.max_clip_length, bool(e.data.crowdhuman), c.image_size[0]) == (frames, crowdhuman, 800)


def test_mot17_follows_the_papers_schedule_wherever_it_is_told_to_stop():
    schedule = Schedule.of(experiment("mot17", **{"train.steps": "3"}).train, clips=80, batch_size=8)
    assert [schedule.clip_length(10 * epoch) for epoch in (0, 19, 20, 40, 99, 100, 199)] == [2, 2, 6, 10, 18, 22, 22]
    np.testing.assert_allclose(schedule.learning_rate(np.array([0, 999, 1000, 1999])), [2e-4, 2e-4, 2e-5, 2e-5], 1e-6)
    assert schedule.steps == 3
    assert Schedule.of(experiment("mot17").train, clips=80, batch_size=8).steps == 2000


def test_the_pretrained_parts_learn_slowly_or_not_at_all():
    model = experiment("mot17").model
    params = jax.eval_shape(model.init, jax.random.key(0))
    scales = jax.tree.map_with_path(lambda path, _: model.learning_rate_scale(tuple(k.key for k in path)), params)
    backbone = scales["detector"]["backbone"]
    assert set(jax.tree.leaves([backbone["stem"], backbone["stage0_block2"]])) == {0}
    assert backbone["stage1_block0"]["conv2"] == {"kernel": 0.1, "norm_scale": 0, "norm_shift": 0}
    sampling = scales["memory_decoder"]["layer3"]["sampling"]
    assert (sampling["offsets"]["kernel"], sampling["value"]["kernel"]) == (0.1, 1)
    # ResNet-50 has 25,557,032 parameters, of which its classifier has 2,049,000.
    assert sum(x.size for x in jax.tree.leaves(params["detector"]["backbone"])) == 25_557_032 - 2_049_000


def test_overrides_take_values_as_people_type_them():
    typed = {
        "data.root": "2024",
        "data.flip": "false",
        "data.exclude": "MOT17-05, MOT17-10",
        "data.span": "(0, .5)",
        "model.classes": "['person','car']",
        "model.image_size": "320,576",
        "train.learning_rate": "1e-3",
    }
    e = experiment("mot17", **typed)
    assert (e.data.root, e.data.flip, e.data.exclude, e.data.span) == (
        "2024",
        False,
        ("MOT17-05", "MOT17-10"),
        (0, 0.5),
    )
    assert (e.model.classes, e.model.image_size, e.train.learning_rate) == (("person", "car"), (320, 576), 1e-3)


@pytest.mark.parametrize(
    ("path", "text", "cause"),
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
def test_a_bad_override_is_refused_by_name(path, text, cause):
    with pytest.raises(InputError, match=cause):
        experiment("mot17", **{path: text})
