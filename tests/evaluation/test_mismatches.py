"""Files that are each sound, but do not belong together."""

import pytest

from tests.folders import write_sequence


def rows(first=1, scale=1.0, kinds=(1, 2), corners=False, skip=0):
    """Two fast objects in twelve frames."""
    lines = []
    for n in range(skip, 12):
        for identity, kind in enumerate(kinds, 1):
            x, y, w, h = (scale * v for v in (300 + 9 * n, 200 * identity, 40, 90))
            lines.append(f"{first + n},{identity},{x},{y},{w + x * corners},{h + y * corners},1,{kind},1\n")
    return "".join(lines)


@pytest.fixture
def score(memot, tmp_path):
    def run(labels, results, *options, **how):
        (tmp_path / "gt.txt").write_text(labels), (tmp_path / "mine.txt").write_text(results)
        return memot("evaluate", tmp_path / "gt.txt", tmp_path / "mine.txt", *options, **how)

    return run


@pytest.mark.parametrize(("labels", "results"), [(0, 0), (0, 1), (1, 0)])
def test_frames_from_zero_on_either_side_score_as_clean_files_do_with_a_note(score, labels, results):
    table = score(rows(labels), rows(results))
    assert table.count("counts frames from 0") == 2 - labels - results
    assert table.splitlines()[-2 - (2 - labels - results)].split()[:2] == ["Combined", "100.000"]


def test_results_that_could_count_from_zero_or_one_are_never_scored_in_silence(score):
    assert "could count from 0 or 1" in score(rows(0), rows(0, skip=1), fails=True)
    assert "better a frame later" in score(rows(1), rows(0, skip=1))
    assert "better a frame later" not in score(rows(1), rows(1).rpartition("12,1,")[0])


@pytest.mark.parametrize("scale", [1 / 1920, 0.5, 2 / 3, 2])
def test_results_on_another_scale_are_refused(score, scale):
    assert "mine.txt, row 1: boxes on another scale" in score(rows(), rows(scale=scale), fails=True)


def test_a_tracker_that_is_merely_bad_is_scored(score):
    for bad in rows().replace(",40.0,90.0,", ",10,20,"), rows().replace(",200.0,", ",900,").replace(",400.0,", ",700,"):
        assert score(rows(), bad, "--json")["combined"]["CLR_TP"] == 0


def test_corners_without_a_header_are_refused_and_the_header_that_is_asked_for_mends_them(score):
    assert "add the header frame,id,x1,y1,x2,y2" in score(rows(), rows(corners=True), fails=True)
    assert score(rows(), "frame,id,x1,y1,x2,y2\n" + rows(corners=True), "--json")["combined"]["HOTA"] == 100


def test_cocos_class_numbers_against_ones_own_are_refused(score):
    assert "mine.txt, row 2: its class 3 is class 2" in score(rows(), rows(kinds=(1, 3)), fails=True)
    assert score(rows(), rows(kinds=(1, 3)), "--rule", "mot15", "--json")["combined"]["HOTA"] == 100
    assert score(rows(), rows(kinds=(1, 1)), "--json")["combined"]["MOTA"] == 0
    assert "its class 1 is class 2" in score(rows(), rows(kinds=(2, 1)))


def test_labels_that_are_all_marked_to_be_ignored_are_refused(score):
    assert "column 7 is the mark" in score(rows().replace(",90.0,1,", ",90.0,0,"), rows(), fails=True)


def test_a_cvat_export_names_its_classes(memot, tmp_path):
    sequence = write_sequence(tmp_path / "yard", rows(), images=False)
    (sequence / "seqinfo.ini").unlink()
    (sequence / "gt" / "labels.txt").write_text("\ufeffcar\r\nperson\r\n")
    assert "class 2 (person)  100.000" in memot("evaluate", sequence, sequence / "gt" / "gt.txt")
