"""Boxes that are not written as left, top, width, height, in a file that does not say so."""

import pytest

from tests.evaluation.scenes import errors, walkers, write_rows


def by_centres(rows):
    return [row._replace(left=row.left + row.width / 2, top=row.top + row.height / 2) for row in rows]


def test_centres_are_refused_in_either_file_and_the_suggested_option_reads_them(evaluate_rows):
    for labels, results, flag in [
        (walkers(), by_centres(walkers()), "--input-format"),
        (by_centres(walkers()), walkers(), "--labels-format"),
    ]:
        message = evaluate_rows(labels, results, fails=True)
        assert "given by their centres" in message
        assert f"give {flag} cxcywh" in message
        assert errors(evaluate_rows(labels, results, "--json", flag, "cxcywh")) == (0, 0, 0)
        assert errors(evaluate_rows(labels, results, "--json", "--no-checks")) == (180, 180, 0)


def test_centres_under_a_header_of_x_and_y_are_refused_and_the_suggested_names_read_them(memot, tmp_path):
    labels = write_rows(tmp_path / "gt.txt", walkers())
    results = write_rows(tmp_path / "mine.csv", by_centres(walkers()), header="frame,id,x,y,w,h,score,class")
    assert "x_center,y_center,width,height" in memot("evaluate", labels, results, fails=True)
    write_rows(results, by_centres(walkers()), header="frame,id,x_center,y_center,width,height,score,class")
    assert errors(memot("evaluate", labels, results, "--json")) == (0, 0, 0)


def test_corners_that_were_declared_as_centres_blame_the_option(evaluate_rows):
    message = evaluate_rows(walkers(), walkers(), "--input-format", "cxcywh", fails=True)
    assert "mine.txt" in message
    assert "give --input-format mot" in message


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda row: row._replace(left=row.left + 10, top=row.top + 50), "the middle of their lower edge"),
        (lambda row: row._replace(top=row.top + 50), "bottom left corners"),
        (lambda row: row._replace(left=row.top, top=row.left, width=50, height=20), "y before x"),
        (lambda row: row._replace(left=row.top, top=row.left), "the top before the left"),
        (lambda row: row._replace(width=50, height=20), "the height before the width"),
    ],
)
def test_other_layouts_are_named(evaluate_rows, change, problem):
    message = evaluate_rows(walkers(), map(change, walkers()), fails=True)
    assert "mine.txt, row 1" in message
    assert problem in message
