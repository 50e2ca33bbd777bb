"""Track sources into files: MOTChallenge text, and video."""

import contextlib
import shutil
import time
from pathlib import Path

from data_pipelines.atomic import partial_name, replacing
from data_pipelines.errors import InputError
from data_pipelines.sources import Source
from data_pipelines.tables import format_results
from memot_jax.terminal import console, progress_bar
from memot_jax.tracking.overlap import behind
from memot_jax.tracking.tracker import Tracker, Tracks
from memot_jax.tracking.video import track_source
from memot_jax.visualize.overlay import Overlay

_TRAIL_SECONDS = 2


def check_outputs(sources: list[Source], folder: Path, video: bool) -> None:
    """Refuse to write over a source or its detections, or to draw on pictures that are not there."""
    for source in sources:
        if video and not source.has_pictures:
            raise InputError(
                f"--video has no frames of {source.name} to draw on; give them as SOURCE, with --detections"
            )
        inputs = [source.path, *([source.detections.path] if source.detections else [])]
        for path in _outputs(source, folder, video):
            if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
                raise InputError(f"{path} is the input, and the result would replace it; give another --out")


def write_results(sources: list[Source], trackers: list[Tracker], folder: Path, video: bool) -> None:
    """Write `<name>.txt` for each source, and `<name>.mp4` if asked. MOT17's three copies are tracked once."""
    folder.mkdir(parents=True, exist_ok=True)
    for before, source, tracker in zip([None, *sources], sources, trackers, strict=False):
        paths = _outputs(source, folder, video)
        if before and source.repeats(before):
            for original, path in zip(_outputs(before, folder, video), paths, strict=True):
                with replacing(path) as partial:
                    shutil.copyfile(original, partial)
            summary = f"the same frames as {before.name}"
        else:
            summary = _track(source, tracker, *paths)
        console.print(f"{source.name}: {summary} -> {', '.join(map(str, paths))}")


def _outputs(source: Source, folder: Path, video: bool) -> list[Path]:
    return [folder / f"{source.name}{suffix}" for suffix in ([".txt", ".mp4"] if video else [".txt"])]


def _track(source: Source, tracker: Tracker, text_path: Path, video_path: Path | None = None) -> str:
    """Write one source's files, and sum it up. A run that fails leaves earlier results as they were."""
    frames, ids, shown, began = 0, set[int](), Tracks.none(), time.monotonic()
    overlay = Overlay(trail=round(_TRAIL_SECONDS * source.fps))
    with contextlib.ExitStack() as stack:
        text = stack.enter_context(stack.enter_context(replacing(text_path)).open("w"))
        draw = None
        if video_path:
            from data_pipelines.video import VideoWriter

            writer = stack.enter_context(VideoWriter(stack.enter_context(replacing(video_path)), source.fps))
            draw = stack.enter_context(behind(lambda *scene: writer.write(overlay.draw(*scene))))
        bar = stack.enter_context(progress_bar())
        try:
            tracked = stack.enter_context(contextlib.closing(track_source(source, tracker, draw is not None)))
            for frame, tracks in bar.track(tracked, source.length, description=source.name):
                classes = tracks.classes if source.detections else tracker.label_classes(tracks.classes)
                text.write(format_results(frame.number, tracks.ids, tracks.boxes, tracks.scores, classes))
                if not source.detections or frame.number in source.detections.looked_at:
                    shown = tracks  # and held over the frames that the detector skipped
                if draw:
                    draw(frame.image, shown.ids, shown.boxes)
                frames = frame.number
                ids.update(tracks.ids.tolist())
        except KeyboardInterrupt:
            console.print(f"The tracks to frame {frames} are in {partial_name(text_path)}")
            raise
        except InputError as error:
            raise InputError(f"{error}; the tracks to frame {frames} are in {partial_name(text_path)}") from error
    frames = frames if source.is_video else source.length or 0
    found = f"{len(ids)} tracks" if ids else "no tracks (nothing of a wanted class was found surely enough)"
    return f"{frames} frames, {found}, {frames / (time.monotonic() - began):.1f} frames/s"
