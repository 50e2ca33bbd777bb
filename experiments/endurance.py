"""Runs one `Tracker` on a long stream of objects that come and go, and prints its latency and memory on the way.

python experiments/endurance.py [--frames 1000000]
"""

import argparse
import resource
import time

import numpy as np

import memot_jax

_REPORTS = 10
_FPS = 30
_START_TIME = 1.8e9  # seconds; a Unix time, as a camera gives, is too large for float32

# Each lane holds one object at a time, which crosses it and is then replaced by a new one.
_LANES = 8
_LANE_HEIGHT = 120  # pixels
_BOX_SIZE = (40, 100)  # pixels
_SPEED = 4  # pixels a frame
_CROSSING_FRAMES = 400
_MISS_PROBABILITY = 0.1
_SCORE = 0.9


def simulate_boxes(frame: int, rng: np.random.Generator) -> np.ndarray:
    """Returns one frame's detections as [K, 4], with a pixel of noise and some misses."""
    lanes = np.arange(_LANES)
    head_starts = lanes * (_CROSSING_FRAMES // _LANES)
    x = _SPEED * ((frame + head_starts) % _CROSSING_FRAMES)
    y = _LANE_HEIGHT * lanes
    width, height = _BOX_SIZE
    boxes = np.stack([x, y, x + width, y + height], axis=1) + rng.normal(size=(_LANES, 4))
    return boxes[rng.random(_LANES) > _MISS_PROBABILITY]


def main() -> None:
    """Prints a line after each tenth of the stream."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    frames_per_report = parser.parse_args().frames // _REPORTS
    if frames_per_report < 1:
        parser.error(f"--frames must be at least {_REPORTS}")
    rng = np.random.default_rng(0)
    tracker = memot_jax.Tracker()
    latencies = np.zeros(frames_per_report)  # allocated once, so that only the tracker can grow
    for report in range(_REPORTS):
        for index in range(frames_per_report):
            frame = report * frames_per_report + index
            boxes = simulate_boxes(frame, rng)
            start = time.perf_counter()
            tracks = tracker.update(boxes, np.full(len(boxes), _SCORE), timestamp=_START_TIME + frame / _FPS)
            latencies[index] = time.perf_counter() - start
        peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"frame {frame + 1:>9,}: median {1e3 * np.median(latencies):.2f} ms, peak {peak_megabytes:.0f} MB, "
            f"{len(tracks)} tracks, last id {tracks.ids.max(initial=0)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
