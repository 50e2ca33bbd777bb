"""The steps of a run, with its saving and validation."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import jax
import numpy as np

from data_pipelines.batching import Batching
from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console
from memot_jax.training import checkpoints, hosts
from memot_jax.training.loaders.base import DataLoader
from memot_jax.training.monitor import Monitor
from memot_jax.training.resuming import Progress
from memot_jax.training.schedule import Schedule
from memot_jax.training.signals import StopRequest
from memot_jax.training.step import Stepper, TrainState
from memot_jax.weights import workdir
from memot_jax.weights.trained import TrainedModel, describe, write_config

_MOST_SKIPPED = 10  # non-finite steps in a row
_KEPT = 2  # checkpoints
_MOST_NAMED = 4  # clips in a message


@dataclasses.dataclass
class Loop:
    """One sitting of a run."""

    folder: Path
    stepper: Stepper
    schedule: Schedule
    feed: DataLoader
    batching: Batching
    progress: Progress
    state: TrainState
    done: int  # steps

    def run(self) -> int:
        """Go on to the last step. Returns the number of the signal that stopped it sooner, or 0."""
        config, steps = self.schedule.config, range(self.done, self.schedule.steps)
        self._saved, self._skipped = self.done, 0
        self._compiled: dict[int, Any] = {}
        with StopRequest() as request, Monitor(self.folder, steps, config.log_every) as monitor:
            if self.progress.owes_validation(self.schedule, self.done):
                self._validate(monitor)
            batches = iter(self.feed.batches(steps, self.batching, self.schedule, self._current))
            for step in steps:
                try:
                    batch = next(batches)
                except Exception:
                    if jax.process_count() > 1:  # the others would not come to save
                        raise
                    self._save()
                    if request.number:  # which reached the loader's workers too
                        return request.number
                    raise
                self._step(batch, monitor)
                stop = int(hosts.gather(request.number).max())
                validating = self.schedule.validates_after(self.done)
                # A signal is not heard during a validation or a compilation, and either can take minutes.
                compiling = self.schedule.clip_length(self.done) != self.schedule.clip_length(step)
                if stop or validating or compiling or self.done == steps.stop or self.done % config.save_every == 0:
                    self._save()
                if stop:
                    return stop
                if validating:
                    self._validate(monitor)
        return 0

    def _step(self, batch: Any, monitor: Monitor) -> None:
        step, batch = self.done, self.stepper.place(batch)
        if (length := self.schedule.clip_length(step)) not in self._compiled:
            self._compiled = {length: self.stepper.step.lower(self.state, batch, step).compile()}
            hosts.wait()  # one may have found it in its cache, and a step's first exchange has a time limit
        self.state, results = self._compiled[length](self.state, batch, step)
        self.done += 1
        results = jax.device_get(results)
        finite, losses = results.pop("finite"), results.pop("clip_losses")
        scalars = {name: float(value) for name, value in results.items()}
        monitor.stepped(self.done, scalars | {"clip_length": self.schedule.clip_length(step)})

        self._skipped = 0 if finite else self._skipped + 1
        if not finite:
            suspects = np.flatnonzero(~np.isfinite(losses) | np.isfinite(losses).all()).tolist()
            names = [self.feed.name(step, step * len(losses) + i, self.schedule) for i in suspects[:_MOST_NAMED]]
            clips = "; ".join(names) + (f"; and {len(suspects) - len(names)} more" if suspects[_MOST_NAMED:] else "")
            if self._skipped == _MOST_SKIPPED:
                raise InputError(
                    f"steps {self.done - self._skipped + 1} to {self.done} were not finite, the last on {clips}. "
                    "Check those labels, or lower the learning rate"
                )
            console.print(f"step {self.done} is not finite, so the weights stay as they were. It was on {clips}")

    def _current(self) -> TrainedModel:
        return TrainedModel(self.stepper.model, jax.tree.map(lambda x: x.addressable_data(0), self.state.params))

    def _save(self) -> None:
        if self._saved < self.done:
            checkpoints.save(self.folder, self.done, vars(self.state), _KEPT)
            self._saved = self.done

    def _validate(self, monitor: Monitor) -> None:
        monitor.validating()
        scores = self.feed.validate(self._current()) if hosts.is_first() else None
        hota = float(hosts.gather(np.float32(scores["HOTA"] if scores else math.nan))[0])
        best = not math.isnan(hota) and (self.progress.best is None or hota > self.progress.best)
        if best:
            if hosts.is_first():
                write_config(self.folder / workdir.BEST, describe(self.stepper.model))
            checkpoints.save(self.folder / workdir.BEST, self.done, {"params": self.state.params}, keep=1)
            self.progress.best = hota
        self.progress.validated = self.done
        if hosts.is_first():
            self.progress.write(self.folder)
        if scores:
            monitor.validated(self.done, scores, best)
