"""MeMOT's settings. The defaults are the paper's for MOT17 (section 4.2)."""

import dataclasses
from typing import Literal

from memot_jax.models.deformable_detr import DetectorConfig


@dataclasses.dataclass(frozen=True)
class LossConfig:
    """The weights of equations 2 to 4, and the noise that training adds to the tracks."""

    class_weight: float = 2.0
    l1_weight: float = 5.0
    iou_weight: float = 2.0
    tracking_weight: float = 1.0
    detection_weight: float = 1.0
    focal_alpha: float = 0.25  # the weight of positives; raising it raises all scores
    drop_rate: float = 0.1  # each frame, the chance that a track is forgotten and must be born again
    false_track_rate: float = 0.3  # false tracks inserted each frame, for every visible object
    box_noise: float = 0.0  # the spread of the error put on a track's last box, in shares of its size
    least_iou: float = 0.0  # an entry whose box overlaps its object less has not found it, and is taught so
    own_sightings: bool = False  # a track is seen when its score says so, as in tracking; not when the labels do
    link_weight: float = 1.0  # of the pointer's cross-entropy


@dataclasses.dataclass(frozen=True)
class MeMOTConfig:
    """Everything that defines a MeMOT but its parameters."""

    classes: tuple[str, ...] = ("person",)
    # The (height, width) of the canvas that frames are fitted into; for a frozen DETR, either way up.
    image_size: tuple[int, int] = (800, 1422)
    # "frozen_detr" runs the built-in detector in front of the model. Of `detector`, it leaves the backbone, the levels,
    # the layers and the proposals unread.
    generator: Literal["deformable_detr", "frozen_detr"] = "deformable_detr"
    detector: DetectorConfig = dataclasses.field(default_factory=DetectorConfig)
    capacity: int = 300  # N_max
    long_term: int = 22  # T_l
    keep: int = 0  # T_max, the unseen frames after which a track ends; 0 for `long_term`
    short_term: int = 3  # T_s
    memory_encoder_layers: int = 4
    memory_decoder_layers: int = 4
    pointer: bool = False  # before each of those, a track picks the proposal that continues it
    birth_threshold: float = 0.5  # on o * u; raising it gives fewer false tracks, and later births
    track_threshold: float = 0.5  # on a track's o; raising it reports more frames as hidden
    duplicate_iou: float = 1.0  # an entry that overlaps a surer one by more counts as hidden; not in the paper
    rematerialize: bool = True  # recompute each frame in the backward pass, so that long clips fit
    loss: LossConfig = dataclasses.field(default_factory=LossConfig)

    # The variants of tables 4 to 8.
    aggregator: Literal["fused", "mean", "max", "single", "long_after_short"] = "fused"
    short_query: Literal["latest", "token"] = "latest"
    long_query: Literal["latest", "token"] = "token"
    update_dmat: bool = True
    confidence: Literal["dual", "single"] = "dual"

    def __post_init__(self) -> None:
        if min(len(self.classes), *self.image_size, self.capacity, self.memory_decoder_layers) < 1:
            raise ValueError("classes, image_size, capacity and memory_decoder_layers cannot be empty or 0")
        if not 1 <= self.short_term <= self.long_term:
            raise ValueError("short_term must be from 1 to long_term")
        if 0 < self.keep < self.long_term:
            raise ValueError("keep must be 0, or at least long_term")
