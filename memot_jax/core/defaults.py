"""The defaults and choices that the commands and the Python interface share."""

from typing import Literal

DEFAULT_MODEL = "mmtt-plus"
DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_FPS = 30.0  # assumed where a source does not state its frame rate

DeviceName = Literal["cpu", "gpu", "tpu"]
# How often the detector runs: so many times a second, on every frame, or as often as the scene's motion needs.
type DetectFps = float | Literal["all", "auto"]
