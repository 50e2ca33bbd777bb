"""MeMOT's data settings: which data it trains on, and how clips are cut from it."""

import dataclasses
from typing import Literal

from data_pipelines.datasets.scenes import NARROWEST_PILLAR, WIDEST_PILLAR, WIDTH
from memot_jax.core.defaults import DEFAULT_DETECTOR


@dataclasses.dataclass(frozen=True)
class DataConfig:
    """The `data` section of a config of MeMOT.

    Attributes:
        kind: "motchallenge" for sequences on disk, or "synthetic" for the built-in scenes.
        root: a data set as its download unpacks, a folder of sequences, or one sequence.
        split: if the sequences are in subfolders of `root`, those whose names start with this are trained on.
        span: the part of each video to train on, as fractions of its length.
        exclude: videos to leave out of training and validation, such as MOT17-05.
        crowdhuman: the folder with CrowdHuman's annotation_val.odgt and Images/, or empty to train without it.
        cache: the folder for the prepared TFDS records, or for a frozen DETR's outputs.
        detector: the frozen DETR, as a Hugging Face name or a folder with a copy.
        views: the number of augmented versions of each video that the frozen DETR is run on: the plain one, the
            mirrored one, and then crops that pan. Each takes 0.6 MB a frame.
        detect_fps: about how many frames a second each of those views has, or 0 for all. A clip's intervals count
            only those frames.
        crop_resolution: the size at which the frozen DETR sees a crop, as a fraction of the plain image's.
        exchanges: the fraction of the synthetic scenes in which the objects exchange places while they are hidden.
        widest_pillar: in the synthetic scenes, which are 128 wide. Raising it hides objects for longer.
        validation_root: like `root`, for validation. If it is empty, `root` is used.
        validation_split: like `split`, for validation.
        validation_span: like `span`, for validation.
        validation_exclude: videos to leave out of validation only.
        min_visibility: an object whose visible fraction is lower counts as hidden.
        clip_boxes: whether to cut boxes at the image's edges. MOTChallenge's labels reach past them.
        min_interval: a clip's frames are at least this many frames apart, if the video is long enough for that.
        max_interval: they are at most this many frames apart.
        flip: whether to mirror half of the clips.
        min_crop: half of the clips are cropped, to at least this fraction of each side.
        occluders: the largest number of pillars that are pasted over a cropped clip. The labels behind them stay.
        threads: the number of threads that load clips in each process.
        workers: the number of processes that load clips, or 0 to load them in the trainer's own.
    """

    kind: Literal["motchallenge", "synthetic"] = "motchallenge"
    root: str = ""
    split: str = "train"
    span: tuple[float, float] = (0.0, 1.0)
    exclude: tuple[str, ...] = ()
    crowdhuman: str = ""
    cache: str = "~/.cache/memot_jax/tfds"
    detector: str = DEFAULT_DETECTOR
    views: int = 4
    detect_fps: float = 0.0
    crop_resolution: float = 1.0
    exchanges: float = 0.0
    widest_pillar: float = WIDEST_PILLAR

    validation_root: str = ""
    validation_split: str = "train"
    validation_span: tuple[float, float] = (0.9, 1.0)
    validation_exclude: tuple[str, ...] = ()

    min_visibility: float = 0.0
    clip_boxes: bool = False
    min_interval: int = 1
    max_interval: int = 10
    flip: bool = True
    min_crop: float = 0.6
    occluders: int = 0
    threads: int = 8
    workers: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.min_crop <= 1 and 0 < self.crop_resolution <= 1):
            raise ValueError("min_crop and crop_resolution must be above 0, and at most 1")
        if min(self.min_interval, self.max_interval, self.views) < 1:
            raise ValueError("min_interval, max_interval and views must be at least 1")
        if self.max_interval < self.min_interval:
            raise ValueError("max_interval must be at least min_interval")
        if self.exchanges > 1:
            raise ValueError("exchanges is a fraction from 0 to 1")
        if not NARROWEST_PILLAR <= self.widest_pillar <= WIDTH / 2:
            raise ValueError(f"widest_pillar must be from {NARROWEST_PILLAR:g} to {WIDTH / 2:g}")
