import jax.numpy as jnp
import numpy as np
import pytest

from memot_jax.ops import boxes


@pytest.mark.parametrize(
    ("other", "iou", "generalized"),
    [([1, 1, 2, 2], 1, 1), ([2, 2, 2, 2], 1 / 7, 1 / 7 - 2 / 9), ([5, 1, 2, 2], 0, -4 / 12), ([1, 1, 0, 0], 0, 0)],
)
def test_overlaps_worked_out_on_paper(other, iou, generalized):
    a, b = jnp.array([1.0, 1, 2, 2]), jnp.array(other, float)
    assert boxes.iou(a, b) == pytest.approx(iou)
    assert boxes.generalized_iou(a, b) == pytest.approx(generalized)


def test_offsets_are_in_units_of_the_reference_and_can_leave_the_image():
    reference, box = jnp.array([0.1, 0.5, 0.2, 0.4]), jnp.array([-0.1, 0.7, 0.4, 0.4])
    np.testing.assert_allclose(boxes.offsets(reference, box), [-1, 0.5, np.log(2), 0], atol=1e-6)
    np.testing.assert_allclose(boxes.apply_offsets(reference, boxes.offsets(reference, box)), box, atol=1e-6)
