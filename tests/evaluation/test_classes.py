"""Classes that are names in one file and numbers in the other, or have other ids in each."""

import pytest

from tests.evaluation.scenes import errors, walkers, write_rows

HEADER = "frame,id,left,top,width,height,score,class"


@pytest.fixture
def evaluate_classes(memot, tmp_path):
    """Runs `memot evaluate` on rows of labels and of results whose classes may be names."""

    def run(labels, results, *options, fails=False):
        label_file = write_rows(tmp_path / "yard.csv", labels, HEADER)
        return memot("evaluate", label_file, write_rows(tmp_path / "mine.csv", results, HEADER), *options, fails=fails)

    return run


@pytest.mark.parametrize(
    ("labelled", "tracked"),
    [
        (("Pedestrian", "Car", "Van"), ("person", "car", "van")),
        (("person", "car", "van"), (0, 2, 7)),
        (("person", "car", "van"), (1, 2, 3)),
        ((1, 3, 4), ("person", "car", "van")),
    ],
)
def test_classes_are_paired_by_name_or_else_by_their_boxes(evaluate_classes, labelled, tracked):
    report = evaluate_classes(walkers(classes=labelled), walkers(classes=tracked), "--json")
    assert errors(report) == (0, 0, 0)
    assert len(report["classes"]) == 3


def test_a_pairing_by_boxes_is_stated_and_does_not_forgive_a_wrong_class(evaluate_classes):
    labels = walkers(classes=("person", "car", "car"))
    results = [row._replace(class_id=0) if row.frame > 55 else row for row in walkers(classes=(0, 2, 2))]
    assert "classes are paired by their boxes: 0 as person, 2 as car" in evaluate_classes(labels, results)
    assert errors(evaluate_classes(labels, results, "--json")) == (10, 10, 0)


def test_a_pairing_that_the_boxes_leave_open_is_refused_and_the_class_map_settles_it(evaluate_classes):
    labels = walkers(classes=("car", "van"))
    results = [row._replace(class_id=1 + row.frame % 2) for row in walkers(classes=(1, 1))]
    assert "--class-map" in evaluate_classes(labels, results, fails=True)
    assert errors(evaluate_classes(labels, results, "--json", "--class-map", "1=car,2=van")) == (60, 60, 0)


def test_another_word_for_a_class_is_refused_and_the_class_map_settles_it(evaluate_classes):
    labels = walkers(classes=("people", "car"))
    results = walkers(classes=("person", "car"))
    assert "give --class-map person=people" in evaluate_classes(labels, results, fails=True)
    assert errors(evaluate_classes(labels, results, "--json", "--class-map", "person=people")) == (0, 0, 0)
    assert errors(evaluate_classes(labels, results, "--json", "--no-checks")) == (60, 60, 0)


def test_a_class_has_one_row_though_each_sequence_names_other_classes(memot, tmp_path):
    for name, labelled, tracked in ("a", ("car", "person"), (3, 1)), ("b", ("person", "van"), (1, 8)):
        write_rows(tmp_path / "truth" / f"{name}.csv", walkers(classes=labelled), HEADER)
        write_rows(tmp_path / "mine" / f"{name}.txt", walkers(classes=tracked))
    report = memot("evaluate", tmp_path / "truth", tmp_path / "mine", "--json")
    assert sorted(scores["CLR_TP"] for scores in report["classes"].values()) == [60, 60, 120]
    assert errors(report) == (0, 0, 0)


def test_ids_may_count_from_1_in_each_class_in_either_file(evaluate_rows):
    distinct = walkers(classes=(1, 3))
    by_class = [row._replace(id=1) for row in distinct]
    assert errors(evaluate_rows(distinct, by_class, "--json")) == (0, 0, 0)
    assert errors(evaluate_rows(by_class, distinct, "--json")) == (0, 0, 0)
    assert errors(evaluate_rows(distinct, by_class, "--json", "--rule", "mot15")) == (0, 0, 0)
