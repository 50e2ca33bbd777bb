"""A simulator of labelled scenes: bodies that move in three dimensions, filmed by a perspective camera.

It shows what labelled benchmarks have little of: objects that leave for good, and newcomers in the same place. Each
scene is a pure function of its random generator. `data_pipelines.boxes.simulation` then adds a detector's errors.

Lengths are in metres, and z is up. Shapes use T for frames and G for bodies.
"""

from data_pipelines.simulator.scenes import SCENES, simulate_scene

__all__ = ["SCENES", "simulate_scene"]
