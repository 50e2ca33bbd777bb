"""Tracking a source that does not wait: every frame goes out at once, while the detector works beside it."""

import concurrent.futures
import contextlib
import dataclasses
from collections.abc import Callable, Generator

from memot_jax.core.threads import read_ahead
from memot_jax.core.types import Frame, Tracks
from memot_jax.io.source import Source
from memot_jax.pipeline.schedule import Schedule
from memot_jax.postprocess.skipped_frames import extrapolate

_PATIENCE = 0.5  # frame periods for which a frame waits for its own detections, which a fast detector needs at most


def track_live(
    source: Source, schedule: Schedule, track_frame: Callable[[Frame], Tracks]
) -> Generator[tuple[Frame, Tracks]]:
    """Yields each frame as it comes, with tracks that are predicted from the latest frames that were detected in.

    Args:
        source: a camera or a stream.
        schedule: the most often that the detector may run. A slower one takes the next frame whenever it is free.
        track_frame: runs the detector and the tracker on a frame. It is called on another thread, one call at a time.
    """
    previous = None
    latest = None
    running = None
    with (
        contextlib.closing(read_ahead(source.frames(), source.interrupt)) as frames,
        concurrent.futures.ThreadPoolExecutor(1) as worker,
    ):
        for frame in frames:
            if running and running.done():
                previous, latest, running = latest, running.result(), None
            if not running and schedule.is_due(frame.time):
                frame = dataclasses.replace(frame, image=frame.image)  # two threads must not convert it at once
                running = worker.submit(lambda frame: (frame, track_frame(frame)), frame)
                with contextlib.suppress(TimeoutError):
                    previous, latest, running = latest, running.result(_PATIENCE / source.fps), None
            yield frame, extrapolate(previous, latest, frame) if latest else Tracks.empty()
        if running:
            running.result()  # so that an error in the detector is raised, however short the stream
