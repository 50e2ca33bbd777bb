"""DataLoader one `Tracker` a long stream of objects that come and go, and print its latency and memory along the way.

python experiments/endurance.py [--frames 1000000]
"""

import argparse
import resource
import time

import numpy as np

import memot_jax

LANES, REPORTS = 8, 10


def main() -> None:
    """Each lane has one object at a time, which crosses it in 400 frames and is missed in a tenth of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    seconds = np.zeros(parser.parse_args().frames // REPORTS)
    rng, tracker, lanes = np.random.default_rng(0), memot_jax.Tracker(), np.arange(LANES)
    for report in range(REPORTS):
        for index, frame in enumerate(range(report * len(seconds), (report + 1) * len(seconds))):
            x, y = 4 * ((frame + 50 * lanes) % 400), 120 * lanes
            boxes = np.stack([x, y, x + 40, y + 100], axis=1) + rng.normal(size=(LANES, 4))
            boxes = boxes[rng.random(LANES) > 0.1]
            began = time.perf_counter()
            tracks = tracker.update(boxes, np.full(len(boxes), 0.9), timestamp=1.8e9 + frame / 30)
            seconds[index] = time.perf_counter() - began
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"frame {frame + 1:>9,}: median {1e3 * np.median(seconds):.2f} ms, peak {megabytes:.0f} MB, "
            f"{len(tracks)} tracks, last id {tracks.ids.max(initial=0)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
