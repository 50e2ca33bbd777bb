"""Track sources into files: MOTChallenge text, and video."""

import contextlib
import itertools
import shutil
import time
from pathlib import Path

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write, partial_path, protect_inputs
from memot_jax.core.terminal import console, progress_bar
from memot_jax.core.types import Tracks
from memot_jax.io.sources import Source
from memot_jax.io.tables import format_results
from memot_jax.pipeline.summary import Tally
from memot_jax.pipeline.track import class_numbers, track_source
from memot_jax.tracking.tracker import Tracker


def check_outputs(sources: list[Source], folder: Path, video: bool) -> None:
    """Refuse to write over a source or its detections, or to draw what cannot be drawn."""
    for source in sources:
        if video and not source.has_images:
            raise InputError(
                f"--video has no frames of {source.name} to draw on; give them as SOURCE, with --detections"
            )
        if video and source.detections and source.detections.table.is_normalized:
            raise InputError(f"{source.detections.path}: --video needs boxes in pixels, not in shares of the picture")
        protect_inputs(_outputs(source, folder, video), source.files)


def write_results(
    sources: list[Source], trackers: list[Tracker], folder: Path, video: bool, interpolate: float
) -> None:
    """Write `<name>.txt` for each source, and `<name>.mp4` if asked. MOT17's three copies are tracked once."""
    folder.mkdir(parents=True, exist_ok=True)
    for before, source, tracker in zip([None, *sources], sources, trackers, strict=False):
        paths = _outputs(source, folder, video)
        if before and source.repeats(before):
            for original, path in zip(_outputs(before, folder, video), paths, strict=True):
                with atomic_write(path) as partial:
                    shutil.copyfile(original, partial)
            summary = f"the same frames as {before.name}"
        else:
            summary = _track(source, tracker, interpolate, *paths)
        console.print(f"{source.name}: {summary} -> {', '.join(map(str, paths))}")


def _outputs(source: Source, folder: Path, video: bool) -> list[Path]:
    """What is live cannot be tracked again, so its results take a new name."""
    for name in itertools.chain([source.name], (f"{source.name}-{number}" for number in itertools.count(2))):
        paths = [folder / f"{name}.txt", folder / f"{name}.mp4"]
        if not (source.endless and any(path.exists() or partial_path(path).exists() for path in paths)):
            break
    return paths[: 1 + video]


def _track(
    source: Source, tracker: Tracker, interpolate: float, text_path: Path, video_path: Path | None = None
) -> str:
    """Write one source's files, and sum it up. A run that fails leaves earlier results as they were."""
    last, shown, began = 0, Tracks.empty(), time.monotonic()
    tally, numbers = Tally(tracker), class_numbers(source, tracker)

    def so_far() -> str:
        return f"the tracks to frame {last} are in {partial_path(text_path)}"

    with contextlib.ExitStack() as stack:
        text = stack.enter_context(
            stack.enter_context(atomic_write(text_path)).open("w", buffering=1 if source.endless else -1)
        )
        draw = None
        if video_path:
            from memot_jax.visualize.video import filming  # only videos need PyAV

            draw = stack.enter_context(filming(video_path, source.fps))
        bar = stack.enter_context(progress_bar())
        tracked = stack.enter_context(contextlib.closing(track_source(source, tracker, bool(draw), interpolate, tally)))
        try:
            for frame, tracks in bar.track(tracked, source.length, description=source.name):
                classes = tracks.classes if numbers is None else numbers[tracks.classes]
                text.write(format_results(frame.number, tracks.ids, tracks.boxes, tracks.scores, classes))
                last = frame.number
                if len(tracks) or not source.detections or frame.number in source.detections.detector_frames:
                    shown = tracks  # and held over the frames that the detector skipped
                if draw:
                    draw(frame, shown.ids, shown.boxes)
        except KeyboardInterrupt as interrupt:
            if not (source.endless and last):  # which is how that ends
                raise KeyboardInterrupt(so_far() if last else "") from interrupt
        except InputError as error:
            if last:
                raise InputError(f"{error}; {so_far()}") from error
            partial_path(text_path).unlink()
            raise
    frames = last if source.video else source.length or 0
    skipped = f" ({frames - tally.frames} skipped)" if source.endless and tally.frames < frames else ""
    found = f"{tally.tracks} tracks" if tally.tracks else f"no tracks ({tally.why_none()})"
    return f"{frames} frames{skipped}, {found}, {tally.frames / (time.monotonic() - began):.1f} frames/s"
