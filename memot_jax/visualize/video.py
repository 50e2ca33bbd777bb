"""Drawing tracks onto a source's frames, as an MP4."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from memot_jax.core.files import atomic_write
from memot_jax.core.threads import in_background
from memot_jax.core.types import NO_ROW, Frame, Tracks
from memot_jax.counting import CountingOptions, ObjectCounter
from memot_jax.counting.tables import counted_rows
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.source import Source
from memot_jax.io.tables import Table, TableFile
from memot_jax.io.video_writer import VideoWriter
from memot_jax.visualize.overlay import Overlay
from memot_jax.visualize.regions import draw_regions

_TRAIL_SECONDS = 2


@contextlib.contextmanager
def drawing(
    path: Path, source: Source, file: DetectionFile | None, counting: CountingOptions | None = None
) -> Iterator[Callable[..., None]]:
    """Yields a function that draws one frame and appends it to a video. The work is done on another thread.

    The function takes a frame, its tracks and, where they are not the same, the tracks to count.

    Args:
        path: the MP4 to write. It gets the source's times and sound.
        source: what the frames come from.
        file: the file that the boxes come from, if any. Where it has rows only in every fifth frame, say, the boxes
            stay on screen over the frames between.
        counting: the lines and zones to show, with their running totals.
    """
    overlay = Overlay(trail=round(_TRAIL_SECONDS * source.fps))
    counter = counting and ObjectCounter(counting.regions, margin=counting.margin, max_gap=counting.max_gap)
    shown = Tracks.empty()

    def draw(frame: Frame, tracks: Tracks, counted: Tracks) -> None:
        nonlocal shown
        if len(tracks) or not file or frame.number in file.detector_frames:
            shown = tracks
        image = overlay.draw(np.asarray(frame.image), shown.ids, shown.boxes, shown.lost)
        if counting and counter:
            counter.update(counted, frame)
            picture = Image.fromarray(image)
            draw_regions(picture, counting.regions, counter.totals())
            image = np.asarray(picture)
        writer.write(image, frame.time, frame.pixel_aspect)

    with (
        atomic_write(path) as partial,
        VideoWriter(partial, source.fps, source.sound_file) as writer,
        in_background(draw) as draw_in_background,
    ):

        def read_and_draw(frame: Frame, tracks: Tracks, counted: Tracks | None = None) -> None:
            # Reading the image here leaves the other thread less to do.
            frame = dataclasses.replace(frame, image=frame.image)
            draw_in_background(frame, tracks, tracks if counted is None else counted)

        yield read_and_draw


def draw_results(
    source: Source, results: TableFile, path: Path, counting: CountingOptions | None = None
) -> Iterator[int]:
    """Draws saved results or labels into the MP4 at `path`, and yields each frame's number as it goes."""
    table = results.table_with_warning()
    file = DetectionFile(results.path, table, line_numbers=results.line_numbers, places=results.places)
    shown = dataclasses.replace(table, lost=table.lost | (table.visibility == 0))  # a hidden label is dashed too
    counted = table[counted_rows(table)] if counting else table
    with drawing(path, source, file, counting) as draw:
        for frame in dataclasses.replace(source, detections=file).frames():
            draw(frame, _tracks_in(shown, frame), _tracks_in(counted, frame))
            yield frame.number


def _tracks_in(table: Table, frame: Frame) -> Tracks:
    rows = table.between(frame.number, frame.number)
    return Tracks(rows.ids, rows.boxes, rows.scores, rows.classes, np.full(len(rows), NO_ROW), lost=rows.lost)
