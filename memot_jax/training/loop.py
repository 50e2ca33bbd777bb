"""A training run, from a checked config to checkpoints."""

import math
from pathlib import Path

import jax

from data_pipelines.errors import InputError
from memot_jax.terminal import console
from memot_jax.training import checkpoints
from memot_jax.training.experiment import Experiment
from memot_jax.training.feeds import Feed, open_feed
from memot_jax.training.monitor import Monitor
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Stepper, TrainState
from memot_jax.weights import pretrained
from memot_jax.weights.trained import TrainedModel, write_config

_MOST_SKIPPED = 10  # non-finite steps in a row


def train(experiment: Experiment, folder: Path) -> None:
    """Train into `folder`, going on from its last checkpoint if it has one."""
    model, config = experiment.model, experiment.train
    # Whatever can be refused is tried before the slow work starts, and before anything is written.
    first = checkpoints.resume_step(folder, experiment)
    feed = open_feed(experiment, folder)
    imported, origin = (
        ({}, f"Resuming at step {first}.") if first else pretrained.import_weights(model, experiment.init.weights)
    )

    frames = feed.prepare()
    batch_size = config.clips_per_device * config.accumulation * jax.device_count()
    schedule = Schedule.of(config, frames, batch_size)
    steps = range(first, schedule.steps)
    if not steps:
        console.print(f"{folder} is already trained to step {first}; --config.train.steps=N takes it further.")
        return
    devices = f"{jax.device_count()} {jax.default_backend().upper()} device(s)"
    console.print(f"Training on {frames:,} frames, {batch_size} clip(s) a step, with {devices}.")
    if feed.validates_on_training_frames():
        console.print("The validation frames are trained on too, so their scores will flatter the model.")
    console.print(origin)

    stepper, key = Stepper(model, schedule), jax.random.key(config.seed)
    if first:
        like = jax.eval_shape(lambda: stepper.start(model.init(key)))
        state = checkpoints.restore(folder, first, like, stepper.replicated)
    else:
        state = stepper.start(pretrained.initial_params(model, imported, key))
    write_config(folder, experiment.to_dict())
    _run(experiment, folder, stepper, state, steps, feed, schedule, batch_size)
    console.print(f"Saved in {folder}. Track with: memot track SOURCE --model {folder} --out DIR")


def _run(
    experiment: Experiment,
    folder: Path,
    stepper: Stepper,
    state: TrainState,
    steps: range,
    feed: Feed,
    schedule: Schedule,
    batch_size: int,
) -> None:
    config, skipped = experiment.train, 0

    def current() -> TrainedModel:
        return TrainedModel(experiment.model, jax.device_put(state.params, jax.local_devices()[0]))

    batches = feed.batches(steps, batch_size, schedule, current)
    with checkpoints.Saver(folder) as saver, Monitor(folder, steps, config.log_every) as monitor:
        for step, batch in zip(steps, batches, strict=True):
            state, results = stepper.step(state, batch, step)
            scalars = {name: float(value) for name, value in jax.device_get(results).items()}
            done, last = step + 1, step + 1 == steps.stop
            monitor.stepped(done, scalars | {"clip_length": schedule.clip_length(step)})

            skipped = 0 if math.isfinite(scalars["gradient_norm"]) else skipped + 1
            if skipped == _MOST_SKIPPED:
                raise InputError(
                    f"the gradient was not finite in steps {done - skipped + 1} to {done}; lower the learning rate"
                )
            if skipped:
                console.print(f"step {done}: the gradient is not finite, so the weights stay as they were")

            if last or done % config.save_every == 0:
                saver.save(done, state)
            if config.validate_every and (last or done % config.validate_every == 0):
                monitor.validating()
                if scores := feed.validate(current()):
                    monitor.validated(done, scores)
