"""The YOLO layouts, on made-up files.

The canvas is 64 x 64, and so has 8 x 8 + 4 x 4 + 2 x 2 = 84 cells. The image is 400 x 200, so a letterbox scales it by
0.16 to 64 x 32, and a centred one puts 16 rows of padding above it.
"""

import pickle

import numpy as np
import pytest
from PIL import Image

from memot_jax import Tracker
from memot_jax.core.errors import InputError, InputWarning
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.detectors.onnx import OnnxDetector
from memot_jax.io.tables import read_table
from tests.detectors.onnx_files import IMAGE, Reading, assert_finds, write_json, write_onnx

pytestmark = pytest.mark.filterwarnings("error")

INPUTS = {"images": [1, 3, 64, 64]}
METADATA = {"task": "detect", "names": {0: "ant", 1: "bee"}, "imgsz": [64, 64], "stride": 32}
CENTRED_BOX = [24, 28, 16, 8]  # from (16, 24) to (32, 32) on the canvas
IMAGE_BOX = [100, 50, 200, 100]
RED, GREEN, BLUE = range(3)


def dense_rows(width, anchors=1, strides=(8, 16, 32)):
    """Returns a row for each anchor, with a box that fills its cell, and scores of 0."""
    boxes = [
        [x + stride / 2, y + stride / 2, stride, stride]
        for stride in strides
        for _ in range(anchors)
        for y in range(0, 64, stride)
        for x in range(0, 64, stride)
    ]
    return np.pad(boxes, [(0, 0), (0, width - 4)])


def yolov8(tmp_path, rows, metadata=METADATA, inputs=INPUTS, others=(), **options):
    outputs = {"output0": rows.T, **dict(others)}
    return OnnxDetector(write_onnx(tmp_path / "model.onnx", inputs, outputs, metadata=metadata, **options))


def by_rows(tmp_path, rows, metadata=None, name="output0", **options):
    return OnnxDetector(write_onnx(tmp_path / "model.onnx", INPUTS, {name: rows}, metadata=metadata, **options))


@pytest.mark.parametrize(("batch", "dtype"), [(1, np.float32), (4, np.float32), ("batch", np.float16)])
def test_yolov8s_boxes_are_taken_out_of_the_letterbox(tmp_path, batch, dtype):
    rows = dense_rows(6)
    rows[7] = [*CENTRED_BOX, 0.25, 0.75]
    detector = yolov8(tmp_path, rows, inputs={"images": [batch, 3, 64, 64]}, dtype=dtype)
    assert_finds(detector, ("bee", 0.75, IMAGE_BOX))
    assert_finds(detector, ("bee", 0.75, [0, 150, 100, 200]), image=IMAGE.transpose(1, 0, 2))


@pytest.mark.parametrize(
    ("pixel", "value"),
    [((RED, 16, 0), 0.8), ((BLUE, 47, 63), 0.2), ((RED, 15, 0), 114 / 255), ((BLUE, 48, 63), 114 / 255)],
)
def test_yolov8_takes_rgb_from_0_to_1_between_grey_bars(tmp_path, pixel, value):
    rows = dense_rows(6)
    rows[7, :4] = CENTRED_BOX
    detector = yolov8(tmp_path, rows, readings=[Reading("output0", (4, 7), "images", pixel)])
    assert_finds(detector, ("ant", value, IMAGE_BOX))


def test_dynamic_axes_take_imgsz_and_are_padded_only_to_the_stride(tmp_path):
    rows = dense_rows(6)
    rows[7, :4] = [24, 12, 16, 8]  # the canvas is 64 x 32, with no padding
    height_as_score = Reading("output0", (4, 7), "images", 2, gain=0.01)
    detector = yolov8(tmp_path, rows, inputs={"images": ["batch", 3, "height", "width"]}, readings=[height_as_score])
    assert_finds(detector, ("ant", 0.32, IMAGE_BOX))


def test_nms_is_within_a_class_and_low_scores_are_kept(tmp_path):
    rows = dense_rows(6)
    rows[:6] = [
        [25, 28, 16, 8, 0.8, 0],  # its IoU with the next is 15 / 17
        [*CENTRED_BOX, 0.9, 0],
        [*CENTRED_BOX, 0, 0.7],
        [28, 28, 16, 8, 0.11, 0],  # its IoU with the best is 12 / 20
        [50, 28, 16, 8, 0.09, 0],
        [24, 8, 16, 8, 0.95, 0],  # it is in the padding
    ]
    assert_finds(
        yolov8(tmp_path, rows), ("ant", 0.9, IMAGE_BOX), ("bee", 0.7, IMAGE_BOX), ("ant", 0.11, [125, 50, 225, 100])
    )


@pytest.mark.parametrize(("count", "name"), [(80, "car"), (3, "2"), (91, "2")])
def test_classes_without_names_are_cocos_or_are_numbered(tmp_path, count, name):
    rows = dense_rows(4 + count, strides=(8, 16, 32, 64))
    rows[7, :7] = [*CENTRED_BOX, 0, 0, 0.5]
    assert_finds(yolov8(tmp_path, rows, metadata=None), (name, 0.5, IMAGE_BOX))


def test_the_config_of_another_model_in_the_folder_is_ignored(tmp_path):
    write_json(tmp_path / "config.json", model_type="detr", id2label={0: "cat", 1: "dog"})
    assert yolov8(tmp_path, dense_rows(6), metadata=None).class_names == ("0", "1")
    write_json(tmp_path / "config.json", model_type="yolov10", id2label={0: "cat", 1: "dog"})
    assert yolov8(tmp_path, dense_rows(6), metadata=None).class_names == ("cat", "dog")


@pytest.mark.parametrize(("task", "others"), [("segment", {"output1": np.zeros((3, 16, 16))}), ("pose", {})])
def test_mask_coefficients_and_keypoints_are_not_taken_for_scores(tmp_path, task, others):
    rows = dense_rows(9)
    rows[:, 6:] = 30
    rows[7, :6] = [*CENTRED_BOX, 0.5, 0]
    assert_finds(yolov8(tmp_path, rows, METADATA | {"task": task}, others=others), ("ant", 0.5, IMAGE_BOX))


@pytest.mark.parametrize(
    ("rows", "metadata", "reason"),
    [
        (dense_rows(7), METADATA | {"task": "obb"}, "its task is 'obb'"),
        (dense_rows(7), METADATA, "it scores 3 classes, but its class names are for 2"),
        (dense_rows(6) / 64, METADATA, "not boxes in pixels"),
        (dense_rows(6) - [0, 0, 0, 0, 5, 5], METADATA, "scores from 0 to 1"),
        (dense_rows(4), None, "known layout"),
    ],
)
def test_a_file_with_yolov8s_shape_but_another_meaning_is_refused(tmp_path, rows, metadata, reason):
    with pytest.raises(InputError, match=reason):
        yolov8(tmp_path, rows, metadata)


@pytest.mark.parametrize(("task", "keypoints"), [("detect", []), ("pose", [30, 30, 1])])
@pytest.mark.parametrize("row_count", [300, 84])
def test_end_to_end_rows_are_corners_and_get_no_nms(tmp_path, task, keypoints, row_count):
    rows = np.zeros((row_count, 6 + len(keypoints)))
    rows[:2] = [[16, 24, 32, 32, 0.9, 1, *keypoints], [16, 24, 32, 32, 0, 1, *keypoints]]
    red_as_score = Reading("output0", (1, 4), "images", (RED, 16, 0))
    detector = by_rows(tmp_path, rows, METADATA | {"task": task}, readings=[red_as_score])
    assert_finds(detector, ("bee", 0.9, IMAGE_BOX), ("bee", 0.8, IMAGE_BOX))


@pytest.mark.parametrize("row_count", [300, 0])
def test_an_export_with_nms_may_find_nothing(tmp_path, row_count):
    detector = by_rows(tmp_path, np.zeros((row_count, 6)), METADATA)
    assert (detector.layout_name, len(detector(IMAGE))) == ("YOLO, end to end", 0)


@pytest.mark.parametrize(("row", "score_column"), [([0, 1], 4), ([0.01, 0], 5)], ids=["class id", "class scores"])
def test_ultralytics_rt_detr_is_stretched_and_has_normalized_centres(tmp_path, row, score_column):
    rows = np.full((300, 6), [0.5, 0.5, 0.1, 0.1, 0.01, 0])
    rows[3] = [0.375, 0.375, 0.25, 0.25, *row]
    corner_as_score = Reading("output0", (3, score_column), "images", (RED, 0, 0))
    assert_finds(by_rows(tmp_path, rows, METADATA, readings=[corner_as_score]), ("bee", 0.8, IMAGE_BOX))


@pytest.mark.parametrize("rows", [dense_rows(6) / 64, np.full((300, 9), 0.5)], ids=["a row a cell", "extra columns"])
def test_other_normalized_rows_are_not_taken_for_rt_detrs(tmp_path, rows):
    with pytest.raises(InputError, match="known layout"):
        by_rows(tmp_path, rows, METADATA)


def test_six_columns_from_an_unknown_exporter_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"returns detections float\[1, 100, 6\]"):
        by_rows(tmp_path, np.zeros((100, 6)), name="detections")


@pytest.mark.parametrize(
    ("names", "class_scores", "score"), [(["ant", "bee"], [0.5, 0.25], 0.4), (["ant"], [0.5], 0.8)]
)
def test_yolov5s_score_is_objectness_times_class_score_unless_it_has_one_class(tmp_path, names, class_scores, score):
    rows = dense_rows(5 + len(names), anchors=3)
    rows[7] = [*CENTRED_BOX, 0, *class_scores]
    red_as_objectness = Reading("output0", (7, 4), "images", (RED, 16, 0))
    detector = by_rows(tmp_path, rows, {"names": names, "stride": 32}, readings=[red_as_objectness])
    assert_finds(detector, ("ant", score, IMAGE_BOX))


def undecoded_yolox_rows():
    """Returns rows with one object, in column 1 and row 0 of the map with stride 16. Its centre is (24, 12)."""
    rows = np.zeros((84, 7))
    rows[64 + 1] = [0.5, 0.75, np.log(1), np.log(0.5), 0, 0, 0.5]
    return rows


@pytest.mark.parametrize(("pixel", "value"), [((0, 0, 0), 51), ((2, 31, 63), 204), ((0, 32, 0), 114)])
def test_yolox_is_decoded_and_takes_raw_bgr_at_the_top_left(tmp_path, pixel, value):
    objectness = Reading("output", (65, 4), "images", pixel, gain=1 / 250)
    detector = by_rows(tmp_path, undecoded_yolox_rows(), name="output", readings=[objectness])
    assert_finds(detector, ("1", 0.5 * value / 250, IMAGE_BOX))


def test_a_yolox_that_raw_pixels_overwhelm_is_given_normalized_rgb(tmp_path):
    readings = [
        Reading("output", (0, 2), "images", (RED, 0, 0)),  # a log size, which would be 114 for raw grey
        Reading("output", (65, 4), "images", (RED, 0, 0), gain=0.5),
    ]
    rows = undecoded_yolox_rows()
    rows[65, 4] = 0.1
    with pytest.warns(InputWarning, match="ByteTrack"):
        detector = by_rows(tmp_path, rows, name="output", readings=readings)
    assert_finds(detector, ("1", 0.5 * (0.1 + 0.5 * (0.8 - 0.485) / 0.229), IMAGE_BOX))


def test_a_decoded_yolox_is_not_decoded_again(tmp_path):
    rows = dense_rows(85)
    rows[65, :8] = [24, 12, 16, 8, 0.8, 0, 0, 0.5]
    detector = by_rows(tmp_path, rows, name="output")
    assert detector.class_names == COCO_CLASSES
    assert_finds(detector, ("car", 0.4, IMAGE_BOX))


def test_a_decoded_yolox_of_other_classes_needs_their_names_to_tell_it_from_yolov8(tmp_path):
    with pytest.raises(InputError, match="decoded YOLOX or a transposed YOLOv8"):
        by_rows(tmp_path, dense_rows(7))
    write_json(tmp_path / "config.json", id2label={0: "ant", 1: "bee"})
    assert by_rows(tmp_path, dense_rows(7)).layout_name == "YOLOX"


@pytest.mark.parametrize(
    "rows",
    [dense_rows(7) + np.eye(7)[4], dense_rows(6), dense_rows(7) / 64, np.full((84, 7), -3.0)],
    ids=["objectness of 1", "class ids", "normalized boxes", "logits"],
)
def test_a_file_with_yoloxs_shape_but_another_meaning_is_refused(tmp_path, rows):
    with pytest.raises(InputError, match="YOLOX's shape, but not its values"):
        by_rows(tmp_path, rows)


def test_the_command_and_a_pickled_tracker_take_the_file_and_its_class_names(memot, tmp_path):
    rows = dense_rows(6)
    rows[7] = [*CENTRED_BOX, 0.05, 0.9]
    rows[9] = [50, 28, 8, 8, 0.9, 0.05]
    yolov8(tmp_path, rows)
    for number in range(3):
        Image.fromarray(IMAGE).save(tmp_path / f"{number}.png")
    options = "--detector", tmp_path / "model.onnx", "--classes", "bee", "--fps", 10
    memot("track", tmp_path, *options, "--out", tmp_path / "out")
    np.testing.assert_allclose(read_table(tmp_path / "out" / f"{tmp_path.name}.txt").boxes, [IMAGE_BOX] * 3, atol=2)

    tracker = pickle.loads(pickle.dumps(Tracker(detector=tmp_path / "model.onnx")))
    assert sorted(tracker.class_names[index] for index in tracker.update(image=IMAGE).classes) == ["ant", "bee"]
