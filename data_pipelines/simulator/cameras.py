"""Perspective cameras: fixed, in an audience, on a drone, and on a car."""

import dataclasses
from typing import NamedTuple

import numpy as np

from data_pipelines.boxes.noise import integrate, log_uniform, smooth_noise
from data_pipelines.simulator.bodies import Bodies

_MIN_DEPTH = 0.02  # as a fraction of a body's diagonal; a body with a nearer corner is beside or behind the camera
_DASH_CAMERA_HEIGHT = 1.5


class Projection(NamedTuple):
    """How a camera sees some bodies. The image is 1 wide."""

    boxes: np.ndarray  # [T, G, 4], not cut at the image's edges
    depths: np.ndarray  # [T, G]
    in_front: np.ndarray  # [T, G], whether the body exists and is in front of the camera


@dataclasses.dataclass(frozen=True)
class Camera:
    """A pinhole camera in each frame.

    Attributes:
        positions: [T, 3].
        yaws: [T], the direction that it faces, in radians from the x axis.
        pitches: [T], in radians below the horizon.
        focal_length: in image widths.
        image_height: in image widths.
    """

    positions: np.ndarray
    yaws: np.ndarray
    pitches: np.ndarray
    focal_length: float
    image_height: float

    def project(self, bodies: Bodies) -> Projection:
        """Returns the box around each body's corners."""
        x, y, z = bodies.corners() - self.positions.T[:, None, :, None].astype(np.float32)
        yaws = self.yaws[:, None].astype(np.float32)
        pitches = self.pitches[:, None].astype(np.float32)
        ahead = x * np.cos(yaws) + y * np.sin(yaws)
        right = x * np.sin(yaws) - y * np.cos(yaws)
        depth = ahead * np.cos(pitches) - z * np.sin(pitches)
        down = -ahead * np.sin(pitches) - z * np.cos(pitches)

        min_depth = _MIN_DEPTH * np.linalg.norm(bodies.sizes, axis=-1).astype(np.float32)
        magnification = self.focal_length / np.maximum(depth, min_depth)
        columns = 0.5 + right * magnification
        rows = self.image_height / 2 + down * magnification
        return Projection(
            boxes=np.stack([columns.min(axis=0), rows.min(axis=0), columns.max(axis=0), rows.max(axis=0)], axis=-1),
            depths=depth.mean(axis=0),
            in_front=bodies.exists & (depth.min(axis=0) > min_depth),
        )


def fixed_camera(times: np.ndarray, view_width: float, pitch: float, rng: np.random.Generator) -> Camera:
    """Returns a camera that looks at the origin from any side, and sees `view_width` metres there."""
    focal_length = log_uniform(rng, 0.8, 3)
    # Half of them face a road, which runs along the x axis, squarely.
    yaw = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else np.pi / 2 * rng.integers(4)
    direction = np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)])
    position = np.array([0, 0, 1]) - view_width * focal_length * direction
    return Camera(
        positions=np.tile(position, (len(times), 1)),
        yaws=np.full(len(times), yaw),
        pitches=np.full(len(times), pitch),
        focal_length=focal_length,
        image_height=rng.choice([9 / 16, 3 / 4, 1]),
    )


def audience_camera(times: np.ndarray, radius: float, rng: np.random.Generator) -> Camera:
    """Returns a camera that looks along the y axis at a stage, which reaches `radius` metres to either side."""
    distance = radius * rng.uniform(1.7, 3.5)
    height = log_uniform(rng, 0.7, 3)
    return Camera(
        positions=np.tile([0, -distance, height], (len(times), 1)),
        yaws=np.full(len(times), np.pi / 2),
        pitches=np.full(len(times), np.arctan2(height - 1, distance)),
        focal_length=distance / (radius * rng.uniform(2.8, 3.8)),
        image_height=3 / 4,
    )


def drone_camera(times: np.ndarray, view_width: float, rng: np.random.Generator) -> Camera:
    """Returns a camera that looks down steeply, and drifts and turns."""
    camera = fixed_camera(times, view_width, rng.uniform(0.5, np.pi / 2), rng)
    speed = view_width * log_uniform(rng, 0.01, 0.2)
    travel = integrate(speed * smooth_noise(rng, times, 6, 3) * [1, 1, 0.3], times)
    turn = integrate(log_uniform(rng, 0.005, 0.2) * smooth_noise(rng, times, 3), times)
    middle = len(times) // 2
    return dataclasses.replace(camera, positions=camera.positions + travel - travel[middle], yaws=camera.yaws + turn)


def dash_camera(times: np.ndarray, speed: float, rng: np.random.Generator) -> Camera:
    """Returns a camera on a car that drives along the x axis at about this speed, and bounces."""
    speeds = speed * np.maximum(1 + rng.uniform(0, 0.6) * smooth_noise(rng, times, 10), 0)
    x = integrate(speeds, times)
    steering = integrate(log_uniform(rng, 0.003, 0.08) * smooth_noise(rng, times, 2), times)
    bounce = log_uniform(rng, 0.001, 0.008) * smooth_noise(rng, times, 0.3)
    return Camera(
        positions=np.stack(np.broadcast_arrays(x - x[len(x) // 2], 0, _DASH_CAMERA_HEIGHT), axis=1),
        yaws=0.4 * np.tanh((steering - steering.mean()) / 0.4),
        pitches=bounce,
        focal_length=rng.uniform(0.55, 1.1),
        image_height=rng.choice([0.3, 9 / 16]),
    )
