"""Labels and results that number their frames differently, or cover different ones."""

import pytest

from tests.evaluation.scenes import Row, errors, walkers


def renumbered(rows, new_frame):
    return [row._replace(frame=new_frame(row.frame)) for row in rows]


def test_a_second_half_numbered_from_1_is_refused_and_the_suggested_options_score_it(evaluate_rows):
    results = renumbered(walkers(range(31, 61)), lambda frame: frame - 30)
    message = evaluate_rows(walkers(), results, fails=True)
    assert "30 frames later; give --frame-offset 30 (with --score-frames 31-60" in message
    assert errors(evaluate_rows(walkers(), results, "--json", "--frame-offset", 30)) == (0, 90, 0)
    options = "--frame-offset", 30, "--score-frames", "31-60"
    assert errors(evaluate_rows(walkers(), results, "--json", *options)) == (0, 0, 0)
    assert errors(evaluate_rows(walkers(), results, "--json", "--no-checks")) == (90, 180, 0)


@pytest.mark.parametrize(
    ("labelled", "tracked", "offset"),
    [
        pytest.param(range(1, 61), range(21, 41), 20, id="a clip from the middle"),
        pytest.param(range(1, 61), range(1, 61), -4, id="numbered from 5"),
        pytest.param(range(1, 61), range(1, 61), -5000, id="numbered as in a longer video"),
        pytest.param(range(31, 61), range(31, 61), 30, id="labels that keep the video's numbers"),
    ],
)
def test_any_offset_is_found(evaluate_rows, labelled, tracked, offset):
    results = renumbered(walkers(tracked), lambda frame: frame - offset)
    assert f"give --frame-offset {offset}" in evaluate_rows(walkers(labelled), results, fails=True)


def test_labels_of_the_second_half_numbered_from_1_go_with_results_of_the_whole_video(evaluate_rows):
    labels = renumbered(walkers(range(31, 61)), lambda frame: frame - 30)
    assert "--frame-offset -30" in evaluate_rows(labels, walkers(), fails=True)
    assert errors(evaluate_rows(labels, walkers(), "--json", "--frame-offset=-30")) == (0, 0, 0)


def test_a_file_that_numbers_every_fifth_frame_consecutively_is_refused(evaluate_rows):
    sampled = renumbered(walkers(range(1, 61, 5)), lambda frame: frame // 5 + 1)
    assert "mine.txt: its frames 1, 2, 3 fit frames 1, 6, 11" in evaluate_rows(walkers(), sampled, fails=True)
    assert "gt.txt: its frames 1, 2, 3 fit frames 1, 6, 11" in evaluate_rows(sampled, walkers(), fails=True)


@pytest.mark.parametrize("keyframes", [range(1, 61, 5), range(2, 61, 2), [3, 4, 11, 19, 30, 44, 45, 58]])
def test_only_the_labelled_frames_count_where_the_labels_skip_frames(evaluate_rows, keyframes):
    results = [*walkers(), Row(keyframes[0], 9, left=900, top=900)]
    assert errors(evaluate_rows(walkers(keyframes), results, "--json")) == (1, 0, 0)
    assert "frames that have no labels are not scored" in evaluate_rows(walkers(keyframes), results)
    for option in ["--no-checks"], ["--score-frames", "all"]:
        assert errors(evaluate_rows(walkers(keyframes), results, "--json", *option)) == (181 - 3 * len(keyframes), 0, 0)


@pytest.mark.parametrize("labelled", [range(1, 31), range(31, 61), [*range(1, 11), *range(51, 61)]])
def test_labels_of_part_of_a_video_are_refused_until_the_user_says_which_frames_count(evaluate_rows, labelled):
    assert "has no labels in frames" in evaluate_rows(walkers(labelled), walkers(), fails=True)
    assert errors(evaluate_rows(walkers(labelled), walkers(), "--json", "--score-frames", "labelled")) == (0, 0, 0)


def test_results_that_skip_frames_are_scored_as_they_are_with_a_warning(evaluate_rows):
    assert "skips frames" in evaluate_rows(walkers(), walkers(range(1, 61, 3)))
    assert errors(evaluate_rows(walkers(), walkers(range(1, 61, 3)), "--json")) == (0, 120, 0)


@pytest.mark.parametrize(
    "results",
    [
        pytest.param(walkers(range(1, 31)), id="stops half way"),
        pytest.param(walkers(range(31, 61)), id="starts half way"),
        pytest.param(walkers([3, 8, 20, 27, 41, 60]), id="flickers"),
        pytest.param(renumbered(walkers(range(1, 57)), lambda frame: frame + 4), id="lags by four frames"),
        pytest.param(renumbered(walkers(range(1, 46)), lambda frame: frame + 15), id="lags by fifteen frames"),
        pytest.param([row._replace(left=row.left + 15) for row in walkers()], id="runs ahead"),
        pytest.param([row._replace(left=row.left + 10, top=row.top + 15) for row in walkers()], id="low and right"),
        pytest.param([row._replace(left=row.left - 10, width=40) for row in walkers()], id="too wide"),
        pytest.param([row._replace(width=400, height=900) for row in walkers()], id="far too large"),
        pytest.param(walkers(range(1, 66)), id="keeps its boxes a little too long"),
        pytest.param(walkers() + [Row(frame, 9, 900, 900) for frame in range(1, 300)], id="a lasting false track"),
    ],
)
def test_a_tracker_that_is_only_bad_is_scored_with_no_remark(evaluate_rows, results):
    assert "memot evaluate:" not in evaluate_rows(walkers(), results)


def test_false_positives_count_around_an_object_that_is_only_glimpsed(evaluate_rows):
    labels = walkers([9, 10, 15], classes=[1])
    results = labels + [Row(frame, 9, left=900, top=900) for frame in range(1, 21)]
    assert errors(evaluate_rows(labels, results, "--json")) == (20, 0, 0)


def test_false_positives_count_while_nobody_is_in_view(evaluate_rows):
    labels = walkers([*range(1, 11), *range(51, 61)])
    results = labels + [Row(frame, 9, left=900, top=900) for frame in range(1, 61)]
    assert errors(evaluate_rows(labels, results, "--json")) == (60, 0, 0)
