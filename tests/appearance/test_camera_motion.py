import numpy as np
import pytest

from memot_jax.appearance.camera_motion import background_shift, background_texture
from tests.scenes import landscape

SIZE = np.array([960, 540])
NO_BOXES = np.zeros((0, 4))


def view(x, y, scene=None):
    return (landscape() if scene is None else scene)[y : y + SIZE[1], x : x + SIZE[0]].copy()


def shift_in_pixels(before, after, boxes_before=NO_BOXES, boxes_after=NO_BOXES):
    return SIZE * background_shift(background_texture(before, boxes_before), background_texture(after, boxes_after))


@pytest.mark.parametrize("seed", range(8))
def test_a_jolt_is_measured_to_a_pixel_or_two(seed):
    start, end = np.random.default_rng(seed).integers(0, [300, 150], (2, 2))
    np.testing.assert_allclose(shift_in_pixels(view(*start), view(*end)), start - end, atol=2)


def test_a_caption_does_not_hide_a_pan():
    before = view(0, 0)
    after = view(70, 0)
    caption = np.random.default_rng(0).choice([0, 255], (6, 90, 1)).repeat(10, 0).repeat(10, 1)
    before[20:80, 30:930] = after[20:80, 30:930] = caption
    np.testing.assert_allclose(shift_in_pixels(before, after), [-70, 0], atol=2)


def test_a_detected_object_that_fills_most_of_the_image_is_not_taken_for_the_camera():
    before = view(0, 0)
    after = view(0, 0)
    before[:, 50:750] = after[:, 150:850] = view(600, 300)[:, :700]
    assert shift_in_pixels(before, after)[0] == pytest.approx(100, abs=2)
    assert not shift_in_pixels(before, after, np.array([[50, 0, 750, 540]]), np.array([[150, 0, 850, 540]])).any()


def test_an_undetected_object_on_a_plain_background_is_not_taken_for_the_camera():
    before, after = np.full((2, 540, 960, 3), 200, np.uint8)
    before[200:380, 100:280] = after[200:380, 160:340] = landscape()[:180, :180]
    assert not shift_in_pixels(before, after).any()


def test_a_cut_a_blank_frame_and_a_tiled_floor_give_no_shift():
    tiles = np.kron(np.indices((20, 30)).sum(axis=0) % 2 * 200, np.ones((40, 40)))[..., None].repeat(3, 2)
    tiles = tiles.astype(np.uint8)
    assert not shift_in_pixels(view(0, 0, tiles), view(25, 0, tiles)).any()
    assert not shift_in_pixels(view(0, 0), view(600, 300)[::-1]).any()
    assert not shift_in_pixels(view(0, 0), 0 * view(0, 0)).any()
