import dataclasses

import numpy as np
import pytest

from memot_jax.core.errors import InputError, InputWarning
from memot_jax.io.tables import NO_CLASS, format_results, read_table

CLEAN = "1,0,10.5,20,30,40,1,2,0.5\n1,7,-5,6,7,8,0,1,1\n2,0,11,21,30,40,1,2,0.25\n"
HEADER = "Frame,ID,bb_left,bb_top,bb_width,bb_height,conf,class,visibility\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "gt.txt").write_bytes(text.encode())
        return read_table(tmp_path / "gt.txt", **options)

    return read


def test_columns_are_read_as_motchallenge_defines_them(read):
    table = read(CLEAN)
    assert (table.frames.tolist(), table.ids.tolist()) == ([1, 1, 2], [0, 7, 0])
    assert table.boxes[:2].tolist() == [[10.5, 20, 40.5, 60], [-5, 6, 2, 14]]
    assert (table.scores.tolist(), table.classes.tolist()) == ([1, 0, 1], [2, 1, 2])
    assert table.visibility.tolist() == [0.5, 1, 0.25]
    assert table.between(2, 9).boxes.tolist() == [[11, 21, 41, 61]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        CLEAN.replace("2,0,11", "2.0e+00,0.0,11"),
        CLEAN.replace("\n", ",-1\n"),
        HEADER + CLEAN,
        "2024 labels, checked\n\n" + HEADER.upper() + CLEAN,
        "Street labels\n" + CLEAN,
        "".join(CLEAN.splitlines(keepends=True)[i] for i in (2, 0, 1)),
        "id,frame,x1,y1,x2,y2,score,class,vis\n0,1,10.5,20,40.5,60,1,2,.5\n7,1,-5,6,2,14,0,1,1\n0,2,11,21,41,61,1,2,.25",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    np.testing.assert_equal(dataclasses.asdict(read(text)), dataclasses.asdict(read(CLEAN)))


@pytest.mark.parametrize("row", ["1,1,0,0,5,5", "1,1,0,0,5,5,1,-1,-1,-1", "1,1,0,0,5,5,1,4.48,5.5,0"])
def test_missing_columns_and_world_coordinates_are_no_class_and_no_visibility(read, row):
    table = read(row)
    assert (table.scores.item(), table.classes.item(), table.visibility.item()) == (1, NO_CLASS, 1)


@pytest.mark.parametrize("text", ["", "\n", HEADER])
def test_an_empty_file_has_no_rows(read, text):
    assert read(text).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3,1,nan,0,5,5,1,1,1", "NaN"),
        ("3,1,x,0,5,5,1,1,1", "column 3 is 'x'"),
        ("3,1,,0,5,5,1,1,1", "column 3 is ''"),
        ("3,1,0,0,5", "expected 9 columns, found 5"),
        ("1,7,0,0,5,5,1,1,1", "id 7 appears twice in frame 1"),
        ("-1,1,0,0,5,5,1,1,1", "frames count from 1"),
        ("0,1,0,0,5,5,1,1,1\n9,1,0,0,5,5,1,1,1", "frame 0, and frame 9 too"),
        ("2.5,1,0,0,5,5,1,1,1", "the frame is not a whole number"),
        ("2000000000,1,0,0,5,5,1,1,1", "frame 2000000000 is past the sequence's last, 9"),
        ("3,-1,0,0,5,5,1,1,1", "detections cannot serve"),
    ],
)
def test_a_bad_row_is_refused_with_its_file_row_and_cause(read, row, cause):
    with pytest.raises(InputError, match=f"gt.txt, row 5: .*{cause}"):
        read(f"{CLEAN}\n{row}\n", last_frame=9)


@pytest.mark.parametrize("text", ["frame,id,cx,cy,w,h\n1,1,5,5,2,2", "oops,1,5,5,2,2\n1,1,5,5,2,2", "not a table"])
def test_a_first_row_that_could_be_misread_is_refused(read, text):
    with pytest.raises(InputError, match="row 1"):
        read(text)


def test_a_first_row_with_a_bad_id_is_not_taken_for_a_header(read):
    with pytest.raises(InputError, match="row 1: a value is NaN"):
        read("1,NaN,5,5,2,2\n")


def test_frames_that_count_from_zero_read_like_a_clean_file_and_the_user_is_told(read):
    with pytest.warns(InputWarning, match="gt.txt counts frames from 0"):
        table = read("".join(f"{int(row[0]) - 1}{row[1:]}" for row in CLEAN.splitlines(True)), last_frame=2)
    np.testing.assert_equal(dataclasses.asdict(table), dataclasses.asdict(read(CLEAN)))


@pytest.mark.parametrize("first", [2**53, 2**62, 10**30])
def test_huge_ids_that_differ_by_one_stay_apart(read, first):
    ids = read("".join(f"{frame},{first + i},0,0,5,5\n" for frame in (1, 2) for i in (0, 1))).ids.tolist()
    assert ids == ([first, first + 1] if first < 2**63 else [0, 1]) * 2


def test_a_frame_past_the_limit_is_refused_where_no_length_is_known(read):
    with pytest.raises(InputError, match="row 4: frame 2000000000 is past the limit"):
        read(CLEAN + "2000000000,1,0,0,5,5,1,1,1")


def test_detections_whose_ids_count_the_rows_are_no_labels_but_tracks_with_scores_are(read):
    def rows(place):
        return "".join(f"{n},{i},{100 * place(n, i)},0,50,50,0.9\n" for n in range(1, 9) for i in (1, 2, 3))

    assert len(read(rows(lambda n, i: i))) == 24
    with pytest.raises(InputError, match="row 1: its ids only count the rows"):
        read(rows(lambda n, i: (n + i) % 3))


def test_boxes_in_shares_of_the_picture_are_written_with_enough_digits():
    text = format_results(1, np.array([1]), np.array([[0.1234, 0.2, 0.1264, 0.3]]), np.ones(1), np.zeros(1, int))
    assert text.startswith("1,1,0.123400,0.200000,0.003000,")


def test_results_are_written_as_ten_columns_of_left_top_width_height():
    text = format_results(3, np.array([8]), np.array([[-1.5, 2, 10, 22.25]]), np.array([0.75]), np.array([NO_CLASS]))
    assert text == "3,8,-1.50,2.00,11.50,20.25,0.7500,-1,-1,-1\n"
