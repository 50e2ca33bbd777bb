"""Putting bodies and a camera together, and labelling what the camera sees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from data_pipelines.boxes.noise import log_uniform
from data_pipelines.boxes.types import MAX_OBJECTS, GroundTruth
from data_pipelines.simulator import movement
from data_pipelines.simulator.bodies import CAR, PERSON, Bodies
from data_pipelines.simulator.cameras import Camera, audience_camera, dash_camera, drone_camera, fixed_camera
from memot_jax.core.geometry import pairwise_ioa

_LANE_WIDTH = 3.4
_MIN_BOX_SIZE = 0.008  # in image widths; a smaller object is not labelled
# The probabilities of the labelling rules on which benchmarks differ.
_LABELS_HIDDEN_OBJECTS_PROB = 0.15
_CUTS_BOXES_AT_EDGES_PROB = 0.75


class Scene(NamedTuple):
    """The objects to track, the things that only hide them, and the camera."""

    objects: Bodies
    obstacles: Bodies | None
    camera: Camera


def _square(times: np.ndarray, rng: np.random.Generator) -> Scene:
    """People cross a hall or a square."""
    view_width = log_uniform(rng, 5, 40)
    radius = view_width * rng.uniform(0.2, 0.8)
    camera = fixed_camera(times, view_width, log_uniform(rng, 0.02, 1), rng)
    return Scene(movement.walkers(times, radius, rng), movement.obstacles(times, PERSON, radius / 2, rng), camera)


def _road(times: np.ndarray, rng: np.random.Generator) -> Scene:
    """Cars pass a camera that is beside the road or above it."""
    is_drone = rng.random() < 0.25
    view_width = log_uniform(rng, 40, 150) if is_drone else log_uniform(rng, 12, 80)
    pitch = log_uniform(rng, 0.05, 1.5)
    camera = drone_camera(times, view_width, rng) if is_drone else fixed_camera(times, view_width, pitch, rng)
    lane_count = rng.choice([1, 2, 2, 2, 4, 6])
    is_two_way = rng.random() < 0.8
    speed = CAR.speed * log_uniform(rng, 0.3, 2.5)
    lanes = []
    for y in _LANE_WIDTH * (np.arange(lane_count) - (lane_count - 1) / 2):
        direction = -1 if is_two_way and y > 0 else 1
        lanes.append(movement.lane(times, CAR, y, direction * speed * rng.uniform(0.8, 1.2), view_width, rng))
    if rng.random() < 0.25:
        lanes.append(movement.lane(times, CAR, _LANE_WIDTH * (lane_count + 1) / 2, 0, view_width / 2, rng))
    return Scene(Bodies.concatenate(lanes), movement.obstacles(times, CAR, view_width / 4, rng), camera)


def _corridor(times: np.ndarray, rng: np.random.Generator) -> Scene:
    """People queue, or file past each other."""
    view_width = log_uniform(rng, 4, 20)
    camera = fixed_camera(times, view_width, log_uniform(rng, 0.03, 1.2), rng)
    lanes = []
    for index in range(rng.integers(1, 4)):
        velocity = (-1) ** index * PERSON.speed * log_uniform(rng, 0.3, 1.5)
        lanes.append(movement.lane(times, PERSON, 0.8 * index, velocity, view_width, rng))
    return Scene(Bodies.concatenate(lanes), movement.obstacles(times, PERSON, view_width / 4, rng), camera)


def _drive(times: np.ndarray, rng: np.random.Generator) -> Scene:
    """A car's camera sees either the other cars, moving and parked, or the people on the pavements."""
    speed = CAR.speed * log_uniform(rng, 0.1, 1.8)
    camera = dash_camera(times, speed, rng)
    reach = speed * times[-1] / 2 + 40
    if rng.random() < 0.3:
        sides = rng.choice([-1, 1], 3) * rng.uniform(3, 10, 3)
        lanes = [movement.lane(times, PERSON, y, PERSON.speed * rng.normal(), reach, rng) for y in sides]
        return Scene(Bodies.concatenate(lanes), movement.lane(times, CAR, -_LANE_WIDTH, 0, reach, rng), camera)
    # Each lane's number from the camera's, and its velocity relative to the camera's.
    choices = [(1, -1), (2, -1), (-1, rng.uniform(0.7, 1.3)), (-2, 0), (3, 0)]
    lanes = []
    for index in rng.permutation(len(choices))[: rng.integers(1, 5)]:
        number, factor = choices[index]
        lanes.append(movement.lane(times, CAR, number * _LANE_WIDTH, factor * speed, reach, rng))
    return Scene(Bodies.concatenate(lanes), None, camera)


def _tank(times: np.ndarray, rng: np.random.Generator) -> Scene:
    """Animals are filmed from above or from the side. The camera sees all of their tank, or a part."""
    radius = log_uniform(rng, 3, 25)
    view_width = radius * rng.choice([2, 3.5])
    camera = fixed_camera(times, view_width, rng.choice([0, np.pi / 2]), rng)
    return Scene(movement.school(times, radius, rng), None, camera)


def _stage(times: np.ndarray, rng: np.random.Generator) -> Scene:
    """People dance in front of a camera that is at about their own height."""
    radius = log_uniform(rng, 1.5, 5)
    camera = audience_camera(times, radius, rng)
    return Scene(movement.dancers(times, radius, rng), None, camera)


# Each kind of scene, with the fraction of clips that show it.
SCENES: dict[str, tuple[Callable[[np.ndarray, np.random.Generator], Scene], float]] = {
    "square": (_square, 0.24),
    "road": (_road, 0.17),
    "corridor": (_corridor, 0.07),
    "drive": (_drive, 0.1),
    "tank": (_tank, 0.2),
    "stage": (_stage, 0.22),
}


def simulate_scene(length: int, rng: np.random.Generator, kind: str | None = None) -> GroundTruth:
    """Draws a labelled clip of `length` frames. `kind` is a key of `SCENES`, and is drawn too by default."""
    kind = kind or rng.choice(list(SCENES), p=[fraction for _, fraction in SCENES.values()])
    build, _ = SCENES[kind]
    fps = rng.choice([log_uniform(rng, 4, 30), 30, 60], p=[0.55, 0.35, 0.1])
    times = np.arange(length) / fps
    return label_scene(build(times, rng), times, rng)


def label_scene(scene: Scene, times: np.ndarray, rng: np.random.Generator) -> GroundTruth:
    """Returns the boxes and the visibility of a scene's objects, under a random labelling rule."""
    bodies = Bodies.concatenate([scene.objects, scene.obstacles]) if scene.obstacles else scene.objects
    boxes, depths, in_front = scene.camera.project(bodies)
    cut_boxes = np.clip(boxes, 0, np.tile(np.array([1, scene.camera.image_height], np.float32), 2))
    areas_in_image = _areas(cut_boxes)
    fractions_in_image = areas_in_image / (_areas(boxes) + 1e-12)
    in_view = in_front & (areas_in_image > _MIN_BOX_SIZE**2)

    # Bodies that are never in view are left out, since occlusion takes time for every pair.
    kept = np.flatnonzero(in_view.any(axis=0) | (np.arange(bodies.count) == 0))
    objects = kept[kept < scene.objects.count][:MAX_OBJECTS]
    hides = in_view[:, None, kept] & (depths[:, None, kept] < depths[:, objects, None])
    unhidden = (1 - pairwise_ioa(cut_boxes[:, objects], cut_boxes[:, kept]) * hides).prod(axis=-1)

    present = in_view[:, objects] & (fractions_in_image[:, objects] > rng.uniform(0.1, 0.5))
    if rng.random() > _LABELS_HIDDEN_OBJECTS_PROB:
        present &= unhidden > rng.uniform(0.03, 0.3)
    labelled_boxes = cut_boxes if rng.random() < _CUTS_BOXES_AT_EDGES_PROB else boxes
    return GroundTruth(
        boxes=np.where(present[..., None], labelled_boxes[:, objects], [0, 0, 0.1, 0.1]).astype(np.float32),
        present=present,
        # A detector copes better with an object that the image's edge cuts than with one that is as much hidden.
        visibility=np.clip(unhidden * np.sqrt(fractions_in_image[:, objects]), 0, 1),
        times=times,
    )


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)
