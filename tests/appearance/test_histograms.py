import numpy as np
import pytest

from memot_jax.appearance.cues import image_cues
from memot_jax.appearance.histograms import FEATURE_SIZE, colour_histograms

RED = 200, 30, 30
BLUE = 30, 30, 200


def figure(upper, lower, size=(40, 100)):
    image = np.full((size[1], size[0], 3), upper, np.uint8)
    image[size[1] // 2 :] = lower
    return image


def similarity(first, second):
    a, b = (colour_histograms(image, np.float32([[0, 0, *image.shape[1::-1]]]))[0] for image in (first, second))
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_the_size_of_a_box_does_not_matter():
    assert similarity(figure(RED, BLUE), figure(RED, BLUE, size=(300, 640))) == pytest.approx(1)


def test_black_and_white_share_their_chroma_and_none_of_their_brightness():
    # Each of the two histograms is half of the feature, so the Bhattacharyya coefficient is (1 + 0) / 2.
    assert similarity(figure(0, 0), figure(255, 255)) == pytest.approx(0.5)


def test_it_matters_which_colour_is_on_top():
    in_dimmer_light = (0.9 * figure(RED, BLUE)).astype(np.uint8)
    assert (
        similarity(figure(RED, BLUE), figure(BLUE, RED)) < 0.8 < 0.95 < similarity(figure(RED, BLUE), in_dimmer_light)
    )


def test_only_the_part_of_a_box_inside_the_image_counts():
    image = figure(RED, BLUE)
    whole, half_outside, outside = colour_histograms(
        image, np.float32([[0, 0, 40, 100], [-40, 0, 40, 100], [50, 0, 90, 99]])
    )
    np.testing.assert_allclose(half_outside, whole / np.sqrt(2), atol=1e-5)
    assert not outside.any()


def test_boxes_may_be_fractions_of_the_image_but_not_degrees():
    image = figure(RED, BLUE)
    in_pixels = image_cues(image, np.array([[10.0, 25, 30, 75]]))
    in_fractions = image_cues(image, np.array([[0.25, 0.25, 0.75, 0.75]]))
    np.testing.assert_array_equal(in_fractions.histograms, in_pixels.histograms)
    assert (in_pixels.extent.tolist(), in_fractions.extent.tolist()) == ([40, 100], [1, 1])
    assert image_cues(image, np.array([[2.35, 48.85, 2.35001, 48.85001]])) is None


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (300, 7)])
def test_any_image_will_do_with_no_boxes(shape):
    assert image_cues(np.zeros((*shape, 3), np.uint8), np.zeros((0, 4))).histograms.shape == (0, FEATURE_SIZE)
