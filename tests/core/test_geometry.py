import numpy as np

from memot_jax.core.geometry import nms, pairwise_ioa, pairwise_iou

BOXES = np.array([[0, 0, 10, 10], [5, 0, 15, 10], [10, 0, 20, 10], [0, 0, 5, 5]])


def test_iou_and_ioa_of_a_case_worked_out_on_paper():
    np.testing.assert_allclose(pairwise_iou(BOXES[:1], BOXES), [[1, 1 / 3, 0, 1 / 4]], rtol=1e-6)
    np.testing.assert_allclose(pairwise_ioa(BOXES, BOXES[:1])[:, 0], [1, 1 / 2, 0, 1])


def test_nms_keeps_a_box_that_only_a_suppressed_one_overlaps():
    assert nms(BOXES, 0.3).tolist() == [True, False, True, True]
