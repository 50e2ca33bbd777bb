"""Benchmarks of what training costs apart from the step's time: device memory, and the data loader."""

import dataclasses
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from data_pipelines.batching import Batching
from data_pipelines.images.config import DataConfig
from data_pipelines.images.datasets import open_data
from experiments.speed import workloads
from experiments.speed.timing import Row, format_duration

_WARMUP_CLIPS = 25  # until the workers have started
_TIMED_CLIPS = 100
_QUEUED_CLIPS = 200  # more than are read, so that the loader keeps prefetching to the end
_CLIP_FRAMES = 4


def memory(_: Path) -> Iterator[Row]:
    """Reports the train step's memory at three clip lengths, from XLA's analysis. The step is compiled, not run."""
    trainer = workloads.make_trainer(workloads.memot())
    gigabytes = {
        frames: trainer.memory_bytes(workloads.batch(workloads.CANVAS, frames)) / 1e9 for frames in (2, 22, 96)
    }
    measured = f"{gigabytes[22]:.1f} GB, {gigabytes[2]:.1f} GB"
    yield Row("Memory of a 22-frame clip against a 2-frame one", measured, f"{gigabytes[22] / gigabytes[2]:.2f}x")
    yield Row("Memory of a 96-frame clip", "", f"{gigabytes[96]:.1f} GB")


def loader(root: Path) -> Iterator[Row]:
    """Times decoding, augmenting and batching 1080p frames, with several numbers of workers and threads."""
    with tempfile.TemporaryDirectory() as cache:
        config = DataConfig(root=str(root / "MOT17/train/MOT17-09-FRCNN"), span=(0, 0.5), cache=cache)
        for workers, threads in (0, 1), (0, 2), (1, 1), (2, 1):
            seconds = _seconds_per_frame(dataclasses.replace(config, workers=workers, threads=threads))
            yield Row("The data loader, a frame", f"{workers} workers, {threads} thread(s)", format_duration(seconds))


def _seconds_per_frame(config: DataConfig) -> float:
    clips = open_data(config, ("person",), validate=False).clips(workloads.CANVAS)
    batches = iter(clips.batches(range(_QUEUED_CLIPS), Batching(1), lambda _: _CLIP_FRAMES, seed=0))
    for _ in range(_WARMUP_CLIPS):
        next(batches)
    start = time.perf_counter()
    for _ in range(_TIMED_CLIPS):
        next(batches)
    seconds = time.perf_counter() - start
    batches.close()
    return seconds / (_TIMED_CLIPS * _CLIP_FRAMES)
