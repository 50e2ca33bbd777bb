"""Which boxes count as interpolated, and which as only predicted."""

import numpy as np

from memot_jax.core.types import NO_ROW, Frame, Tracks
from memot_jax.postprocess.interpolation import interpolate_gaps
from memot_jax.postprocess.skipped_frames import Keyframe, extrapolate, fill_skipped_frames


def tracked(number, left=None, is_detected=True):
    """Returns a frame at 10 fps, with one track unless `left` is None."""
    frame = Frame(number, number / 10, None)
    if left is None:
        return frame, Tracks.empty()
    one = np.ones(1, int)
    rows = np.array([0 if is_detected else NO_ROW])
    return frame, Tracks(one, np.array([[left, 0.0, left + 5, 5]]), np.ones(1), one, rows)


def statuses(frames):
    """Returns a letter for each frame: detected, predicted, interpolated, or - for no track."""
    return "".join("dpi"[int(t.predicted[0]) + int(t.interpolated[0])] if len(t) else "-" for _, t in frames)


def test_a_box_is_interpolated_only_between_two_detections():
    detected_in = {1: True, 3: True, 5: False, 7: True, 9: False, 11: False}
    keyframes = [
        Keyframe(*tracked(number, number, is_detected), [tracked(number - 1)[0]] * (number > 1), Tracks.empty())
        for number, is_detected in detected_in.items()
    ]
    assert statuses(fill_skipped_frames(keyframes)) == "didiiidpppp"


def test_a_filled_gap_is_interpolated():
    assert statuses(interpolate_gaps([tracked(1, 0), tracked(2), tracked(3, 4), tracked(4)], 1)) == "did-"


def test_a_live_box_is_predicted_and_remembers_where_it_was_found():
    frame, _ = tracked(3)
    tracks = extrapolate(tracked(1, 0), tracked(2, 10), frame)
    assert statuses([(frame, tracks)]) == "p"
    np.testing.assert_allclose([tracks.boxes[0, 0], tracks[:1].found_boxes[0, 0]], [20, 10])
    assert Tracks.concatenate([tracks, tracked(1, 7)[1]]).found_boxes[:, 0].tolist() == [10, 7]
