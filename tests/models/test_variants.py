"""The variants of MeMOT that the paper compares in tables 2 to 8."""

import dataclasses

import jax
import numpy as np
import pytest

from experiments.ablations.rows import EXTRA_LOSSES, ROWS
from memot_jax.models.memory import Memory
from memot_jax.models.memot.aggregators import MaxPooling, MeanPooling
from memot_jax.models.memot.network import Network
from memot_jax.models.memot.rollout import roll_out
from memot_jax.training.experiment import Experiment, override, read_config
from tests import tiny


def random_memory(model, seed):
    """Returns a memory of random states, in which every slot was seen in every frame."""
    rng = np.random.default_rng(seed)

    def randomize(leaf):
        return np.float32(rng.normal(size=leaf.shape)) if leaf.dtype == np.float32 else leaf

    memory = jax.tree.map(randomize, model.initial_state())
    return dataclasses.replace(memory, seen=np.ones_like(memory.seen))


@pytest.mark.parametrize(("pooling", "expected"), [(MeanPooling, -3), (MaxPooling, -1)])
def test_pooling_counts_only_the_frames_in_which_a_track_was_seen(pooling, expected):
    memory = dataclasses.replace(
        Memory.empty(2, 3, np.zeros(1, np.float32), None),
        states=np.array([[[-1.0], [0], [-5]], [[0], [0], [0]]]),
        seen=np.array([[True, False, True], [False, False, False]]),
    )
    assert pooling(tiny.CONFIG).apply({}, memory, None).embeddings.tolist() == [[expected], [0]]


@pytest.mark.parametrize(
    ("changes", "reads_dmat", "updates_dmat"),
    [
        ({}, True, True),
        ({"update_dmat": False}, True, False),
        ({"short_query": "token"}, True, True),
        ({"long_query": "latest"}, False, True),
        ({"aggregator": "single"}, False, False),
        ({"aggregator": "long_after_short"}, False, False),
    ],
)
def test_each_variant_reads_its_long_term_window_and_no_further(changes, reads_dmat, updates_dmat):
    model = tiny.model(keep=5, **changes)
    params = tiny.params(model=model)
    memory = random_memory(model, seed=0)
    other_memory = random_memory(model, seed=1)
    apply = jax.jit(Network(model.config).apply, static_argnames="method")

    def encode(**replaced_fields):
        changed_memory = dataclasses.replace(memory, **replaced_fields)
        return jax.device_get(apply({"params": params}, changed_memory, method="encode_memory"))

    encoded = encode()

    def changes_embeddings(**replaced_fields):
        return (encode(**replaced_fields).embeddings != encoded.embeddings).any()

    ages = np.arange(model.config.keep)[:, None]
    oldest_in_window = model.config.long_term - 1
    assert changes_embeddings(states=np.where(ages == oldest_in_window, other_memory.states, memory.states))
    assert not changes_embeddings(states=np.where(ages > oldest_in_window, other_memory.states, memory.states))
    assert changes_embeddings(track_state=other_memory.track_state) == reads_dmat
    assert (encoded.dmat != memory.track_state.dmat).any() == updates_dmat


def test_a_track_is_kept_past_its_window_and_a_single_confidence_has_no_uniqueness_loss():
    model = tiny.model(keep=5, confidence="single", loss=tiny.NO_NOISE)
    params = tiny.params(model=model)
    assert "uniqueness_head" not in params["memory_decoder"]

    clip = tiny.clip([[7], [-1], [-1], [-1], [-1], [7]])
    memory, records = jax.jit(roll_out, static_argnums=0)(model.config, params, clip, jax.random.key(0))
    assert memory.last_id == 1
    assert records.object_ids[:, 0].tolist() == [7] * 6
    assert records.tracking_terms["uniqueness"].max() < 1e-9


@pytest.mark.parametrize(
    ("config_name", "rows"),
    [("exchanges", ROWS["memot"] | EXTRA_LOSSES), ("mot17_ablation", ROWS["memot"]), ("mmtt", ROWS["mmtt"])],
)
def test_every_row_of_the_ablations_is_a_valid_and_different_model(config_name, rows):
    models = set()
    for row in rows.values():
        config = read_config(config_name)
        for setting in row.settings.split():
            name, value = setting.split("=")
            override(config, f"model.{name}", value)
        models.add(Experiment.from_config(config).model)
    assert len(models) == len(rows)
