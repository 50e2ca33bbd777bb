"""The choice between the Pallas kernel and XLA, which is made by trying both on the GPU at hand."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import hashlib
import timeit
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import jax

from memot_jax.ops.deformable import trial

if TYPE_CHECKING:
    from collections.abc import Callable

Choice = Literal["xla", "pallas"]

# The types that the kernel takes, and how far it may differ from XLA, as a fraction of an array's largest value.
TOLERANCES = {"float32": 1e-4, "bfloat16": 1e-2}
_TRIAL_IMAGE_SIZE = (400, 712)  # a quarter of the paper's pixels, which still keeps a whole GPU busy
_TIMED_RUNS = 20


@functools.cache
def choose(attend: Callable[..., jax.Array], precision: str) -> Choice:
    """Returns "pallas" if the kernel runs on this host's GPU, agrees with XLA, and is faster. Otherwise it is "xla".

    A kernel that fails or disagrees gives a warning, and is tried again in the next process. A choice by speed is kept
    beside JAX's compiled programs.

    Args:
        attend: `deformable_attention`.
        precision: the name of the value's type.
    """
    gpu = _find_gpu()
    if gpu is None or precision not in TOLERANCES:
        return "xla"
    try:
        # The caller is in the middle of compiling. JAX keeps that state for each thread, so a new one is free of it.
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(_choose_on, gpu, attend, precision).result()
    except Exception as error:  # Pallas, its compiler and the driver each have their own types of error.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        message = f"deformable attention uses XLA, as the Pallas kernel failed its trial on {gpu.device_kind}: {reason}"
        warnings.warn(message, stacklevel=1)
        return "xla"


def _find_gpu() -> Any:
    """Returns this host's first NVIDIA GPU, or None."""
    try:
        return jax.local_devices(backend="cuda")[0]
    except RuntimeError:
        return None


def _choose_on(gpu: Any, attend: Callable[..., jax.Array], precision: str) -> Choice:
    """Returns the saved choice, or makes one. It raises an error if the kernel fails or disagrees."""
    if jax.process_count() > 1:
        # All hosts must compile the same program, and their timings or their saved choices could differ.
        _checked_calls(gpu, attend, precision)
        return "pallas"

    file = _choice_file(gpu, precision)
    if saved := _read_choice(file):
        return saved
    calls = _checked_calls(gpu, attend, precision)
    fastest = min(calls, key=lambda name: min(timeit.repeat(calls[name], number=1, repeat=_TIMED_RUNS)))
    if file:
        with contextlib.suppress(OSError):
            file.write_text(fastest)
    return fastest


def _checked_calls(gpu: Any, attend: Callable[..., jax.Array], precision: str) -> dict[Choice, Callable[[], Any]]:
    """Returns a call that runs each implementation forward and backward, after checking that the two agree."""
    shapes = trial.encoder_shapes(_TRIAL_IMAGE_SIZE)
    inputs = jax.device_put(trial.encoder_inputs(shapes).at_precision(precision), gpu)

    def call_with(implementation: Choice) -> Callable[[], Any]:
        function = functools.partial(attend, implementation=implementation)
        return lambda: jax.block_until_ready(trial.output_and_gradients(function, shapes, inputs))

    calls: dict[Choice, Callable[[], Any]] = {"xla": call_with("xla"), "pallas": call_with("pallas")}
    error = trial.largest_error(calls["pallas"](), calls["xla"]())
    if not error < TOLERANCES[precision]:
        raise ArithmeticError(f"its results differ from XLA's by {error:.0e} of the largest value")
    return calls


def _choice_file(gpu: Any, precision: str) -> Path | None:
    """Returns the file for the choice with this card, CUDA, JAX and source code, or None if JAX has no cache."""
    folder = jax.config.values["jax_compilation_cache_dir"]
    if not (folder and jax.config.values["jax_enable_compilation_cache"]):
        return None
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    conditions = (gpu.device_kind, gpu.client.platform_version, jax.__version__, sources)
    digest = hashlib.sha256(repr(conditions).encode()).hexdigest()
    return Path(folder, f"deformable-attention-{precision}-{digest}.txt")


def _read_choice(file: Path | None) -> Choice | None:
    """Returns the choice in a file, or None if the file is missing or damaged."""
    choices: dict[bytes, Choice] = {b"xla": "xla", b"pallas": "pallas"}
    try:
        return choices.get(file.read_bytes()) if file else None
    except OSError:
        return None
