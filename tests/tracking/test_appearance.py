"""What the tracker makes of images and re-ID features, on painted scenes."""

import pickle

import numpy as np
import pytest

from memot_jax import Cameras, Detections, InputError, Tracker
from memot_jax.tracking import appearance
from tests.scenes import Mover, Shot, assert_one_id_each, film, ids_by_mover, landscape, paint

FPS = 5
RED = (200, 40, 40), (40, 40, 60)
GREEN = (40, 160, 60), (210, 200, 170)
BLUE = (50, 80, 210), (120, 120, 120)
YELLOW = (230, 210, 50), (40, 40, 60)
BYSTANDER = Mover((1100, 560), (-2, 0), colours=BLUE)

both_models = pytest.mark.parametrize("model", ["mmtt-plus", "mmtt-open"])


def track_with_images(movers, seconds, fps=FPS, **options):
    shots = film(movers, seconds, fps)
    tracker = Tracker(fps=fps, **options)
    return shots, [tracker.update(shot.detections, image=paint(shot, movers)) for shot in shots]


def last_ids(shots, results):
    return [history[-1] for _, history in sorted(ids_by_mover(shots, results).items())]


def hidden_for(seconds, comes_back_as=RED):
    return [
        Mover((300, 300), (40, 0), stop=3, colours=RED),
        Mover((700, 320), (40, 0), start=3 + seconds, colours=comes_back_as),
    ]


@both_models
@pytest.mark.parametrize("others", [[], [BYSTANDER]], ids=["alone", "in company"])
def test_someone_who_is_hidden_for_half_a_minute_gets_their_id_back_at_once(model, others):
    shots, results = track_with_images(hidden_for(30) + others, 35, model=model)
    ids = ids_by_mover(shots, results)
    assert set(ids[1]) - {0} == {ids[0][-1]}


@both_models
@pytest.mark.parametrize("seconds", [4, 30])
def test_a_stranger_in_the_same_trousers_does_not(model, seconds):
    ids = last_ids(*track_with_images([*hidden_for(seconds, YELLOW), BYSTANDER], seconds + 5, model=model))
    assert len(set(ids) - {0}) == 3


def test_nor_does_someone_who_has_a_look_alike():
    ids = last_ids(*track_with_images([*hidden_for(10), BYSTANDER._replace(colours=RED)], 15))
    assert len(set(ids) - {0}) == 3


@pytest.mark.parametrize(
    "movers",
    [
        [Mover((200, 300), (200, 0), stop=3), Mover((200, 300), (200, 0), start=12)],
        [Mover((900, 300), (120, 0), stop=3), Mover((1260, 300), (-120, 0), start=12)],
    ],
    ids=["along the same path", "in through the border that the first left by"],
)
def test_the_next_object_of_the_same_colour_is_a_new_one(movers):
    assert len(set(last_ids(*track_with_images([*movers, BYSTANDER], 14))) - {0}) == 3


@pytest.mark.parametrize(
    ("seconds", "options"), [(62, {}), (10, {"lost_track_buffer": 150}), (10, {"appearance": False})]
)
def test_an_id_is_not_kept_for_longer_than_it_was_asked_to_be(seconds, options):
    assert last_ids(*track_with_images(hidden_for(seconds), seconds + 5, fps=2, **options)) == [1, 2]


def test_the_gallery_is_bounded(monkeypatch):
    monkeypatch.setattr("memot_jax.appearance.gallery.MAX_IDENTITIES", 3)
    movers = [Mover((100 + 90 * n, 300), start=n, stop=n + 1, colours=((20 * n, 0, 99),) * 2) for n in range(10)]
    tracker = Tracker(fps=FPS)
    for shot in film(movers, 10, FPS):
        tracks = tracker.update(shot.detections, image=paint(shot, movers))
    assert tracks.ids.max() > 6
    assert len(tracker._appearance.gallery) == 1 + 3


def test_a_users_own_features_bring_an_id_back_too():
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(2, 8))[[0, 0, 1]]
    shots = film([*hidden_for(30), BYSTANDER], 35, FPS)
    tracker = Tracker(fps=FPS)
    results = []
    for detections, movers in shots:
        features = embeddings[movers] + 0.15 * rng.normal(size=(len(movers), 8))
        results.append(tracker.update(detections.boxes, detections.scores, features=features))
    assert last_ids(shots, results) == [1, 1, 2]


@both_models
def test_colours_tell_that_two_who_met_out_of_sight_have_both_turned_back(model):
    movers = [
        Mover((300, 300), (100, 0), stop=2.5, colours=RED),
        Mover((900, 300), (-100, 0), stop=2.5, colours=GREEN),
        Mover((550, 300), (-100, 0), start=3.5, colours=RED),
        Mover((650, 300), (100, 0), start=3.5, colours=GREEN),
    ]
    assert last_ids(*track_with_images(movers, 5, 10, model=model)) == [1, 2, 1, 2]
    assert last_ids(*track_with_images(movers, 5, 10, model=model, appearance=False)) != [1, 2, 1, 2]


@both_models
def test_look_alikes_are_tracked_by_their_motion(model):
    movers = [Mover((300, 300), (110, 0)), Mover((900, 330), (-100, 0)), Mover((600, 80), (0, 90))]
    assert_one_id_each(*track_with_images(movers, 6, 10, model=model))


@both_models
@pytest.mark.parametrize("unit", [1, np.tile([1280, 720], 2)], ids=["pixels", "fractions"])
def test_a_jolt_that_puts_one_twin_where_the_other_was_does_not_swap_them(model, unit):
    movers = [Mover((600, 300), (20, 0)), Mover((760, 300), (20, 0))]

    def ids_after_jolt(**options):
        tracker = Tracker(model, fps=10, **options)
        for number, (detections, indices) in enumerate(film(movers, 3, 10)):
            x = 0 if number < 20 else 160
            shot = Shot(Detections(detections.boxes - [x, 0, x, 0], detections.scores), indices)
            image = paint(shot, movers, landscape()[:720, x : x + 1280])
            tracks = tracker.update(shot.detections.boxes / unit, detections.scores, image=image)
        return tracks.ids[tracks.rows.argsort()][-2:].tolist()

    assert ids_after_jolt() == [1, 2]
    assert ids_after_jolt(appearance=False) != [1, 2]


def test_without_appearance_images_and_features_change_nothing():
    movers = [*hidden_for(1), BYSTANDER]
    plain = Tracker(fps=FPS)
    blind = Tracker(fps=FPS, appearance=False)
    for shot in film(movers, 6, FPS):
        boxes = shot.detections.boxes
        tracks = blind.update(boxes, features=np.eye(3)[shot.movers], image=paint(shot, movers))
        np.testing.assert_array_equal(tracks.boxes, plain.update(boxes).boxes)


@pytest.mark.parametrize("how", ["saved", "pickled"])
def test_a_tracker_that_is_restored_still_knows_who_is_hidden(tmp_path, how):
    movers = [*hidden_for(10), BYSTANDER]
    shots = film(movers, 15, FPS)
    tracker = Tracker(fps=FPS)
    results = [tracker.update(shot.detections, image=paint(shot, movers)) for shot in shots[:60]]
    if how == "saved":
        tracker.save(tmp_path / "state.npz")
        tracker = Tracker(fps=FPS)
        tracker.restore(tmp_path / "state.npz")
    else:
        tracker = pickle.loads(pickle.dumps(tracker))
    results += [tracker.update(shot.detections, image=paint(shot, movers)) for shot in shots[60:]]
    assert last_ids(shots, results) == [1, 1, 2]


def test_images_and_features_may_come_and_go():
    movers = [Mover((300, 300), (40, 0)), BYSTANDER]
    shots = film(movers, 4, FPS)
    tracker = Tracker(fps=FPS)
    results = []
    for number, shot in enumerate(shots):
        image = paint(shot, movers) if number % 3 else None
        features = np.eye(2, 8) if number > 9 and number % 2 else None
        results.append(tracker.update(shot.detections.boxes, features=features, image=image))
    assert_one_id_each(shots, results)


def test_each_camera_has_its_own_gallery():
    scenes = [hidden_for(8), hidden_for(8, GREEN)]
    cameras = Cameras(2, fps=FPS)
    for shots in zip(*(film(movers, 12, FPS) for movers in scenes), strict=True):
        pairs = zip(shots, scenes, strict=True)
        results = cameras.update({"boxes": shot.detections, "image": paint(shot, movers)} for shot, movers in pairs)
    assert [tracks.ids.tolist() for tracks in results] == [[1], [2]]


def test_an_image_of_the_wrong_kind_is_refused_and_changes_nothing():
    tracker = Tracker()
    with pytest.raises(InputError, match=r"uint8 \[H, W, 3\]"):
        tracker.update([[10, 20, 50, 120]], image=np.zeros((3, 200, 200), np.float32))
    assert tracker.update([[10, 20, 50, 120]]).ids.tolist() == [1]


def test_weights_that_never_learnt_appearance_are_not_given_histograms():
    tracker = Tracker("tests/fixtures/format1/models/mmtt-plus")
    assert not appearance.learnt_appearance(tracker.model.model)
    tracker.update([[10, 20, 50, 120]], image=landscape())
    assert tracker.memory.track_state.appearance.shape[1] == 0
