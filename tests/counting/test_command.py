"""`memot count`."""

import csv
import dataclasses
import subprocess
import sys

import pytest

from memot_jax.counting import Zone, count
from tests.counting.walks import walk, write_results
from tests.folders import walker, write_sequence

DOOR = "--line", "door=100,0,100,200"
ROOM = "--zone", "room=100,0,200,0,200,200,100,200"


@pytest.fixture
def results(tmp_path):
    """At 1 fps, track 1 is in the room from second 1 to 5, and track 2, whose first class is wrong, from 2 to 4."""
    first = walk([50, 150, 150, 150, 150, 250, 250, 250])
    second = walk([150, 150, 50], frames=[3, 4, 5], track_id=2, classes=[1, 3, 3])
    return write_results(tmp_path / "hall.txt", first, second)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_the_json_has_totals_classes_bins_and_events(memot, results):
    counts = memot("count", results, *DOOR, *ROOM, "--fps", 1, "--bin", 3, "--json")
    assert list(counts) == ["lines", "zones"]
    door = counts["lines"]["door"]
    assert columns([door, *door["classes"].values()], "in", "out") == [(1, 1), (1, 0), (0, 1)]
    assert columns(door["bins"], "start", "end", "in", "out") == [(0, 3, 1, 0), (3, 6, 0, 1), (6, 8, 0, 0)]
    assert door["events"][0] == {"frame": 2, "time": 1, "event": "in", "id": 1, "class": "1"}
    room = counts["zones"]["room"]
    names = "entries", "started_inside", "exits", "mean_occupancy", "peak_occupancy", "mean_dwell_seconds"
    assert columns([room], *names) == [(2, 1, 2, 0.75, 2, 3)]
    assert columns(room["bins"], *names) == [(2, 1, 0, 1, 2, 3), (0, 0, 2, 1, 2, None), (0, 0, 0, 0, 0, None)]
    assert columns(room["classes"].values(), "entries", "max_dwell_seconds") == [(1, 4), (1, 2)]
    assert columns(room["events"], "time", "class", "occupancy") == [(1, "1", 1), (2, "3", 2), (4, "3", 1), (5, "1", 0)]


def test_a_visit_that_starts_as_another_ends_does_not_overlap_it_when_times_are_rounded():
    table = walk([150] * 3).merged_with(walk([150] * 3, frames=[4, 5, 6], track_id=2))
    table = dataclasses.replace(table, times=((table.frames - 1) / 30).round(3))
    room = Zone("room", [(100, 0), (200, 0), (200, 200), (100, 200)])
    assert count(table, [room]).totals()["zones"]["room"]["peak_occupancy"] == 1


def test_the_table_has_a_row_for_each_class(memot, results):
    lines = memot("count", results, *DOOR).splitlines()
    assert lines == ["line  class  in  out", "door  all     1    1", "door  1       1    0", "door  3       0    1"]


def test_a_folder_with_one_videos_results_stands_for_them(memot, results):
    assert memot("count", results.parent, *DOOR) == memot("count", results, *DOOR)


def test_classes_go_by_their_names_and_can_be_chosen(memot, tmp_path):
    path = tmp_path / "named.csv"
    rows = (f"{frame},1,{x},20,20,80,car\n{frame},2,{x},40,20,80,bus\n" for frame, x in [(1, 40), (2, 140)])
    path.write_text("frame,id,left,top,width,height,class_name\n" + "".join(rows))
    assert memot("count", path, *DOOR, "--classes", "Car", "--json")["lines"]["door"]["classes"] == {
        "car": {"in": 1, "out": 0}
    }
    assert "its classes are bus, car" in memot("count", path, *DOOR, "--classes", "van", fails=True)


def test_with_no_frame_rate_there_are_frames_and_no_made_up_seconds(memot, results):
    room = memot("count", results, *ROOM, "--json")["zones"]["room"]
    assert (room["mean_dwell_frames"], room["mean_occupancy"]) == (3, 0.75)
    assert "seconds" not in str(room)
    assert "time" not in str(room)
    assert "give --fps" in memot("count", results, *ROOM, "--bin", 60, fails=True)


def test_names_stay_text_in_both_csv_files(memot, results, tmp_path):
    lines = [f"--line={name}=100,0,100,200" for name in ("=1+1", "007", 'Tür, "B"')]
    memot("count", results, *lines, *ROOM, "--csv", tmp_path / "a.csv", "--events", tmp_path / "b.csv")
    totals = [row for row in read_csv(tmp_path / "a.csv") if row["class"] == "all"]
    expected = [("'=1+1", "1", ""), ("'007", "1", ""), ('Tür, "B"', "1", ""), ("room", "", "2")]
    assert columns(totals, "name", "in", "entries") == expected
    events = read_csv(tmp_path / "b.csv")
    assert len(events) == 10
    assert columns(events, "frame", "name", "event", "dwell_frames")[-1] == ("6", "room", "exit", "4")


def test_coordinates_may_be_negative_and_several_may_follow_one_option(memot, results):
    counts = memot("count", "--line", "-5,-5,-5,9", "line1=100,-50,100,200", "-.5,9,9,9", results, "--json")
    assert {name: line["in"] for name, line in counts["lines"].items()} == {"line2": 0, "line1": 1, "line3": 0}


def test_labels_count_while_hidden_and_distractors_never_do(memot, tmp_path):
    labels = walker(visibility=0) + walker(identity=2, mark=0, class_id=8, visibility=0.5)
    sequence = write_sequence(tmp_path / "MOT17-02-SDP", labels, images=False)
    for path in sequence, sequence / "gt/gt.txt":
        events = memot("count", path, "--line", "11,0,11,32", "--json")["lines"]["line1"]["events"]
        assert columns(events, "id", "frame", "time") == [(1, 4, 3 / 25)]


def test_a_results_files_predicted_boxes_do_not_count(memot, tmp_path):
    path = write_results(tmp_path / "a.txt", walk([50, 90, 130, 170], lost=[0, 0, 1, 1]))
    assert memot("count", path, *DOOR, "--json")["lines"]["door"]["in"] == 0


def test_an_empty_file_counts_nothing(memot, tmp_path):
    path = write_results(tmp_path / "empty.txt")
    counts = memot("count", path, *DOOR, *ROOM, "--fps", 30, "--bin", 60, "--json", "--events", tmp_path / "a.csv")
    assert counts["lines"]["door"] == {"in": 0, "out": 0, "bins": [], "classes": {}, "events": []}
    assert counts["zones"]["room"]["entries"] == 0
    assert (tmp_path / "a.csv").read_text().startswith("frame,time,name,event")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "give a --line or a --zone"),
        (("--line", "1,2,3"), "--line takes [NAME=]x1,y1,x2,y2"),
        (("--zone", "0,0,9,9"), "--zone takes"),
        ((*DOOR, *DOOR), "2 lines or zones are named door"),
        (("--line", "0.5,0,0.5,1"), "seems to be in fractions of the image"),
        ((*DOOR, "--fps", 0), "above 0"),
        ((*DOOR, "--margin", "nan"), "the margin"),
        ((*DOOR, "--bin", 0), "longer than 0"),
        ((*DOOR, "--fps", 1, "--bin", 1e-300), "the limit of 100,000"),
        ((*DOOR, "--csv", "a.mp4"), "a .csv file"),
        ((*DOOR, "--csv", "a.csv", "--events", "./a.csv"), "a file of its own"),
    ],
)
def test_bad_options_get_one_line(memot, results, options, message):
    assert message in memot("count", results, *options, fails=True)


def test_an_output_never_replaces_the_input(memot, results):
    path = results.rename(results.with_suffix(".csv"))
    for given in path, path.parent:
        assert "is the input" in memot("count", given, *DOOR, "--events", path, fails=True)


def test_counting_does_not_import_jax(results):
    script = "import sys; from memot_jax.cli import main; sys.exit(main(sys.argv[1:]) or 'jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, "count", results, *DOOR], check=True, capture_output=True)
