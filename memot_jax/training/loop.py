"""The training loop, which steps, saves checkpoints and validates."""

import dataclasses
import math
from collections.abc import Mapping

import jax
import numpy as np

from data_pipelines.batching import Batching
from memot_jax.core.buckets import AnyPath
from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console
from memot_jax.training import checkpoints, hosts
from memot_jax.training.loaders.base import DataLoader
from memot_jax.training.monitor import Monitor
from memot_jax.training.reservation import Reservation
from memot_jax.training.resuming import Progress
from memot_jax.training.schedule import Schedule
from memot_jax.training.signals import StopRequest
from memot_jax.training.step import Trainer, TrainState
from memot_jax.weights import workdir
from memot_jax.weights.trained import TrainedModel, describe, write_config

_MAX_SKIPPED_STEPS = 10  # this many non-finite steps in a row stop the run
_KEPT_CHECKPOINTS = 2  # the latest, and one to fall back on if it is damaged
_MAX_NAMED_CLIPS = 4  # keeps the message about a non-finite step short


@dataclasses.dataclass
class Loop:
    """Trains from a given step to the end of the schedule.

    Attributes:
        folder: the workdir.
        reservation: this run's hold on the workdir.
        trainer: the train step.
        schedule: the run's length, clip lengths and validation steps.
        loader: the source of batches and of validation scores.
        batching: the batch size, and this host's shard of a batch.
        progress: the contents of progress.json, which validation updates.
        state: the current parameters and optimizer state.
        completed_steps: the number of steps that led to `state`.
        keeps_best: whether the parameters that validate best are saved in best/.
    """

    folder: AnyPath
    reservation: Reservation
    trainer: Trainer
    schedule: Schedule
    loader: DataLoader
    batching: Batching
    progress: Progress
    state: TrainState
    completed_steps: int
    keeps_best: bool

    def __post_init__(self) -> None:
        self._last_saved_step = self.completed_steps
        self._skipped_steps = 0  # in a row
        self._compiled_steps: dict[int, jax.stages.Compiled] = {}  # by clip length

    def run(self) -> int:
        """Trains to the last step. Returns the number of the signal that stopped it early, or 0 if it finished."""
        steps = range(self.completed_steps, self.schedule.steps)
        with StopRequest() as stop_request, Monitor(self.folder, steps, self.schedule.config.log_every) as monitor:
            if self.progress.has_pending_validation(self.schedule, self.completed_steps):
                self._validate(monitor)
            batches = iter(self.loader.batches(steps, self.batching, self.schedule, self._current_model))
            for _ in steps:
                try:
                    batch = next(batches)
                except Exception:
                    if jax.process_count() > 1:  # Saving needs every host, and the others have not failed.
                        raise
                    self._save(monitor)
                    if stop_request.signal_number:  # The loader failed because the signal also reached its workers.
                        return stop_request.signal_number
                    raise
                self._step(batch, monitor)

                signal_number = int(hosts.gather(stop_request.signal_number).max())
                if signal_number or self._is_save_due():
                    self._save(monitor)
                if signal_number:
                    return signal_number
                if self.schedule.validates_after(self.completed_steps):
                    self._validate(monitor)
        return 0

    def _step(self, local_batch: Mapping[str, np.ndarray], monitor: Monitor) -> None:
        """Takes one step on this host's shard of a batch, and logs it."""
        step = self.completed_steps
        clip_length = self.schedule.clip_length(step)
        batch = self.trainer.global_batch(local_batch)
        seed = self.schedule.config.seed
        if clip_length not in self._compiled_steps:
            self._compiled_steps.clear()  # Clips only grow, so the step for shorter ones is not needed again.
            self._compiled_steps[clip_length] = self.trainer.step.lower(self.state, batch, step, seed).compile()
            # A host with the program in its cache is ready far sooner, and the step's collectives would time out.
            hosts.barrier()
        self.state, metrics = self._compiled_steps[clip_length](self.state, batch, step, seed)
        self.completed_steps += 1

        metrics = jax.device_get(metrics)
        is_finite = metrics.pop("finite")
        clip_losses = metrics.pop("clip_losses")
        scalars = {name: float(value) for name, value in metrics.items()}
        monitor.log_step(self.completed_steps, scalars | {"clip_length": clip_length})
        if is_finite:
            self._skipped_steps = 0
        else:
            self._report_skipped_step(step, clip_losses)

    def _report_skipped_step(self, step: int, clip_losses: np.ndarray) -> None:
        """Names the clips of a non-finite step, and raises `InputError` after too many such steps in a row."""
        self._skipped_steps += 1
        clips = self._describe_suspect_clips(step, clip_losses)
        if self._skipped_steps == _MAX_SKIPPED_STEPS:
            first_skipped = self.completed_steps - self._skipped_steps + 1
            raise InputError(
                f"steps {first_skipped} to {self.completed_steps} were not finite, the last on {clips}. "
                "Check those labels, or lower the learning rate"
            )
        console.print(f"step {self.completed_steps} is not finite, so the weights are unchanged. It was on {clips}")

    def _describe_suspect_clips(self, step: int, clip_losses: np.ndarray) -> str:
        """Names the clips whose loss is not finite. If only the gradient is not, any of them could be the cause."""
        batch_size = len(clip_losses)
        suspects = np.flatnonzero(~np.isfinite(clip_losses)).tolist() or list(range(batch_size))
        names = [
            self.loader.example_name(step, step * batch_size + index, self.schedule)
            for index in suspects[:_MAX_NAMED_CLIPS]
        ]
        if len(suspects) > _MAX_NAMED_CLIPS:
            names.append(f"and {len(suspects) - _MAX_NAMED_CLIPS} more")
        return "; ".join(names)

    def _current_model(self) -> TrainedModel:
        """Returns the model with the current parameters, on one of this host's devices."""
        local_params = jax.tree.map(lambda array: array.addressable_data(0), self.state.params)
        return TrainedModel(self.trainer.model, local_params)

    def _is_save_due(self) -> bool:
        """Returns whether a checkpoint should follow the step that has just been taken."""
        step = self.completed_steps
        is_scheduled = step % self.schedule.config.save_every == 0 or step == self.schedule.steps
        # Validating and compiling can take minutes, during which a stop request is not acted on.
        will_validate = self.schedule.validates_after(step)
        will_compile = self.schedule.clip_length(step) != self.schedule.clip_length(step - 1)
        return is_scheduled or will_validate or will_compile

    def _save(self, monitor: Monitor) -> None:
        if self._last_saved_step < self.completed_steps:
            self.reservation.check()
            monitor.upload()  # A run that resumes from this checkpoint does not log the steps before it again.
            checkpoints.save(self.folder, self.completed_steps, vars(self.state), keep=_KEPT_CHECKPOINTS)
            self._last_saved_step = self.completed_steps

    def _validate(self, monitor: Monitor) -> None:
        """Scores the current model on the first host, and saves it in best/ if its HOTA is the highest so far."""
        monitor.show_validating()
        scores = self.loader.validate(self._current_model()) if hosts.is_first() else None
        local_hota = np.float32(scores["HOTA"] if scores else math.nan)
        hota = float(hosts.gather(local_hota)[0])
        is_highest = not math.isnan(hota) and (self.progress.best is None or hota > self.progress.best)
        is_best = self.keeps_best and is_highest
        self.reservation.check()
        if is_best:
            self._save_best()
            self.progress.best = hota
        self.progress.validated = self.completed_steps
        if hosts.is_first():
            self.progress.write(self.folder)
        if scores:
            monitor.log_validation(self.completed_steps, scores, is_best)
            monitor.upload()

    def _save_best(self) -> None:
        best_folder = self.folder / workdir.BEST
        if hosts.is_first():
            write_config(best_folder, describe(self.trainer.model))
        checkpoints.save(best_folder, self.completed_steps, {"params": self.state.params}, keep=1)
