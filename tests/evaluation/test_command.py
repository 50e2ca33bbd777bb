"""Tests of `memot evaluate`."""

import subprocess
import sys

import pytest

from tests.folders import walker, write_sequence


def two_walkers(first_class=1, second_class=1, second_mark=1):
    return walker(class_id=first_class) + walker(identity=2, class_id=second_class, mark=second_mark, top=50)


@pytest.fixture
def write_pair(tmp_path):
    """Writes a sequence's labels and results, and returns the sequence's folder and the results folder."""

    def write(name, labels, results):
        results_folder = tmp_path / "results"
        results_folder.mkdir(exist_ok=True)
        (results_folder / f"{name}.txt").write_text(results)
        return write_sequence(tmp_path / "truth" / name, labels, images=False), results_folder

    return write


def test_one_switch_half_way_gives_the_scores_worked_out_on_paper(memot, write_pair):
    first_half = walker(identity=1).splitlines(keepends=True)[:3]
    second_half = walker(identity=2).splitlines(keepends=True)[3:]
    scores = memot("evaluate", *write_pair("a", walker(), "".join(first_half + second_half)), "--json")["combined"]
    expected = {"DetA": 100, "AssA": 50, "HOTA": 100 * 0.5**0.5, "IDF1": 50, "MOTA": 500 / 6, "IDSW": 1, "MT": 1}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_class_two_is_a_distractor_in_mot17(memot, write_pair):
    paths = write_pair("MOT17-02-SDP", labels=two_walkers(second_class=2), results=two_walkers())
    assert memot("evaluate", *paths, "--json")["combined"]["MOTA"] == 100


def test_class_two_is_scored_separately_outside_the_benchmarks(memot, write_pair):
    paths = write_pair("yard", labels=two_walkers(second_class=2), results=two_walkers())
    report = memot("evaluate", *paths, "--json")
    assert [(scores["CLR_FP"], scores["CLR_FN"]) for scores in report["classes"].values()] == [(6, 0), (0, 6)]
    assert report["combined"]["MOTA"] == 0


def test_results_without_classes_are_scored_as_one_class_and_the_table_says_so(memot, write_pair):
    table = memot("evaluate", *write_pair("yard", labels=two_walkers(1, 2), results=two_walkers(-1, -1)))
    assert "Combined  100.000" in table
    assert "all classes are scored as one" in table


def test_results_in_class_zero_match_labels_that_have_one_class(memot, write_pair):
    paths = write_pair("dancetrack0001", labels=walker(), results=walker(class_id=0))
    assert memot("evaluate", *paths, "--json")["combined"]["MOTA"] == 100


def test_results_that_number_several_classes_from_zero_are_refused(memot, write_pair):
    paths = write_pair("yard", labels=two_walkers(1, 2), results=two_walkers(0, 1))
    assert "number classes from 0" in memot("evaluate", *paths, fails=True)


def test_every_way_of_giving_the_files_selects_the_benchmarks_rule(memot, write_pair, tmp_path):
    labels = two_walkers(second_class=8, second_mark=0)
    sequence, results_folder = write_pair("MOT17-02-SDP", labels, two_walkers())
    results_file = results_folder / "MOT17-02-SDP.txt"
    (tmp_path / "gt").mkdir()
    for label_file in tmp_path / "gt.txt", tmp_path / "gt" / "gt.txt", tmp_path / "labels.txt":
        label_file.write_text(labels)
        assert memot("evaluate", label_file, results_file, "--json")["combined"]["MOTA"] == 100
    for truth in sequence.parent, sequence, sequence / "gt" / "gt.txt":
        for results in results_folder, results_file:
            assert memot("evaluate", truth, results, "--json")["sequences"]["MOT17-02-SDP"]["MOTA"] == 100
    assert memot("evaluate", sequence, results_folder, "--json", "--rule", "plain")["combined"]["MOTA"] == 0


def test_a_sequence_with_no_results_is_refused_unless_it_is_left_out(memot, write_pair):
    sequence, results = write_pair("a", walker(), walker())
    write_sequence(sequence.parent / "b", walker(), images=False)
    assert "no results for b" in memot("evaluate", sequence.parent, results, fails=True)
    report = memot("evaluate", sequence.parent, results, "--sequences", "a", "--json")
    assert list(report["sequences"]) == ["a"]


def test_the_table_fits_100_columns_even_with_a_long_name(memot, write_pair):
    table = memot("evaluate", *write_pair("[red]" + "long" * 30, walker(), walker()))
    assert max(map(len, table.splitlines())) <= 100
    assert "[red]long" in table


def test_the_command_does_not_import_jax(write_pair):
    script = "import sys; from memot_jax.cli import main; main(sys.argv[1:]); print('jax' in sys.modules)"
    command = [sys.executable, "-c", script, "evaluate", *write_pair("a", walker(), walker())]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Combined  100.000" in output
    assert output.endswith("False\n")
