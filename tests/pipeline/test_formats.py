"""`memot track --format`, and the same table from Python."""

import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import memot_jax
from memot_jax.io.result_paths import BOX_FILES, ResultFiles
from tests.folders import walker, write_sequence


@pytest.fixture
def yard(tmp_path):
    """A person and a car, whose detector counts classes from 0."""
    labels = walker(12) + walker(12, identity=2, class_id=2, top=18)
    folder = write_sequence(tmp_path / "yard", labels, frames=12)
    (folder / "gt" / "labels.txt").write_text("person\ncar\n")
    rows = [f"{n},-1,{2 * n},{top},8,12,0.9,{class_id}\n" for n in range(1, 13) for class_id, top in enumerate([4, 18])]
    (folder / "det.txt").write_text("".join(rows))
    return folder


def test_results_in_every_format_are_scored_counted_and_drawn_alike(memot, yard, tmp_path):
    memot("track", yard, "--detections", "det.txt", "--out", tmp_path / "out", "--format", ",".join(BOX_FILES))
    for path in ResultFiles(tmp_path / "out", "yard", BOX_FILES).box_tables.values():
        scores = memot("evaluate", yard, path, "--json")
        assert (scores["combined"]["IDF1"], len(scores["classes"])) == (100, 2)
        line = memot("count", path, "--line", "door=16,0,16,32", "--json")["lines"]["door"]
        assert line["in"] + line["out"] == 2
        assert "12 frames" in memot("draw", yard, path, "--out", tmp_path / "drawn")


def test_pandas_gets_the_same_tables_as_the_csv_files(memot, yard, tmp_path):
    memot("track", yard, "--detections", "det.txt", "--detect-fps", 12.5, "--out", tmp_path, "--format", "csv")
    for name, per_track in ("yard.tracks.csv", True), ("yard.csv", False):
        saved = pd.read_csv(tmp_path / name)
        for tracks in memot_jax.track_video(yard, detections="det.txt", detect_fps=12.5), tmp_path / "yard.csv":
            table = memot_jax.to_dataframe(tracks, per_track=per_track)
            pd.testing.assert_frame_equal(table, saved, check_dtype=False, atol=0.05)
    person = saved[saved["id"] == 1]
    assert set(person["class_name"]) == {"person"}
    assert person["status"].tolist()[:4] == ["detected", "interpolated", "detected", "interpolated"]
    np.testing.assert_allclose(person["time"], np.arange(12) / 25)


def test_without_pandas_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        memot_jax.to_dataframe([])


@pytest.mark.parametrize("choice", ["car", "1"])
def test_classes_are_chosen_by_name_or_by_the_files_own_number(memot, yard, tmp_path, choice):
    memot("track", yard, "--detections", "det.txt", "--classes", choice, "--out", tmp_path, "--format", "csv")
    assert set(pd.read_csv(tmp_path / "yard.csv")["class_name"]) == {"car"}


def test_a_bare_files_classes_are_named_with_an_option(memot, yard, tmp_path):
    command = "track", yard / "det.txt", "--out", tmp_path, "--format", "cvat"
    assert "give --class-names" in memot(*command)
    assert "numbers none of its classes" in memot(*command, "--class-names", "5=cat", fails=True)
    memot(*command, "--class-names", "cat,dog")
    assert zipfile.Path(tmp_path / "det.zip", "gt/labels.txt").read_text() == "cat\ndog"


@pytest.mark.parametrize("name", ["dancetrack0004", "v_0a1B2c3D4e5_c001"])
def test_a_benchmark_of_people_gets_only_class_1_as_trackeval_demands(memot, calls, tmp_path, name):
    sequence = write_sequence(tmp_path / name, frames=3)
    rows = [
        f"{n},{top},{top},{top + 8},{top + 8},{kind}\n" for n in (1, 2, 3) for top, kind in [(2, "car"), (20, "person")]
    ]
    (sequence / "det.csv").write_text("frame,x1,y1,x2,y2,label\n" + "".join(rows))
    for options in [], ["--detections", "det.csv"]:
        memot("track", sequence, "--no-appearance", "--out", tmp_path / "out", *options)
        results = np.loadtxt(tmp_path / "out" / f"{name}.txt", delimiter=",")
        assert (set(results[:, 1]), set(results[:, 7])) == ({1}, {1})


def test_frames_of_one_colour_do_not_change_the_tracks(yard):
    with_frames, without = (
        memot_jax.to_dataframe(memot_jax.track_video(yard, detections="det.txt", appearance=appearance))
        for appearance in (True, False)
    )
    pd.testing.assert_frame_equal(with_frames, without, check_exact=True)


def test_a_table_never_replaces_the_detections_that_it_comes_from(memot, tmp_path):
    (tmp_path / "a.csv").write_text("frame,x1,y1,x2,y2\n1,0,0,9,9\n")
    assert "is the input" in memot("track", tmp_path / "a.csv", "--out", tmp_path, "--format", "mot,csv", fails=True)
