"""Checks and times deformable attention, the tracking step and the train step on whatever accelerator there is.

    python -m experiments.speed.accelerator

It needs only JAX, Flax and Optax, also times PyTorch if that is installed, and ends within eight minutes. Each stage
runs in its own process, so that a kernel that crashes or a long compilation costs only that stage. Without an NVIDIA
GPU, the Pallas kernel is checked in the interpreter, and is not timed.
"""

import argparse
import importlib.util
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import jax
import numpy as np

from experiments.speed import reference, workloads
from experiments.speed.timing import Row, format_duration, print_header, speedup_row, time_interleaved, time_once
from experiments.speed.workloads import CLIP_FRAMES, Canvas
from memot_jax.ops.deformable import Implementation, choice, deformable_attention
from memot_jax.ops.deformable.trial import largest_error
from memot_jax.ops.products import Precision

_TIME_LIMIT = 470  # seconds, for all stages together
# The relative L2 errors that are allowed against the CPU, for each of JAX's matmul precisions. By default, a float32
# product keeps about three digits on a GPU. That can change some of the matches, and so the gradient.
_MODEL_TOLERANCES = {
    "highest": {"boxes": 1e-3, "scores": 1e-3, "loss": 1e-3, "gradient": 1e-3},
    "default": {"boxes": 2e-2, "scores": 2e-2, "loss": 2e-2, "gradient": 2e-1},
}
_TRAIN_STEPS = 300
_SMALL_CANVAS = (192, 256)
_PRECISIONS: tuple[Precision, ...] = ("float32", "bfloat16")


def check(canvas: Canvas) -> Iterator[Row]:
    """Checks each implementation of deformable attention against float64, and the kernel against XLA at full size."""
    yield Row("Device", jax.devices()[0].device_kind, f"jax {jax.__version__}")
    implementations: list[Implementation] = ["xla"]
    if _has_kernel():
        implementations.append("pallas")
        inputs = reference.edge_case_inputs(batch=2, queries=203, heads=8, depth=32, points=4)
    else:
        if jax.default_backend() == "cpu":
            implementations.append("interpreter")
        inputs = reference.edge_case_inputs(batch=1, queries=19, heads=2, depth=32, points=1)

    for implementation, precision in itertools.product(implementations, _PRECISIONS):
        error = reference.error(implementation, precision, inputs)
        tolerance = reference.TOLERANCES[precision]
        measured = f"output and three gradients, tolerance {tolerance:.0e}"
        yield Row(f"Error of {implementation}, {precision}", measured, f"{error:.1e}")
        assert error < tolerance

    if _has_kernel():
        for precision in _PRECISIONS:
            xla_outputs = workloads.attention(canvas, True, "xla", precision)()
            kernel_outputs = workloads.attention(canvas, True, "pallas", precision)()
            error = largest_error(kernel_outputs, xla_outputs)
            tolerance = choice.TOLERANCES[precision]
            yield Row(f"The kernel against XLA, {precision}", f"full size, tolerance {tolerance:.0e}", f"{error:.1e}")
            assert error < tolerance
            yield Row(
                f"The choice of auto, {precision}", "its own trial", choice.choose(deformable_attention, precision)
            )


def models(_: Canvas) -> Iterator[Row]:
    """Checks a small MeMOT's predictions, loss and gradient against the CPU's. On a CPU it does nothing."""
    if jax.default_backend() == "cpu":
        return
    params = workloads.random_params(workloads.memot(_SMALL_CANVAS, layers=1))

    def outputs_on(device: Any, implementation: Implementation, precision: str) -> dict[str, np.ndarray]:
        with jax.default_device(device), jax.default_matmul_precision(precision):
            return workloads.comparable_outputs(workloads.memot(_SMALL_CANVAS, implementation, layers=1), params)

    cases: list[tuple[Implementation, str]] = [(name, "highest") for name in _timed_implementations()]
    cases.append(("auto", "default"))
    with ThreadPoolExecutor() as threads:  # Nearly all of the time goes into compiling.
        on_cpu = threads.submit(outputs_on, jax.devices("cpu")[0], "xla", "highest")
        on_accelerator = {case: threads.submit(outputs_on, jax.devices()[0], *case) for case in cases}

    expected = on_cpu.result()
    for (implementation, precision), outputs in on_accelerator.items():
        actual = outputs.result()
        tolerances = _MODEL_TOLERANCES[precision]
        errors = {
            name: np.linalg.norm(actual[name] - value) / np.linalg.norm(value) for name, value in expected.items()
        }
        measured = ", ".join(f"{name} within {tolerances[name]:.0e}" for name in errors)
        result = ", ".join(f"{error:.0e}" for error in errors.values())
        yield Row(f"MeMOT with {implementation} at {precision} precision, against the CPU", measured, result)
        assert all(error < tolerances[name] for name, error in errors.items())


def attention(canvas: Canvas) -> Iterator[Row]:
    """Times the deformable attention of one encoder layer."""
    for backward, precision in itertools.product((False, True), _PRECISIONS):
        calls: dict[str, Callable[[], Any]] = {
            implementation: workloads.attention(canvas, backward, implementation, precision)
            for implementation in _timed_implementations()
        }
        if precision == "float32" and (pytorch := _import_pytorch()):
            calls["PyTorch"] = pytorch.attention(canvas, backward)
        work = f"Attention, {'forward and backward' if backward else 'forward'}, {precision}"
        times = _time(calls)
        ours, *baselines = times
        for baseline in baselines:
            yield speedup_row(work, times, baseline, ours)
        if not baselines:
            yield Row(work, ours, format_duration(times[ours]))


def tracking(canvas: Canvas) -> Iterator[Row]:
    """Times the tracking of one frame."""
    for implementation in _timed_implementations():
        model = workloads.memot(canvas, implementation)
        call = workloads.tracking_step(model, workloads.random_params(model), "bfloat16")
        seconds = _time({implementation: call})[implementation]
        yield Row("Tracking, bfloat16", f"{implementation} {format_duration(seconds)}", f"{1 / seconds:.3g} frames/s")


def training(canvas: Canvas) -> Iterator[Row]:
    """Trains on one clip, checks that the loss falls, and times a step, per frame of one device's clip."""
    model = workloads.memot(canvas)
    step = workloads.train_step(model, workloads.random_params(model), "bfloat16")
    losses: list[float] = []

    def step_and_record() -> None:
        losses.append(step())

    yield Row("The first train step", "with its compilation", format_duration(time_once(step_and_record)))
    num_steps = 1 if jax.default_backend() == "cpu" else _TRAIN_STEPS - 1
    times = {"ours": statistics.median(time_once(step_and_record) for _ in range(num_steps)) / CLIP_FRAMES}
    work = "A train step, a frame, bfloat16"
    yield Row(work, f"median of {num_steps}", format_duration(times["ours"]))
    yield Row("The loss on one clip", f"steps 1 and {len(losses)}", f"{losses[0]:.3g}, {losses[-1]:.3g}")
    assert losses[-1] < losses[0]

    if pytorch := _import_pytorch():
        image = workloads.random_image(canvas)
        times |= _time({"PyTorch": pytorch.train_step(pytorch.deformable_detr(), image, bfloat16=True)})
        yield speedup_row(work, times, "PyTorch")


STAGES: dict[str, Callable[[Canvas], Iterator[Row]]] = {
    "check": check,
    "models": models,
    "attention": attention,
    "tracking": tracking,
    "training": training,
}


def _has_kernel() -> bool:
    """Returns whether the Pallas kernel can run, which takes an NVIDIA GPU."""
    return "cuda" in jax.devices()[0].client.platform_version.lower()


def _timed_implementations() -> list[Implementation]:
    return ["pallas", "xla"] if _has_kernel() else ["xla"]


def _import_pytorch() -> ModuleType | None:
    """Returns the PyTorch baselines, or None unless PyTorch is installed and runs on the same type of device as JAX."""
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("transformers")):
        return None
    pytorch = importlib.import_module("experiments.speed.pytorch")
    jax_device = {"gpu": "cuda", "cpu": "cpu"}.get(jax.default_backend())
    return pytorch if jax_device == pytorch.DEVICE else None


def _time(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """Returns each call's median seconds. A CPU is too slow to repeat them within the time limit."""
    if jax.default_backend() == "cpu":
        return time_interleaved(calls, rounds=1)
    return time_interleaved(calls, rounds=3, repeats=5)


def _run_all_stages() -> bool:
    """Runs each stage in a new process, and returns whether all of them finished."""
    print_header()
    deadline = time.monotonic() + _TIME_LIMIT
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # leaves PyTorch some memory
    all_finished = True
    for stage in STAGES:
        command = [sys.executable, "-m", "experiments.speed.accelerator", "--stage", stage, *sys.argv[1:]]
        try:
            subprocess.run(command, env=environment, timeout=deadline - time.monotonic(), check=True)
        except subprocess.SubprocessError as error:
            print(Row(stage, "did not finish", type(error).__name__), flush=True)
            all_finished = False
    return all_finished


def main() -> int:
    """Prints a Markdown table. Returns the exit status, which is 1 if a stage failed or ran out of time."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", choices=STAGES, help="run only this stage, with no time limit")
    parser.add_argument("--size", type=int, nargs=2, default=workloads.CANVAS, metavar=("HEIGHT", "WIDTH"))
    arguments = parser.parse_args()
    if not arguments.stage:
        return 0 if _run_all_stages() else 1
    height, width = arguments.size
    for row in STAGES[arguments.stage]((height, width)):
        print(row, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
