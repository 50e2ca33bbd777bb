"""Reporting a training run through a progress bar, log lines and TensorBoard scalars."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

from memot_jax.core.terminal import console, progress_bar
from memot_jax.evaluation.scoring import Scores
from memot_jax.training import hosts

_VALIDATION_METRICS = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")


class Monitor(contextlib.ExitStack):
    """A context manager that logs the mean of each scalar at regular steps. Only the first host writes.

    Args:
        folder: the workdir. The events go in its tensorboard/ folder.
        steps: the steps that are about to be taken, counted from 0.
        log_every: the number of steps between log lines. The first and the last step are logged too.
    """

    def __init__(self, folder: Path, steps: range, log_every: int) -> None:
        super().__init__()
        self._steps = steps
        self._log_every = log_every
        self._writer = None
        if hosts.is_first():
            events_folder = folder / "tensorboard"
            events_folder.mkdir(exist_ok=True)
            # `SummaryWriter` is not used, because a full disk kills its thread, and logging then blocks for ever.
            writer = EventsWriter(str(events_folder / "events"), f".{time.time_ns()}")
            self._writer = self.enter_context(contextlib.closing(writer))
            # This makes TensorBoard hide what an interrupted run logged after its last checkpoint.
            self._write_event(steps.start + 1, session_log={"status": "START"})
        self._bar = self.enter_context(progress_bar())
        self._task = self._bar.add_task("compiling", total=steps.stop, completed=steps.start)
        self._window: list[Mapping[str, float]] = []  # the scalars of each step since the last log line
        self._window_start = time.monotonic()

    def log_step(self, step: int, scalars: Mapping[str, float]) -> None:
        """Records the scalars of a step, counted from 1. They must include "loss" and "clip_length"."""
        self._window.append(scalars)
        self._bar.update(self._task, completed=step, description=f"loss {scalars['loss']:7.3f}")
        is_first_or_last = step in (self._steps.start + 1, self._steps.stop)
        if step % self._log_every == 0 or is_first_or_last:
            self._flush_window(step)

    def show_validating(self) -> None:
        """Shows on the progress bar that a validation is running."""
        self._bar.update(self._task, description="validating")

    def log_validation(self, step: int, scores: Scores, is_best: bool) -> None:
        """Records the validation scores that follow a step."""
        self._write_scalars(step, {f"validation/{name}": scores[name] for name in _VALIDATION_METRICS})
        summary = "  ".join(f"{name} {scores[name]:.1f}" for name in _VALIDATION_METRICS)
        remark = "  (the best so far)" if is_best else ""
        console.print(f"step {step}  validation  {summary}{remark}")
        self._window_start = time.monotonic()  # Validation does not count towards the time of a step.

    def _flush_window(self, step: int) -> None:
        """Logs the means over the steps since the last log line."""
        latest = self._window[-1]
        means = {name: float(np.mean([scalars[name] for scalars in self._window])) for name in latest}
        means["seconds_per_step"] = (time.monotonic() - self._window_start) / len(self._window)
        self._write_scalars(step, means)
        clip = f"clip {latest['clip_length']:.0f} frames  " if latest["clip_length"] > 1 else ""
        console.print(
            f"step {step}/{self._steps.stop}  loss {means['loss']:.3f}  {clip}{means['seconds_per_step']:.3g} s/step"
        )
        self._window = []
        self._window_start = time.monotonic()

    def _write_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in scalars.items()]
        self._write_event(step, summary={"value": values})

    def _write_event(self, step: int, **fields: Any) -> None:
        if self._writer:
            self._writer.write_event(Event(wall_time=time.time(), step=step, **fields))
            self._writer.flush()
