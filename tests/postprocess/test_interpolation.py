import numpy as np
import pytest

import memot_jax
from memot_jax.core.errors import InputError
from memot_jax.core.types import Frame
from memot_jax.io.tables import read_table
from memot_jax.postprocess.interpolation import interpolate_gaps


def frames(*moments):
    """Each moment is a time, and the left edge of each id's box."""
    for number, (time, places) in enumerate(moments, 1):
        ids, boxes = np.array(list(places), np.int32), np.array([*places.values()], np.float32)[:, None] + [0, 0, 5, 5]
        yield Frame(number, time, None), memot_jax.Tracks(ids, boxes, np.ones(len(ids)), ids, np.arange(len(ids)))


def test_a_short_gap_is_filled_evenly_in_time_and_a_long_one_is_left():
    given = frames((0, {1: 0, 2: 50}), (0.1, {3: 9}), (0.4, {}), (0.5, {1: 10}), (0.6, {1: 11, 2: 60}))
    got = [
        dict(zip(t.ids.tolist(), zip(t.boxes[:, 0], t.rows, strict=True), strict=True))
        for _, t in interpolate_gaps(given, 0.5)
    ]
    assert got == [
        {1: (0, 0), 2: (50, 1)},
        {1: (2, -1), 3: (9, 0)},
        {1: (8, -1)},
        {1: (10, 0)},
        {1: (11, 0), 2: (60, 1)},
    ]


def test_frames_that_are_waiting_are_not_lost_to_an_error():
    def broken():
        yield from frames((0, {1: 0}), (0.1, {1: 1}))
        raise InputError("cut short")

    numbers = []
    with pytest.raises(InputError):
        numbers.extend(frame.number for frame, _ in interpolate_gaps(broken(), 1))
    assert numbers == [1, 2]


@pytest.mark.parametrize(("words", "options"), [([], {}), (["--interpolate"], {"interpolate": 1})])
def test_the_command_and_python_agree_and_interpolate_only_when_asked(memot, tmp_path, words, options):
    (tmp_path / "a.txt").write_text("".join(f"{n},-1,{100 + n},50,40,100,0.9\n" for n in range(1, 61, 5)))
    memot("track", tmp_path / "a.txt", "--out", tmp_path / "out", *words)
    table = read_table(tmp_path / "out" / "a.txt")
    assert table.frames.tolist() == list(range(1, 57, 1 if words else 5))
    boxes = [tracks.boxes for _, tracks in memot_jax.track_video(tmp_path / "a.txt", **options)]
    np.testing.assert_allclose(table.boxes, np.concatenate(boxes), atol=0.011)
