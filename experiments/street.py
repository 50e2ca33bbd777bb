"""Draw the README's footage: a street in which people pass each other, and go behind a kiosk.

python experiments/street.py street.mp4
memot track street.mp4 --out out --video --classes person
"""

import argparse
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from memot_jax.io.video_writer import VideoWriter

WIDTH, HEIGHT, FPS, SECONDS = 1600, 520, 10, 7
# Where each starts, its feet, its speed, its height, and its colours.
WALKERS = [
    (1530, 418, -80, 205, "#2f7d5b", "#30343f", "#8d5a3b"),
    (150, 430, 125, 225, "#c8452f", "#27405f", "#e3b08a"),
    (1200, 442, -150, 235, "#e0a526", "#3b3b44", "#b97b52"),
    (930, 456, 80, 245, "#3d6fb5", "#4a3b32", "#f0c5a3"),
]


def draw_walker(pen: ImageDraw.ImageDraw, x: float, feet: float, speed: float, height: float, *colours: str) -> None:
    """Side on, in mid-stride."""
    (shirt, trousers, skin), unit, ahead = colours, height / 8, math.copysign(1, speed)
    hip, shoulder = (x, feet - 3.9 * unit), (x + 0.1 * ahead * unit, feet - 6.4 * unit)

    def limb(start: tuple[float, float], angle: float, length: float, width: float, colour: str) -> tuple[float, float]:
        end = start[0] + ahead * length * unit * math.sin(angle), start[1] + length * unit * math.cos(angle)
        pen.line([start, end], colour, round(width * unit))
        for joint in start, end:
            pen.circle(joint, width * unit / 2, colour)
        return end

    for side in -1, 1:
        phase = x / (0.9 * unit * ahead) + side * math.pi / 2
        swing = 0.42 * math.sin(phase)
        ankle = limb(limb(hip, swing, 1.9, 0.8, trousers), swing - 0.3 - 0.3 * math.cos(phase), 1.9, 0.58, trousers)
        limb(ankle, 1.5, 0.55, 0.4, "#1c1c1c")
        if side == 1:
            limb((shoulder[0], shoulder[1] - 0.7 * unit), 0, 0.6, 0.42, skin)
            limb((shoulder[0], shoulder[1] + 0.3 * unit), 0, 1.8, 1.3, shirt)
        limb(limb(shoulder, -swing, 1.35, 0.55, shirt), 0.45 - swing, 1.25, 0.38, skin)
    pen.circle((shoulder[0] - 0.05 * ahead * unit, feet - 7.5 * unit), 0.55 * unit, "#2b2018")
    pen.circle((shoulder[0] + 0.12 * ahead * unit, feet - 7.33 * unit), 0.46 * unit, skin)


def draw(time: float) -> np.ndarray:
    """The picture at this many seconds."""
    picture = Image.new("RGB", (WIDTH, HEIGHT), "#cfe3f0")
    pen = ImageDraw.Draw(picture)
    for index, wall in enumerate(["#d9c7b0", "#c9b4a6", "#dcd6c8", "#bfc4c4"]):
        pen.rectangle((400 * index, 20 + 25 * (index % 2), 400 * index + 400, 380), wall)
        for left in range(400 * index + 45, 400 * index + 380, 120):
            pen.rectangle((left, 80, left + 70, 160), "#9db3c2", "#f2efe8", 5)
    pen.rectangle((0, 380, WIDTH, 485), "#c2bfb8")
    pen.rectangle((0, 485, WIDTH, HEIGHT), "#6d7076")
    for start, feet, speed, height, *colours in WALKERS:
        draw_walker(pen, start + speed * time, feet, speed, height, *colours)
    pen.rectangle((765, 170, 875, 476), "#4f6b63")
    pen.polygon([(745, 175), (820, 125), (895, 175)], "#39504a")
    return np.asarray(picture.reduce(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    with VideoWriter(parser.parse_args().video, FPS) as writer:
        for frame in range(FPS * SECONDS):
            writer.write(draw(frame / FPS))
