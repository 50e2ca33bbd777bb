"""How bodies move: people between doors or on a stage, traffic in lanes, and animals in a tank."""

import dataclasses

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from data_pipelines.boxes.noise import integrate, log_uniform, smooth_noise
from data_pipelines.simulator.bodies import PERSON, Bodies, BodyType

_MAX_WALKERS = 70
_MAX_IN_LANE = 24
_REACTION_SECONDS = 0.7  # each body in a lane repeats the motion of the one ahead this much later (Newell, 2002)
_SPEED_STEP_SECONDS = 0.5  # a lane's speed is drawn at this interval
_STRIDES_A_METRE = 1.4
_LIMB_SECONDS = 0.07  # no limb changes its motion faster than this


def walkers(times: np.ndarray, radius: float, rng: np.random.Generator) -> Bodies:
    """Returns people who each come in at one door and go out at another, alone or in company, and may pause.

    The doors are within about `radius` metres of the origin. Those out of view act as the image's edges.
    """
    door_count = rng.choice([2, 2, 3, 5, 12])
    angles = 2 * np.pi * (rng.random() + (np.arange(door_count) + 0.15 * rng.normal(size=door_count)) / door_count)
    distances = radius * rng.uniform(0.3, 1.2, door_count)
    doors = distances[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)

    typical_speed = PERSON.speed * log_uniform(rng, 0.6, 2)
    crossing_seconds = 1.5 * radius / typical_speed
    in_scene = min(log_uniform(rng, 0.4, 40), radius**2)
    count = int(np.clip(rng.poisson(in_scene * (times[-1] / crossing_seconds + 1)), 2, _MAX_WALKERS))

    # A companion copies the route and the pace of the person before.
    is_companion = rng.random(count) < rng.uniform(0, 0.4)
    leaders = np.maximum.accumulate(np.where(is_companion, 0, np.arange(count)))
    entries = rng.integers(door_count, size=count)[leaders]
    exits = (entries + rng.integers(1, door_count, size=count)[leaders]) % door_count
    beside = log_uniform(rng, 0.03, 1) * rng.normal(size=(count, 2)) + is_companion[:, None] * _unit_vectors(count, rng)
    starts = doors[entries] + 0.7 * beside
    ends = doors[exits] + 0.7 * beside
    bends = radius * rng.choice([0.02, 0.2, 0.5]) * rng.normal(size=(count, 2))[leaders]

    paces = typical_speed * np.exp(0.2 * rng.normal(size=count))
    pause_level = rng.choice([-4, -1.5, -0.5])
    is_walking = expit(4 * (smooth_noise(rng, times, 6, count) - pause_level))
    walked = integrate(paces * is_walking, times)[:, leaders]
    route_lengths = np.linalg.norm(ends - starts, axis=1) + np.linalg.norm(bends, axis=1) + 0.5
    # Each is somewhere on its route at some time of the clip, with the same chance for all.
    head_starts = rng.random(count)[leaders] * (route_lengths + walked[-1]) - walked[-1]
    progress = ((walked + head_starts) / route_lengths)[..., None]

    on_route = np.clip(progress, 0, 1)
    path = starts + on_route * (ends - starts) + 2 * on_route * (1 - on_route) * bends
    path += rng.uniform(0, 0.1) * smooth_noise(rng, times, 4, count, 2)
    direction_x, direction_y = np.moveaxis(ends - starts + 2 * (1 - 2 * on_route) * bends, -1, 0)
    x, y = np.moveaxis(path, -1, 0)
    people = Bodies.on_ground(x, y, np.arctan2(direction_y, direction_x), PERSON.draw_sizes(count, rng))

    strides = np.abs(np.sin(np.pi * (_STRIDES_A_METRE * walked + rng.random(count))))
    sizes = people.sizes * (1 + rng.uniform(0, 0.6) * strides[..., None] * [1, 0, 0])
    return dataclasses.replace(people, sizes=sizes, exists=(progress == on_route)[..., 0])


def dancers(times: np.ndarray, radius: float, rng: np.random.Generator) -> Bodies:
    """Returns people who stay within `radius` metres of the origin. They change places, stretch, crouch and jump."""
    count = int(log_uniform(rng, 5, 20))
    half_stage = radius * np.array([1, rng.uniform(0.3, 0.8)])

    # Each walks from a place in one formation to a place in the next.
    formation_seconds = log_uniform(rng, 2.5, 10)
    delays = rng.random() + rng.uniform(0, 0.5) * rng.random(count)
    formations, progress = np.divmod(times[:, None] / formation_seconds + delays, 1)
    formations = formations.astype(int)
    places = half_stage * rng.uniform(-1, 1, (formations.max() + 2, count, 2))
    starts = places[formations, np.arange(count)]
    ends = places[formations + 1, np.arange(count)]
    walked = (1 - np.cos(np.pi * np.minimum(progress / rng.uniform(0.5, 1), 1))) / 2

    independence = rng.uniform(0.3, 1)

    def moves(seconds: float) -> np.ndarray:
        """Returns [T, G] standard normal noise that changes smoothly, and that the dancers partly share."""
        noise = gaussian_filter1d(smooth_noise(rng, times, seconds, count + 1), blur_frames, axis=0)
        common, own = np.split(noise, [1], axis=1)
        return independence * own + (1 - independence**2) ** 0.5 * common

    blur_frames = _LIMB_SECONDS * max(len(times) - 1, 1) / max(times[-1], _LIMB_SECONDS)
    steps = rng.uniform(0.05, 0.25) * np.stack([moves(1), moves(1)], axis=-1)
    x, y = np.moveaxis(starts + walked[..., None] * (ends - starts) + steps, -1, 0)

    vigour = rng.uniform(0.4, 1)
    arm_span = 1.6 * np.exp(0.35 * vigour * moves(0.4))
    raised_arms = 0.15 * np.maximum(moves(0.5), 0)
    crouch = 0.3 * np.maximum(moves(1.2) - 0.7, 0)
    stature = np.exp(vigour * (raised_arms - crouch))
    sizes = PERSON.draw_sizes(count, rng) * np.stack([arm_span, np.full_like(x, 0.6), stature], axis=-1)
    x += 0.1 * sizes[..., 0] * moves(0.4)  # one arm reaches farther than the other
    jumps = 0.15 * vigour * np.maximum(moves(0.3) - 1, 0)
    return Bodies(np.stack([x, y, jumps], axis=-1), np.zeros_like(x), sizes, exists=np.ones(x.shape, bool))


def lane(
    times: np.ndarray, body: BodyType, y: float, velocity: float, reach: float, rng: np.random.Generator
) -> Bodies:
    """Returns bodies that follow each other along the x axis, and may stop in a queue.

    Args:
        times: [T] in seconds.
        body: what they are.
        y: where the lane is.
        velocity: their typical one. It is negative for the opposite direction, and 0 for parked cars.
        reach: how far on either side of the origin the lane must be filled.
        rng: the source of randomness.
    """
    speed = abs(velocity)
    mean_gap = body.length * log_uniform(rng, 0.3, 8) + speed * log_uniform(rng, 0.2, 8)
    span = 2 * reach + speed * times[-1]
    count = int(np.clip(span / (body.length + mean_gap + speed * _REACTION_SECONDS) + 1, 1, _MAX_IN_LANE))
    sizes = body.draw_sizes(count, rng)
    length, _, _ = sizes.T
    distances_behind = np.cumsum(1.3 * length + rng.exponential(mean_gap, count))

    delays = _REACTION_SECONDS * np.arange(count)
    knots = np.arange(-delays[-1] - _SPEED_STEP_SECONDS, times[-1] + 2 * _SPEED_STEP_SECONDS, _SPEED_STEP_SECONDS)
    knot_speeds = speed * np.maximum(1 + rng.choice([0, 0.1, 0.8]) * smooth_noise(rng, knots, 10), 0)
    fine_times = np.linspace(knots[0], knots[-1], 16 * len(knots))
    leader_path = integrate(np.interp(fine_times, knots, knot_speeds), fine_times)
    travelled = np.interp(times[:, None] - delays, fine_times, leader_path) - distances_behind
    travelled += rng.uniform(-0.5, 0.5) * reach - travelled.mean()

    wander = body.width * rng.uniform(0, 0.3) * rng.normal(size=count)
    wave_numbers = rng.normal(size=count) / (15 * body.length)
    y_offsets = wander * np.cos(wave_numbers * travelled)
    return Bodies.on_ground(np.copysign(1, velocity) * travelled, y + y_offsets, np.zeros(count), sizes)


def school(times: np.ndarray, radius: float, rng: np.random.Generator) -> Bodies:
    """Returns animals that are about 1 long. They dart and rest, turn alone or all at once, and bounce off walls.

    The walls are `radius` from the origin.
    """
    count = int(log_uniform(rng, 2, min(30, radius**2)))
    girth = rng.choice([rng.uniform(0.25, 0.6), 1])
    body = BodyType(1, girth, girth, speed=log_uniform(rng, 0.5, 20), size_spread=rng.choice([0.01, 0.1, 0.25]))
    frame_seconds = times[-1] / max(len(times) - 1, 1)
    speed = min(body.speed, 0.7 / (frame_seconds + 1e-9))  # past about a length a frame, no tracker can follow

    turning = log_uniform(rng, 0.3, 6) * smooth_noise(rng, times, log_uniform(rng, 0.1, 1), count + 1)
    common_turns, own_turns = np.split(integrate(turning * np.abs(turning) ** 0.5 / 2, times), [1], axis=1)
    own_headings = own_turns + rng.uniform(-np.pi, np.pi, count)
    independence = rng.choice([0.1, 0.4, 1, 1])
    headings = rng.uniform(0, 2 * np.pi) + (1 - independence) * common_turns + independence * own_headings
    darting = rng.uniform(0.1, 1.1)
    speeds = speed * np.exp(darting * (smooth_noise(rng, times, log_uniform(rng, 0.15, 2), count) - darting))

    climb = rng.uniform(0, 0.5) * smooth_noise(rng, times, 1, count)
    velocities = speeds[..., None] * np.stack([np.cos(headings), np.sin(headings), climb], axis=-1)
    half_tank = radius * np.array([1, rng.uniform(0.5, 1), rng.uniform(0.1, 0.6)])
    unbounded = half_tank * rng.uniform(-1, 1, (count, 3)) + integrate(velocities, times)
    phases = np.pi / 2 * unbounded / half_tank
    positions = half_tank * np.arcsin(0.99 * np.sin(phases)) * 2 / np.pi  # a triangle wave with rounded corners
    velocity_x, velocity_y, _ = np.moveaxis(velocities * np.sign(np.cos(phases)), -1, 0)
    return Bodies(
        positions=positions,
        # A round animal looks the same whichever way it faces.
        headings=np.arctan2(velocity_y, velocity_x) * (girth < 1),
        sizes=np.broadcast_to(body.draw_sizes(count, rng), positions.shape),
        exists=np.ones(speeds.shape, bool),
    )


def obstacles(times: np.ndarray, body: BodyType, radius: float, rng: np.random.Generator) -> Bodies:
    """Returns up to three pillars or kiosks within `radius` of the origin, which can hide a body of this type."""
    count = rng.choice(4, p=[0.55, 0.2, 0.15, 0.1])
    x, y = radius * rng.uniform(-1, 1, (2, 1, count)) * np.ones((len(times), 1))
    sides = body.length * np.exp(rng.uniform(-1, 1.3, count))
    sizes = np.stack([sides, sides, body.height * rng.uniform(0.8, 3, count)], axis=1)
    return Bodies.on_ground(x, y, np.zeros(count), sizes)


def _unit_vectors(count: int, rng: np.random.Generator) -> np.ndarray:
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)
