"""The built-in synthetic scenes."""

import itertools

import numpy as np
import pytest

from data_pipelines import synthetic
from data_pipelines.datasets import scenes


def colours_of_objects(scene):
    return np.frombuffer(scene.palette, np.uint8).reshape(-1, 3)[1:-1]


def test_the_demos_scenes_have_lookalikes_crossings_full_occlusions_entries_and_exits():
    entries = exits = crossings = 0
    for number in range(8):
        scene = synthetic.scene("test", number)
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
    scene = synthetic.scene("train", 0)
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
    palettes = {synthetic.scene(split, number).palette for split in splits for number in range(20)}
    assert len(palettes) == 60
