"""The built-in synthetic scenes."""

import itertools

import numpy as np
import pytest

from data_pipelines import synthetic
from data_pipelines.datasets import exchanges, scenes
from experiments.ablations import survival
from experiments.ablations.position import track_by_position
from memot_jax.io.tables import Table

CROSSINGS = synthetic.SceneMix()
EXCHANGES = synthetic.SceneMix(exchanges=1)


def colours_of_objects(scene):
    return np.frombuffer(scene.palette, np.uint8).reshape(-1, 3)[1:-1]


def test_the_default_scenes_have_lookalikes_crossings_full_occlusions_entries_and_exits():
    entries = exits = crossings = 0
    for number in range(8):
        scene = synthetic.scene("test", number, CROSSINGS)
        colours = colours_of_objects(scene)
        assert (colours[0] == colours[1]).all()
        assert (scene.sizes[0] == scene.sizes[1]).all()

        visibility = np.array([scene.frame(index, zoom=1).visibility for index in range(scenes.FRAMES)])
        labelled = visibility >= synthetic.MIN_VISIBILITY
        labelled_before = np.logical_or.accumulate(labelled)
        labelled_after = np.logical_or.accumulate(labelled[::-1])[::-1]
        assert labelled.any(axis=0).sum() >= 4
        assert ((visibility == 0) & labelled_before & labelled_after).any()

        outside = np.abs(scene.centres[..., 0] - scenes.WIDTH / 2) > scenes.WIDTH / 2
        entries += outside[0].sum()
        exits += outside[-1].sum()
        for path, other_path in itertools.combinations(scene.centres.swapaxes(0, 1), 2):
            crossings += np.linalg.norm(path - other_path, axis=1).min() < 7
    assert min(entries, exits, crossings) >= 5


def test_an_unoccluded_objects_box_fits_its_pixels():
    scene = synthetic.scene("train", 0, CROSSINGS)
    colours = colours_of_objects(scene)
    checked = 0
    for frame_index in range(0, scenes.FRAMES, 3):
        frame = scene.frame(frame_index, zoom=5)
        for index in range(2, len(colours)):  # the first two have the same colour
            if frame.visibility[index] > 0.99:
                y, x = np.nonzero((np.asarray(frame.image) == colours[index]).all(axis=-1))
                assert frame.boxes[index] == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=2)
                checked += 1
    assert checked > 5


def test_no_scene_is_in_two_splits():
    splits = "train", "validation", "test"
    palettes = {synthetic.scene(split, number, CROSSINGS).palette for split in splits for number in range(20)}
    assert len(palettes) == 60


def labels_of(scene):
    frames = [scene.frame(index, zoom=1) for index in range(len(scene.centres))]
    labelled = np.array([frame.visibility >= synthetic.MIN_VISIBILITY for frame in frames])
    frame_indices, ids = np.nonzero(labelled)
    boxes = np.array([frame.boxes for frame in frames])[labelled]
    ones = np.ones(len(ids))
    return Table(frame_indices + 1, ids + 1, boxes, scores=ones, classes=ones, visibility=ones)


def gaps_tracked_by_position(mix, scene_count):
    tables = [labels_of(synthetic.scene("test", number, mix)) for number in range(scene_count)]
    return [gap for labels in tables for gap in survival.find_gaps(labels, track_by_position(labels))]


def test_position_keeps_one_id_in_four_where_hidden_objects_exchange_places_and_most_where_they_do_not():
    gaps = gaps_tracked_by_position(EXCHANGES, 30)
    assert len(gaps) == 30 * 3 * exchanges.OBJECTS
    assert np.mean([gap.length in survival.LONG_GAPS for gap in gaps]) > 0.9
    assert survival.percent_kept(gaps) == pytest.approx(25, abs=8)  # three standard deviations
    assert np.mean([gap.id_survives for gap in gaps_tracked_by_position(CROSSINGS, 10)]) > 0.6


def test_objects_that_exchange_places_differ_in_colour_and_not_in_size_and_never_cover_each_other():
    for number in range(5):
        scene = synthetic.scene("test", number, EXCHANGES)
        assert len(np.unique(colours_of_objects(scene), axis=0)) == exchanges.OBJECTS
        assert (scene.sizes == scene.sizes[0]).all()
        for turn in range(0, len(scene.centres), exchanges.ROUND_FRAMES):
            assert scene.frame(turn, zoom=5).visibility.min() > 0.8


def test_a_mix_has_its_fraction_of_exchanges_among_any_first_scenes():
    mix = synthetic.SceneMix(exchanges=0.25)
    assert [mix.is_exchange(number) for number in range(8)] == [False, False, False, True] * 2
