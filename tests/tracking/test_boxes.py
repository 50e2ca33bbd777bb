"""`Tracker` with the shipped model, as practitioners use it."""

import jax
import numpy as np
import pytest

import memot_jax
from memot_jax import Tracker
from memot_jax.core.errors import InputError


def box(x, y=200, w=40, h=100):
    return [x, y, x + w, y + h]


def street(frame):
    """Three people: two walk towards each other on different lines, and one stands."""
    return np.array([box(100 + 3 * frame), box(700 - 4 * frame, 420, 50, 130), box(900, 150)], float)


def by_row(tracks):
    """The id of each input row that has one."""
    return {row: identity for row, identity in zip(tracks.rows.tolist(), tracks.ids.tolist(), strict=True) if row >= 0}


def warmed(frames=20, **options):
    tracker = Tracker(**options)
    for frame in range(frames):
        tracks = tracker.update(street(frame), [0.9, 0.9, 0.9])
    return tracker, by_row(tracks)


@pytest.mark.parametrize("score", [None, 0.99, 0.9, 0.7, 0.5])
def test_objects_in_the_first_frame_are_reported_in_it_as_they_were_given(score):
    tracks = Tracker().update(street(0), None if score is None else [score] * 3)
    assert by_row(tracks) == {0: 1, 1: 2, 2: 3}
    np.testing.assert_allclose(tracks.boxes, street(0), atol=1e-3)


def test_rows_follow_shuffled_input_and_boxes_stay_on_exact_detections():
    rng, (tracker, ids) = np.random.default_rng(0), warmed()
    for frame in range(20, 60):
        order = rng.permutation(3)
        tracks = tracker.update(street(frame)[order], [0.9] * 3)
        assert by_row(tracks) == {row: ids[who] for row, who in enumerate(order)}
        np.testing.assert_allclose(tracks.boxes, street(frame)[order][tracks.rows], atol=2)


@pytest.mark.parametrize("empty", [[], np.zeros((0, 4)), np.zeros(0)])
def test_an_empty_frame_gives_arrays_of_the_usual_shapes(empty):
    tracks = Tracker().update(empty, [], classes=[], features=[])
    assert (len(tracks), tracks.boxes.shape, tracks.rows.shape) == (0, (0, 4), (0,))


@pytest.mark.parametrize("fps", [5, 30, 60])
@pytest.mark.parametrize("seconds", [0.4, 1, 2])
def test_a_walker_keeps_its_id_through_an_occlusion(fps, seconds):
    tracker, seen = Tracker(fps=fps), set()
    for frame in range(round((3 + seconds) * fps)):
        hidden = 2 <= frame / fps < 2 + seconds
        tracks = tracker.update(street(frame * 30 / fps)[hidden:], [0.9] * (3 - hidden))
        seen |= set() if hidden else {by_row(tracks)[0]}
    assert len(seen) == 1


def test_a_lone_fast_object_keeps_its_id_although_it_vanishes_at_the_edge_of_all_that_was_seen():
    tracker = Tracker()
    found = [tracker.update([box(15 * frame)] * (not 60 <= frame < 90)) for frame in range(95)]
    assert by_row(found[-1]) == {0: 1}


def test_a_box_missed_for_a_frame_is_predicted_where_it_is():
    tracker, ids = warmed(40)
    tracks = tracker.update(street(40)[1:], [0.9, 0.9])
    assert tracks.ids[tracks.rows == -1].tolist() == [ids[0]]
    np.testing.assert_allclose(tracks.boxes[tracks.rows == -1], street(40)[:1], atol=3)


def test_two_that_cross_keep_their_ids():
    tracker = Tracker()
    ids = [by_row(tracker.update([box(100 + 5 * f), box(500 - 5 * f, 204)], [0.9, 0.9])) for f in range(80)]
    assert ids[0] == ids[-1] == {0: ids[0][0], 1: 3 - ids[0][0]}


def test_an_object_that_moves_its_own_width_in_a_frame_is_one_track():
    tracker = Tracker()
    found = [tracker.update([box(30 * frame, 100, 30, 30), box(500, 600)], [0.9, 0.9]) for frame in range(30)]
    assert len({by_row(tracks)[0] for tracks in found[5:]}) == 1


def test_units_origin_and_aspect_ratio_do_not_matter():
    rng, pixels, shares = np.random.default_rng(0), Tracker(), Tracker()
    scale, origin = np.array([1920, 1080] * 2), np.array([0.5, -0.25] * 2)
    for frame in range(60):
        seen = rng.random(3) < 0.8
        boxes, scores = (street(frame) + rng.normal(size=(3, 4)))[seen], rng.uniform(0.6, 1, seen.sum())
        a, b = pixels.update(boxes, scores), shares.update((boxes / scale + origin).tolist(), scores.tolist())
        assert (a.ids.tolist(), a.rows.tolist()) == (b.ids.tolist(), b.rows.tolist())
        np.testing.assert_allclose(a.boxes, (b.boxes - origin) * scale, atol=0.1)


@pytest.mark.parametrize("scores", [[90, 85, 70], [2.3, 1.9, 1.6]])
def test_scores_beyond_1_are_tracked_too(scores):
    tracker = Tracker()
    assert all(tracker.update(street(frame), scores).ids.tolist() == [1, 2, 3] for frame in range(20))


def test_timestamps_place_dropped_frames_and_unix_time_loses_nothing():
    frames = np.cumsum(np.random.default_rng(0).choice([1, 1, 2, 7, 12], 30))
    near, far = Tracker(), Tracker()
    for frame in frames:
        a = near.update(street(frame), timestamp=frame / 32)
        b = far.update(street(frame), timestamp=1.8e9 + frame / 32)
        assert a.ids.tolist() == [1, 2, 3]
        np.testing.assert_array_equal(a.boxes, b.boxes)


def test_tracks_end_over_a_long_pause_but_a_time_lapse_is_followed():
    tracker, ids = warmed()
    tracker.update(street(20), timestamp=0)
    later = [tracker.update(street(20), timestamp=3600 + frame / 30) for frame in range(10)]
    assert later[-1].ids.tolist() == [4, 5, 6] != list(ids.values())
    tracker = Tracker(fps=0.05)
    assert all(tracker.update(street(frame)).ids.tolist() == [1, 2, 3] for frame in range(10))


def test_a_box_of_no_area_is_skipped_and_changes_nothing_else():
    clean, dirty = Tracker(), Tracker()
    for frame in range(20):
        flat = [box(110 + 3 * frame, w=0), box(900, 150, h=0), box(130, w=-20)][frame % 3]
        a, b = clean.update(street(frame), [0.9] * 3), dirty.update([flat, *street(frame)], [5, 0.9, 0.9, 0.9])
        assert (a.ids.tolist(), (a.rows + 1).tolist()) == (b.ids.tolist(), b.rows.tolist())
        np.testing.assert_allclose(a.boxes, b.boxes, atol=1e-3)


def test_ids_are_not_spent_on_one_frame_false_alarms_nor_reused_nor_shared_between_trackers():
    tracker, _ = warmed()
    for frame in range(20, 260):
        alarm = [box(60 * (frame % 17), 800)] if frame % 10 == 0 else []
        boxes = [*street(frame)[1:], *alarm]
        assert tracker.update(boxes, [0.95] * len(boxes)).ids.max() <= 3
    other = Tracker().update(street(0))
    for _ in range(5):
        tracks = tracker.update([*street(260)[1:], box(100)], [0.9] * 3)
    assert (by_row(tracks)[2], other.ids.tolist()) == (4, [1, 2, 3])
    tracker.reset()
    assert tracker.update(street(0)).ids.tolist() == [1, 2, 3]


@pytest.mark.parametrize("classes", [[2, 7] * 15, [2] * 10 + [7] + [2] * 19, [2] * 15 + [7] * 15])
def test_a_class_that_flickers_does_not_split_a_track(classes):
    tracker = Tracker()
    found = [tracker.update([box(100 + 4 * frame, w=160)], [0.9], [class_id]) for frame, class_id in enumerate(classes)]
    assert all(by_row(tracks) == {0: 1} for tracks in found)
    assert found[10].classes.tolist() == [2]


@pytest.mark.parametrize(("gap", "person"), [(0, box(150, w=50)), (3, box(100, w=160)), (15, box(100, w=160))])
def test_a_person_does_not_inherit_a_cars_id(gap, person):
    tracker = Tracker()
    for frame in range(20 + gap):
        tracker.update([box(100, w=160)] * (frame < 20), classes=[2] * (frame < 20))
    found = [tracker.update([person], classes=[0]) for _ in range(10)]
    assert all(by_row(tracks).get(0) != 1 for tracks in found)
    assert found[-1].classes[found[-1].rows == 0].tolist() == [0]


def test_classes_choose_among_the_boxes_given():
    tracks = Tracker(classes=["car", 7]).update(street(0), classes=[7, 0, 2])
    assert dict(zip(tracks.rows.tolist(), tracks.classes.tolist(), strict=True)) == {0: 7, 2: 2}


def test_features_tell_apart_two_that_trade_places_unseen():
    rng = np.random.default_rng(0)
    looks, tracker, ids = rng.normal(size=(3, 128)), Tracker(), []
    for frame in range(110):
        places = [[300, 350, 900], [], [350, 300, 900]][(frame >= 60) + (frame >= 90)]
        features = looks[: len(places)] + 0.2 * rng.normal(size=(len(places), 128))
        ids.append(by_row(tracker.update([box(x + rng.normal()) for x in places], features=features)))
    assert ids[-1] == ids[59]


def test_capacity_grows_to_thousands_and_every_object_keeps_its_id():
    rng, tracker = np.random.default_rng(0), Tracker()
    corners = np.indices((50, 42)).reshape(2, -1).T * [90, 160]
    boxes, ids = np.concatenate([corners, corners + np.array([40, 100])], axis=1).astype(float), {}
    for count in [10] * 4 + [2100] * 6:
        boxes += [2, 0, 2, 0] + 0.3 * rng.normal(size=boxes.shape)
        now = by_row(tracker.update(boxes[:count], [0.9] * count))
        assert ids.items() <= now.items()
        ids = now
    assert sorted(ids.values()) == list(range(1, 2101))
    with pytest.raises(InputError, match="5,000 boxes in a frame, and the limit is 4,096"):
        tracker.update(np.ones((5000, 4)))


def test_the_state_stays_small_and_finite_as_objects_come_and_go():
    tracker = Tracker()
    for frame in range(4000):
        tracks = tracker.update([box(5 * ((frame + 70 * lane) % 300), 150 * lane) for lane in range(4)])
    assert len(by_row(tracks)) == 4
    assert tracker.memory.capacity == 16
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(tracker.memory))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"boxes": [[1, 2, 3, 4, 0.9]]}, r"boxes are \[K, 4\]"),
        ({"boxes": [box(0), [0, 0, np.nan, 4]]}, "boxes: row 1 is NaN"),
        ({"boxes": street(0), "scores": [0.9]}, "3 boxes, but scores"),
        ({"boxes": street(0), "classes": [0, 0.5, 1]}, "row 1 is 0.5"),
        ({"boxes": street(0), "classes": ["car"] * 3}, "classes are not an array of numbers"),
        ({"boxes": street(0), "features": np.ones((2, 8))}, r"features are \[3, F\]"),
        ({"boxes": street(0), "timestamp": -1}, "before the last"),
        ({}, "takes boxes"),
    ],
)
def test_bad_input_is_refused_by_name_and_leaves_the_tracker_as_it_was(arguments, cause):
    calm, upset = Tracker(), Tracker()
    for tracker in calm, upset:
        tracker.update(street(0), timestamp=0)
    with pytest.raises(InputError, match=cause):
        upset.update(**arguments)
    np.testing.assert_array_equal(calm.update(street(1)).boxes, upset.update(street(1)).boxes)


def test_boxes_given_as_widths_and_heights_draw_a_warning():
    with pytest.warns(UserWarning, match="inside out"):
        Tracker().update([[500, 300, 40, 100], [700, 300, 40, 100], [900, 300, 40, 100]])


def test_supervision_detections_come_back_whole_with_tracker_ids():
    import supervision as sv

    tracker, ids = warmed()
    xyxy, masks = np.array([box(50, 900), *street(20)]), np.eye(4, dtype=bool).reshape(4, 2, 2)
    given = sv.Detections(xyxy, masks, np.full(4, 0.9), np.zeros(4, int), data={"name": np.array(list("abcd"))})
    out = tracker.update(given, np.zeros((9, 9, 3), np.uint8))
    assert out.tracker_id.tolist() == [-1, ids[0], ids[1], ids[2]]
    assert (out.mask == masks).all()
    assert (out["name"].tolist(), given.tracker_id) == (list("abcd"), None)
    assert tracker.update(sv.Detections.empty()).tracker_id.shape == (0,)


def test_the_pure_step_scanned_over_time_and_mapped_over_cameras_equals_trackers():
    rng, model = np.random.default_rng(0), memot_jax.load()
    boxes = np.array([[street(frame) + rng.normal(size=(3, 4)) for frame in range(25)] for _ in range(2)])
    boxes *= rng.random((2, 25, 3, 1)) < 0.85

    def camera(boxes):
        def step(state, boxes):
            return model.step(model.params, state, {"boxes": boxes, "elapsed": 1 / 30})

        return jax.lax.scan(step, model.initial_state(capacity=8), boxes)[1]

    out = jax.device_get(jax.jit(jax.vmap(camera))(boxes))
    for index, video in enumerate(boxes):
        tracker = Tracker()
        for frame, tracks in enumerate(map(tracker.update, video)):
            shown = np.flatnonzero(out.visible[index, frame])
            shown = shown[out.ids[index, frame, shown].argsort()]
            assert out.rows[index, frame, shown].tolist() == tracks.rows.tolist()
            np.testing.assert_allclose(out.boxes[index, frame, shown], tracks.boxes, atol=0.02)
