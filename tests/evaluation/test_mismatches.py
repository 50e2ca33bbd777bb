"""Tests of labels and results that are each valid, but do not belong together."""

import pytest

from tests.folders import write_sequence


def rows(first_frame=1, scale=1.0, classes=(1, 2), as_corners=False, steps=range(12), speed=9):
    """Returns the text of two fast objects. The step numbered 0 is in `first_frame`."""
    lines = []
    for step in steps:
        for object_id, class_id in enumerate(classes, 1):
            x, y = scale * (300 + speed * step), scale * 200 * object_id
            width, height = scale * 40, scale * 90
            box = f"{x},{y},{x + width},{y + height}" if as_corners else f"{x},{y},{width},{height}"
            lines.append(f"{first_frame + step},{object_id},{box},1,{class_id},1\n")
    return "".join(lines)


@pytest.fixture
def evaluate(memot, tmp_path):
    """Runs `memot evaluate` on the text of labels and of results."""

    def run(labels, results, *options, fails=False):
        (tmp_path / "gt.txt").write_text(labels)
        (tmp_path / "mine.txt").write_text(results)
        return memot("evaluate", tmp_path / "gt.txt", tmp_path / "mine.txt", *options, fails=fails)

    return run


@pytest.mark.parametrize(("labels_start", "results_start"), [(0, 0), (0, 1), (1, 0)])
def test_frames_that_count_from_zero_are_renumbered_with_a_warning(evaluate, labels_start, results_start):
    output = evaluate(rows(labels_start), rows(results_start))
    assert output.count("counts frames from 0") == [labels_start, results_start].count(0)
    assert "Combined  100.000" in output


def test_results_whose_first_frame_cannot_be_told_are_refused_if_the_labels_count_from_zero(evaluate):
    files = rows(0), rows(0, steps=range(1, 12))
    assert "give --frame-offset 1 if they count from 0" in evaluate(*files, fails=True)
    assert evaluate(*files, "--frame-offset", 1, "--json")["combined"]["MOTP"] == 100


def test_results_that_end_a_frame_early_are_refused_only_if_they_fit_far_better_shifted(evaluate):
    assert "better a frame later" in evaluate(rows(1), rows(0, steps=range(1, 12)), fails=True)
    assert "better a frame later" in evaluate(rows(1, speed=1), rows(0, steps=range(1, 12), speed=1))
    assert "better a frame later" not in evaluate(rows(1), rows(1, steps=range(11)))


@pytest.mark.parametrize("scale", [1 / 1920, 0.5, 2 / 3, 2])
def test_results_on_another_scale_are_refused(evaluate, scale):
    assert "mine.txt, row 1: boxes on another scale" in evaluate(rows(), rows(scale=scale), fails=True)


def test_a_tracker_that_is_only_bad_is_still_scored(evaluate):
    too_small = rows().replace(",40.0,90.0,", ",10,20,")
    misplaced = rows().replace(",200.0,", ",900,").replace(",400.0,", ",700,")
    for results in too_small, misplaced:
        assert evaluate(rows(), results, "--json")["combined"]["CLR_TP"] == 0


def test_corners_are_refused_without_a_header_and_read_with_one_or_with_the_suggested_option(evaluate):
    results = rows(as_corners=True)
    assert "--input-format xyxy" in evaluate(rows(), results, fails=True)
    assert evaluate(rows(), results, "--input-format", "xyxy", "--json")["combined"]["HOTA"] == 100
    assert evaluate(rows(), "frame,id,x1,y1,x2,y2\n" + results, "--json")["combined"]["HOTA"] == 100


def test_a_class_id_that_the_labels_lack_is_refused_unless_classes_are_ignored(evaluate):
    results = rows(classes=(1, 3))
    assert "mine.txt, row 2: its class 3 is class 2" in evaluate(rows(), results, fails=True)
    assert evaluate(rows(), results, "--rule", "mot15", "--json")["combined"]["HOTA"] == 100


def test_confusing_two_of_the_labels_classes_is_scored_as_wrong(evaluate):
    assert evaluate(rows(), rows(classes=(1, 1)), "--json")["combined"]["MOTA"] == 0
    assert "its class 1 is class 2" in evaluate(rows(), rows(classes=(2, 1)))


def test_labels_that_are_all_marked_as_ignored_are_refused(evaluate):
    ignored_labels = rows().replace(",90.0,1,", ",90.0,0,")
    assert "column 7 is the mark" in evaluate(ignored_labels, rows(), fails=True)


def test_the_table_shows_the_class_names_of_a_cvat_export(memot, tmp_path):
    sequence = write_sequence(tmp_path / "yard", rows(), images=False)
    (sequence / "seqinfo.ini").unlink()
    (sequence / "gt" / "labels.txt").write_text("\ufeffcar\r\nperson\r\n")
    assert "class 2 (person)  100.000" in memot("evaluate", sequence, sequence / "gt" / "gt.txt")
