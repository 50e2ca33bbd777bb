"""Draws the video in the README: a street where people pass each other and walk behind a kiosk.

python experiments/street.py street.mp4
memot track street.mp4 --out out --video --classes person
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from memot_jax.io.video_writer import VideoWriter

type Point = tuple[float, float]

# The scene is drawn at this size, and then halved to smooth its edges.
WIDTH, HEIGHT = 1600, 520
FPS = 10
SECONDS = 7

_HOUSE_WIDTH = 400
_PAVEMENT_TOP = 380
_ROAD_TOP = 485
_WALL_COLOURS = ("#d9c7b0", "#c9b4a6", "#dcd6c8", "#bfc4c4")
_SHOE_COLOUR = "#1c1c1c"
_HAIR_COLOUR = "#2b2018"


class Walker(NamedTuple):
    """A person who walks along the street. Lengths are in pixels."""

    start_x: float
    feet_y: float
    speed: float  # per second; negative is to the left
    height: float
    shirt: str
    trousers: str
    skin: str


WALKERS = (  # from the farthest to the nearest
    Walker(start_x=1530, feet_y=418, speed=-80, height=205, shirt="#2f7d5b", trousers="#30343f", skin="#8d5a3b"),
    Walker(start_x=150, feet_y=430, speed=125, height=225, shirt="#c8452f", trousers="#27405f", skin="#e3b08a"),
    Walker(start_x=1200, feet_y=442, speed=-150, height=235, shirt="#e0a526", trousers="#3b3b44", skin="#b97b52"),
    Walker(start_x=930, feet_y=456, speed=80, height=245, shirt="#3d6fb5", trousers="#4a3b32", skin="#f0c5a3"),
)


def draw_walker(draw: ImageDraw.ImageDraw, walker: Walker, time: float) -> None:
    """Draws a walker from the side, as they are after `time` seconds."""
    head = walker.height / 8  # the unit of the body's proportions
    facing = math.copysign(1, walker.speed)
    x = walker.start_x + walker.speed * time
    hip = (x, walker.feet_y - 3.9 * head)
    shoulder_x = x + 0.1 * facing * head
    shoulder_y = walker.feet_y - 6.4 * head

    def draw_limb(start: Point, angle: float, length: float, width: float, colour: str) -> Point:
        """Draws a rounded line, and returns its end. The angle is in radians, forwards from straight down."""
        start_x, start_y = start
        end = (start_x + facing * length * head * math.sin(angle), start_y + length * head * math.cos(angle))
        draw.line([start, end], colour, round(width * head))
        for joint in start, end:
            draw.circle(joint, width * head / 2, colour)
        return end

    far_side, near_side = -1, 1
    for side in far_side, near_side:
        phase = x / (0.9 * head * facing) + side * math.pi / 2
        swing = 0.42 * math.sin(phase)
        shin_angle = swing - 0.3 - 0.3 * math.cos(phase)
        knee = draw_limb(hip, swing, length=1.9, width=0.8, colour=walker.trousers)
        ankle = draw_limb(knee, shin_angle, length=1.9, width=0.58, colour=walker.trousers)
        draw_limb(ankle, 1.5, length=0.55, width=0.4, colour=_SHOE_COLOUR)
        if side == near_side:  # The neck and the torso go between the two arms.
            draw_limb((shoulder_x, shoulder_y - 0.7 * head), 0, length=0.6, width=0.42, colour=walker.skin)
            draw_limb((shoulder_x, shoulder_y + 0.3 * head), 0, length=1.8, width=1.3, colour=walker.shirt)
        elbow = draw_limb((shoulder_x, shoulder_y), -swing, length=1.35, width=0.55, colour=walker.shirt)
        draw_limb(elbow, 0.45 - swing, length=1.25, width=0.38, colour=walker.skin)
    draw.circle((shoulder_x - 0.05 * facing * head, walker.feet_y - 7.5 * head), 0.55 * head, _HAIR_COLOUR)
    draw.circle((shoulder_x + 0.12 * facing * head, walker.feet_y - 7.33 * head), 0.46 * head, walker.skin)


def draw_background(draw: ImageDraw.ImageDraw) -> None:
    """Draws the houses, the pavement and the road."""
    for index, wall_colour in enumerate(_WALL_COLOURS):
        left = _HOUSE_WIDTH * index
        top = 45 if index % 2 else 20
        draw.rectangle((left, top, left + _HOUSE_WIDTH, _PAVEMENT_TOP), wall_colour)
        for window_left in left + 45, left + 165, left + 285:
            draw.rectangle((window_left, 80, window_left + 70, 160), "#9db3c2", outline="#f2efe8", width=5)
    draw.rectangle((0, _PAVEMENT_TOP, WIDTH, _ROAD_TOP), "#c2bfb8")
    draw.rectangle((0, _ROAD_TOP, WIDTH, HEIGHT), "#6d7076")


def draw_kiosk(draw: ImageDraw.ImageDraw) -> None:
    """Draws the kiosk that hides the walkers, and its roof."""
    draw.rectangle((765, 170, 875, 476), "#4f6b63")
    draw.polygon([(745, 175), (820, 125), (895, 175)], "#39504a")


def render_frame(time: float) -> np.ndarray:
    """Returns the scene after `time` seconds, as uint8 [HEIGHT / 2, WIDTH / 2, 3]."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "#cfe3f0")
    draw = ImageDraw.Draw(image)
    draw_background(draw)
    for walker in WALKERS:
        draw_walker(draw, walker, time)
    draw_kiosk(draw)
    return np.asarray(image.reduce(2))


def main() -> None:
    """Writes the video."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="the MP4 file to write")
    with VideoWriter(parser.parse_args().video, FPS) as writer:
        for frame in range(FPS * SECONDS):
            writer.write(render_frame(frame / FPS))


if __name__ == "__main__":
    main()
