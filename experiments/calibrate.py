"""Fit the built-in detector's calibration, on the first halves of the MOT17 videos that have frames.

    python experiments/calibrate.py data

It prints `WEIGHTS` for memot_jax/detectors/calibration.py, and the log loss on each video when that one is left out.
"""

import argparse

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

from data_pipelines.boxes.config import BoxDataConfig, Group
from data_pipelines.boxes.recordings import Recording, read_recordings
from memot_jax.core.geometry import pairwise_iou
from memot_jax.detectors.calibration import regression_features, suppress_duplicates
from memot_jax.detectors.detr import DetrDetector, resize_factor
from memot_jax.io.images import list_images, read_image

Examples = tuple[np.ndarray, np.ndarray]  # each box's regression_features, and whether it is right


def examples(recording: Recording) -> Examples:
    """From every fourth frame."""
    detector, files, rows, right = DetrDetector(["person"], precision="float32"), recording.sequence.images(), [], []
    for number in recording.training[::4]:
        image = np.asarray(read_image(files[number - 1]))
        found = detector.raw_detections(image)
        kept = suppress_duplicates(found.boxes, found.scores, found.classes)
        boxes, scores = found.boxes[kept], found.scores[kept]
        close = pairwise_iou(boxes, recording.objects.between(number, number).boxes) >= 0.5
        box, label = linear_sum_assignment(close * scores[:, None], maximize=True)
        rows.append(regression_features(boxes * resize_factor(image.shape), scores, found.classes[kept]))
        right.append(np.isin(np.arange(len(kept)), box[close[box, label]]))
    return np.concatenate(rows), np.concatenate(right)


def log_loss(weights: np.ndarray, videos: list[Examples]) -> float:
    """Each video counts the same."""
    return float(np.mean([np.mean(np.logaddexp(0, x @ weights) - y * (x @ weights)) for x, y in videos]))


def fit(videos: list[Examples]) -> np.ndarray:
    """Logistic regression."""
    return np.asarray(minimize(log_loss, np.zeros(videos[0][0].shape[1]), args=(videos,)).x)


def main() -> None:
    """Fit, and print."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    config = BoxDataConfig(parser.parse_args().root, (Group("MOT17-*", span=(0, 0.5), development=0),))
    videos = {r.name: examples(r) for r in read_recordings(config) if list_images(r.sequence.image_folder)}
    print("WEIGHTS =", fit(list(videos.values())).round(2).tolist())
    for name, video in videos.items():
        weights = fit([other for other in videos.values() if other is not video])
        raw = log_loss(np.eye(len(weights))[1], [video])
        print(f"{name}: log loss {raw:.3f} raw, {log_loss(weights, [video]):.3f} calibrated on the others")


if __name__ == "__main__":
    main()
