import numpy as np
import pytest

from tests.evaluation.reference import assert_equals_trackeval
from tests.folders import write_sequence

FRAMES = 40
OBJECTS = 9
PEDESTRIAN = 1


def random_crowd(rng):
    """Returns the text of labels and of results, with misses, switches, distractors and empty frames.

    The boxes are in whole pixels, which causes ties in the matching.
    """
    positions = rng.integers(0, 25, (OBJECTS, 2))
    sizes = rng.integers(8, 14, (OBJECTS, 2))
    classes = rng.choice([PEDESTRIAN] * 5 + [2, 3, 6, 7, 8, 12], OBJECTS)
    track_ids = np.arange(OBJECTS)

    def random_subset():
        draws = rng.random(OBJECTS)
        frame_is_empty = rng.random() <= 0.1
        return [] if frame_is_empty else np.flatnonzero(draws < 0.85)

    labels = []
    results = []
    for frame in range(1, FRAMES + 1):
        positions += rng.integers(-1, 2, (OBJECTS, 2))
        boxes = np.hstack([positions, sizes])
        if rng.random() < 0.2:
            track_ids[rng.choice(OBJECTS, 2, replace=False)] = track_ids.max() + np.array([1, 2])
        labelled = random_subset()
        tracked = random_subset()
        for index in labelled:
            mark = int(classes[index] == PEDESTRIAN and rng.random() < 0.95)
            labels.append([frame, index, *boxes[index], mark, classes[index], 1])
        for index in tracked:
            noisy_box = boxes[index] + rng.integers(-2, 3, 4)
            results.append([frame, track_ids[index], *noisy_box, 1, -1, -1, -1])
    return as_text(rng.permutation(labels)), as_text(rng.permutation(results))


def as_text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("benchmark_name", "prefix"), [("MOT15", "KITTI-13 "), ("MOT17", "MOT16-0"), ("MOT20", "MOT20-0")]
)
def test_random_crowds_score_as_in_trackeval(memot, tmp_path, benchmark_name, prefix):
    truth_folder = tmp_path / "truth"
    results_folder = tmp_path / "results"
    results_folder.mkdir()
    for seed in range(10):
        labels, results = random_crowd(np.random.default_rng(seed))
        # One sequence has no labels, and one has no results.
        write_sequence(truth_folder / f"{prefix}{seed}", "" if seed == 8 else labels, FRAMES, images=False)
        (results_folder / f"{prefix}{seed}.txt").write_text("" if seed == 9 else results)
    report = memot("evaluate", truth_folder, results_folder, "--json")
    assert report["combined"]["IDSW"] > 20
    assert_equals_trackeval(report, truth_folder, results_folder, benchmark_name)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("truth", "results", "benchmark_name", "sequence_count"),
    [
        ("MOT15/train", "MOT15/MPNTrack", "MOT15", 3),
        ("MOT17/train", "MOT17/MPNTrack", "MOT17", 21),
        ("MOT20/train", "MOT20/MPNTrack", "MOT20", 1),
        ("DanceTrack/val-b", "DanceTrack-val-b/OC-SORT", "MOT17", 6),
    ],
)
def test_published_results_score_as_in_trackeval(memot, benchmarks, truth, results, benchmark_name, sequence_count):
    truth_folder = benchmarks / truth
    results_folder = benchmarks / "results" / results
    names = ",".join(file.stem for file in results_folder.iterdir())
    report = memot("evaluate", truth_folder, results_folder, "--json", "--sequences", names)
    assert len(report["sequences"]) == sequence_count
    assert_equals_trackeval(report, truth_folder, results_folder, benchmark_name)
