"""Comparing our scores with TrackEval's, which reads the same files itself."""

import numpy as np
import pytest

from memot_jax.io.sequences import Sequence


def trackeval_scores(names, truth, results, benchmark):
    """Returns TrackEval's fields for each of the named sequences, and for "combined"."""
    import trackeval

    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(truth),
            "TRACKERS_FOLDER": str(results.parent),
            "TRACKERS_TO_EVAL": [results.name],
            "TRACKER_SUB_FOLDER": "",
            "BENCHMARK": benchmark,
            "SKIP_SPLIT_FOL": True,
            "SEQ_INFO": {name: Sequence.from_folder(truth / name).length for name in names},
            "PRINT_CONFIG": False,
        }
    )
    return _run_trackeval(dataset, names, results, "pedestrian")


def trackeval_kitti_scores(names, truth, results):
    """Returns TrackEval's fields for "car" and for "pedestrian", over all the named sequences."""
    import trackeval

    config = {"GT_FOLDER": str(truth), "TRACKERS_FOLDER": str(results.parent), "TRACKERS_TO_EVAL": [results.name]}
    dataset = trackeval.datasets.Kitti2DBox(config | {"PRINT_CONFIG": False})
    return {name: _run_trackeval(dataset, names, results, name)["combined"] for name in ("car", "pedestrian")}


def _run_trackeval(dataset, names, results, class_name):
    import trackeval

    metrics = trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()
    by_sequence = {name: {} for name in names}
    for name in names:
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data(results.name, name), class_name)
        for metric in metrics:
            by_sequence[name] |= metric.eval_sequence(data)
    combined = {}
    for metric in metrics:
        combined |= metric.combine_sequences(by_sequence)
    return by_sequence | {"combined": combined}


def assert_equals_trackeval(report, truth, results, benchmark):
    """Checks every field of `memot evaluate --json`, for each sequence and for all combined."""
    expected = trackeval_scores(list(report["sequences"]), truth, results, benchmark)
    actual = report["sequences"] | {"combined": report["combined"]}
    for name, scores in actual.items():
        assert_same_scores(scores, expected[name], name)


def assert_same_scores(scores, expected, name=""):
    """Checks each of our fields against TrackEval's."""
    for field, value in scores.items():
        scale = 1 if isinstance(value, int) else 100  # Our rates are in percent.
        assert value == pytest.approx(scale * np.mean(expected[field]), abs=1e-6), (name, field)
