"""What surrounds the built-in detector's network, and the whole of it on real footage."""

import numpy as np
import pytest

import memot_jax
from data_pipelines.boxes.config import BoxDataConfig
from memot_jax.detectors import detr as detector
from memot_jax.detectors.calibration import calibrate, suppress_duplicates
from memot_jax.evaluation import evaluate
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import read_table
from memot_jax.training.loaders.detections import detect
from tests.folders import write_sequence


def test_a_copy_is_suppressed_but_a_rider_is_not_nor_what_only_a_copy_overlaps():
    boxes = np.array([[0, 0, 100, 100], [15, 0, 115, 100], [30, 0, 130, 100], [0, 0, 100, 80], [0, 0, 100, 95]])
    kept = suppress_duplicates(boxes, np.array([0.99, 0.98, 0.97, 0.96, 0.95]), np.array([0, 0, 0, 1, 2]))
    assert kept.tolist() == [0, 2, 3]


def test_a_box_inside_a_surer_one_is_trusted_less_than_its_like_elsewhere():
    boxes = np.array([[0, 0, 200, 400], [0, 0, 100, 200], [500, 0, 600, 200], [700, 0, 800, 200]])
    rows, scores = calibrate(boxes, np.array([0.999, 0.95, 0.95, 0.1]), np.zeros(4, int))
    assert rows.tolist() == [0, 1, 2]
    assert scores[1] < scores[2] < 0.95 < scores[0]


def test_a_image_alone_is_detected_at_detrs_size_and_tracked_in_its_own_pixels(calls):
    tracker = memot_jax.Tracker()
    tracks = tracker.update(image=np.zeros((480, 640, 3), np.uint8))
    found = {
        tracker.class_names[class_id]: box.tolist() for class_id, box in zip(tracks.classes, tracks.boxes, strict=True)
    }
    assert found == {"person": [120, 120, 200, 360], "car": [400, 180, 560, 300]}
    assert (calls, tracks.rows.tolist()) == ([(800, 1067, 3)], [0, 1])


@pytest.mark.parametrize(
    ("name", "options", "classes"), [("yard", [], {1, 3}), ("yard", ["--classes", "Car"], {3}), ("MOT17-09", [], {1})]
)
def test_every_class_is_tracked_unless_the_user_or_a_benchmark_says_which(
    memot, calls, tmp_path, name, options, classes
):
    memot("track", write_sequence(tmp_path / name), "--out", tmp_path, *options)
    table = read_table(tmp_path / f"{name}.txt")
    assert (set(table.classes), len(table)) == (classes, 6 * len(classes))


def test_a_cvat_exports_classes_are_tracked_and_numbered_as_it_names_them(memot, calls, tmp_path):
    labels = "".join(f"{n},1,30,12,12,8,1,1,1\n{n},2,9,8,6,16,1,3,1\n" for n in range(1, 7))
    sequence = write_sequence(tmp_path / "yard", labels)
    (sequence / "gt" / "labels.txt").write_text("Car\nforklift\npedestrian\n")
    assert "does not know the labels' forklift" in memot("track", sequence, "--out", tmp_path)
    report = memot("evaluate", sequence, tmp_path, "--json")
    assert {class_id: scores["IDF1"] for class_id, scores in report["classes"].items()} == {"1": 100, "3": 100}


def test_training_detects_once_and_again_when_a_frame_changes(calls, tmp_path):
    sequence, config = (
        Sequence.from_folder(write_sequence(tmp_path / "a")),
        BoxDataConfig(cache=str(tmp_path / "cache")),
    )
    first, second = (detect(sequence, range(1, 7, 2), config) for _ in range(2))
    assert (len(calls), second.table.frames.tolist()) == (3, [1, 3, 5])
    np.testing.assert_array_equal(first.features, np.eye(2, 256)[[0, 0, 0]])
    sequence.images()[2].write_bytes(sequence.images()[0].read_bytes())
    detect(sequence, range(1, 7, 2), config)
    assert len(calls) == 4


def test_without_the_hub_the_error_names_the_way_round(memot, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    detector._load_weights.cache_clear()
    assert "--detector DIR" in memot("track", write_sequence(tmp_path / "a"), "--out", tmp_path, fails=True)


@pytest.mark.real_data
@pytest.mark.hub
@pytest.mark.parametrize("options", [[], ["--model", "memot-detr"]])
def test_real_frames_are_tracked_with_nothing_but_the_command(memot, benchmarks, tmp_path, options):
    whole, sequence = Sequence.from_folder(benchmarks / "MOT17" / "train" / "MOT17-09-FRCNN"), tmp_path / "MOT17-09"
    (sequence / "img1").mkdir(parents=True)
    for file in whole.images()[:16]:  # of the training half: no check may lean on a report split
        (sequence / "img1" / file.name).symlink_to(file.resolve())
    memot("track", sequence, "--out", tmp_path, "--video", *options)
    report = evaluate([("MOT17-09", whole.labels().between(1, 16), read_table(tmp_path / "MOT17-09.txt"))])
    assert report.combined["HOTA"] > 50
    assert (tmp_path / "MOT17-09.mp4").stat().st_size > 10_000


def test_a_crowd_that_fills_every_query_is_warned_of(calls, monkeypatch, recwarn):
    image = np.zeros((48, 64, 3), np.uint8)
    memot_jax.Tracker().update(image=image)
    assert not [warning for warning in recwarn if warning.category is memot_jax.InputWarning]
    crowd = detector._run_network(None, image)
    crowd.logits[:] = crowd.logits[0]
    monkeypatch.setattr(detector, "_run_network", lambda *_: crowd)
    with pytest.warns(memot_jax.InputWarning, match="at most 100 objects"):
        memot_jax.Tracker().update(image=image)


def detections_with(probabilities, classes=detector.COCO_CLASSES):
    """Returns what the detector makes of one query with these class probabilities."""
    image = np.zeros((48, 64, 3), np.uint8)
    proposals = detector._run_network(None, image)
    proposals.logits[:2] = -30
    proposals.logits[1, -1] = 0
    proposals.logits[0, -1] = np.log(1 - sum(probabilities.values()))
    for name, probability in probabilities.items():
        proposals.logits[0, 1 + detector.COCO_CLASSES.index(name)] = np.log(probability)
    return detector.DetrDetector(classes)(image)


def test_an_object_whose_class_is_in_doubt_scores_as_one_whose_class_is_not(calls):
    in_doubt = detections_with({"car": 0.4, "bus": 0.3, "cell phone": 0.29})
    plain = detections_with({"car": 0.99})
    assert in_doubt.classes.tolist() == plain.classes.tolist() == [2]
    assert in_doubt.scores == pytest.approx(plain.scores, abs=1e-4)
    assert plain.scores > 0.85


@pytest.mark.parametrize(("probabilities", "classes"), [({"bus": 0.99}, ["car"]), ({"remote": 0.85}, ["remote"])])
def test_a_related_class_or_a_guess_can_continue_a_track_but_not_confirm_one(calls, probabilities, classes):
    detections = detections_with(probabilities, classes)
    assert [detector.COCO_CLASSES[class_id] for class_id in detections.classes] == classes
    tracker = memot_jax.Tracker(fps=10)
    assert not any(len(tracker.update(detections)) for _ in range(20))


def test_an_unrelated_class_gives_no_box(calls):
    assert not len(detections_with({"dog": 0.99}, ["car"]))
