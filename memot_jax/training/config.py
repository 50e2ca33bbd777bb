"""The `train` and `init` sections of a config."""

import dataclasses
from typing import Literal

from memot_jax.ops.products import Precision

MAX_ROLLOUT_TRACKS = 128  # the largest number of track slots in a frame of a rollout

_POSITIVE_FIELDS = (
    "epochs",
    "clips_per_device",
    "accumulation",
    "first_clip_length",
    "clip_growth_epochs",
    "max_clip_length",
    "history_frames",
    "history_epochs",
    "log_every",
    "save_every",
)


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    """The `train` section of a config. The defaults are the MeMOT paper's (section 4.2).

    Attributes:
        epochs: the length of the run.
        steps: the step to stop at, or 0 to run all the epochs. It does not change any schedule.
        steps_per_epoch: the length of an epoch, or 0 for as many steps as sample one clip per training frame.
        clips_per_device: the number of clips that a device processes at once.
        accumulation: the number of such micro-batches whose gradients are averaged in a step. Raising it gives a
            larger batch in the same memory.
        precision: the type of the matrix products. The weights and their updates stay in float32.
        seed: the seed of the initial weights, the order of the data and the training noise.
        optimizer: AdamW, or Muon with its updates scaled to the size of AdamW's.
        learning_rate: the peak learning rate.
        warmup_steps: the number of steps over which the learning rate rises linearly to its peak.
        decay: "step" divides the learning rate by 10 at `decay_epoch`. "linear" lowers it evenly from there to the
            last epoch.
        decay_epoch: the epoch at which the learning rate starts to decay.
        weight_decay: the strength of the decoupled weight decay.
        clip_norm: the global L2 norm that gradients are clipped to.
        first_clip_length: the number of frames in a clip at the start of the run.
        clip_growth: the number of frames that clips gain every `clip_growth_epochs`.
        clip_growth_epochs: the number of epochs between two changes of the clip length.
        max_clip_length: the number of frames at which clips stop growing.
        history_frames: for a model that trains on its own rollouts, the number of frames that it tracks with its
            current weights at the start of each epoch.
        history_epochs: the number of epochs for which those rollouts stay in the training set.
        tracks_per_clip: the number of tracks in such a model's training example, which packs unrelated frames.
        log_every: the number of steps between log lines.
        save_every: the number of steps between checkpoints.
        validate_every: the number of steps between validations. The last step is validated too. 0 turns both off.
    """

    epochs: int = 200
    steps: int = 0
    steps_per_epoch: int = 0
    clips_per_device: int = 1
    accumulation: int = 1
    precision: Precision = "float32"
    seed: int = 0

    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 2e-4
    warmup_steps: int = 0
    decay: Literal["step", "linear"] = "step"
    decay_epoch: int = 100
    weight_decay: float = 1e-4
    clip_norm: float = 0.1

    first_clip_length: int = 2
    clip_growth: int = 4
    clip_growth_epochs: int = 20
    max_clip_length: int = 22

    history_frames: int = 40_000
    history_epochs: int = 6
    tracks_per_clip: int = 384

    log_every: int = 20
    save_every: int = 500
    validate_every: int = 5000

    def __post_init__(self) -> None:
        for name in _POSITIVE_FIELDS:
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        if self.tracks_per_clip < MAX_ROLLOUT_TRACKS:
            raise ValueError(
                f"tracks_per_clip must be at least {MAX_ROLLOUT_TRACKS}, the most tracks that a frame can have"
            )


@dataclasses.dataclass(frozen=True)
class InitConfig:
    """The `init` section of a config.

    Attributes:
        weights: where the initial weights come from. It is "random"; or a model to fine-tune, given as a shipped
            model's name, an export or a workdir; or, for MeMOT, the Hugging Face name or the folder of a Deformable
            DETR or an ImageNet ResNet-50.
    """

    weights: str = "SenseTime/deformable-detr"
