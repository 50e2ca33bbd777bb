"""The switches of the paper's tables 2 to 8."""

import dataclasses

import jax
import numpy as np
import pytest

from experiments.ablations.rows import ROWS
from memot_jax.models.memory import Memory
from memot_jax.models.memot.aggregators import Max, Mean
from memot_jax.models.memot.network import Network
from memot_jax.models.memot.rollout import roll_out
from memot_jax.training.experiment import Experiment, override, read_config
from tests import tiny


def filled(model, seed=0):
    """A memory in which every slot has been seen in every frame."""
    rng, state = np.random.default_rng(seed), model.initial_state()
    state = jax.tree.map(lambda x: np.float32(rng.normal(size=x.shape)) if x.dtype == np.float32 else x, state)
    return dataclasses.replace(state, seen=np.ones_like(state.seen))


def recall(model, memory):
    return Network(model.config).apply({"params": tiny.params(model=model)}, memory, method="recall")


def test_pooling_counts_only_the_frames_in_which_a_track_was_seen():
    memory = dataclasses.replace(
        Memory.empty(2, 3, np.zeros(1, "f"), None),
        states=np.array([[[-1.0], [0], [-5]], [[0], [0], [0]]]),
        seen=np.array([[True, False, True], [False] * 3]),
    )
    assert Mean(tiny.CONFIG).apply({}, memory, None)[0].tolist() == [[-3], [0]]
    assert Max(tiny.CONFIG).apply({}, memory, None)[0].tolist() == [[-1], [0]]


@pytest.mark.parametrize(
    ("changes", "reads_dmat", "moves_dmat"),
    [
        ({}, True, True),
        ({"update_dmat": False}, True, False),
        ({"short_query": "token"}, True, True),
        ({"long_query": "latest"}, False, True),
        ({"aggregator": "single"}, False, False),
        ({"aggregator": "long_after_short"}, False, False),
    ],
)
def test_each_variant_reads_its_long_term_window_and_no_further(changes, reads_dmat, moves_dmat):
    model = tiny.model(keep=5, **changes)
    memory, other = filled(model), filled(model, 1)
    embedding, dmat = recall(model, memory)

    def differs(**parts):
        return bool((recall(model, dataclasses.replace(memory, **parts))[0] != embedding).any())

    ages = np.arange(5)[:, None]
    assert differs(states=np.where(ages == 2, other.states, memory.states))
    assert not differs(states=np.where(ages > 2, other.states, memory.states))
    assert differs(track_state=other.track_state) == reads_dmat
    assert (dmat != memory.track_state.dmat).any() == moves_dmat


def test_a_track_is_kept_past_its_window_and_one_confidence_has_no_uniqueness_to_learn():
    model = tiny.model(keep=5, confidence="single", loss=tiny.NO_NOISE)
    params, clip = tiny.params(model=model), tiny.clip([[7]] + [[-1]] * 4 + [[7]])
    assert "uniqueness_head" not in params["memory_decoder"]
    memory, records = jax.jit(roll_out, static_argnums=0)(model.config, params, clip, jax.random.key(0))
    assert (memory.last_id, records.objects[:, 0].tolist()) == (1, [7] * 6)
    assert records.tracking["uniqueness"].max() < 1e-9


@pytest.mark.parametrize(("config", "kind"), [("occlusions", "memot"), ("mot17_ablation", "memot"), ("mmtt", "mmtt")])
def test_every_row_of_the_ablations_is_a_valid_model_unlike_the_others(config, kind):
    models = set()
    for row in ROWS[kind].values():
        settings = read_config(config)
        for setting in row.settings.split():
            override(settings, *f"model.{setting}".split("="))
        models.add(Experiment.of(settings).model)
    assert len(models) == len(ROWS[kind])
