"""`Tracker.save` and `Tracker.restore`, across releases."""

import json

import numpy as np
import pytest

from memot_jax import Tracker
from memot_jax.core.errors import InputError
from memot_jax.tracking.snapshots import FORMAT_VERSION
from tests.fixtures.make_trackers import FOLDER, FRAMES_AFTER, MODELS, track, update_arguments


def saved_tracker(version, case):
    return FOLDER / f"format{version}" / "trackers" / f"{case}.npz"


def read_arrays(path):
    with np.load(path) as archive:
        return dict(archive)


@pytest.mark.parametrize("case", MODELS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_restored_tracker_goes_on_as_the_release_that_saved_it_did(version, case):
    path = saved_tracker(version, case)
    tracker = Tracker(MODELS[case])
    tracker.restore(path)
    expected_frames = json.loads(path.with_suffix(".json").read_text())
    for tracks, expected in zip(track(tracker, case, FRAMES_AFTER), expected_frames, strict=True):
        assert expected["ids"]
        assert tracks["ids"] == expected["ids"]
        assert tracks["classes"] == expected["classes"]
        np.testing.assert_allclose(tracks["boxes"], expected["boxes"], rtol=1e-4, atol=1e-3)
        np.testing.assert_allclose(tracks["scores"], expected["scores"], atol=1e-4)


@pytest.mark.parametrize("case", MODELS)
def test_an_old_file_saved_again_has_just_the_arrays_of_the_current_format(case, tmp_path):
    """If this fails, a field of the state has changed, and that needs a new format."""
    tracker = Tracker(MODELS[case])
    tracker.restore(saved_tracker(1, case))
    tracker.save(tmp_path / "state.npz")
    arrays = read_arrays(tmp_path / "state.npz")
    expected = read_arrays(saved_tracker(FORMAT_VERSION, case))
    assert json.loads(arrays.pop("facts").item())["format_version"] == FORMAT_VERSION
    del expected["facts"]
    assert arrays.keys() == expected.keys()
    # Format 1 has none of these, so they start again.
    added = "scene.score_scale.counts", "scene.appearance.", "track_state.past_appearance.", "track_state.was_missed"
    arrays = {name: array for name, array in arrays.items() if not name.startswith(added)}
    for name, array in arrays.items():
        np.testing.assert_allclose(array, expected[name], rtol=1e-3, atol=1e-3, err_msg=name, strict=True)


@pytest.mark.parametrize("case", ["mmtt_plus", "mmtt_plus_features"])
def test_a_tracker_that_0_1_0_saved_with_its_default_model_keeps_its_ids_under_todays(case):
    path = saved_tracker(1, case)
    tracker = Tracker()
    tracker.restore(path)
    expected_frames = json.loads(path.with_suffix(".json").read_text())
    assert track(tracker, case, FRAMES_AFTER)[-1]["ids"] == expected_frames[-1]["ids"] == [1, 2, 3, 4]
    with pytest.raises(InputError, match="other weights"):
        Tracker(MODELS["mmtt"]).restore(path)


def test_a_tracker_restored_from_format_1_keeps_its_clock():
    tracker = Tracker(MODELS["mmtt"])
    tracker.restore(saved_tracker(1, "mmtt"))
    with pytest.raises(InputError, match="before the last"):
        tracker.update(**update_arguments("mmtt", frame=0))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "a newer memot-jax wrote it"),
        ({"weights": "0" * 64}, "other weights"),
        ({"capacity": 10**6}, "too many slots"),
        ({"format_version": FORMAT_VERSION}, "not a state"),  # its arrays still have format 1's names
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_the_tracker_is_unchanged(changes, message, tmp_path):
    arrays = read_arrays(saved_tracker(1, "mmtt"))
    arrays["facts"] = json.dumps(json.loads(arrays["facts"].item()) | changes)
    np.savez(tmp_path / "state.npz", **arrays)
    tracker = Tracker(MODELS["mmtt"])
    with pytest.raises(InputError, match=message):
        tracker.restore(tmp_path / "state.npz")
    assert not tracker.memory.alive.any()
