import dataclasses
import warnings

import numpy as np
import pytest

from memot_jax.core.errors import InputError, InputWarning
from memot_jax.core.types import Tracks
from memot_jax.io.tables import NO_CLASS, Table, read_table
from memot_jax.io.writers.mot import format_mot

ROWS = ["1,0,10.5,20,30,40,1,2,0.5\n", "1,7,-5,6,7,8,0,1,1\n", "2,0,11,21,30,40,1,2,0.25\n"]
CLEAN = "".join(ROWS)
HEADER = "Frame,ID,bb_left,bb_top,bb_width,bb_height,conf,class,visibility\n"

EQUIVALENT_FILES = {
    "spaces": CLEAN.replace(",", " "),
    "tabs": CLEAN.replace(",", "\t"),
    "commas and spaces": CLEAN.replace(",", ", "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty cells and rows": CLEAN.replace("\n", ",\n\n,,,\n"),
    "integers written as floats": CLEAN.replace("2,0,11", "2.0e+00,0.0,11"),
    "a tenth column": CLEAN.replace("\n", ",-1\n"),
    "header": HEADER + CLEAN,
    "title and header": "2024 labels, checked\n\n" + HEADER.upper() + CLEAN,
    "title": "Street labels\n" + CLEAN,
    "unsorted": ROWS[2] + ROWS[0] + ROWS[1],
    "quoted fields": "".join('"' + line.replace(",", '","') + '"\n' for line in (HEADER + CLEAN).splitlines()),
    "quoted rows": "".join(f'"{line}"\n' for line in (HEADER + CLEAN).splitlines()),
    "a stray quote": CLEAN.replace("10.5", '"10.5'),
    "a comma in a quoted column that is not read": (
        HEADER.replace(",conf", ",comment,conf")
        + '1,0,10.5,20,30,40,"red, 5",1,2,0.5\n1,7,-5,6,7,8,blue,0,1,1\n2,0,11,21,30,40,"a, b, c",1,2,0.25'
    ),
    "reordered columns and corners": (
        "id,frame,x1,y1,x2,y2,score,class,vis\n0,1,10.5,20,40.5,60,1,2,.5\n7,1,-5,6,2,14,0,1,1\n0,2,11,21,41,61,1,2,.25"
    ),
}


@pytest.fixture
def read(tmp_path):
    """Reads text as a file named gt.txt."""

    def read_text(text, last_frame=None):
        path = tmp_path / "gt.txt"
        path.write_bytes(text.encode())
        return read_table(path, last_frame)

    return read_text


def assert_tables_equal(actual, expected):
    np.testing.assert_equal(dataclasses.asdict(actual), dataclasses.asdict(expected))


def test_columns_are_read_as_motchallenge_defines_them(read):
    table = read(CLEAN)
    assert table.frames.tolist() == [1, 1, 2]
    assert table.ids.tolist() == [0, 7, 0]
    assert table.boxes[:2].tolist() == [[10.5, 20, 40.5, 60], [-5, 6, 2, 14]]
    assert table.scores.tolist() == [1, 0, 1]
    assert table.classes.tolist() == [2, 1, 2]
    assert table.visibility.tolist() == [0.5, 1, 0.25]
    assert table.between(2, 9).boxes.tolist() == [[11, 21, 41, 61]]


@pytest.mark.parametrize("text", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    assert_tables_equal(read(text), read(CLEAN))


@pytest.mark.parametrize("row", ["1,1,0,0,5,5", "1,1,0,0,5,5,1,-1,-1,-1", "1,1,0,0,5,5,1,4.48,5.5,0"])
def test_missing_columns_and_world_coordinates_give_the_default_score_class_and_visibility(read, row):
    table = read(row)
    assert table.scores.tolist() == [1]
    assert table.classes.tolist() == [NO_CLASS]
    assert table.visibility.tolist() == [1]


@pytest.mark.parametrize("text", ["", "\n", HEADER])
def test_an_empty_file_has_no_rows(read, text):
    assert read(text).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3,1,nan,0,5,5,1,1,1", "NaN"),
        ("3,1,x,0,5,5,1,1,1", "column 3 is 'x'"),
        ("3,1,,0,5,5,1,1,1", "column 3 is ''"),
        ("3,1_2,0,0,5,5,1,1,1", "column 2 is '1_2'"),
        ("3,1,0,0,5", "expected 9 columns, found 5"),
        ("1,7,0,0,5,5,1,1,1", "id 7 appears twice in frame 1"),
        ("-1,1,0,0,5,5,1,1,1", "frames count from 1"),
        ("0,1,0,0,5,5,1,1,1\n9,1,0,0,5,5,1,1,1", "frame 0, and frame 9 too"),
        ("2.5,1,0,0,5,5,1,1,1", "the frame is not a whole number"),
        ("2000000000,1,0,0,5,5,1,1,1", "frame 2000000000 is past the sequence's last, 9"),
    ],
)
def test_a_bad_row_is_refused_with_its_file_row_and_cause(read, row, cause):
    with pytest.raises(InputError, match=f"gt.txt, row 5: .*{cause}"):
        read(f"{CLEAN}\n{row}\n", last_frame=9)


@pytest.mark.parametrize("text", ["frame,id,u,v,w,h\n1,1,5,5,2,2", "oops,1,5,5,2,2\n1,1,5,5,2,2", "not a table"])
def test_a_first_row_that_could_be_misread_is_refused(read, text):
    with pytest.raises(InputError, match="row 1"):
        read(text)


def test_a_line_too_long_for_the_csv_module_is_refused_like_any_other(read):
    with pytest.raises(InputError, match="row 1"):
        read("x" * 200_000)


def test_a_first_row_with_a_bad_id_is_not_taken_for_a_header(read):
    with pytest.raises(InputError, match="row 1: a value is NaN"):
        read("1,NaN,5,5,2,2\n")


def test_frames_that_count_from_zero_are_renumbered_with_a_warning(read):
    text = "".join(f"{int(row[0]) - 1}{row[1:]}" for row in ROWS)
    with pytest.warns(InputWarning, match="gt.txt counts frames from 0"):
        table = read(text, last_frame=2)
    assert_tables_equal(table, read(CLEAN))


@pytest.mark.parametrize(("first", "expected_first"), [(2**53, 2**53), (2**62, 2**62), (10**30, 0)])
def test_huge_ids_that_differ_by_one_stay_apart(read, first, expected_first):
    text = "".join(f"{frame},{track_id},0,0,5,5\n" for frame in (1, 2) for track_id in (first, first + 1))
    assert read(text).ids.tolist() == [expected_first, expected_first + 1] * 2


def test_a_frame_past_the_limit_is_refused_where_no_length_is_known(read):
    with pytest.raises(InputError, match="row 4: frame 2000000000 is past the limit"):
        read(CLEAN + "2000000000,1,0,0,5,5,1,1,1")


def scored_rows(jump_per_frame):
    """Returns eight frames of ids 1 to 3, which move on by this many of three fixed positions in each frame."""
    lines = []
    for frame in range(1, 9):
        for track_id in 1, 2, 3:
            position = (track_id + jump_per_frame * frame) % 3
            lines.append(f"{frame},{track_id},{100 * position},0,50,50,0.9\n")
    return "".join(lines)


def test_detections_whose_ids_only_count_the_rows_are_read_with_a_warning(read):
    with pytest.warns(InputWarning, match="gt.txt: its ids only count the rows"):
        table = read(scored_rows(jump_per_frame=1))
    assert len(table) == 24


def test_fast_objects_that_follow_each_other_get_no_warning(read):
    rows = "".join(f"{frame},{1 + frame // 4},{100 * (frame % 4) + frame},0,50,50,0.9\n" for frame in range(1, 21))
    with warnings.catch_warnings(action="error"):
        assert len(read(rows)) == 20


def test_tracks_with_scores_and_consecutive_ids_get_no_warning(read):
    with warnings.catch_warnings(action="error"):
        assert len(read(scored_rows(jump_per_frame=0))) == 24


def one_track(track_id, box, score=1.0, class_id=0):
    return Tracks(*(np.array([value]) for value in (track_id, box, score, class_id)), rows=np.zeros(1, int))


def test_normalized_boxes_are_written_with_six_decimals():
    text = format_mot(Table.from_tracks([(1, one_track(1, [0.1234, 0.2, 0.1264, 0.3]))]))
    assert text.startswith("1,1,0.123400,0.200000,0.003000,")


def test_results_are_written_as_ten_columns_with_left_top_width_and_height():
    text = format_mot(Table.from_tracks([(3, one_track(8, [-1.5, 2, 10, 22.25], 0.75, NO_CLASS))]))
    assert text == "3,8,-1.50,2.00,11.50,20.25,0.7500,-1,-1,-1\n"


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("index_name", ["", '""'], ids=["pandas", "r"])
def test_an_index_column_with_no_name_does_not_shift_the_others(tmp_path, delimiter, index_name):
    text = f"{index_name},frame,id,x1,y1,x2,y2\n0,3,7,10,20,50,120\n1,4,7,12,20,52,120\n"
    (tmp_path / "a.csv").write_text(text.replace(",", delimiter))
    table = read_table(tmp_path / "a.csv")
    assert (table.frames.tolist(), table.ids.tolist(), table.boxes[0].tolist()) == ([3, 4], [7, 7], [10, 20, 50, 120])
