import numpy as np
from PIL import Image

from memot_jax.visualize.crops import clip_for_drawing, crop_to_fit


def test_boxes_are_clipped_one_image_size_beyond_each_edge_and_their_corners_are_ordered():
    boxes = np.array([[-1e9, -1e9, 1e9, 1e9], [30, 20, 10, 5], [-7, 2, 120, 8]])
    assert clip_for_drawing(boxes, (100, 50)).tolist() == [[-100, -50, 200, 100], [10, 5, 30, 20], [-7, 2, 120, 8]]


def test_a_crop_keeps_its_aspect_ratio_and_is_black_outside_the_image():
    crop = crop_to_fit(Image.new("L", (100, 50), 255), np.array([-20, 0, 20, 10]), max_size=(80, 80))
    assert crop.size == (80, 20)
    assert [crop.getpixel((x, 10)) for x in (10, 70)] == [0, 255]
