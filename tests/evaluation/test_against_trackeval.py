import numpy as np
import pytest

from tests.evaluation.reference import assert_equals_trackeval
from tests.folders import write_sequence

FRAMES = 40


def crowd(rng):
    """Labels and results with misses, swaps, distractors and empty frames. Whole pixels make for ties."""
    count = 9
    boxes = np.concatenate([rng.integers(0, 25, (count, 2)), rng.integers(8, 14, (count, 2))], axis=1)
    kinds, ids = rng.choice([1, 1, 1, 1, 1, 2, 3, 6, 7, 8, 12], count), np.arange(count)
    labels, results = [], []
    for frame in range(1, FRAMES + 1):
        boxes[:, :2] += rng.integers(-1, 2, (count, 2))
        if rng.random() < 0.2:
            ids[rng.choice(count, 2, replace=False)] = ids.max() + np.array([1, 2])
        labelled, tracked = (rng.random(count) < 0.85 * (rng.random() > 0.1) for _ in range(2))
        for k in np.flatnonzero(labelled):
            labels.append([frame, k, *boxes[k], int(kinds[k] == 1 and rng.random() < 0.95), kinds[k], 1])
        for k in np.flatnonzero(tracked):
            results.append([frame, ids[k], *(boxes[k] + rng.integers(-2, 3, 4)), 1, -1, -1, -1])
    return ("".join(",".join(map(str, row)) + "\n" for row in rng.permutation(rows)) for rows in (labels, results))


@pytest.mark.parametrize(
    ("benchmark_name", "name"), [("MOT15", "KITTI-13 "), ("MOT17", "MOT16-0"), ("MOT20", "MOT20-0")]
)
def test_random_crowds_score_as_in_trackeval(memot, tmp_path, benchmark_name, name):
    (tmp_path / "results").mkdir()
    for seed in range(10):
        labels, results = crowd(np.random.default_rng(seed))
        write_sequence(tmp_path / "truth" / f"{name}{seed}", labels * (seed != 8), FRAMES, images=False)
        (tmp_path / "results" / f"{name}{seed}.txt").write_text(results * (seed != 9))
    report = memot("evaluate", tmp_path / "truth", tmp_path / "results", "--json")
    assert report["combined"]["IDSW"] > 20
    assert_equals_trackeval(report, tmp_path / "truth", tmp_path / "results", benchmark_name)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("truth", "results", "benchmark_name", "count"),
    [
        ("MOT15/train", "MOT15/MPNTrack", "MOT15", 3),
        ("MOT17/train", "MOT17/MPNTrack", "MOT17", 21),
        ("MOT20/train", "MOT20/MPNTrack", "MOT20", 1),
        ("DanceTrack/val-b", "DanceTrack-val-b/OC-SORT", "MOT17", 6),
    ],
)
def test_published_results_score_as_in_trackeval(memot, benchmarks, truth, results, benchmark_name, count):
    truth, results = benchmarks / truth, benchmarks / "results" / results
    report = memot("evaluate", truth, results, "--json", "--sequences", ",".join(f.stem for f in results.iterdir()))
    assert len(report["sequences"]) == count
    assert_equals_trackeval(report, truth, results, benchmark_name)
