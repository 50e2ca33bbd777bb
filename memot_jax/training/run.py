"""Starting or resuming a training run, and the dry run that measures its memory."""

import dataclasses
import tempfile
from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np

from data_pipelines.batching import Batching
from memot_jax.core.buckets import AnyPath, scratch_for
from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console
from memot_jax.models.protocol import Model
from memot_jax.training import checkpoints, hosts
from memot_jax.training.experiment import Experiment
from memot_jax.training.loaders.base import DataLoader, open_loader
from memot_jax.training.loop import Loop
from memot_jax.training.reservation import Reservation
from memot_jax.training.resuming import Progress, check_workdir
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Trainer
from memot_jax.weights import pretrained, workdir
from memot_jax.weights.trained import TrainedModel, write_config


def train(experiment: Experiment, folder: AnyPath) -> int:
    """Trains in a workdir, from its latest checkpoint if it has one. Every host must call this.

    Returns:
        The number of the signal that stopped the run early, or 0 if it finished.

    Raises:
        InputError: another run is using the workdir, or the workdir, the data or the initial weights are unusable.
    """
    with Reservation(folder) as reservation, scratch_for(folder) as scratch:
        loop = _set_up_loop(experiment, folder, reservation, scratch)
        if loop is None:
            return 0
        if signal_number := loop.run():
            console.print(f"Stopped, and saved at step {loop.completed_steps}. Run the same command to resume.")
            return signal_number

        console.print(f"Saved in {folder}. Track with: memot track SOURCE --model {folder} --out DIR")
        best_folder = folder / workdir.BEST
        best_step = workdir.latest_step(best_folder)
        if loop.progress.best is not None and best_step != loop.completed_steps:
            console.print(f"Step {best_step} validated best, at HOTA {loop.progress.best:.1f}: --model {best_folder}")
        return 0


def dry_run(experiment: Experiment, folder: AnyPath) -> None:
    """Compiles the step for the run's longest clip, and prints the memory that it needs. The workdir is only read.

    Raises:
        InputError: the step needs more memory than the device has.
    """
    _, progress = check_workdir(folder, experiment)
    with tempfile.TemporaryDirectory() as scratch:
        loader = open_loader(experiment, Path(scratch))
        schedule = _prepare_data(experiment, loader, progress)
        clip_length = schedule.clip_length(schedule.steps - 1)
        sample = _sample_clip(experiment.model, loader, schedule, clip_length)
    batch_shapes = {
        name: jax.ShapeDtypeStruct((progress.batch_size, *array.shape[1:]), array.dtype)
        for name, array in sample.items()
    }

    console.print(f"Compiling the step for clips of {clip_length} frame(s), the longest in {schedule.steps:,} steps.")
    needed_bytes = Trainer(experiment.model, schedule).memory_bytes(batch_shapes)
    memory_stats = jax.local_devices()[0].memory_stats() or {}
    limit_bytes = memory_stats.get("bytes_limit")
    summary = f"A step needs {needed_bytes / 1e9:.3g} GB on each device"
    if limit_bytes:
        summary += f", of {limit_bytes / 1e9:.3g} GB"
        if needed_bytes > limit_bytes:
            advice = "Lower train.clips_per_device and raise train.accumulation, or lower the image size"
            raise InputError(f"{summary}. {advice}")
    print(f"{summary}.")


def _set_up_loop(experiment: Experiment, folder: AnyPath, reservation: Reservation, scratch: Path) -> Loop | None:
    """Prepares the data and the state, and writes the workdir's config. Returns None if the run has finished."""
    model = experiment.model
    # Everything that can be refused is checked before the slow work starts, and before anything is written.
    checked_step, progress = check_workdir(folder, experiment)
    loader = open_loader(experiment, folder, scratch)
    if checked_step == 0:
        imported_params, start_message = pretrained.import_weights(model, experiment.init.weights)

    schedule = _prepare_data(experiment, loader, progress)
    trainer = Trainer(model, schedule)
    if checked_step == 0:
        start_step = 0
        params = pretrained.initial_params(model, imported_params, jax.random.key(experiment.train.seed))
        state = trainer.init_state(jax.device_get(params))
    else:
        # A finished run is restored too: if its last checkpoint is damaged, the steps since the one before are redone.
        start_step, state = checkpoints.restore(folder, trainer.state_shapes(), trainer.replicated)
        start_message = f"Resuming at step {start_step}."
    if start_step >= schedule.steps and not progress.has_pending_validation(schedule, start_step):
        console.print(f"{folder} is already trained to step {start_step}; --config.train.steps=N takes it further.")
        return None

    keeps_best = not loader.validates_on_training_frames()
    if not keeps_best:
        console.print("The validation frames are also trained on, so their scores will be too high: no best/ is kept.")
        progress.best = None  # An earlier release may have kept one.
    console.print(start_message)
    labels_digest = loader.labels_digest()
    if progress.labels and progress.labels != labels_digest:
        console.print("The labels have been edited since this run stopped. Training continues with the new ones.")
    progress.labels = labels_digest
    progress.steps_per_epoch = schedule.steps_per_epoch

    hosts.barrier()  # Every host must have read the workdir before the first one writes to it.
    reservation.take_over(checked_step)
    if hosts.is_first():
        write_config(folder, experiment.to_dict())
        progress.write(folder)
    batching = Batching(progress.batch_size, jax.process_count(), jax.process_index())
    return Loop(folder, reservation, trainer, schedule, loader, batching, progress, state, start_step, keeps_best)


def _prepare_data(experiment: Experiment, loader: DataLoader, progress: Progress) -> Schedule:
    """Fills the loader's cache, and returns the run's schedule, which depends on the amount of data."""
    with hosts.first_host_first():
        frame_count = loader.prepare()
    devices = f"{jax.device_count()} {jax.default_backend().upper()} device(s) on {jax.process_count()} host(s)"
    console.print(f"Training on {frame_count:,} frames, {progress.batch_size} clip(s) a step, with {devices}.")
    if progress.steps_per_epoch:
        return Schedule(experiment.train, progress.steps_per_epoch)
    return Schedule.for_dataset(experiment.train, frame_count, progress.batch_size)


def _sample_clip(model: Model, loader: DataLoader, schedule: Schedule, clip_length: int) -> Mapping[str, np.ndarray]:
    """Returns a batch of one clip of the given length, with the least rollout that the loader can make it from."""

    def untrained_model() -> TrainedModel:
        return TrainedModel(model, pretrained.initial_params(model, {}, jax.random.key(0)))

    config = dataclasses.replace(schedule.config, first_clip_length=clip_length, history_frames=1)
    (batch,) = loader.batches(range(1), Batching(1), Schedule(config, schedule.steps_per_epoch), untrained_model)
    return batch
