"""MMTT's settings. The defaults are the paper's (section 3.1), down to the last three, which it does not give."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class MMTTConfig:
    """Everything that defines an MMTT but its parameters."""

    feature_size: int = 256  # of F, the built-in detector's by default; features that are not given count as zero
    dim: int = 64  # c
    hidden: int = 256
    heads: int = 4
    layers: int = 1  # in each of the three parts
    track_length: int = 8  # frames
    keep: int = 3  # Memory Keeping: the frames for which an unseen track is kept
    drop_rate: float = 0.1  # Track Dropping: in training, the chance that each sighting is left out
    l1_weight: float = 2.0
    iou_weight: float = 5.0
    class_weight: float = 1.0

    capacity: int = 128
    birth_threshold: float = 0.6  # on a detection's score; raising it gives fewer false tracks
    match_iou: float = 0.3  # the least IoU of a track's predicted box and the detection that continues it

    def __post_init__(self) -> None:
        if min(self.dim, self.hidden, self.heads, self.layers, self.capacity) < 1 or self.dim % self.heads:
            raise ValueError("dim, hidden, heads, layers and capacity must be at least 1, and dim a multiple of heads")
        if self.keep >= self.track_length:
            raise ValueError("keep must be below track_length, or a kept track would have nothing in its memory")
