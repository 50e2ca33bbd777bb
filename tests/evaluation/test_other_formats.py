"""Scoring KITTI, VisDrone, CVAT, YOLO and supervision's files, in their own folder layouts."""

import numpy as np
import pytest
from PIL import Image

from tests.evaluation.reference import assert_same_scores, trackeval_kitti_scores
from tests.evaluation.scenes import Row, errors, walkers, write_rows

KITTI_FRAMES = 30
KITTI_TYPES = ["Car"] * 4 + ["Pedestrian"] * 4 + ["Van", "Person", "Cyclist"]
TRACKED_AS = {"Van": "Car", "Person": "Pedestrian"}


def kitti_row(frame, object_id, kind, box, truncated=0, occluded=0):
    return (frame, object_id, kind, truncated, occluded, -10, *box, -1, -1, -1, -1000, -1000, -1000, -10)


def corners(row):
    return row.left, row.top, row.left + row.width, row.top + row.height


def random_street(rng):
    """Returns KITTI's rows of labels and of results, with every case that its rule has."""
    corners = rng.uniform(0, 120, (len(KITTI_TYPES), 2))
    sizes = rng.uniform(20, 45, (len(KITTI_TYPES), 2))
    labels = []
    results = []
    for frame in range(KITTI_FRAMES):
        corners += rng.normal(0, 1, corners.shape)
        labels.append(kitti_row(frame, -1, "DontCare", (0, 0, 70, 70), truncated=-1, occluded=-1))
        for index, box in enumerate(np.hstack([corners, corners + sizes]).round(2)):
            kind = KITTI_TYPES[index]
            if rng.random() < 0.8:
                labels.append(kitti_row(frame, index, kind, box, rng.choice([0] * 6 + [1, 2]), rng.integers(4)))
            if rng.random() < 0.8:
                track_id = index + 100 * (frame // (8 + index))
                noisy_box = (box + rng.normal(0, 2, 4)).round(2)
                results.append((*kitti_row(frame, track_id, TRACKED_AS.get(kind, kind), noisy_box, -1, -1), 0.9))
    return labels, results


def test_kittis_layout_and_rule_give_trackevals_scores(memot, tmp_path):
    truth = tmp_path / "kitti" / "training"
    names = ["0000", "0001"]
    for seed, name in enumerate(names):
        labels, results = random_street(np.random.default_rng(seed))
        write_rows(truth / "label_02" / f"{name}.txt", labels, separator=" ")
        write_rows(tmp_path / "mine" / "data" / f"{name}.txt", results, separator=" ")
    write_rows(
        truth / "evaluate_tracking.seqmap.training", [(name, "empty", 0, KITTI_FRAMES) for name in names], "", " "
    )
    expected = trackeval_kitti_scores(names, truth, tmp_path / "mine")
    for folder in truth.parent, truth, truth / "label_02":
        car, pedestrian = memot("evaluate", folder, tmp_path / "mine", "--json")["classes"].values()
        assert min(car["IDSW"], car["CLR_FP"], car["CLR_FN"]) > 0
        assert_same_scores(car, expected["car"])
        assert_same_scores(pedestrian, expected["pedestrian"])


@pytest.mark.parametrize(("name", "true_positives"), [("0003", 120), ("yard", 180)])
@pytest.mark.parametrize("classes", [(1, 3, 2), (-1, -1, -1)])
def test_only_kittis_own_sequences_leave_out_cyclists(memot, tmp_path, name, true_positives, classes):
    labels = [
        kitti_row(row.frame - 1, row.id, row.class_id, corners(row))
        for row in walkers(classes=("Pedestrian", "Car", "Cyclist"))
    ]
    label_file = write_rows(tmp_path / "label_02" / f"{name}.txt", labels, separator=" ")
    report = memot("evaluate", label_file, write_rows(tmp_path / "mine.txt", walkers(classes=classes)), "--json")
    assert report["combined"]["CLR_TP"] == true_positives


def test_a_class_that_kitti_does_not_score_may_have_another_name(memot, tmp_path):
    rows = walkers(classes=("Car", "Cyclist"))
    labels = [kitti_row(row.frame - 1, row.id, row.class_id, corners(row)) for row in rows]
    label_file = write_rows(tmp_path / "0003.txt", labels, separator=" ")
    results = write_rows(tmp_path / "mine.csv", walkers(classes=("car", "bicycle")), "frame,id,x,y,w,h,score,class")
    assert errors(memot("evaluate", label_file, results, "--json")) == (0, 0, 0)


def test_an_unpacked_cvat_export_serves_as_labels_or_as_results(memot, tmp_path):
    box = '<box frame="0" outside="0" occluded="0" xtl="1" ytl="1" xbr="21" ybr="51"/>'
    xml = f'<annotations><track id="0" label="person">{box}</track></annotations>'
    export = write_rows(tmp_path / "export" / "annotations.xml", [[xml]]).parent
    text = write_rows(tmp_path / "yard.txt", [Row(1, 5, left=1, top=1)])
    for files in (export, text), (text, export):
        assert memot("evaluate", *files, "--json")["combined"]["HOTA"] == 100


def test_visdrones_layout_gives_the_report_its_images_and_its_regions_are_ignored(memot, tmp_path):
    name = "uav0000013_00000_v"
    objects = walkers(range(1, 5), classes=(1, 4))
    regions = [Row(frame, 0, 400, 0, 200, 100, score=0, class_id=0) for frame in range(1, 5)]
    write_rows(tmp_path / "val" / "annotations" / f"{name}.txt", [(*row, 0, 0) for row in regions + objects])
    (tmp_path / "val" / "sequences" / name).mkdir(parents=True)
    for frame in range(1, 5):
        Image.new("RGB", (64, 48)).save(tmp_path / "val" / "sequences" / name / f"{frame:07}.jpg")
    switched = [row._replace(id=7) if row.id == 1 and row.frame > 2 else row for row in objects]
    inside_and_outside = [Row(1, 8, left=450, top=20), Row(1, 9, left=700, top=20)]
    write_rows(tmp_path / "mine" / f"{name}.txt", [(*row, -1, -1) for row in switched + inside_and_outside])
    report = memot("evaluate", tmp_path / "val", tmp_path / "mine", "--json", "--report", tmp_path / "out.html")
    assert errors(report) == (1, 0, 1)
    assert (tmp_path / "out.html").read_text().count("<img") == 2


def test_boxes_with_no_id_are_neither_right_nor_wrong(evaluate_rows):
    loose_shapes = [Row(5, -1, left=900, top=20), Row(5, -1, left=950, top=20)]
    unconfirmed = [Row(7, -1, left=700, top=20), Row(7, -1, left=750, top=20)]
    results = [*walkers(), *unconfirmed, Row(5, 9, left=900, top=20)]
    assert errors(evaluate_rows(walkers() + loose_shapes, results, "--json")) == (0, 0, 0)


def test_a_folder_of_yolo_files_is_one_sequences_results(memot, tmp_path):
    labels = walkers(range(1, 5))
    write_rows(tmp_path / "yard" / "gt" / "gt.txt", labels)
    (tmp_path / "yard" / "img1").mkdir()
    for frame in range(1, 5):
        Image.new("RGB", (400, 400)).save(tmp_path / "yard" / "img1" / f"{frame:06}.png")
        in_frame = [row for row in labels if row.frame == frame]
        rows = [(0, (row.left + 10) / 400, (row.top + 25) / 400, 0.05, 0.125, 0.9, row.id) for row in in_frame]
        write_rows(tmp_path / "yolo" / f"{frame:06}.txt", rows, separator=" ")
    assert errors(memot("evaluate", tmp_path / "yard", tmp_path / "yolo", "--json")) == (0, 0, 0)
