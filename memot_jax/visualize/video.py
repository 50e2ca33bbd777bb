"""Tracks drawn onto their footage, as an MP4."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.core.threads import in_background
from memot_jax.core.types import Frame
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.sources import Source
from memot_jax.io.tables import TableFile
from memot_jax.io.video_writer import VideoWriter
from memot_jax.visualize.overlay import Overlay

_TRAIL_SECONDS = 2


@contextlib.contextmanager
def filming(path: Path, fps: float) -> Iterator[Callable[[Frame, np.ndarray, np.ndarray], None]]:
    """A call that takes each frame with its ids and boxes. It draws and encodes on another thread."""
    overlay = Overlay(trail=round(_TRAIL_SECONDS * fps))

    def add(frame: Frame, ids: np.ndarray, boxes: np.ndarray) -> None:
        writer.write(overlay.draw(np.asarray(frame.image), ids, boxes), frame.time)

    with atomic_write(path) as partial, VideoWriter(partial, fps) as writer, in_background(add) as draw:
        yield draw


def read_results(source: Source, path: Path) -> DetectionFile:
    """Saved results, or labels, that can be drawn on a source."""
    if not source.has_images:
        raise InputError(f"{source.path} has no frames to draw on; give the video or the images as SOURCE")
    file = TableFile.read(path, len(source.images) or None)
    if file.table.is_normalized:
        raise InputError(f"{file.at(0)}: the boxes are in shares of the picture, not in pixels")
    return DetectionFile(path, file.noted(), lines=file.lines)


def redraw(source: Source, results: DetectionFile, path: Path) -> Iterator[int]:
    """Film saved results, and yield each frame's number. Those of every fifth frame, say, are held in between."""
    number, shown = 0, results.table[:0]
    with filming(path, source.fps) as draw:
        for frame in source.frames():
            number = frame.number
            shown = results.table.between(number, number) if number in results.detector_frames else shown
            draw(frame, shown.ids, shown.boxes)
            yield number
        results.check_fits(number)
