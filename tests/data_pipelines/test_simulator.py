"""The scene simulator: its geometry against cases worked out on paper, and what its scenes must show."""

import numpy as np
import pytest

from data_pipelines.simulator import SCENES, movement, simulate_scene
from data_pipelines.simulator.bodies import CAR, Bodies
from data_pipelines.simulator.cameras import Camera
from data_pipelines.simulator.scenes import Scene, label_scene
from memot_jax.core.geometry import has_area


def camera_at(position, yaw=0.0, pitch=0.0):
    return Camera(np.array([position], float), np.array([yaw]), np.array([pitch]), focal_length=1, image_height=1)


def boards(x, y, width=1.0, height=2.0):
    """Flat boards that face along the x axis."""
    return Bodies.on_ground(np.array([x], float), np.array([y], float), np.zeros(1), np.array([1e-4, width, height]))


def test_a_body_twice_as_far_is_half_as_large_and_one_behind_the_camera_is_not_seen():
    projection = camera_at([0, 0, 1]).project(boards(x=[10, 20, -10], y=[0, -4, 0]))
    expected = [[0.45, 0.4, 0.55, 0.6], [0.675, 0.45, 0.725, 0.55]]  # the camera's right is towards -y
    np.testing.assert_allclose(projection.boxes[0, :2], expected, atol=1e-4)
    assert projection.in_front.tolist() == [[True, True, False]]


def test_from_above_a_body_that_turns_a_quarter_swaps_its_width_and_height():
    flat = Bodies.on_ground(np.zeros((1, 2)), np.zeros(2), np.array([0, np.pi / 2]), np.array([4, 2, 1e-4]))
    boxes = camera_at([0, 0, 10], pitch=np.pi / 2).project(flat).boxes[0]
    np.testing.assert_allclose(boxes[:, 2:] - boxes[:, :2], [[0.2, 0.4], [0.4, 0.2]], atol=1e-4)


def test_a_nearer_obstacle_hides_its_share_of_an_object_and_a_farther_one_does_not():
    obstacles = boards(x=[5, 30], y=[0.5, 0], height=5)  # the first covers the image from 0.3 to 0.5
    scene = Scene(boards(x=[10], y=[0]), obstacles, camera_at([0, 0, 1]))
    truth = label_scene(scene, np.zeros(1), np.random.default_rng(0))
    np.testing.assert_allclose(truth.visibility, [[0.5]], atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_cars_in_a_lane_keep_their_order_and_never_reverse(seed):
    cars = movement.lane(np.arange(200) / 5, CAR, y=0, velocity=-9, reach=40, rng=np.random.default_rng(seed))
    x = cars.positions[..., 0]
    assert (np.diff(x, axis=0) <= 1e-9).all()
    assert (np.diff(x, axis=1) > 0).all()


@pytest.mark.parametrize("kind", SCENES)
@pytest.mark.parametrize("length", [1, 2, 100])
def test_a_scene_has_valid_labels_and_depends_only_on_its_seed(kind, length):
    for seed in range(10):
        truth = simulate_scene(length, np.random.default_rng(seed), kind)
        assert truth.boxes.shape == (length, truth.object_count, 4)
        assert np.isfinite(truth.boxes).all()
        assert has_area(truth.boxes).all()
        assert ((truth.visibility >= 0) & (truth.visibility <= 1)).all()
        np.testing.assert_array_equal(truth.boxes, simulate_scene(length, np.random.default_rng(seed), kind).boxes)


@pytest.mark.parametrize("kind", ["square", "road", "corridor", "drive"])
def test_objects_come_and_go(kind):
    scenes = [simulate_scene(224, np.random.default_rng(seed), kind).present for seed in range(12)]
    seen = sum(present.any(axis=0).sum() for present in scenes)
    assert sum(present[0].sum() for present in scenes) < 0.6 * seen
    assert sum(present[-1].sum() for present in scenes) < 0.6 * seen
