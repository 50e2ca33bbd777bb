"""MeMOT: multi-object tracking with memory (Cai et al., CVPR 2022). Sections and equations are the paper's.

The axes are Q proposals, N track slots, E = Q + N decoder queries (the proposals first, then the slots), D channels,
C classes, M padded ground-truth objects and T frames. Boxes are normalized (cx, cy, w, h).
"""

from memot_jax.models.memot.config import LossConfig, MeMOTConfig
from memot_jax.models.memot.model import MeMOT

__all__ = ["LossConfig", "MeMOT", "MeMOTConfig"]
