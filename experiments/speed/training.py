"""What training costs besides its step's time: the device's memory, and the loader."""

import collections
import dataclasses
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from data_pipelines.batching import Batching
from data_pipelines.images.config import DataConfig
from data_pipelines.images.datasets import open_data
from experiments.speed import workloads
from experiments.speed.timing import Row, duration, seconds

_CLIPS, _CLIP_FRAMES = 100, 4


def memory(_: Path) -> Iterator[Row]:
    """By XLA's analysis of the compiled step, which is not run."""
    stepper = workloads.stepper(workloads.memot())
    size = {n: stepper.memory(workloads.batch(workloads.CANVAS, n)) / 1e9 for n in (2, 22, 96)}
    measured = f"{size[22]:.1f} GB, {size[2]:.1f} GB"
    yield Row("Memory of a 22-frame clip against a 2-frame one", measured, f"{size[22] / size[2]:.2f}x", "at most 1.5x")
    yield Row("Memory of a 96-frame clip", "", f"{size[96]:.1f} GB", "40 GB")


def loader(root: Path) -> Iterator[Row]:
    """Decoding, augmenting and batching 1080p frames."""
    with tempfile.TemporaryDirectory() as cache:
        config = DataConfig(root=str(root / "MOT17/train/MOT17-09-FRCNN"), span=(0, 0.5), cache=cache)
        for workers, threads in (0, 1), (0, 2), (1, 1), (2, 1):
            data = open_data(dataclasses.replace(config, workers=workers, threads=threads), ("person",), validate=False)
            batches = iter(
                data.clips(workloads.CANVAS).batches(range(2 * _CLIPS), Batching(1), lambda _: _CLIP_FRAMES, 0)
            )
            collections.deque(itertools.islice(batches, _CLIPS // 4), 0)  # until the workers have started
            taken = seconds(lambda batches=batches: collections.deque(itertools.islice(batches, _CLIPS), 0))  # type: ignore[misc]
            batches.close()
            measured = f"{workers} workers, {threads} thread(s)"
            yield Row("The loader, a frame", measured, duration(taken / _CLIPS / _CLIP_FRAMES))
