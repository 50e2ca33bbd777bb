"""MMTT's settings."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class MMTTConfig:
    """Defines an MMTT, apart from its parameters.

    The defaults are the paper's (section 3.1), except for the last three, which it does not give.

    Attributes:
        feature_size: the length of F, a detection's feature. The default is that of the built-in detector's. Features
            that are not given count as zero.
        dim: c, the width of the transformer.
        hidden: the width of its feed-forward layers.
        heads: the number of attention heads.
        layers: the number of layers in each of the two encoders, and in the decoder.
        track_length: the number of frames that a track stores.
        keep: Memory Keeping, the number of frames for which a lost track is kept.
        drop_rate: Track Dropping, the probability that each stored detection is left out in training.
        l1_weight: the weight of the boxes' L1 loss.
        iou_weight: the weight of their generalized IoU loss.
        class_weight: the weight of the cross-entropy on whether a track has ended.
        capacity: the default number of track slots.
        birth_threshold: the score at which an unmatched detection starts a track. Raising it gives fewer false tracks.
        match_iou: the least IoU between a track's predicted box and the detection that it matches.
    """

    feature_size: int = 256
    dim: int = 64
    hidden: int = 256
    heads: int = 4
    layers: int = 1
    track_length: int = 8
    keep: int = 3
    drop_rate: float = 0.1
    l1_weight: float = 2.0
    iou_weight: float = 5.0
    class_weight: float = 1.0

    capacity: int = 128
    birth_threshold: float = 0.6
    match_iou: float = 0.3

    def __post_init__(self) -> None:
        if min(self.dim, self.hidden, self.heads, self.layers, self.capacity) < 1 or self.dim % self.heads:
            raise ValueError("dim, hidden, heads, layers and capacity must be at least 1, and dim a multiple of heads")
        if self.keep >= self.track_length:
            raise ValueError("keep must be below track_length, or a kept track would have nothing in its memory")
