"""Cutting a clip from a recording: choosing its frames and, in a crowd, a region of the image."""

from typing import NamedTuple

import numpy as np

from data_pipelines.boxes.recordings import Recording
from data_pipelines.boxes.types import MAX_OBJECTS, ClipDetections, GroundTruth
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.tables import IGNORED_REGION, Table

_FULL_RATE_PROB = 0.4  # that a clip takes every frame
_USUAL_RATE_PROB = 0.95  # that it keeps to `max_interval`; the other clips may be three times as sparse
_MIN_SUBSAMPLED_FRAMES = 16  # no interval is so long that it leaves a long clip fewer frames
_DROPPED_FRAMES_PROB = 0.1  # that a clip loses random frames, as a live stream may
_REVERSE_PROB = 0.4

_BUSY = 25  # objects a frame, above which a clip is more often cropped
_CROWDED = 55  # objects a frame, above which it always is
_WHOLE_IMAGE = np.array([-np.inf, -np.inf, np.inf, np.inf])


class _Rows(NamedTuple):
    """Some rows of a table, in the order of a clip's frames."""

    frames: np.ndarray  # [K], the index of each row's frame in the clip
    indices: np.ndarray  # [K], the index of each row in the table


def choose_frames(frames: range, length: int, max_interval: int, rng: np.random.Generator) -> np.ndarray:
    """Draws a clip's frame numbers, at a random frame rate and sometimes in reverse.

    Args:
        frames: the numbers to choose from. Their step is above 1 if the detector skipped frames.
        length: the most frames to return.
        max_interval: the most video frames between two frames of a usual clip.
        rng: the source of randomness.
    """
    numbers = np.arange(frames.start, frames.stop, frames.step)
    longest_stride = max(len(numbers) // min(length, _MIN_SUBSAMPLED_FRAMES), 1)
    stride = int(np.clip(round(_draw_interval(max_interval, rng) / frames.step), 1, longest_stride))
    numbers = numbers[rng.integers(stride) :: stride]

    if rng.random() < _DROPPED_FRAMES_PROB:
        kept = rng.random(len(numbers)) > rng.uniform(0.1, 0.6)
        kept[:2] = True
        numbers = numbers[kept]

    # The start is drawn from beyond both ends and then clamped, so that the ends are used as often as the middle.
    start = rng.integers(-length // 2, max(len(numbers) - length // 2, 1))
    start = np.clip(start, 0, max(len(numbers) - length, 0))
    numbers = numbers[start : start + length]
    return numbers[::-1] if rng.random() < _REVERSE_PROB else numbers


def cut_clip(
    recording: Recording, frames: np.ndarray, detection_file: DetectionFile | None, rng: np.random.Generator
) -> tuple[GroundTruth, ClipDetections | None]:
    """Returns the ground truth of these frame numbers, and the detections in them if a file is given.

    The clip may be cropped to a region of the image. It ends early if more than `MAX_OBJECTS` objects appear.
    """
    rows = _rows_in_frames(recording.objects, frames)
    region = _draw_region(recording.objects.boxes[rows.indices], len(frames), rng)
    rows = _rows_in_region(recording.objects, rows, region)
    times = np.abs(frames - frames[0]) / recording.fps
    truth = _pad_labels(recording.objects, rows, times)
    if detection_file is None:
        return truth, None
    return truth, _pad_detections(detection_file, frames[: truth.frame_count], region)


def ignored_regions(recording: Recording, frames: np.ndarray) -> np.ndarray:
    """Returns [T, R, 4], the regions of these frame numbers that nobody labelled, padded with zeros."""
    rows = _rows_in_frames(recording.labels, frames)
    is_region = recording.labels.classes[rows.indices] == IGNORED_REGION
    clip_frames = rows.frames[is_region]
    columns = _positions_in_frame(clip_frames)
    regions = np.zeros((len(frames), int(columns.max(initial=-1)) + 1, 4), np.float32)
    regions[clip_frames, columns] = recording.labels.boxes[rows.indices[is_region]]
    return regions


def _draw_interval(max_interval: int, rng: np.random.Generator) -> int:
    draw = rng.random()
    if draw < _FULL_RATE_PROB:
        return 1
    longest = max_interval if draw < _USUAL_RATE_PROB else 3 * max_interval
    return int(rng.integers(1, longest + 1))


def _draw_region(boxes: np.ndarray, frame_count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns the corners of the region to keep: the whole image, or a part around one of these [K, 4] boxes."""
    objects_per_frame = len(boxes) / frame_count
    crop_prob = 0.5 if objects_per_frame > _BUSY else 0.1
    if not len(boxes) or (objects_per_frame <= _CROWDED and rng.random() > crop_prob):
        return _WHOLE_IMAGE
    centres = _centres(boxes)
    middle = rng.choice(centres)
    extent = np.ptp(centres, axis=0) + 1e-9
    kept_fraction = rng.uniform(0.4, 0.9)
    max_objects_per_frame = rng.uniform(12, 45)
    kept_fraction = min(kept_fraction, max_objects_per_frame / objects_per_frame)
    distances = (np.abs(centres - middle) / extent).max(axis=1)
    half_size = extent * np.quantile(distances, kept_fraction)
    return np.concatenate([middle - half_size, middle + half_size])


def _pad_labels(table: Table, rows: _Rows, times: np.ndarray) -> GroundTruth:
    labels = table[rows.indices]
    _, first_rows, objects = np.unique(labels.ids, return_index=True, return_inverse=True)
    objects = np.argsort(np.argsort(first_rows))[objects]  # numbered in the order that they appear
    overflow = objects >= MAX_OBJECTS
    frame_count = max(int(rows.frames[overflow].min(initial=len(times))), 1)
    kept = (rows.frames < frame_count) & ~overflow

    shape = frame_count, int(objects[kept].max(initial=0)) + 1
    truth = GroundTruth(
        boxes=np.tile(np.array([0, 0, 1, 1], np.float32), (*shape, 1)),
        present=np.zeros(shape, bool),
        visibility=np.ones(shape),
        times=times[:frame_count],
    )
    cells = rows.frames[kept], objects[kept]
    truth.boxes[cells] = labels.boxes[kept]
    truth.present[cells] = True
    truth.visibility[cells] = labels.visibility[kept]
    return truth


def _pad_detections(file: DetectionFile, frames: np.ndarray, region: np.ndarray) -> ClipDetections:
    rows = _rows_in_region(file.table, _rows_in_frames(file.table, frames), region)
    columns = _positions_in_frame(rows.frames)
    features = np.zeros((len(file.table), 0)) if file.features is None else file.features

    shape = len(frames), int(columns.max(initial=0)) + 1
    detections = ClipDetections(
        boxes=np.zeros((*shape, 4), np.float32),
        scores=np.zeros(shape, np.float32),
        valid=np.zeros(shape, bool),
        features=np.zeros((*shape, features.shape[1]), np.float32),
    )
    cells = rows.frames, columns
    detections.boxes[cells] = file.table.boxes[rows.indices]
    detections.scores[cells] = file.table.scores[rows.indices]
    detections.valid[cells] = True
    detections.features[cells] = features[rows.indices]
    return detections


def _rows_in_frames(table: Table, frames: np.ndarray) -> _Rows:
    starts = table.frames.searchsorted(frames)
    stops = table.frames.searchsorted(frames + 1)
    clip_frames = np.repeat(np.arange(len(frames)), stops - starts)
    return _Rows(clip_frames, starts[clip_frames] + _positions_in_frame(clip_frames))


def _rows_in_region(table: Table, rows: _Rows, region: np.ndarray) -> _Rows:
    centres = _centres(table.boxes[rows.indices])
    inside = ((centres >= region[:2]) & (centres <= region[2:])).all(axis=1)
    return _Rows(rows.frames[inside], rows.indices[inside])


def _positions_in_frame(frames: np.ndarray) -> np.ndarray:
    """Numbers the rows of each frame from 0, so that the sorted frames [0, 0, 0, 2, 2] give [0, 1, 2, 0, 1]."""
    return np.arange(len(frames)) - np.searchsorted(frames, frames)


def _centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
