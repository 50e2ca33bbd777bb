import subprocess
import sys

import pytest

from tests.folders import walker, write_sequence


@pytest.fixture
def files(tmp_path):
    def write(name, labels, results):
        (tmp_path / "results").mkdir(exist_ok=True)
        (tmp_path / "results" / f"{name}.txt").write_text(results)
        return write_sequence(tmp_path / "truth" / name, labels, images=False), tmp_path / "results"

    return write


def test_one_switch_half_way_worked_out_on_paper(memot, files):
    rows = walker(identity=1).splitlines(True)[:3] + walker(identity=2).splitlines(True)[3:]
    scores = memot("evaluate", *files("a", walker(), "".join(rows)), "--json")["combined"]
    expected = {"DetA": 100, "AssA": 50, "HOTA": 100 * 0.5**0.5, "IDF1": 50, "MOTA": 500 / 6, "IDSW": 1, "MT": 1}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_class_two_is_a_distractor_in_mot17_and_a_second_class_in_ones_own_labels(memot, files):
    labels, results = walker() + walker(identity=2, kind=2, top=50), walker() + walker(identity=2, top=50)
    assert memot("evaluate", *files("MOT17-02-SDP", labels, results), "--json")["combined"]["MOTA"] == 100
    report = memot("evaluate", *files("yard", labels, results), "--json")
    assert [(s["CLR_FP"], s["CLR_FN"]) for s in report["classes"].values()] == [(6, 0), (0, 6)]
    assert report["combined"]["MOTA"] == 0


def test_results_without_classes_are_scored_as_one_class_and_the_table_says_so(memot, files):
    labels = walker() + walker(identity=2, kind=2, top=50)
    table = memot("evaluate", *files("yard", labels, walker(kind=-1) + walker(identity=2, kind=-1, top=50)))
    assert "Combined  100.000" in table
    assert "all classes are scored as one" in table


def test_a_tracker_that_counts_classes_from_zero_is_scored_right_or_refused(memot, files):
    assert memot("evaluate", *files("dancetrack0001", walker(), walker(kind=0)), "--json")["combined"]["MOTA"] == 100
    two = files("yard", walker() + walker(identity=2, kind=2, top=50), walker(kind=0) + walker(identity=2, top=50))
    assert "number classes from 0" in memot("evaluate", *two, fails=True)


def test_every_way_of_naming_the_files_gives_the_benchmarks_rule(memot, files, tmp_path):
    labels, results = walker() + walker(identity=2, mark=0, kind=8, top=50), walker() + walker(identity=2, top=50)
    sequence, folder = files("MOT17-02-SDP", labels, results)
    (tmp_path / "gt").mkdir()
    for copy in "gt.txt", "gt/gt.txt", "labels.txt":
        (tmp_path / copy).write_text(labels)
        assert memot("evaluate", tmp_path / copy, folder / "MOT17-02-SDP.txt", "--json")["combined"]["MOTA"] == 100
    for truth in sequence.parent, sequence, sequence / "gt" / "gt.txt":
        for result in folder, folder / "MOT17-02-SDP.txt":
            assert memot("evaluate", truth, result, "--json")["sequences"]["MOT17-02-SDP"]["MOTA"] == 100
    assert memot("evaluate", sequence, folder, "--json", "--rule", "plain")["combined"]["MOTA"] == 0


def test_a_sequence_with_no_result_is_refused_unless_left_out(memot, files):
    sequence, results = files("a", walker(), walker())
    write_sequence(sequence.parent / "b", walker(), images=False)
    assert "no results for b" in memot("evaluate", sequence.parent, results, fails=True)
    assert list(memot("evaluate", sequence.parent, results, "--sequences", "a", "--json")["sequences"]) == ["a"]


def test_the_table_fits_100_columns_whatever_the_names(memot, files):
    table = memot("evaluate", *files("[red]" + "long" * 30, walker(), walker()))
    assert max(map(len, table.splitlines())) <= 100
    assert "[red]long" in table


def test_scoring_does_not_wait_for_jax(files):
    code = "import sys; from memot_jax.cli import main; assert main(sys.argv[1:]) == 0; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "evaluate", *files("a", walker(), walker())], check=True)
