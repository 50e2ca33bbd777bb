"""Tracking a source into its result files: MOTChallenge text, and optionally a drawn video."""

import contextlib
import itertools
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memot_jax.core.defaults import DetectFps
from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write, locked, partial_path, protect_inputs
from memot_jax.core.terminal import progress_bar
from memot_jax.io.source import Source
from memot_jax.io.tables import format_results
from memot_jax.pipeline.summary import RunSummary
from memot_jax.pipeline.track import result_class_ids, track_source
from memot_jax.tracking.tracker import Tracker


class ResultFiles(NamedTuple):
    """Where one source's results go."""

    text: Path
    video: Path | None

    @classmethod
    def named(cls, folder: Path, name: str, with_video: bool) -> ResultFiles:
        """Returns `<name>.txt` in the folder and, if wanted, `<name>.mp4`."""
        return cls(folder / f"{name}.txt", folder / f"{name}.mp4" if with_video else None)

    @property
    def paths(self) -> list[Path]:
        """The files that are written."""
        return [path for path in self if path]


def check_outputs(sources: list[Source], folder: Path, with_video: bool) -> None:
    """Raises `InputError` if a result would replace an input, or if a video is wanted that cannot be drawn."""
    inputs = [path for source in sources for path in source.files]
    outputs = []
    for source in sources:
        if with_video and not source.has_images:
            advice = "give them as SOURCE, with --detections"
            raise InputError(f"--video has no frames of {source.name} to draw on; {advice}")
        if with_video and source.detections and source.detections.table.is_normalized:
            raise InputError(f"{source.detections.path}: --video needs boxes in pixels, not normalized coordinates")
        if not source.is_live:
            outputs += ResultFiles.named(folder, source.name, with_video).paths
    protect_inputs(outputs, inputs)


@contextlib.contextmanager
def result_files(source: Source, folder: Path, with_video: bool) -> Iterator[ResultFiles]:
    """Yields the files for a source's results.

    A live source cannot be tracked again, so it gets a name that no earlier or running one has: `<name>-2`, and so on.
    """
    if not source.is_live:
        yield ResultFiles.named(folder, source.name, with_video)
        return
    for name in itertools.chain([source.name], (f"{source.name}-{number}" for number in itertools.count(2))):
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(locked(folder / name, "the name is taken"))
            except InputError:
                continue
            paths = ResultFiles.named(folder, name, with_video=True).paths
            if not any(path.exists() or partial_path(path).exists() for path in paths):
                yield ResultFiles.named(folder, name, with_video)
                return


def copy_results(original: ResultFiles, copy: ResultFiles) -> None:
    """Writes one source's results under another's name too."""
    for original_path, path in zip(original.paths, copy.paths, strict=True):
        with atomic_write(path) as partial:
            shutil.copyfile(original_path, partial)


def write_results(
    source: Source, tracker: Tracker, files: ResultFiles, interpolate: float, detect_fps: DetectFps | None
) -> str:
    """Tracks a source into its files, and returns a summary in words. A run that fails leaves earlier results intact.

    Args:
        source: the frames or detections.
        tracker: one that `tracker_for` made for this source.
        files: where the results go.
        interpolate: the longest gap to fill, in seconds.
        detect_fps: as for `track_video`.
    """
    start = time.monotonic()
    summary = RunSummary(tracker)
    class_ids = result_class_ids(source, tracker)
    last_frame = 0
    written_count = 0

    def tracks_so_far() -> str:
        return f"the tracks to frame {last_frame} are in {partial_path(files.text)}"

    with contextlib.ExitStack() as stack:
        partial = stack.enter_context(atomic_write(files.text))
        text = stack.enter_context(partial.open("w", buffering=1 if source.is_live else -1))  # 1 flushes each line
        draw = None
        if files.video:
            from memot_jax.visualize.video import drawing  # PyAV is slow to import, and only videos need it

            draw = stack.enter_context(drawing(files.video, source, source.detections))
        bar = stack.enter_context(progress_bar())
        tracked = track_source(source, tracker, bool(draw), interpolate, summary, detect_fps)
        stack.enter_context(contextlib.closing(tracked))
        try:
            for frame, tracks in bar.track(tracked, source.length, description=source.name):
                text.write(format_results(frame.number, tracks, class_ids))
                last_frame = frame.number
                written_count += 1
                if draw:
                    draw(frame, tracks.ids, tracks.boxes, tracks.lost)
        except KeyboardInterrupt as interrupt:
            if not (source.is_live and last_frame):  # Ctrl-C is how a live run ends
                raise KeyboardInterrupt(tracks_so_far() if last_frame else "") from interrupt
        except InputError as error:
            if last_frame:
                raise InputError(f"{error}; {tracks_so_far()}") from error
            text.close()
            partial.unlink()
            raise
    frame_count = last_frame if source.video else source.length or 0
    seconds = time.monotonic() - start
    frames = source.describe_frames(frame_count)
    if source.is_live and written_count < frame_count:
        frames += f" ({frame_count - written_count} skipped)"
    if not source.detections and summary.frame_count < written_count:
        frames += f", detected in {summary.frame_count}"
    return f"{frames}, {summary.describe_tracks()}, {written_count / seconds:.1f} frames/s"
