"""Results in each format, as the tools that they are meant for read them."""

import csv
import dataclasses
import json
import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from memot_jax.core.files import partial_path
from memot_jax.io import spreadsheets
from memot_jax.io.classes import NO_CLASS
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.result_paths import BOX_FILES, ResultFiles, find_results, result_names
from memot_jax.io.tables import Table, TableFile
from memot_jax.io.writers import named_columns
from memot_jax.io.writers.formats import write_table, writing_results

NAMES = {0: "person", 2: "car", 9: "traffic light"}
# Person 1 takes two steps of 3 by 4 pixels, and is then lost. Car 2 is seen once.
TABLE = Table(
    frames=np.array([1, 1, 2, 3, 4]),
    ids=np.array([1, 2, 1, 1, 1]),
    boxes=np.array([[10, 20, 30, 80], [100, 50, 160, 90.5], [13, 24, 33, 84], [10, 28, 30, 88], [0, 90, 20, 150]]),
    scores=np.array([0.9, 0.5, 0.8, 0.7, 0.25]),
    classes=np.array([0, 2, 0, 0, 0]),
    visibility=np.ones(5),
    lost=np.array([0, 0, 0, 0, 1], bool),
    predicted=np.array([0, 0, 1, 0, 1], bool),
    interpolated=np.array([0, 0, 1, 0, 0], bool),
).with_times(fps=4)


@pytest.fixture
def files(tmp_path):
    return ResultFiles(tmp_path / "out", "0000", BOX_FILES)


def read_with_pandas(path):
    return pd.read_csv(path) if path.suffix == ".csv" else pd.DataFrame(json.loads(path.read_text()))


@pytest.mark.parametrize("format", ["csv", "json"])
def test_pandas_gets_a_row_for_each_box_and_one_for_each_track(files, format):
    write_table(files, TABLE, NAMES)
    boxes = read_with_pandas(files.box_tables[format])
    assert boxes.iloc[1].tolist() == [1, 0, 2, 2, "car", 100, 50, 160, 90.5, 0.5, "detected", False]
    assert boxes["time"].tolist() == [0, 0, 0.25, 0.5, 0.75]
    assert boxes["status"].tolist()[2:] == ["interpolated", "detected", "predicted"]

    person, car = read_with_pandas(files.track_tables[format]).itertuples()
    assert (person.class_name, person.first_frame, person.last_frame) == ("person", 1, 3)
    assert (person.duration, person.path_length, person.speed) == (0.5, 10, 20)
    assert (person.first_x, person.first_y, person.last_x, person.last_y) == (20, 80, 20, 88)
    assert np.isnan(car.speed)


def test_frame_by_frame_gives_the_same_files_as_a_whole_table(files, tmp_path, monkeypatch):
    monkeypatch.setattr(named_columns, "_MIN_PIECES_TO_JOIN", 3)
    write_table(files, TABLE, NAMES)
    streamed = dataclasses.replace(files, folder=tmp_path / "streamed")
    with writing_results(streamed, NAMES) as write:
        for frame in range(1, 6):
            write(TABLE.between(frame, frame))
        assert len(partial_path(streamed.box_tables["csv"]).read_text().splitlines()) == 6  # Nothing waits in memory.
    for whole, parts in zip(files.tables, streamed.tables, strict=True):
        assert whole.suffix == ".zip" or whole.read_text() == parts.read_text()


@pytest.mark.parametrize("format", BOX_FILES)
@pytest.mark.parametrize(
    ("classes", "names"), [(TABLE.classes, NAMES), (TABLE.classes, {}), (np.full(5, NO_CLASS), {})], ids=range(3)
)
def test_every_format_reads_back(files, format, classes, names):
    write_table(files, dataclasses.replace(TABLE, classes=classes), names)
    file = TableFile.read(files.box_tables[format]).with_classes_of(names)
    table = file.table
    assert (table.frames.tolist(), table.ids.tolist()) == (TABLE.frames.tolist(), TABLE.ids.tolist())
    assert_allclose(table.boxes, TABLE.boxes)
    assert table.classes.tolist() == classes.tolist()
    if format != "cvat":
        assert (table.lost.tolist(), table.scores.tolist()) == (TABLE.lost.tolist(), TABLE.scores.tolist())
    if format in ("csv", "json"):
        assert (file.fps, table.interpolated.tolist()) == (4, TABLE.interpolated.tolist())


def test_results_with_no_rows_are_valid_files(files):
    write_table(files, TABLE[:0], NAMES)
    assert [len(TableFile.read(path).table) for path in files.box_tables.values()] == [0] * 5
    assert "duration" in pd.read_csv(files.track_tables["csv"])
    assert json.loads(files.track_tables["json"].read_text()) == []


def test_an_interrupted_run_leaves_valid_partial_files_and_the_earlier_results(files):
    write_table(files, TABLE, NAMES)

    def interrupted_run():
        with writing_results(files, NAMES) as write:
            write(TABLE.between(1, 2))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted_run()
    for path in files.box_tables.values():
        assert [len(TableFile.read(file).table) for file in (path, partial_path(path))] == [5, 3]
    assert pd.read_csv(partial_path(files.track_tables["csv"]))["last_frame"].tolist() == [2, 1]


def test_trackeval_reads_kitti_results_with_classes_that_kitti_lacks(files, tmp_path):
    import trackeval

    write_table(files, dataclasses.replace(TABLE, classes=np.array([0, 2, 0, 9, 0])), NAMES)
    (tmp_path / "label_02").mkdir()
    (tmp_path / "label_02" / "0000.txt").write_text("")
    (tmp_path / "evaluate_tracking.seqmap.training").write_text("0000 empty 000000 000004\n")
    config = {"GT_FOLDER": tmp_path, "TRACKERS_FOLDER": tmp_path, "TRACKERS_TO_EVAL": ["out"]}
    kitti = trackeval.datasets.Kitti2DBox(config | {"TRACKER_SUB_FOLDER": "kitti", "PRINT_CONFIG": False})
    data = kitti.get_raw_seq_data("out", "0000")
    type_ids = [
        kitti.class_name_to_class_id[name] for name in ("pedestrian", "car", "pedestrian", "misc", "pedestrian")
    ]
    assert np.concatenate(data["tracker_classes"]).tolist() == type_ids
    assert_allclose(data["tracker_dets"][0], TABLE.boxes[:2])
    assert_allclose(np.concatenate(data["tracker_confidences"]), TABLE.scores)


def test_outside_kittis_benchmark_other_classes_keep_their_names(tmp_path):
    files = ResultFiles(tmp_path, "yard", ["kitti"])
    write_table(files, dataclasses.replace(TABLE, classes=np.full(5, 9)), NAMES)
    assert files.paths[0].read_text().split()[2] == "traffic_light"


def test_cvat_gets_tracks_that_are_named_and_neither_hidden_nor_ignored(files):
    write_table(files, dataclasses.replace(TABLE, ids=TABLE.ids - 1, scores=np.zeros(5)), NAMES)
    with zipfile.ZipFile(files.box_tables["cvat"]) as archive:
        labels = archive.read("gt/labels.txt").decode().split("\n")
        rows = list(csv.reader(archive.read("gt/gt.txt").decode().splitlines()))
    _, ids, *_, marks, classes, visibilities = zip(*rows, strict=True)
    # This is how its importer takes each of these columns.
    assert [labels[int(class_id) - 1] for class_id in classes] == ["person", "car", "person", "person", "person"]
    assert all(int(track_id) > 0 for track_id in ids)
    assert all(float(cell) > 0 for cell in marks + visibilities)


@pytest.mark.parametrize("name", ["=1+1", "@x", "-fish", "007", "3-4", "1e5", "March 1", "TRUE", "'q"])
def test_a_name_that_a_spreadsheet_would_change_gets_an_apostrophe(name):
    assert spreadsheets.as_text(name) == f"'{name}"
    assert spreadsheets.from_text(f"'{name}") == name


@pytest.mark.parametrize("name", ["=SUM(A1)", 'tv, 55"', "piéton", "4x4", "NA", "100%s"])
def test_any_name_reads_back(files, name):
    write_table(files, TABLE, {0: name, 2: "car"})
    for format in "csv", "json", "cvat":
        assert name in TableFile.read(files.box_tables[format]).class_names.values()
    content = files.box_tables["csv"].read_bytes()
    assert content.startswith(b"\xef\xbb\xbf") == (not name.isascii())
    assert b",=" not in content


def test_the_latest_runs_results_are_found_whatever_their_format(files):
    write_table(files, TABLE, NAMES)
    assert result_names(files.folder) == ["0000"]
    assert find_results(files.folder, "0000") == files.box_tables["csv"]
    assert find_results(files.folder, "0001") is None
    for path in set(files.tables) - {files.box_tables["kitti"]}:
        os.utime(path, (0, 0))
    assert find_results(files.folder, "0000") == files.box_tables["kitti"]
    assert find_results(files.folder, "0000", ReadOptions("mot")) == files.box_tables["mot"]
