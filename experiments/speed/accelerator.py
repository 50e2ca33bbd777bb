"""Check the kernel on whatever accelerator there is; then time it, XLA, PyTorch, the tracking step and the train step.

    python -m experiments.speed.accelerator

It needs only JAX, Flax and Optax, and ends within eight minutes. Each stage is a process of its own, so that a kernel
that crashes or a compilation that runs long costs only that stage. Without an NVIDIA GPU, the kernel is checked in the
interpreter, and is not timed.
"""

import argparse
import importlib.util
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from experiments.speed import reference, workloads
from experiments.speed.timing import Row, duration, race, ratio

_BUDGET = 470  # seconds
_AGREEMENT = 1e-3
_FRAMES = 2  # in a training clip
_PRECISIONS: Any = ("float32", "bfloat16")

Canvas = tuple[int, int]


def check(canvas: Canvas) -> Iterator[Row]:
    """Each form against float64, and the kernel against XLA at full size."""
    yield Row("Device", jax.devices()[0].device_kind, f"jax {jax.__version__}")
    interpreter = ["interpreter"] if jax.default_backend() == "cpu" else []
    forms: Any = ["xla", "pallas"] if _has_kernel() else ["xla", *interpreter]
    inputs = reference.awkward_inputs(*((2, 203, 8, 32, 4) if _has_kernel() else (1, 19, 2, 32, 1)))
    for form, precision in itertools.product(forms, _PRECISIONS):
        worst, limit = np.max(reference.errors(form, precision, inputs)), reference.TOLERANCES[precision]
        yield Row(f"Error of {form}, {precision}", "output and three gradients", f"{worst:.1e}", f"{limit:.0e}")
        assert worst < limit
    if _has_kernel():
        for a, b in zip(*(workloads.attention(canvas, True, form)() for form in forms), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-4 * np.abs(b).max(), equal_nan=False)


def models(_: Canvas) -> Iterator[Row]:
    """A tracked frame, and a clip's loss and gradient, against the CPU's. One layer of each kind, on a small canvas."""
    if jax.default_backend() == "cpu":
        return
    canvas = 192, 256
    params = workloads.random_params(workloads.memot(canvas, layers=1))

    def outcomes(form: Any, device: Any) -> dict[str, np.ndarray]:
        with jax.default_device(device), jax.default_matmul_precision("highest"):
            return workloads.outcomes(workloads.memot(canvas, form, layers=1), params)

    wanted = outcomes("xla", jax.devices("cpu")[0])
    for form in _forms():
        got = outcomes(form, jax.devices()[0])
        errors = {name: np.linalg.norm(got[name] - x) / np.linalg.norm(x) for name, x in wanted.items()}
        figures = ", ".join(f"{error:.0e}" for error in errors.values())
        yield Row(f"MeMOT with {form}, against the CPU", ", ".join(errors), figures, f"{_AGREEMENT:.0e}")
        assert all(error < _AGREEMENT for error in errors.values())


def attention(canvas: Canvas) -> Iterator[Row]:
    """One encoder layer's."""
    for backward, precision in itertools.product((False, True), _PRECISIONS):
        calls = {form: workloads.attention(canvas, backward, form, precision) for form in _forms()}
        if precision == "float32" and (peers := _peers()):
            calls["PyTorch"] = peers.attention(canvas, backward)
        work, times = f"Attention, forward{' and backward' * backward}, {precision}", _race(calls)
        targets = {"xla": 1.5, "PyTorch": 4} if backward and _has_kernel() else {}
        ours, *others = times
        yield from (ratio(work, times, peer, targets.get(peer), ours) for peer in others)
        yield from [] if others else [Row(work, ours, duration(times[ours]))]


def tracking(canvas: Canvas) -> Iterator[Row]:
    """A whole frame."""
    for form in _forms():
        model = workloads.memot(canvas, form)
        taken = _race({form: workloads.tracking(model, workloads.random_params(model), "bfloat16")})[form]
        target = "100 frames/s" if _has_kernel() else ""
        yield Row("Tracking, bfloat16", f"{form} {duration(taken)}", f"{1 / taken:.3g} frames/s", target)


def training(canvas: Canvas) -> Iterator[Row]:
    """A train step, for each frame of one device's clip."""
    work = "A train step, a frame, bfloat16"
    for form in _forms():
        model = workloads.memot(canvas, form)
        times = _race({form: workloads.training(model, workloads.random_params(model), _FRAMES, "bfloat16")})
        times[form] /= _FRAMES
        yield Row(work, form, duration(times[form]))
        if peers := _peers():
            times |= _race({"PyTorch": peers.training(peers.deformable_detr(), workloads.picture(canvas), True)})
            yield ratio(work, times, "PyTorch", 2, form)


STAGES: dict[str, Callable[[Canvas], Iterator[Row]]] = {
    f.__name__: f for f in (check, models, attention, tracking, training)
}


def _has_kernel() -> bool:
    return "cuda" in jax.devices()[0].client.platform_version.lower()


def _forms() -> list[Any]:
    return ["pallas", "xla"] if _has_kernel() else ["xla"]


def _peers() -> Any:
    """None unless PyTorch is there, and can use the same kind of device."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        return None
    peers = importlib.import_module("experiments.speed.peers")
    return peers if {"gpu": "cuda", "cpu": "cpu"}.get(jax.default_backend()) == peers.DEVICE else None


def _race(calls: dict[str, Any]) -> dict[str, float]:
    return race(calls, *((1, 1) if jax.default_backend() == "cpu" else (3, 5)))


def main() -> int:
    """Print a Markdown table. The exit status is 1 if a stage failed or ran out of time."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", choices=STAGES, help="run only this one, with no time limit")
    parser.add_argument("--size", type=int, nargs=2, default=workloads.CANVAS, metavar=("HEIGHT", "WIDTH"))
    arguments = parser.parse_args()
    if arguments.stage:
        for row in STAGES[arguments.stage]((arguments.size[0], arguments.size[1])):
            print(row, flush=True)
        return 0

    print(Row("Work", "Measured", "Figure", "Target"), Row(*["---"] * 4), sep="\n", flush=True)
    deadline, failed = time.monotonic() + _BUDGET, False
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # to leave PyTorch some memory
    for stage in STAGES:
        command = [sys.executable, "-m", "experiments.speed.accelerator", "--stage", stage, *sys.argv[1:]]
        try:
            subprocess.run(command, env=environment, timeout=deadline - time.monotonic(), check=True)
        except subprocess.SubprocessError as error:
            print(Row(stage, "did not finish", type(error).__name__), flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
