"""MeMOT's settings. The defaults are the paper's for MOT17 (section 4.2)."""

import dataclasses
from typing import Literal

from memot_jax.models.deformable_detr import DetectorConfig


@dataclasses.dataclass(frozen=True)
class LossConfig:
    """The weights of equations 2 to 4, and the noise that training adds to the tracks."""

    class_weight: float = 2.0  # of the objectness and uniqueness losses
    l1_weight: float = 5.0  # of the boxes' L1 loss
    iou_weight: float = 2.0  # of the generalized IoU loss
    tracking_weight: float = 1.0  # of equation 2
    detection_weight: float = 1.0  # of equation 3
    focal_alpha: float = 0.25  # the weight of positives in the focal loss; raising it raises all scores
    drop_rate: float = 0.1  # the probability, in each frame, that a track is dropped and must be born again
    # The probability, in each frame, that a track starts to miss its object for a few frames. It stores nothing in
    # those, and so learns to find the object again from older states, although no label says that it was hidden.
    miss_rate: float = 0.0
    false_track_rate: float = 0.3  # the false tracks inserted in each frame, per visible object
    box_noise: float = 0.0  # the standard deviation of the noise on a track's last box, as a fraction of its size
    least_iou: float = 0.0  # a matched query whose box has a lower IoU with its object gets an objectness target of 0
    own_sightings: bool = False  # a track's score decides whether it is seen, as in tracking; otherwise the labels do
    link_weight: float = 1.0  # of the pointer's cross-entropy
    # The last two losses are not in the paper, and change nothing in the network. A model that trains from scratch
    # needs both to learn to tell objects apart by their appearance.
    reid_weight: float = 0.0  # of a contrastive loss, which draws a track's embedding to that of its object's proposal
    attention_weight: float = 0.0  # of a cross-entropy, which makes a track attend to that proposal in the decoder


@dataclasses.dataclass(frozen=True)
class MeMOTConfig:
    """Everything that defines a MeMOT except its parameters."""

    classes: tuple[str, ...] = ("person",)  # the names of the classes to track
    # The (height, width) of the canvas that frames are fitted into. A frozen DETR takes it in either orientation.
    image_size: tuple[int, int] = (800, 1422)
    # "frozen_detr" takes its proposals from the built-in detector, and ignores the backbone, levels, layers and
    # proposals of `detector`.
    generator: Literal["deformable_detr", "frozen_detr"] = "deformable_detr"
    detector: DetectorConfig = dataclasses.field(default_factory=DetectorConfig)
    capacity: int = 300  # N_max, the number of track slots
    long_term: int = 22  # T_l, the frames that the long-term branch attends to
    keep: int = 0  # T_max, the unseen frames after which a track ends; 0 means `long_term`
    short_term: int = 3  # T_s, the frames that the short-term branch attends to
    memory_encoder_layers: int = 4  # the depth of each attention branch of the memory encoder
    memory_decoder_layers: int = 4  # the depth of the memory decoder
    pointer: bool = False  # before each decoder layer, a track picks the proposal that continues it
    uses_elapsed_time: bool = False  # the decoder is told the seconds between frames, so that it suits any frame rate
    birth_threshold: float = 0.5  # on objectness times uniqueness; raising it gives fewer false tracks, but later ones
    track_threshold: float = 0.5  # on a track's objectness; raising it reports a track as hidden in more frames
    duplicate_iou: float = 1.0  # the IoU threshold of NMS among tracks and births; 1 turns it off, as in the paper
    rematerialize: bool = True  # recompute each frame in the backward pass, so that long clips fit in memory
    loss: LossConfig = dataclasses.field(default_factory=LossConfig)

    # The variants of tables 4 to 8.
    aggregator: Literal["fused", "mean", "max", "single", "long_after_short"] = "fused"  # the memory encoder
    short_query: Literal["latest", "token"] = "latest"  # the track's latest state, or one learned token
    long_query: Literal["latest", "token"] = "token"  # the track's latest state, or its DMAT
    update_dmat: bool = True  # if False, every track keeps the initial DMAT
    confidence: Literal["dual", "single"] = "dual"  # "single" has objectness but no uniqueness

    def __post_init__(self) -> None:
        if min(len(self.classes), *self.image_size, self.capacity, self.memory_decoder_layers) < 1:
            raise ValueError("classes, image_size, capacity and memory_decoder_layers cannot be empty or 0")
        if not 1 <= self.short_term <= self.long_term:
            raise ValueError("short_term must be from 1 to long_term")
        if self.uses_elapsed_time and self.generator != "frozen_detr":
            raise ValueError("uses_elapsed_time needs the frozen_detr generator, as clips of images have no times")
        if 0 < self.keep < self.long_term:
            raise ValueError("keep must be 0, or at least long_term")
