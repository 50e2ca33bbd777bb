"""Which data to train on, and how clips are cut from it."""

import dataclasses
from typing import Literal

from data_pipelines.datasets.scenes import NARROWEST_PILLAR, WIDEST_PILLAR, WIDTH
from memot_jax.core.defaults import DEFAULT_DETECTOR


@dataclasses.dataclass(frozen=True)
class DataConfig:
    """The `data` section of a config."""

    kind: Literal["motchallenge", "synthetic"] = "motchallenge"
    root: str = ""  # the download as it unpacks, a folder of sequences, or one sequence
    split: str = "train"  # the folders under `root` whose names start with this, where there are any
    span: tuple[float, float] = (0.0, 1.0)  # the part of each video to train on
    exclude: tuple[str, ...] = ()  # training videos to leave out, such as MOT17-05; validation skips them too
    crowdhuman: str = ""  # the folder with annotation_val.odgt and Images/; empty for none
    cache: str = "~/.cache/memot_jax/tfds"  # where the prepared records go, or a frozen DETR's outputs
    detector: str = DEFAULT_DETECTOR  # that DETR: a Hugging Face name, or a folder with a copy
    views: int = 4  # of each video, that it is run on: plain, mirrored, then crops. Each takes 0.6 MB a frame
    widest_pillar: float = WIDEST_PILLAR  # in synthetic scenes, which are 128 wide; raising it hides objects for longer

    validation_root: str = ""  # empty for `root`
    validation_split: str = "train"
    validation_span: tuple[float, float] = (0.9, 1.0)
    validation_exclude: tuple[str, ...] = ()

    min_visibility: float = 0.0  # a label that is less visible counts as hidden
    clip_boxes: bool = False  # cut boxes at the picture's edges; MOTChallenge's labels reach past them
    max_interval: int = 10  # a clip's frames are 1 to this many frames apart
    flip: bool = True
    min_crop: float = 0.6  # half of the clips are cropped, to at least this share of each side
    threads: int = 8  # that load clips
    workers: int = 0  # processes, each with so many threads; 0 to load in the trainer's own

    def __post_init__(self) -> None:
        if not 0 < self.min_crop <= 1:
            raise ValueError("min_crop must be above 0, and at most 1")
        if min(self.max_interval, self.views) < 1:
            raise ValueError("max_interval and views must be at least 1")
        if not NARROWEST_PILLAR <= self.widest_pillar <= WIDTH / 2:
            raise ValueError(f"widest_pillar must be from {NARROWEST_PILLAR:g} to {WIDTH / 2:g}")
