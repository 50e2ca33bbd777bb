"""Drawing tracks onto a source's frames, as an MP4."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.core.threads import in_background
from memot_jax.core.types import Frame
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.source import Source
from memot_jax.io.tables import TableFile
from memot_jax.io.video_writer import VideoWriter
from memot_jax.visualize.overlay import Overlay

_TRAIL_SECONDS = 2

# It takes a frame, and then its ids, boxes and marks of lost tracks, as `Overlay.draw` does.
type DrawFrame = Callable[[Frame, np.ndarray, np.ndarray, np.ndarray], None]


@contextlib.contextmanager
def drawing(path: Path, source: Source, file: DetectionFile | None) -> Iterator[DrawFrame]:
    """Yields a function that draws one frame and appends it to a video. The work is done on another thread.

    Args:
        path: the MP4 to write. It gets the source's times and sound.
        source: what the frames come from.
        file: the file that the boxes come from, if any. Where it has rows only in every fifth frame, say, the boxes
            stay on screen over the frames between.
    """
    overlay = Overlay(trail=round(_TRAIL_SECONDS * source.fps))
    shown = np.zeros(0, int), np.zeros((0, 4)), np.zeros(0, bool)

    def draw(frame: Frame, ids: np.ndarray, boxes: np.ndarray, lost: np.ndarray) -> None:
        nonlocal shown
        if len(ids) or not file or frame.number in file.detector_frames:
            shown = ids, boxes, lost
        writer.write(overlay.draw(np.asarray(frame.image), *shown), frame.time, frame.pixel_aspect)

    with (
        atomic_write(path) as partial,
        VideoWriter(partial, source.fps, source.sound_file) as writer,
        in_background(draw) as draw_in_background,
    ):

        def read_and_draw(frame: Frame, *tracks: np.ndarray) -> None:
            # Reading the image here leaves the other thread less to do.
            draw_in_background(dataclasses.replace(frame, image=frame.image), *tracks)

        yield read_and_draw


def read_results(source: Source, path: Path) -> DetectionFile:
    """Reads saved results or labels, and checks that they can be drawn on this source."""
    if not source.has_images:
        raise InputError(f"{source.path} has no frames to draw on; give the video or the images as SOURCE")
    if not path.is_file():
        raise InputError(f"{path}: no such file, so {source.name} has no results to draw")
    file = TableFile.read(path, len(source.images) or None)
    if file.table.is_normalized:
        raise InputError(f"{file.location(0)}: the boxes are in normalized coordinates, not in pixels")
    return DetectionFile(path, file.table_with_warning(), line_numbers=file.line_numbers)


def draw_results(source: Source, results: DetectionFile, path: Path) -> Iterator[int]:
    """Draws saved results into the MP4 at `path`, and yields each frame's number as it goes."""
    with drawing(path, source, results) as draw:
        for frame in dataclasses.replace(source, detections=results).frames():
            rows = results.table.between(frame.number, frame.number)
            draw(frame, rows.ids, rows.boxes, rows.visibility == 0)
            yield frame.number
