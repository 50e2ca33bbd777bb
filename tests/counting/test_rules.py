"""What counts at a line and in a zone: cases worked out on paper, through both interfaces."""

import functools

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

from memot_jax.core.errors import InputError
from memot_jax.counting import Line, Zone, count, tables
from memot_jax.counting.events import in_order
from memot_jax.io.tables import Table
from tests.counting.walks import DOOR, FPS, ROOM, count_live, walk

TREMBLE = [96, 104] * 5


def events_of(table, region, **settings):
    events = count(table, [region], fps=FPS, **settings).events
    assert in_order(count_live(table, [region], **settings)[0]) == events
    return events


def kinds_and_frames(table, region, **settings):
    return [(event.kind, event.frame) for event in events_of(table, region, **settings)]


LINE_CASES = {
    "to the left of the line's direction is in": (walk([50, 90, 130]), [("in", 3)]),
    "there and back": (walk([50, 150, 50]), [("in", 2), ("out", 3)]),
    "trembling on the way across": (walk([50, *TREMBLE, 150]), [("in", 11)]),
    "trembling, and turning back": (walk([50, *TREMBLE, 50]), []),
    "only ever trembling": (walk(TREMBLE), []),
    "standing exactly on it": (walk([50, 100, 100, 150]), [("in", 4)]),
    "touching it": (walk([150, 100, 150]), []),
    "starting exactly on it": (walk([100, 150]), []),
    "ending exactly on it": (walk([150, 100]), []),
    "starting just before it": (walk([97, 103, 150]), [("in", 2)]),
    "ending just past it": (walk([50, 97, 103]), [("in", 3)]),
    "hidden while trembling": (walk([50, 104, 96, 104, 150], frames=[1, 2, 40, 80, 120]), [("in", 2)]),
    "during a gap": (walk([75, 175], frames=[1, 11]), [("in", 4)]),
    "during a gap of 59 seconds": (walk([50, 150], frames=[1, 592]), [("in", 297)]),
    "during a gap of 61 seconds": (walk([50, 150], frames=[1, 611]), []),
    "beyond an end": (walk([50, 150], y=201), []),
    "through an end": (walk([50, 150], y=200), [("in", 2)]),
    "from beyond one end to beyond the other": (walk([50, 150], y=[-50, 250]), [("in", 2)]),
    "round an end": (walk([50, 50, 150, 150], y=[100, 250, 250, 100]), []),
    "round an end, and back across": (walk([50, 50, 150, 150, 50], y=[100, 250, 250, 100, 100]), [("out", 5)]),
    "in circles": (walk([50, 150, 150, 50] * 2, y=[100, 100, 250, 250] * 2), [("in", 2), ("in", 6)]),
    "predicted across": (walk([50, 90, 130, 170], lost=[0, 0, 1, 1]), []),
    "predicted across, and found where it was": (walk([90, 130, 85], lost=[0, 1, 0]), []),
    "predicted across, and found there": (walk([90, 130, 170], lost=[0, 1, 0]), [("in", 2)]),
}
ZONE_CASES = {
    "through": (walk([50, 150, 150, 250]), [("enter", 2), ("exit", 4)]),
    "starting and ending inside": (walk([150, 150]), [("appear", 1), ("disappear", 3)]),
    "trembling on the edge": (walk([50, *TREMBLE, 50]), [("enter", 3), ("exit", 12)]),
    "exactly on the edge": (walk([50, 200, 250], y=200), [("enter", 2), ("exit", 3)]),
    "along the inside of an edge": (walk([50, 150, 250], y=199), [("enter", 2), ("exit", 3)]),
    "along the outside of an edge": (walk([50, 150, 250], y=201), []),
    "ending just outside": (walk([150, 203]), [("appear", 1), ("exit", 2)]),
    "hidden inside": (walk([50, 150, 150, 250], frames=[1, 2, 100, 101]), [("enter", 2), ("exit", 101)]),
    "predicted inside": (walk([50, 150], lost=[0, 1]), []),
}


@pytest.mark.parametrize("case", LINE_CASES)
def test_what_counts_at_a_line(case):
    table, expected = LINE_CASES[case]
    assert kinds_and_frames(table, DOOR) == expected


@pytest.mark.parametrize("case", ZONE_CASES)
def test_what_counts_in_a_zone(case):
    table, expected = ZONE_CASES[case]
    assert kinds_and_frames(table, ROOM) == expected


def test_in_is_up_the_image_for_a_line_from_left_to_right():
    assert kinds_and_frames(walk([0, 0], y=[50, -50]), Line("a", (-9, 0), (9, 0))) == [("in", 2)]


def test_the_settings_change_what_counts():
    assert len(events_of(walk(TREMBLE), DOOR, margin=0)) == 9
    assert events_of(walk([50, 150], frames=[1, 20]), DOOR, max_gap=1) == []


def test_a_time_lapse_has_no_gaps_however_far_apart_its_frames_are():
    assert len(count(walk([50, 150], frames=[1, 3]), [DOOR], fps=1 / 600).events) == 1


def test_a_class_that_flickers_at_the_line_is_outvoted():
    (event,) = events_of(walk([20, 40, 60, 80, 120], classes=[8, 3, 3, 3, 8]), DOOR)
    assert event.class_id == 3


def test_a_visit_of_twenty_frames_lasts_two_seconds():
    for xs in [50] + [150] * 20 + [250], [150] * 20:
        _, end = events_of(walk(xs), ROOM)
        assert (end.dwell_frames, end.dwell_seconds) == (20, 2)


def test_the_notch_of_a_concave_zone_is_outside_it():
    letter_u = Zone("u", [(0, 0), (50, 0), (50, 150), (100, 150), (100, 0), (150, 0), (150, 200), (0, 200), (0, 0)])
    expected = [("appear", 1), ("exit", 2), ("enter", 3), ("disappear", 4)]
    assert kinds_and_frames(walk([25, 75, 125]), letter_u) == expected
    assert letter_u.distance(np.array([75, 25, -3]), np.array([100, 150, -4])).tolist() == [-25, 25, -5]


def test_a_zone_holds_the_points_that_matplotlib_says_it_does():
    rng = np.random.default_rng(0)
    angles = np.sort(rng.uniform(0, 2 * np.pi, 30))
    star = rng.uniform(20, 100, (30, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    points = rng.uniform(-100, 100, (2000, 2))
    for corners in star, star[::-1]:
        assert ((Zone("star", corners).distance(*points.T) >= 0) == Polygon(corners).contains_points(points)).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Line("a", (1, 2), (1, 2)), "the same point"),
        (lambda: Line("a", (1, 2), (np.nan, 2)), "not a number"),
        (lambda: Line("a", 1, 2), "pairs of numbers"),
        (lambda: Line("a\nb", (1, 2), (3, 4)), "printable"),
        (lambda: Zone("a", [(0, 0), (9, 9), (0, 0)]), "has 2"),
        (lambda: Zone("a", [(0, 0), (1, 1), (2, 2)]), "no area"),
        (lambda: Zone("a", [(0, 0), (9, 0), (0, 9), (9, 9)]), "in order around it"),
    ],
)
def test_a_shape_that_cannot_be_meant_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def random_walks(seed):
    """Returns tracks that wander around the door, with gaps of all lengths, flickering classes and predicted boxes."""
    rng = np.random.default_rng(seed)
    walks = []
    for track_id in rng.permutation(12):
        frames = rng.choice([1, 4, 15, 30, 50], 80, p=[0.9, 0.04, 0.02, 0.02, 0.02]).cumsum()
        x, y = rng.integers(-12, 13, (2, 80)).cumsum(axis=1) + np.array([[100], [170]])
        classes = rng.choice([1, 2], 80, p=[0.6, 0.4])
        walks.append(walk(x, y, frames, track_id, classes, lost=rng.random(80) < 0.1))
    return walks


@pytest.mark.parametrize("seed", range(4))
def test_a_whole_table_and_its_frames_give_the_same_events_and_totals(seed, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_ROWS", 37)
    table = functools.reduce(Table.merged_with, random_walks(seed))
    regions = [DOOR, ROOM, Line("slope", (0, 100), (300, 250))]
    counts = count(table, regions, fps=FPS, max_gap=4)
    frames_with_rows = np.unique(table.frames).tolist()
    events, counter = count_live(table, regions, frames_with_rows if seed % 2 else None, max_gap=4)
    assert len({event.kind for event in events}) == 6
    assert in_order(events) == counts.events
    totals = counts.totals()
    assert counter.totals(2)["door"] == totals["lines"]["door"]["classes"]["2"]
    assert counter.totals(2)["room"]["entries"] == totals["zones"]["room"]["classes"]["2"]["entries"]


def test_with_no_margin_every_change_of_side_is_a_crossing():
    for table in random_walks(9):
        sides = np.sign(table.boxes[~table.lost, 0] + 10 - 100)
        changes = np.diff(sides[sides != 0])
        totals = count(table, [Line("a", (100, -999), (100, 999))], margin=0).totals()["lines"]["a"]
        assert (totals["in"], totals["out"]) == ((changes > 0).sum(), (changes < 0).sum())
