"""Random labelled clips of detections. Each is a pure function of its random generator."""

import math
from collections.abc import Sequence

import numpy as np

from data_pipelines.batching import Example
from data_pipelines.boxes import augmentation, motion, simulation
from data_pipelines.boxes.config import BoxDataConfig
from data_pipelines.boxes.cutting import choose_frames, cut_clip, ignored_regions
from data_pipelines.boxes.features import simulate_features
from data_pipelines.boxes.matching import NO_OBJECT, drop_ignored, match_detections
from data_pipelines.boxes.noise import log_uniform
from data_pipelines.boxes.recordings import Recording
from data_pipelines.boxes.types import ClipDetections, GroundTruth
from data_pipelines.simulator import simulate_scene
from memot_jax.core.arrays import pad_to
from memot_jax.core.limits import MAX_FRAME
from memot_jax.io.detection_files import DetectionFile

MAX_DETECTIONS = 80  # in a frame; those with the lowest scores are dropped
_DETECTION_KEYS = ("boxes", "scores", "features", "identities")  # the arrays of a clip whose second axis is D

_SCENE_PROB = 0.75  # that a synthetic clip is a simulated scene; the others have boxes that drift through the image
_FULL_INTERVAL_FPS = 20  # below this frame rate, a recording's clips skip fewer frames than `max_interval`

# The probability of each augmentation.
_SYNTHETIC_CLEAN_DETECTOR_PROB = 0.5
_SYNTHETIC_GAPS_PROB = 0.5
_RECORDED_CLEAN_DETECTOR_PROB = 0.04
_RECORDED_GAPS_PROB = 0.25
_PERTURBED_TRAJECTORIES_PROB = 0.3
_NOISY_REAL_DETECTIONS_PROB = 0.5
_CAMERA_MOTION_PROB = 0.2
_MIRROR_PROB = 0.5
_RIGHT_FRAME_RATE_PROB = 0.93  # the other clips stand for a user who gives a frame rate that is far off


class BoxClips:
    """Draws augmented clips from recordings and from synthetic motion, with real or simulated detections.

    Args:
        recordings: the labelled videos. At least one must be trainable.
        config: the mix of clips.
        feature_size: the length of the clips' re-ID features. Those that are neither real nor simulated are zero.
        real_features: whether to use the detection files' features of that length. If not, some clips get simulated
            features.
    """

    def __init__(
        self, recordings: Sequence[Recording], config: BoxDataConfig, feature_size: int, real_features: bool
    ) -> None:
        self._recordings = [recording for recording in recordings if recording.is_trainable]
        self._config = config
        self._feature_size = feature_size
        self._real_features = real_features
        weights = np.array([recording.group.weight * len(recording.training) for recording in self._recordings])
        self._recording_probs = weights / weights.sum()

    def __len__(self) -> int:
        """Returns the number of frames that clips are cut from."""
        return sum(len(recording.training) for recording in self._recordings)

    def clip(self, length: int, rng: np.random.Generator) -> Example:
        """Draws a clip of at most `length` frames.

        Returns:
            These arrays, for T frames, D detections and G objects:

            - `elapsed` [T]: seconds since the previous frame.
            - `boxes` [T, D, 4]: the detections as (x1, y1, x2, y2), and zero for padding.
            - `scores` [T, D] and `features` [T, D, F].
            - `identities` [T, D]: the index of each detection's object, or -1 for a false positive or padding.
            - `truth` [T, G, 4]: the objects' boxes.
            - `present` [T, G]: whether the object is in this frame.
            - `returns` [T, G]: whether it is in this frame or a later one.
        """
        recording = self.choose_recording(rng)
        truth, detections = self._recorded(recording, length, rng) if recording else _synthetic(length, rng)
        detections = augmentation.rescore(detections, rng).top_k(MAX_DETECTIONS)
        identities = match_detections(truth, detections)
        if rng.random() < (_RECORDED_GAPS_PROB if recording else _SYNTHETIC_GAPS_PROB):
            period = log_uniform(rng, 5, 40) if recording else log_uniform(rng, 2, 10)
            truth, detections = augmentation.add_gaps(truth, detections, identities, period, rng)
        features = self._features(truth, detections, rng)
        boxes, true_boxes = _move_camera(truth, detections, rng)
        return {
            "elapsed": _draw_elapsed(truth.times, rng).astype(np.float32),
            "boxes": (boxes * detections.valid[..., None]).astype(np.float32),
            "scores": detections.scores,
            "features": features,
            "identities": np.where(detections.valid, identities, NO_OBJECT),
            "truth": true_boxes.astype(np.float32),
            "present": truth.present,
            "returns": np.logical_or.accumulate(truth.present[::-1])[::-1],
        }

    def choose_recording(self, rng: np.random.Generator) -> Recording | None:
        """Returns the recording that `clip` uses when given an equal generator, or None for synthetic motion."""
        if rng.random() < self._config.invented:
            return None
        return self._recordings[rng.choice(len(self._recordings), p=self._recording_probs)]

    def _recorded(
        self, recording: Recording, length: int, rng: np.random.Generator
    ) -> tuple[GroundTruth, ClipDetections]:
        file = _choose_detection_file(recording, rng)
        usable_frames = file.detector_frames_in(recording.training) if file else recording.training
        max_interval = math.ceil(self._config.max_interval * min(recording.fps / _FULL_INTERVAL_FPS, 1))
        frames = choose_frames(usable_frames, length, max_interval, rng)
        truth, detections = cut_clip(recording, frames, file, rng)
        if detections is None:
            if rng.random() < _PERTURBED_TRAJECTORIES_PROB:
                truth = motion.perturb_trajectories(truth, rng)
            return truth, _simulate(truth, _RECORDED_CLEAN_DETECTOR_PROB, rng)
        detections = drop_ignored(truth, detections, ignored_regions(recording, frames[: truth.frame_count]))
        if rng.random() < _NOISY_REAL_DETECTIONS_PROB:
            detections = augmentation.add_noise(detections, rng)
        return truth, detections

    def _features(self, truth: GroundTruth, detections: ClipDetections, rng: np.random.Generator) -> np.ndarray:
        if self._real_features:
            if detections.features.shape[-1] == self._feature_size:
                return detections.features
        elif rng.random() < self._config.appearance:
            return simulate_features(truth, detections, self._feature_size, rng)
        return np.zeros((*detections.valid.shape, self._feature_size), np.float32)


def pad_clip(clip: Example, frames: int, detections: int, objects: int) -> Example:
    """Pads or cuts a clip to these sizes. The detections of an object that is cut become false positives."""
    padded = {}
    for key, array in clip.items():
        width = detections if key in _DETECTION_KEYS else objects
        shape = (frames, width, *array.shape[2:])[: array.ndim]
        padded[key] = pad_to(array, shape, fill=NO_OBJECT if key == "identities" else 0)
    identities = padded["identities"]
    identities[identities >= objects] = NO_OBJECT
    return padded


def _synthetic(length: int, rng: np.random.Generator) -> tuple[GroundTruth, ClipDetections]:
    truth = simulate_scene(length, rng) if rng.random() < _SCENE_PROB else motion.synthetic_trajectories(length, rng)
    return truth, _simulate(truth, _SYNTHETIC_CLEAN_DETECTOR_PROB, rng)


def _simulate(truth: GroundTruth, clean_prob: float, rng: np.random.Generator) -> ClipDetections:
    if rng.random() < clean_prob:
        return simulation.simulate_clean_detector(truth, rng)
    return simulation.simulate_detector(truth, rng)


def _choose_detection_file(recording: Recording, rng: np.random.Generator) -> DetectionFile | None:
    """Draws a real detector, in proportion to its detections a frame. Returns None if one is to be simulated."""
    files = recording.detection_files
    if not files or rng.random() < recording.group.simulated:
        return None
    frame_counts = [max(len(file.detector_frames_in(range(1, MAX_FRAME))), 1) for file in files]
    weights = np.array([len(file.table) for file in files]) / frame_counts + 1e-3  # all the files may be empty
    file = files[rng.choice(len(files), p=weights / weights.sum())]
    return file if file.detector_frames_in(recording.training) else None


def _move_camera(
    truth: GroundTruth, detections: ClipDetections, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the detections' boxes and the objects' boxes, as seen by a camera that may move or be mirrored."""
    boxes = detections.boxes.astype(np.float64)
    true_boxes = truth.boxes.astype(np.float64)
    if rng.random() < _CAMERA_MOTION_PROB:
        camera = motion.draw_camera_motion(truth, rng)
        boxes = camera.apply(boxes)
        true_boxes = camera.apply(true_boxes)
    if rng.random() < _MIRROR_PROB:
        image_width = true_boxes[truth.present, 2].max(initial=0)  # the labels do not give the real one
        boxes = _mirror(boxes, image_width)
        true_boxes = _mirror(true_boxes, image_width)
    return boxes, true_boxes


def _mirror(boxes: np.ndarray, image_width: float) -> np.ndarray:
    x1, y1, x2, y2 = np.moveaxis(boxes, -1, 0)
    return np.stack([image_width - x2, y1, image_width - x1, y2], axis=-1)


def _draw_elapsed(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns the seconds before each frame, scaled so that the motion seems faster or slower."""
    is_about_right = rng.random() < _RIGHT_FRAME_RATE_PROB
    time_scale = np.exp(0.2 * rng.normal()) if is_about_right else log_uniform(rng, 0.2, 3)
    first_interval = times[min(1, len(times) - 1)]  # the first frame has no predecessor, and copies the second's
    return np.diff(times, prepend=-first_interval) * time_scale
