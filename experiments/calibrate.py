"""Fits the built-in detector's score calibration, on the first halves of the MOT17 videos that have images.

    python experiments/calibrate.py data

It prints `WEIGHTS` for memot_jax/detectors/calibration.py, and each video's log loss when the fit leaves it out.
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

from data_pipelines.boxes.config import BoxDataConfig, Group
from data_pipelines.boxes.recordings import Recording, read_recordings
from memot_jax.core.geometry import pairwise_iou
from memot_jax.detectors.calibration import Terms, regression_features, suppress_duplicates
from memot_jax.detectors.detr import DetrDetector, resize_factor
from memot_jax.evaluation.overlaps import MATCH_IOU
from memot_jax.io.images import list_images, read_image

_FRAME_STRIDE = 4  # Neighbouring frames add little.
_UNCALIBRATED = Terms(bias=0, raw_logit=1, log_size=0, coverage=0, log_count=0)  # the weights that change no score


class Examples(NamedTuple):
    """The K detections of one video."""

    features: np.ndarray  # [K, 5], from `regression_features`
    is_true_positive: np.ndarray  # [K]


def collect_examples(detector: DetrDetector, recording: Recording) -> Examples:
    """Runs the detector and NMS on a video's training frames, and matches the detections to its labels."""
    files = recording.sequence.images()
    features = []
    is_true_positive = []
    for frame in recording.training[::_FRAME_STRIDE]:
        image = np.asarray(read_image(files[frame - 1]))
        raw = detector.raw_detections(image)
        assert raw.classes is not None
        kept = suppress_duplicates(raw.boxes, raw.scores, raw.classes)
        boxes = raw.boxes[kept]
        scores = raw.scores[kept]
        features.append(regression_features(boxes * resize_factor(image.shape), scores, raw.classes[kept]))
        is_true_positive.append(match_to_labels(boxes, scores, recording.objects.between(frame, frame).boxes))
    return Examples(np.concatenate(features), np.concatenate(is_true_positive))


def match_to_labels(boxes: np.ndarray, scores: np.ndarray, label_boxes: np.ndarray) -> np.ndarray:
    """Returns a mask of the boxes that get a label of their own at IoU 0.5. Higher scores are preferred."""
    is_close = pairwise_iou(boxes, label_boxes) >= MATCH_IOU
    rows, columns = linear_sum_assignment(is_close * scores[:, None], maximize=True)
    is_matched = np.zeros(len(boxes), bool)
    is_matched[rows] = is_close[rows, columns]
    return is_matched


def log_loss(weights: np.ndarray, videos: list[Examples]) -> float:
    """Returns the binary cross-entropy of a logistic regression, with equal weight on each video."""
    losses = []
    for video in videos:
        logits = video.features @ weights
        losses.append(np.mean(np.logaddexp(0, logits) - video.is_true_positive * logits))
    return float(np.mean(losses))


def fit(videos: list[Examples]) -> np.ndarray:
    """Returns the weights that minimize `log_loss`, one for each of `Terms`."""
    return np.asarray(minimize(log_loss, np.zeros(len(Terms._fields)), args=(videos,)).x)


def main() -> None:
    """Prints the weights, and the leave-one-out losses."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="a folder that holds MOT17")
    config = BoxDataConfig(parser.parse_args().root, (Group("MOT17-*", span=(0, 0.5), development=0),))
    detector = DetrDetector(["person"], precision="float32")
    videos = {
        recording.name: collect_examples(detector, recording)
        for recording in read_recordings(config)
        if list_images(recording.sequence.image_folder)
    }
    print("WEIGHTS =", Terms(*fit(list(videos.values())).round(2).tolist()))
    for name, video in videos.items():
        weights = fit([other for other in videos.values() if other is not video])
        raw_loss = log_loss(np.array(_UNCALIBRATED), [video])
        print(f"{name}: log loss {raw_loss:.3f} raw, {log_loss(weights, [video]):.3f} calibrated on the others")


if __name__ == "__main__":
    main()
