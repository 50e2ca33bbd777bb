"""What a run shows of itself: a progress bar, log lines and TensorBoard scalars."""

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

_VALIDATION_SCORES = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")


class Monitor(contextlib.ExitStack):
    """Reports the mean of each scalar every `period` steps."""

    def __init__(self, folder: Path, steps: range, period: int) -> None:
        super().__init__()
        self._steps, self._period = steps, period
        self._writer = None
        if hosts.is_first():
            (folder / "tensorboard").mkdir(exist_ok=True)
            # Not `SummaryWriter`: on a full disk its thread dies, and the run then waits for it for ever.
            writer = EventsWriter(str(folder / "tensorboard" / "events"), f".{time.time_ns()}")
            self._writer = self.enter_context(contextlib.closing(writer))
            # This hides what an interrupted sitting logged after its last checkpoint.
            self._record(steps.start + 1, session_log={"status": "START"})
        self._bar = self.enter_context(progress_bar())
        self._task = self._bar.add_task("compiling", total=steps.stop, completed=steps.start)
        self._window: list[Mapping[str, float]] = []
        self._since = time.monotonic()

    def stepped(self, step: int, scalars: Mapping[str, float]) -> None:
        """Record that `step` updates are done."""
        self._window.append(scalars)
        self._bar.update(self._task, completed=step, description=f"loss {scalars['loss']:7.3f}")
        if step % self._period and step not in (self._steps.start + 1, self._steps.stop):
            return
        means = {name: float(np.mean([past[name] for past in self._window])) for name in scalars}
        means["seconds_per_step"] = (time.monotonic() - self._since) / len(self._window)
        self._write(step, means)
        clip = f"clip {scalars['clip_length']:.0f} frames  " if scalars["clip_length"] > 1 else ""
        console.print(
            f"step {step}/{self._steps.stop}  loss {means['loss']:.3f}  {clip}{means['seconds_per_step']:.3g} s/step"
        )
        self._window, self._since = [], time.monotonic()

    def validating(self) -> None:
        """Say why the bar stands still."""
        self._bar.update(self._task, description="validating")

    def validated(self, step: int, scores: Scores, best: bool) -> None:
        """Record the validation scores."""
        self._write(step, {f"validation/{name}": scores[name] for name in _VALIDATION_SCORES})
        listed = "  ".join(f"{name} {scores[name]:.1f}" for name in _VALIDATION_SCORES)
        console.print(f"step {step}  validation  {listed}" + "  (the best so far)" * best)
        self._since = time.monotonic()

    def _write(self, step: int, scalars: Mapping[str, float]) -> None:
        self._record(step, summary={"value": [{"tag": name, "simple_value": x} for name, x in scalars.items()]})

    def _record(self, step: int, **content: Any) -> None:
        if self._writer:
            self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()
