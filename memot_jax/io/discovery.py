"""Finding the sources that a path or an address stands for."""

import collections
import contextlib
import dataclasses
import functools
import glob
from collections.abc import Callable
from pathlib import Path

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.limits import check_fps
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.images import TIFF_SUFFIXES, TiffStack, list_files, list_images
from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions
from memot_jax.io.reader import VideoReader, first_frame_size
from memot_jax.io.readers.formats import SPREADSHEET_SUFFIXES, TABLE_SUFFIXES
from memot_jax.io.readers.yolo import is_yolo_folder
from memot_jax.io.sequences import Sequence, find_sequences
from memot_jax.io.source import Source
from memot_jax.io.streams import Stream

# These pick the videos out of a folder. A file that is named on its own may have any suffix.
_VIDEO_SUFFIXES = set(
    ".mp4 .m4v .mov .mkv .webm .avi .wmv .asf .flv .mpg .mpeg .m2v .vob .ts .mts .m2ts .mxf .3gp .ogv .dv .dav "  # noqa: SIM905
    ".h264 .264 .h265 .265 .hevc .mjpeg .mjpg .y4m".split()
)
_MAX_STILLS = 2  # so few images next to a video are not the frames of another


def find_sources(
    source: str | Path,
    fps: float | None = None,
    detections: Path | None = None,
    on_error: Callable[[InputError], None] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> list[Source]:
    """Returns the sources at a path or an address.

    Args:
        source: a video, a stream, a detections file, or a folder of images, of videos or of sequences.
        fps: a frame rate that replaces the one that the sources state.
        detections: a detections file. With sequences it is a path within each, and with a folder of videos it is a
            folder with a file for each.
        on_error: if given, a video in a folder that cannot be opened is reported to it and left out.
        options: how detections are read.
    """
    if fps is not None:
        check_fps(fps)
    if stream := Stream.parse(source):
        return [_video_source(stream.name, stream, fps, detections, options)]
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        return _folder_sources(path, fps, detections, on_error, options)
    if path.suffix.lower() not in (*TABLE_SUFFIXES, *SPREADSHEET_SUFFIXES):
        return [_video_source(path.stem, path, fps, detections, options)]
    if detections:
        raise InputError(f"{path} is read as detections already; leave out --detections")
    parent = path.absolute().parent
    if parent.name == "det":
        return [_sequence_source(Sequence.from_folder(parent.parent), fps, path, options)]
    return [_detections_source(path.stem, path, fps, options)]


def find_source(
    source: str | Path, fps: float | None = None, detections: Path | None = None, options: ReadOptions = DEFAULT_OPTIONS
) -> Source:
    """Returns the one source at a path or an address. The arguments are those of `find_sources`."""
    first, *others = find_sources(source, fps, detections, options=options)
    if others:
        raise InputError(f"{source} holds {1 + len(others)} sequences or videos; give one at a time")
    return first


def sequence_sources(
    sequences: list[Sequence], fps: float | None, detections: Path | None, options: ReadOptions = DEFAULT_OPTIONS
) -> list[Source]:
    """Returns a source for each sequence. `detections` is a path within each or, for a single one, any path."""
    if fps is not None:
        check_fps(fps)
    if detections and len(sequences) > 1 and detections.is_absolute():
        raise InputError("there are several sequences, so --detections is a path within each, such as det/det.txt")
    if detections and len(sequences) == 1 and detections.exists() and not (sequences[0].folder / detections).exists():
        detections = detections.absolute()
    return [
        _sequence_source(sequence, fps, detections and sequence.folder / detections, options) for sequence in sequences
    ]


def _folder_sources(
    folder: Path,
    fps: float | None,
    detections: Path | None,
    on_error: Callable[[InputError], None] | None,
    options: ReadOptions,
) -> list[Source]:
    sequences = [Sequence.from_folder(folder.absolute().parent)] if folder.name == "img1" else find_sequences(folder)
    if sequences:
        return sequence_sources(sequences, fps, detections, options)
    videos = list_files(folder, _VIDEO_SUFFIXES)
    if _holds_tiff_stacks(folder):
        return _video_sources(videos + list_files(folder, TIFF_SUFFIXES), fps, detections, on_error, options)
    images = list_images(folder)
    video_stems = {video.stem for video in videos}
    stills = [image for image in images if image.stem not in video_stems]  # the others are the videos' thumbnails
    if videos and len(stills) <= max(len(videos), _MAX_STILLS):
        return _video_sources(videos, fps, detections, on_error, options)
    name = folder.resolve().name
    if not images:
        if not detections and (options.format == "yolo" or is_yolo_folder(folder)):
            return [_detections_source(name, folder, fps, options)]
        raise InputError(f"{folder}: no videos, images or sequences in this folder")
    if videos:
        warn_input(f"{folder} is read as {len(images)} frames; its {len(videos)} video(s) are left out")
    return [
        _with_detections(Source(name, folder, len(images), given_fps=fps, images=tuple(images)), detections, options)
    ]


def _detections_source(name: str, path: Path, fps: float | None, options: ReadOptions) -> Source:
    """Returns a source that has boxes, and no frames."""
    file = DetectionFile.read(path, options=options)
    return Source(name, path, file.last_frame, stated_fps=file.fps, given_fps=fps, detections=file)


def _with_detections(source: Source, path: Path | None, options: ReadOptions) -> Source:
    if not path:
        return source
    return dataclasses.replace(source, detections=DetectionFile.read(path, None, options, source.footage()))


def _holds_tiff_stacks(folder: Path) -> bool:
    """Returns whether a folder's TIFF files are videos, as its first readable one is, rather than frames."""
    for file in list_files(folder, TIFF_SUFFIXES):
        with contextlib.suppress(InputError):
            return TiffStack(file).length != 1
    return False


def _video_sources(
    videos: list[Path],
    fps: float | None,
    detections: Path | None,
    on_error: Callable[[InputError], None] | None,
    options: ReadOptions,
) -> list[Source]:
    if detections and len(videos) > 1 and not detections.is_dir():
        raise InputError("there are several videos, so --detections is a folder with a <name>.txt for each")
    stem_counts = collections.Counter(video.stem.casefold() for video in videos)
    names: list[str] = []
    sources = []
    for video in videos:
        # yard.mp4 and yard.avi must not share a result file, on a disk that ignores letter case either.
        name = video.stem if stem_counts[video.stem.casefold()] == 1 else f"{video.stem}-{video.suffix[1:]}"
        try:
            if name.casefold() in names:
                raise InputError(f"{video}: its results would replace another video's, {name}.txt; rename it")
            names.append(name.casefold())
            sources.append(_video_source(name, video, fps, detections, options, is_alone=len(videos) == 1))
        except InputError as error:
            if not on_error:
                raise
            on_error(error)
    return sources


def _video_source(
    name: str,
    origin: Path | Stream,
    fps: float | None,
    detections: Path | None,
    options: ReadOptions,
    is_alone: bool = True,
) -> Source:
    if detections and detections.is_dir():
        detections = _detections_in(detections, name, is_alone)
    if detections and not detections.exists():  # A camera need not be opened to find that out.
        raise InputError(f"{detections}: no such detections file")
    video = _open_reader(origin)
    path = origin if isinstance(origin, Path) else None
    source = Source(name, path, video.length, stated_fps=video.fps, given_fps=fps, video=video)
    return _with_detections(source, detections, options)


def _detections_in(folder: Path, name: str, is_alone: bool) -> Path:
    """Returns a video's table in a folder, or else its YOLO files' folder. `is_alone` if there is no other video."""
    if any(folder.glob(f"{glob.escape(name)}_[0-9]*.txt")) and is_yolo_folder(folder):
        return folder
    tables = [folder / f"{name}{suffix}" for suffix in TABLE_SUFFIXES]
    if table := next(filter(Path.is_file, tables), None):
        return table
    if (folder / name).is_dir():
        return folder / name
    return folder if is_alone and is_yolo_folder(folder) else tables[0]


def _open_reader(origin: Path | Stream) -> VideoReader:
    if isinstance(origin, Path) and origin.suffix.lower() in TIFF_SUFFIXES:
        return TiffStack(origin)
    from memot_jax.io.video import open_reader  # PyAV is slow to import, and only videos need it

    return open_reader(origin)


def _sequence_source(sequence: Sequence, fps: float | None, detections: Path | None, options: ReadOptions) -> Source:
    images = tuple(sequence.images()) if list_images(sequence.image_folder) else ()
    videos = [] if images else list_files(sequence.folder, _VIDEO_SUFFIXES)
    video = _open_reader(videos[0]) if len(videos) == 1 else None
    footage = sequence.footage()
    if video:
        footage = dataclasses.replace(footage, find_size=functools.partial(first_frame_size, video))
    file = DetectionFile.read(detections, None, options, footage) if detections else None
    if not (images or video or file):
        raise InputError(f"{sequence.image_folder}: no frames; to track boxes alone, add --detections det/det.txt")
    return Source(
        name=sequence.name,
        path=videos[0] if video else sequence.image_folder,
        length=footage.length or (video and video.length) or (file.last_frame if file else 0),
        stated_fps=sequence.fps or (video.fps if video else None),
        given_fps=fps,
        images=images,
        video=video,
        detections=file,
        class_names=sequence.class_names,
        has_one_size=True,
    )
