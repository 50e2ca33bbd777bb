"""MMTT, from Li and Lu, "Modeling Human Memory in Multi-Object Tracking with Transformers".

A transformer predicts each track's next box from the track's last few detections and the current frame's. Hungarian
matching on IoU then pairs the predicted boxes with the detections.
"""

from memot_jax.models.mmtt.config import MMTTConfig
from memot_jax.models.mmtt.model import MMTT

__all__ = ["MMTT", "MMTTConfig"]
