"""Box geometry, on cases worked out on paper."""

import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.ops import boxes


@pytest.mark.parametrize(
    ("other", "iou", "generalized_iou"),
    [
        pytest.param([1, 1, 2, 2], 1, 1, id="equal"),
        pytest.param([2, 2, 2, 2], 1 / 7, 1 / 7 - 2 / 9, id="overlapping"),
        pytest.param([5, 1, 2, 2], 0, -4 / 12, id="apart"),
        pytest.param([1, 1, 0, 0], 0, 0, id="empty"),
    ],
)
def test_iou_and_generalized_iou_match_the_values_on_paper(other, iou, generalized_iou):
    box = jnp.array([1.0, 1, 2, 2])
    other = jnp.array(other, float)
    assert boxes.iou(box, other) == pytest.approx(iou)
    assert boxes.generalized_iou(box, other) == pytest.approx(generalized_iou)


def test_offsets_are_in_units_of_the_reference_and_can_leave_the_image():
    reference = jnp.array([0.1, 0.5, 0.2, 0.4])
    box = jnp.array([-0.1, 0.7, 0.4, 0.4])
    offsets = boxes.offsets(reference, box)
    np.testing.assert_allclose(offsets, [-1, 0.5, np.log(2), 0], atol=1e-6)
    np.testing.assert_allclose(boxes.apply_offsets(reference, offsets), box, atol=1e-6)
