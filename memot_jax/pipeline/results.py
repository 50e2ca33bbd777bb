"""Tracking a source into its result files: tables in one format or several, and optionally a drawn video."""

import collections
import contextlib
import dataclasses
import itertools
import shutil
import time
from collections.abc import Callable, Iterator

from memot_jax.core.defaults import DetectFps
from memot_jax.core.errors import InputError, list_names, warn_input
from memot_jax.core.files import atomic_write, locked, partial_path, protect_inputs
from memot_jax.core.terminal import progress_bar
from memot_jax.core.threads import in_background
from memot_jax.core.types import Frame, Tracks
from memot_jax.counting import CountingOptions
from memot_jax.io.result_paths import BOX_FILES, ResultFiles
from memot_jax.io.source import Source
from memot_jax.io.tables import Table
from memot_jax.io.writers.formats import writing_results
from memot_jax.pipeline.summary import RunSummary
from memot_jax.pipeline.track import result_classes, track_source
from memot_jax.pipeline.tracked_video import ResultClasses
from memot_jax.tracking.tracker import Tracker

_BATCH_FRAMES = 256  # of a recording are written at once, which is faster; a live source's are written one by one


def check_outputs(sources: list[Source], outputs: list[ResultFiles]) -> None:
    """Raises `InputError` if a result would replace an input or another result, or if a video cannot be drawn."""
    paths = []
    for source, files in zip(sources, outputs, strict=True):
        if files.video and not source.has_images:
            advice = "give them as SOURCE, with --detections"
            raise InputError(f"--video has no frames of {source.name} to draw on; {advice}")
        if files.video and source.detections and source.detections.table.is_normalized:
            raise InputError(f"{source.detections.path}: --video needs boxes in pixels, not normalized coordinates")
        if not source.is_live:
            paths += files.paths
    for path, count in collections.Counter(paths).items():
        if count > 1:  # as with yard.mp4 and yard.tracks.mp4
            raise InputError(f"two sources would both write {path}; rename one of them")
    protect_inputs(paths, [path for source in sources for path in source.files])


@contextlib.contextmanager
def reserved(source: Source, files: ResultFiles) -> Iterator[ResultFiles]:
    """Yields the files for a source's results.

    A live source cannot be tracked again, so it gets a name that no earlier or running one has: `<name>-2`, and so on.
    """
    if not source.is_live:
        yield files
        return
    for name in itertools.chain([files.name], (f"{files.name}-{number}" for number in itertools.count(2))):
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(locked(files.folder / name, "the name is taken"))
            except InputError:
                continue
            paths = ResultFiles(files.folder, name, BOX_FILES, with_video=True).paths
            if not any(path.exists() or partial_path(path).exists() for path in paths):
                yield dataclasses.replace(files, name=name)
                return


def copy_results(original: ResultFiles, copy: ResultFiles) -> None:
    """Writes one source's results under another's name too."""
    for original_path, path in zip(original.paths, copy.paths, strict=True):
        with atomic_write(path) as partial:
            shutil.copyfile(original_path, partial)


def write_results(
    source: Source,
    tracker: Tracker,
    files: ResultFiles,
    interpolate: float,
    detect_fps: DetectFps | None,
    counting: CountingOptions | None = None,
) -> str:
    """Tracks a source into its files, and returns a summary in words. A run that fails leaves earlier results intact.

    Args:
        source: the frames or detections.
        tracker: one that `tracker_for` made for this source.
        files: where the results go.
        interpolate: the longest gap to fill, in seconds.
        detect_fps: as for `track_video`.
        counting: the lines and zones to show in the video, with their totals.
    """
    start = time.monotonic()
    summary = RunSummary(tracker)
    classes = result_classes(source, tracker)
    _explain_classes(source, files, classes)
    last_frame = 0
    written_count = 0

    try:
        with contextlib.ExitStack() as stack:
            write = stack.enter_context(_writing_frames(files, classes, 1 if source.is_live else _BATCH_FRAMES))
            draw = None
            if files.video:
                from memot_jax.visualize.video import drawing  # PyAV is slow to import, and only videos need it

                draw = stack.enter_context(drawing(files.video, source, source.detections, counting))
            bar = stack.enter_context(progress_bar())
            tracked = track_source(source, tracker, bool(draw), interpolate, summary, detect_fps)
            stack.enter_context(contextlib.closing(tracked))
            try:
                for frame, tracks in bar.track(tracked, source.length, description=source.name):
                    write(frame, tracks)
                    last_frame = frame.number
                    written_count += 1
                    if draw:
                        draw(frame, tracks)
            except KeyboardInterrupt:
                if not (source.is_live and last_frame):  # Ctrl-C is how a live run ends
                    raise
    except (KeyboardInterrupt, InputError) as error:
        partials = [str(partial) for partial in map(partial_path, files.box_tables.values()) if partial.exists()]
        if not (last_frame and partials):
            raise
        tracks_so_far = f"the tracks to frame {last_frame} are in {', '.join(partials)}"
        if isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt(tracks_so_far) from error
        raise InputError(f"{error}; {tracks_so_far}") from error

    frame_count = last_frame if source.video else source.length or 0
    seconds = time.monotonic() - start
    frames = source.describe_frames(frame_count)
    if source.is_live and written_count < frame_count:
        frames += f" ({frame_count - written_count} skipped)"
    if not source.detections and summary.frame_count < written_count:
        frames += f", detected in {summary.frame_count}"
    return f"{frames}, {summary.describe_tracks()}, {written_count / seconds:.1f} frames/s"


@contextlib.contextmanager
def _writing_frames(
    files: ResultFiles, classes: ResultClasses, batch_size: int
) -> Iterator[Callable[[Frame, Tracks], None]]:
    """Yields a function that takes each frame's tracks. All that it has taken are written, however the block ends.

    They are written on another thread, because Ctrl-C stops only the main one, and so cannot cut a row in two.
    """
    waiting: collections.deque[tuple[Frame, Tracks]] = collections.deque()
    frame_count = 0

    def write_waiting() -> None:
        frames = [waiting.popleft() for _ in range(len(waiting))]
        write_rows(Table.from_frames(frames, classes.ids))

    def write(frame: Frame, tracks: Tracks) -> None:
        nonlocal frame_count
        waiting.append((Frame(frame.number, frame.time, None), tracks))  # without its image
        frame_count += 1
        if frame_count % batch_size == 0:
            write_in_background()

    with writing_results(files, classes.names) as write_rows, in_background(write_waiting) as write_in_background:
        try:
            yield write
        finally:
            write_in_background()


def _explain_classes(source: Source, files: ResultFiles, classes: ResultClasses) -> None:
    """Tells the user what is written where a format needs names that the classes lack, or ids."""
    if "mot" in files.formats and source.detections and source.detections.has_made_up_ids and len(classes.names) > 1:
        numbering = list_names([f"{class_id}={name}" for class_id, name in classes.names.items() if name])
        warn_input(f"{source.name}: in {files.box_tables['mot'].name}, the classes are {numbering}")
    if {"kitti", "cvat"} & set(files.formats) and not all(classes.names.values()):
        advice = "KITTI's evaluators and CVAT need names, so give --class-names"
        warn_input(f"{source.name}: some classes have no name, and are written as numbers or as object; {advice}")
