"""Translating the thresholds of other trackers, under the names that roboflow's have, into MMTT+'s settings."""

import dataclasses
import math
import numbers
from collections.abc import Collection
from typing import Any

from memot_jax.core.errors import InputError, warn_input
from memot_jax.models.mmtt_plus import MMTTPlusConfig
from memot_jax.models.protocol import with_settings
from memot_jax.weights.trained import TrainedModel

_BUFFER_FPS = 30  # `lost_track_buffer` counts frames at this rate, whatever the video's is
_MAX_FRAMES = 10**6

# The other arguments of roboflow's SORT, ByteTrack, OC-SORT, BoT-SORT and C-BIoU. They set parts that MMTT+ lacks.
_UNUSED_ARGUMENTS = {
    "buffer_ratio_first",
    "buffer_ratio_second",
    "cmc_downscale",
    "cmc_method",
    "delta_t",
    "direction_consistency_weight",
    "enable_cmc",
    "instant_first_frame_activation",
    "iou",
    "minimum_iou_threshold_first_assoc",
    "minimum_iou_threshold_second_assoc",
    "minimum_iou_threshold_unconfirmed_assoc",
    "state_estimator_class",
}


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """The arguments of `Tracker` that have these names. One that is None leaves the model's own setting."""

    track_activation_threshold: float | None = None
    high_conf_det_threshold: float | None = None
    minimum_consecutive_frames: int | None = None
    minimum_iou_threshold: float | None = None
    lost_track_buffer: int | None = None

    def __post_init__(self) -> None:
        for name, value in self._given().items():
            highest = 1 if name.endswith("_threshold") else _MAX_FRAMES
            if not isinstance(value, numbers.Real) or not 0 <= float(value) <= highest:
                raise InputError(f"{name} is a number from 0 to {highest:,}, not {value!r}")

    def apply(self, trained: TrainedModel, fps: float) -> TrainedModel:
        """Returns the model with these thresholds, for a video of this frame rate."""
        given = self._given()
        if not given:
            return trained
        if not isinstance(trained.model.config, MMTTPlusConfig):
            raise InputError(f"{next(iter(given))} is for MMTT+; set another model's thresholds with `memot tune`")
        return dataclasses.replace(trained, model=with_settings(trained.model, **self._settings(fps)))

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def _settings(self, fps: float) -> dict[str, float]:
        settings: dict[str, float] = {}
        # In ByteTrack too, a detection must reach both of these to start a track.
        scores = [
            score for score in (self.track_activation_threshold, self.high_conf_det_threshold) if score is not None
        ]
        if scores:
            settings["naming_score"] = float(max(scores))
        if self.minimum_consecutive_frames is not None:
            settings["min_hits"] = math.ceil(self.minimum_consecutive_frames)
        if self.minimum_iou_threshold is not None:
            settings["min_iou"] = float(self.minimum_iou_threshold)
        if self.lost_track_buffer is not None:
            # The model counts up to the frame in which the object is back. Half a period more allows for jitter.
            seconds = float(self.lost_track_buffer / _BUFFER_FPS + 1.5 / fps)
            settings["min_lost_seconds"] = seconds
            settings["max_lost_seconds"] = seconds
            settings["reid_seconds"] = seconds
        return settings


def check_unused_arguments(names: Collection[str]) -> None:
    """Warns of arguments that only roboflow's trackers have a use for, and raises `TypeError` for any other."""
    if unknown := sorted(set(names) - _UNUSED_ARGUMENTS):
        raise TypeError(f"Tracker() got an unexpected keyword argument {unknown[0]!r}")
    if names:
        warn_input(f"this tracker learns its motion model and its matching, and has no use for {', '.join(names)}")
