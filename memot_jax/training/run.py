"""From a checked config to a run: starting it, resuming it, or only sizing it."""

import dataclasses
import tempfile
from pathlib import Path

import jax

from data_pipelines.batching import Batching
from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console
from memot_jax.training import checkpoints, hosts
from memot_jax.training.experiment import Experiment
from memot_jax.training.loaders.base import DataLoader, open_loader
from memot_jax.training.loop import Loop
from memot_jax.training.resuming import Progress, resume
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Stepper
from memot_jax.weights import pretrained, workdir
from memot_jax.weights.trained import TrainedModel, write_config


def train(experiment: Experiment, folder: Path) -> int:
    """Train into `folder`, from its last checkpoint if it has one. Returns the signal that stopped it early, or 0."""
    model, key = experiment.model, jax.random.key(experiment.train.seed)
    # Whatever can be refused is tried before the slow work starts, and before anything is written.
    first, progress = resume(folder, experiment)
    feed = open_loader(experiment, folder)
    imported, origin = ({}, "") if first else pretrained.import_weights(model, experiment.init.weights)
    schedule, batching = _prepare(experiment, feed, progress)
    stepper = Stepper(model, schedule)
    if first:
        first, state = checkpoints.restore(folder, stepper.shapes(), stepper.replicated)
    else:
        state = stepper.start(jax.device_get(pretrained.initial_params(model, imported, key)))
    if first >= schedule.steps and not progress.owes_validation(schedule, first):
        console.print(f"{folder} is already trained to step {first}; --config.train.steps=N takes it further.")
        return 0

    if feed.validates_on_training_frames():
        console.print("The validation frames are trained on too, so their scores will flatter the model.")
    console.print(origin or f"Resuming at step {first}.")
    if progress.labels not in ("", labels := feed.labels_digest()):
        console.print("The labels have been edited since the last sitting. The run goes on with the new ones.")
    progress.labels, progress.steps_per_epoch = labels, schedule.steps_per_epoch
    hosts.wait()  # until all have read the workdir
    if hosts.is_first():
        write_config(folder, experiment.to_dict())
        progress.write(folder)
    loop = Loop(folder, stepper, schedule, feed, batching, progress, state, first)
    if signal := loop.run():
        console.print(f"Stopped, and saved at step {loop.done}. The same command goes on from there.")
        return signal
    console.print(f"Saved in {folder}. Track with: memot track SOURCE --model {folder} --out DIR")
    if progress.best is not None and (step := workdir.latest_step(folder / workdir.BEST)) != loop.done:
        console.print(f"Step {step} validated best, at HOTA {progress.best:.1f}: --model {folder / workdir.BEST}")
    return 0


def dry_run(experiment: Experiment, folder: Path) -> None:
    """Compile the step for the run's longest clip, and say what memory it needs. The workdir is only read."""
    model, (_, progress) = experiment.model, resume(folder, experiment)
    with tempfile.TemporaryDirectory() as scratch:
        feed = open_loader(experiment, Path(scratch))
        schedule, _ = _prepare(experiment, feed, progress)
        length = schedule.clip_length(schedule.steps - 1)
        short = dataclasses.replace(schedule.config, first_clip_length=length, history_frames=1)

        def untrained() -> TrainedModel:
            return TrainedModel(model, pretrained.initial_params(model, {}, jax.random.key(0)))

        (clip,) = feed.batches(range(1), Batching(1), dataclasses.replace(schedule, config=short), untrained)
    batch = {name: jax.ShapeDtypeStruct((progress.batch_size, *x.shape[1:]), x.dtype) for name, x in clip.items()}
    console.print(f"Compiling the step for clips of {length} frame(s), the longest in {schedule.steps:,} steps.")
    needed = Stepper(model, schedule).memory(batch)
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    summary = f"A step needs {needed / 1e9:.3g} GB on each device" + (f", of {limit / 1e9:.3g} GB" if limit else "")
    if limit and needed > limit:
        raise InputError(f"{summary}. Lower train.clips_per_device and raise train.accumulation, or the image size")
    print(summary + ".")


def _prepare(experiment: Experiment, feed: DataLoader, progress: Progress) -> tuple[Schedule, Batching]:
    with hosts.first_host_first():
        frames = feed.prepare()
    config, size = experiment.train, progress.batch_size
    devices = f"{jax.device_count()} {jax.default_backend().upper()} device(s) on {jax.process_count()} host(s)"
    console.print(f"Training on {frames:,} frames, {size} clip(s) a step, with {devices}.")
    schedule = (
        Schedule(config, progress.steps_per_epoch) if progress.steps_per_epoch else Schedule.of(config, frames, size)
    )
    return schedule, Batching(size, jax.process_count(), jax.process_index())
