"""Reporting a training run through a progress bar, log lines and TensorBoard scalars."""

import contextlib
import time
from collections.abc import Mapping

import numpy as np

from memot_jax.core.buckets import AnyPath
from memot_jax.core.terminal import console, progress_bar
from memot_jax.evaluation.scoring import Scores
from memot_jax.training import hosts
from memot_jax.training.events import EventLog

_VALIDATION_METRICS = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")


class Monitor(contextlib.ExitStack):
    """A context manager that logs the mean of each scalar at regular steps. Only the first host writes.

    Args:
        folder: the workdir. The events go in its tensorboard/ folder.
        steps: the steps that are about to be taken, counted from 0.
        log_every: the number of steps between log lines. The first and the last step are logged too.
    """

    def __init__(self, folder: AnyPath, steps: range, log_every: int) -> None:
        super().__init__()
        self._steps = steps
        self._log_every = log_every
        self._events = None
        if hosts.is_first():
            self._events = self.enter_context(EventLog(folder / "tensorboard"))
            # This makes TensorBoard hide what an interrupted run logged after its last checkpoint.
            self._events.write(steps.start + 1, session_log={"status": "START"})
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

    def upload(self) -> None:
        """Uploads the events so far, if the workdir is in a bucket."""
        if self._events:
            self._events.upload()

    def _flush_window(self, step: int) -> None:
        """Logs the means over the steps since the last log line."""
        latest = self._window[-1]
        means = {name: float(np.mean([scalars[name] for scalars in self._window])) for name in latest}
        means["seconds_per_step"] = (time.monotonic() - self._window_start) / len(self._window)
        self._write_scalars(step, means)
        parts = [f"step {step}/{self._steps.stop}", f"loss {means['loss']:.3f}"]
        if latest["clip_length"] > 1:
            parts.append(f"clip {latest['clip_length']:.0f} frames")
        if positives := means.get("positives/total"):
            parts.append(f"re-appearances {means['positives/reappearances'] / positives:.1%}")
            parts.append(f"old tracks {means['positives/old_tracks'] / positives:.1%}")
        console.print("  ".join([*parts, f"{means['seconds_per_step']:.3g} s/step"]))
        self._window = []
        self._window_start = time.monotonic()

    def _write_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in scalars.items()]
        if self._events:
            self._events.write(step, summary={"value": values})
