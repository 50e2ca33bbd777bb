"""The choice between the kernel and XLA. The CPU stands in for a GPU, and small functions for the implementations."""

import collections
import functools
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, PartitionSpec

from experiments.speed import reference
from memot_jax.ops import deformable_attention
from memot_jax.ops.deformable import choice, trial

pytestmark = pytest.mark.filterwarnings("error:deformable attention")


class FakeAttention:
    """Has the arguments of `deformable_attention`. One implementation is slow, and the kernel may have a fault."""

    def __init__(self, slow="xla", fault=None):
        self.slow = slow
        self.fault = fault
        self.traces = collections.Counter()

    def __call__(self, value, shapes, locations, weights, *, implementation):
        self.traces[implementation] += 1
        if implementation == self.slow:
            jax.debug.callback(lambda: time.sleep(0.005))
        if implementation == "pallas" and self.fault:
            weights = self.fault(weights)
        scale = (locations.sum(axis=-1) * weights).sum(axis=(3, 4))
        return jax.lax.collapse(value * scale[..., None], 2).astype(value.dtype)


@pytest.fixture
def cache_folder(monkeypatch, tmp_path):
    """Makes the CPU pass for a GPU, and returns the empty folder in which choices are saved."""
    monkeypatch.setattr(choice, "_find_gpu", lambda: jax.devices("cpu")[0])
    monkeypatch.setattr(choice, "_TRIAL_IMAGE_SIZE", (16, 24))
    real_file = choice._choice_file
    monkeypatch.setattr(choice, "_choice_file", lambda *conditions: tmp_path / real_file(*conditions).name)
    return tmp_path


@pytest.mark.parametrize(("slow", "fast"), [("xla", "pallas"), ("pallas", "xla")])
def test_the_faster_implementation_is_chosen_once_and_remembered_by_the_next_process(cache_folder, slow, fast):
    attend = FakeAttention(slow)
    assert choice.choose(attend, "float32") == choice.choose(attend, "float32") == fast
    assert attend.traces == {"xla": 1, "pallas": 1}

    in_next_process = FakeAttention(slow=fast)
    assert choice.choose(in_next_process, "float32") == fast
    assert not in_next_process.traces
    assert choice.choose(in_next_process, "bfloat16") == slow


def test_a_choice_is_made_again_for_another_jax_and_if_its_file_is_damaged(cache_folder, monkeypatch):
    assert choice.choose(FakeAttention(slow="xla"), "float32") == "pallas"
    (file,) = cache_folder.iterdir()
    file.write_bytes(b"\xff")
    assert choice.choose(FakeAttention(slow="pallas"), "float32") == "xla"
    monkeypatch.setattr(jax, "__version__", "99.0")
    assert choice.choose(FakeAttention(slow="xla"), "float32") == "pallas"


def test_a_cache_that_cannot_be_written_does_not_change_the_choice(cache_folder):
    cache_folder.rmdir()
    assert choice.choose(FakeAttention(), "float32") == "pallas"


def refuse_to_compile(_):
    raise NotImplementedError("this card is too old\nand here is a page of details")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        pytest.param(refuse_to_compile, "this card is too old$", id="an error"),
        pytest.param(lambda weights: 1.001 * weights, "differ from XLA's by 1e-03", id="a wrong output"),
        pytest.param(jax.lax.stop_gradient, r"differ from XLA's by 1e\+00", id="a wrong gradient"),
        pytest.param(lambda weights: weights.at[0, 0].set(jnp.nan), "differ from XLA's by nan", id="a NaN"),
    ],
)
def test_a_faster_kernel_with_a_fault_gives_way_to_xla_with_a_warning(cache_folder, fault, reason):
    with pytest.warns(UserWarning, match=reason):
        assert choice.choose(FakeAttention(fault=fault), "float32") == "xla"
    assert not list(cache_folder.iterdir())


def test_several_hosts_choose_by_agreement_alone(cache_folder, monkeypatch):
    assert choice.choose(FakeAttention(slow="pallas"), "float32") == "xla"
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    assert choice.choose(FakeAttention(slow="pallas"), "float32") == "pallas"
    with pytest.warns(UserWarning, match="too old"):
        assert choice.choose(FakeAttention(fault=refuse_to_compile), "float32") == "xla"


def test_a_type_that_the_kernel_does_not_take_gets_xla_without_a_trial(cache_folder):
    attend = FakeAttention()
    assert choice.choose(attend, "float16") == "xla"
    assert not attend.traces


def trace_gradients():
    """Traces the default implementation as the train step does: under `shard_map`, `vmap` and `checkpoint`."""
    jax.clear_caches()
    mesh = jax.make_mesh((1,), ("clips",), (AxisType.Auto,))
    by_clip = PartitionSpec("clips")
    attend = jax.checkpoint(deformable_attention, static_argnums=1)
    gradients = jax.vmap(functools.partial(trial.output_and_gradients, attend, reference.SHAPES))
    step = jax.jit(jax.shard_map(gradients, mesh=mesh, in_specs=by_clip, out_specs=by_clip, check_vma=False))
    inputs = jax.tree.map(lambda array: np.stack([array, array]), reference.edge_case_inputs(1, 5, 1, 4, 1))
    return step, inputs


@pytest.mark.parametrize(("slow", "has_kernel"), [("xla", True), ("pallas", False)])
def test_only_compiling_for_cuda_runs_the_trial_and_takes_its_choice(cache_folder, monkeypatch, slow, has_kernel):
    attend = FakeAttention(slow)
    real_choose = choice.choose
    monkeypatch.setattr(choice, "choose", lambda _, precision: real_choose(attend, precision))
    step, inputs = trace_gradients()

    step.lower(inputs)
    exported = jax.export.export(step, platforms=("cpu", "cuda"))(inputs)
    assert "mosaic_gpu" not in exported.mlir_module()
    assert not attend.traces

    program = step.trace(inputs).lower(lowering_platforms=("cuda",)).as_text()
    assert ("mosaic_gpu" in program) == has_kernel
    assert attend.traces == {"xla": 1, "pallas": 1}
