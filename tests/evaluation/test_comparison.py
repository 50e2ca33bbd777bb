"""Several results side by side, and the moments where they differ."""

import pytest

from tests.evaluation.scenes import Row, walkers, write_rows


def with_new_id(rows, object_id, track_id, first_frame):
    return [row._replace(id=track_id) if row.id == object_id and row.frame >= first_frame else row for row in rows]


def without(rows, object_id, frames):
    return [row for row in rows if not (row.id == object_id and row.frame in frames)]


def ghost(track_id, frames):
    return [Row(frame, track_id, left=900, top=900) for frame in frames]


@pytest.fixture
def compare(memot, tmp_path):
    """Runs `memot evaluate` on rows of labels, and of results that are given by their names."""

    def run(labels, *options, **results):
        files = [write_rows(tmp_path / name / "yard.txt", rows) for name, rows in results.items()]
        return memot("evaluate", write_rows(tmp_path / "gt.txt", labels), *files, *options)

    return run


def moments(report):
    return [
        (moment["kind"], moment["results"], moment["start"]["frame"], moment["end"]["frame"], moment["boxes"])
        for moment in report["differences"]
    ]


def test_each_result_scores_as_it_does_alone(compare):
    labels = walkers(classes=(1, 1, 2))
    results = {"a": with_new_id(labels, 1, 9, first_frame=21), "b": walkers(range(1, 50), classes=(-1, -1, -1))}
    together = compare(labels, "--json", **results)["results"]
    for name, rows in results.items():
        alone = compare(labels, "--json", **{name: rows})
        assert list(alone) == list(together[name])
        assert alone["combined"] | {"Merges": 0} == together[name]["combined"]
    assert "Rule: in b, some rows name no class" in compare(labels, **results)


def test_the_table_has_a_row_for_each_result_and_then_the_differences(compare):
    lines = compare(walkers(), old=with_new_id(walkers(), 1, 9, first_frame=21), new=walkers()).splitlines()
    assert [line.split()[0] for line in lines[2:5] + lines[6:9]] == ["yard", "old", "new", "Combined", "old", "new"]
    assert lines[-1].strip() == "yard, frames 20-21: switch in old: object 1 goes from id 1 to 9"


def test_each_kind_of_difference_is_found_and_the_largest_comes_first(compare):
    labels = without(without(walkers(), 2, range(26, 61)), 3, range(1, 31))  # Object 3 comes after 2 has left.
    a = with_new_id(labels, 3, 2, first_frame=1) + ghost(7, range(1, 41))
    b = without(with_new_id(labels, 1, 9, first_frame=49), 1, range(11, 26))
    report = compare(labels, "--json", a=a, b=b)
    assert moments(report) == [
        ("false track", ["a"], 1, 40, 40),
        ("merge", ["a"], 25, 31, 25),
        ("miss", ["b"], 11, 25, 15),
        ("switch", ["b"], 48, 49, 12),
    ]
    merge = report["differences"][1]
    assert (merge["start"], merge["end"]) == ({"frame": 25, "object": 2, "id": 2}, {"frame": 31, "object": 3, "id": 2})
    assert [report["results"][name]["combined"]["Merges"] for name in "ab"] == [1, 0]


def test_mistakes_that_all_make_are_no_differences_and_those_of_two_in_three_are_listed_once(compare):
    a = without(with_new_id(walkers(), 1, 8, first_frame=21), 2, range(11, 31)) + ghost(7, range(1, 31))
    b = without(with_new_id(walkers(), 1, 9, first_frame=24), 2, range(11, 34)) + ghost(6, range(1, 31))
    assert moments(compare(walkers(), "--json", a=a, b=b)) == []
    assert moments(compare(walkers(), "--json", a=a, b=b, c=walkers())) == [
        ("false track", ["a", "b"], 1, 30, 30),
        ("switch", ["a", "b"], 20, 21, 20),
        ("miss", ["a", "b"], 11, 30, 20),
    ]


def test_a_result_gets_no_credit_for_a_switch_on_an_object_that_it_never_tracks(compare):
    report = compare(walkers(), "--json", a=with_new_id(walkers(), 1, 9, first_frame=21), empty=[])
    assert moments(report) == [("miss", ["empty"], 1, 60, 60)] * 3


def test_a_result_that_is_given_twice_and_files_of_different_sequences_are_refused(memot, tmp_path):
    for name in "ab":
        write_rows(tmp_path / "truth" / name / "gt" / "gt.txt", walkers())
    files = [write_rows(tmp_path / "mine" / f"{name}.txt", walkers()) for name in "ab"]
    assert "given twice" in memot("evaluate", tmp_path / "truth", files[0], files[0], fails=True)
    assert "give the folder that holds them" in memot("evaluate", tmp_path / "truth", *files, fails=True)
