"""Turning a source's frames into a tracker's inputs, with the detector working ahead of the tracker."""

import collections
import contextlib
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.threads import read_ahead
from memot_jax.core.types import Frame
from memot_jax.io.source import Source
from memot_jax.pipeline.schedule import Schedule
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.tracking.tracker import Tracker

_DETECTOR_THREADS = 2  # the device works on one image while the host resizes the next


class FrameReader:
    """Makes a tracker's inputs from the frames of one source.

    Args:
        source: the frames or detections.
        tracker: one that `tracker_for` made for this source.
    """

    def __init__(self, source: Source, tracker: Tracker) -> None:
        self._source = source
        self._tracker = tracker
        self._first_size: tuple[int, int] | None = None
        self._needs_images = not source.detections or (source.has_images and tracker.preprocessor.uses_images)

    def inputs_of(self, frame: Frame) -> ModelInputs:
        """Runs the detector on a frame, or looks its boxes up. It does not touch the tracker's memory."""
        file = self._source.detections
        if not file:
            return self._tracker.see(np.asarray(frame.image))
        image = frame.image if self._needs_images else None
        return self._tracker.preprocessor.from_detections(file.at(frame.number), image)

    def accept(self, frame: Frame, inputs: ModelInputs, schedule: Schedule) -> ModelInputs:
        """Returns what `inputs_of` gave, ready for the tracker, and tells the schedule. Frames must come in order."""
        inputs = self._in_first_pixels(frame, inputs)
        schedule.observe(frame.time, inputs)
        return inputs

    def _in_first_pixels(self, frame: Frame, inputs: ModelInputs) -> ModelInputs:
        """Returns detections in the first frame's pixels, so that tracks carry on when a video's resolution changes."""
        self._first_size = self._first_size or frame.size
        if not (self._tracker.takes_boxes and frame.size and self._first_size) or frame.size == self._first_size:
            return inputs
        warn_input(f"{self._source.name}: the resolution changes; each frame's boxes are in that frame's own pixels")
        scale = np.tile(np.divide(frame.size, self._first_size, dtype=np.float32), 2)
        cues = inputs.cues and inputs.cues._replace(extent=np.array(self._first_size, np.float32))
        return ModelInputs(inputs.inputs | {"boxes": inputs.inputs["boxes"] / scale}, scale, cues)

    def scheduled_inputs(self, schedule: Schedule, with_images: bool) -> Generator[tuple[Frame, ModelInputs | None]]:
        """Yields each frame with its inputs, which are None if the schedule or a detections file skips it.

        Args:
            schedule: when the detector runs. It also runs on the last frame, so that no track has to be extrapolated.
            with_images: whether the caller wants the frames' images, even where the tracker does not.
        """
        source = self._source
        frames = source.frames(with_images or self._needs_images)
        if not self._needs_images:  # looking boxes up is quicker than passing them between threads
            for frame, is_due in self._due_frames(frames, schedule):
                yield frame, self.accept(frame, self.inputs_of(frame), schedule) if is_due else None
            return

        # The schedule learns of each result at a fixed point, so the threads' timing cannot change what it chooses.
        waiting: collections.deque[tuple[Frame, Future[ModelInputs] | None]] = collections.deque()

        def pop_all_but(running: int) -> Generator[tuple[Frame, ModelInputs | None]]:
            while waiting and (not waiting[0][1] or sum(bool(future) for _, future in waiting) > running):
                frame, future = waiting.popleft()
                yield frame, self.accept(frame, future.result(), schedule) if future else None

        threads = _DETECTOR_THREADS if self._tracker.preprocessor.is_thread_safe else 1
        with contextlib.closing(read_ahead(frames, source.interrupt)) as frames, ThreadPoolExecutor(threads) as pool:
            marked_frames = self._due_frames(frames, schedule)
            while True:
                try:
                    frame, is_due = next(marked_frames)
                except StopIteration:
                    break
                except InputError, KeyboardInterrupt:  # in reading; the frames before it are still tracked
                    yield from pop_all_but(0)
                    raise
                waiting.append((frame, pool.submit(self.inputs_of, frame) if is_due else None))
                yield from pop_all_but(_DETECTOR_THREADS - 1)
            yield from pop_all_but(0)

    def _due_frames(self, frames: Iterable[Frame], schedule: Schedule) -> Generator[tuple[Frame, bool]]:
        """Yields each frame, and whether it is to be detected in. A skipped one waits, in case it is the last."""
        file = self._source.detections
        skipped = None
        try:
            for frame in frames:
                if skipped:
                    yield skipped, False
                    skipped = None
                if file and frame.number not in file.detector_frames:
                    yield frame, False
                elif schedule.is_due(frame.time):
                    yield frame, True
                else:
                    skipped = frame
        except InputError, KeyboardInterrupt:
            if skipped:
                yield skipped, True
            raise
        if skipped:
            yield skipped, True
