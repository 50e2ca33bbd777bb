import itertools

import numpy as np
import pytest

from data_pipelines import synthetic
from data_pipelines.datasets import scenes


def visibility(scene):
    return np.array([scene.frame(t, zoom=1).visibility for t in range(scenes.FRAMES)])


def test_the_demos_scenes_have_lookalikes_crossings_full_occlusions_entries_and_exits():
    entries = exits = crossings = 0
    for scene in (synthetic.scene("test", number) for number in range(8)):
        shows = visibility(scene)
        labelled = shows >= synthetic.MIN_VISIBILITY
        between_sightings = labelled.cumsum(axis=0) * labelled[::-1].cumsum(axis=0)[::-1] > 0
        assert labelled.any(axis=0).sum() >= 4
        assert ((shows == 0) & between_sightings).any()
        assert scene.palette[3:6] == scene.palette[6:9]
        assert (scene.sizes[0] == scene.sizes[1]).all()
        outside = np.abs(scene.centres[..., 0] - scenes.WIDTH / 2) > scenes.WIDTH / 2
        entries, exits = entries + outside[0].sum(), exits + outside[-1].sum()
        for a, b in itertools.combinations(scene.centres.swapaxes(0, 1), 2):
            crossings += np.linalg.norm(a - b, axis=1).min() < 7
    assert min(entries, exits, crossings) >= 5


def test_an_unoccluded_objects_box_fits_its_pixels():
    scene, checked = synthetic.scene("train", 0), 0
    for frame in (scene.frame(t, zoom=5) for t in range(0, scenes.FRAMES, 3)):
        for k in np.flatnonzero(frame.visibility[2:] > 0.99) + 2:
            y, x = np.nonzero((np.asarray(frame.image) == list(scene.palette[3 * k + 3 : 3 * k + 6])).all(axis=-1))
            assert frame.boxes[k] == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=2)
            checked += 1
    assert checked > 5


def test_no_two_splits_share_a_scene():
    palettes = {synthetic.scene(split, n).palette for split in ("train", "validation", "test") for n in range(20)}
    assert len(palettes) == 60
