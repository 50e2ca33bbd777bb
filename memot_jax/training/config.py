"""The trainer's settings."""

import dataclasses
from typing import Literal

from memot_jax.ops.products import Precision

_COUNTS = (
    "epochs clips_per_device first_clip_length clip_growth_epochs max_clip_length history_frames history_epochs "
    "accumulation log_every save_every"
)
MOST_TRACKS = 128  # in a frame of a model's own histories


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    """The `train` section of a config. The defaults are the MeMOT paper's (section 4.2)."""

    epochs: int = 200
    steps: int = 0  # stop here instead, unless 0; no schedule moves with it
    steps_per_epoch: int = 0  # 0 for one clip from every frame
    clips_per_device: int = 1
    accumulation: int = 1  # a step takes so many such batches in turn, in the memory of one
    precision: Precision = "float32"  # of the products; weights and their updates stay float32
    seed: int = 0

    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 2e-4
    warmup_steps: int = 0
    decay: Literal["step", "linear"] = "step"  # to a tenth at `decay_epoch`; or from there, evenly, to the last epoch
    decay_epoch: int = 100
    weight_decay: float = 1e-4
    clip_norm: float = 0.1

    first_clip_length: int = 2
    clip_growth: int = 4  # frames added every `clip_growth_epochs`
    clip_growth_epochs: int = 20
    max_clip_length: int = 22

    # For a model that learns from its own histories. Each epoch starts by making more, with the weights as they are.
    history_frames: int = 40_000  # tracked at the start of each epoch
    history_epochs: int = 6  # for which they are trained on
    tracks_per_clip: int = 384  # such a model's clip is unrelated frames, packed side by side

    log_every: int = 20  # steps
    save_every: int = 500
    validate_every: int = 5000  # and at the end; 0 for never

    def __post_init__(self) -> None:
        for name in _COUNTS.split():
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        if self.tracks_per_clip < MOST_TRACKS:
            raise ValueError(f"tracks_per_clip must be at least {MOST_TRACKS}, to hold the fullest frame")


@dataclasses.dataclass(frozen=True)
class InitConfig:
    """The `init` section of a config: where the first weights come from."""

    # "random"; a shipped model's name, an export or a run's folder, to fine-tune it; or, for MeMOT, a Hugging Face
    # name or a folder that holds a Deformable DETR or an ImageNet ResNet-50.
    weights: str = "SenseTime/deformable-detr"
