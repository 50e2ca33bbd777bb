"""Which frames of which sequences a config trains and validates on."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from data_pipelines.images.config import DataConfig
from memot_jax.core.errors import InputError
from memot_jax.io.benchmarks import video_name
from memot_jax.io.images import list_images
from memot_jax.io.sequences import Sequence, find_sequences
from memot_jax.io.tables import Table


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """A run of a sequence's frames."""

    sequence: Sequence
    images: dict[int, Path]  # by frame number
    labels: Table


def training_excerpts(config: DataConfig) -> list[Excerpt]:
    """The videos to train on."""
    chosen = excerpts(config.root, config.split, config.span, config.exclude, option="root")
    sequences = find_sequences(Path(config.root).expanduser(), config.split)
    if unknown := sorted(set(config.exclude).difference(*(s.aliases for s in sequences))):
        raise InputError(f"{config.root}: no video named {unknown[0]} to exclude")
    return chosen


def validation_excerpts(config: DataConfig) -> list[Excerpt]:
    """The videos to validate on."""
    return excerpts(
        config.validation_root or config.root,
        config.validation_split,
        config.validation_span,
        config.exclude + config.validation_exclude,
        option="validation_root",
    )


def share_a_frame(some: list[Excerpt], others: list[Excerpt]) -> bool:
    """Whether any image file is in both."""
    files = {file.resolve() for video in some for file in video.images.values()}
    return any(file.resolve() in files for video in others for file in video.images.values())


def excerpts(
    root: str, split: str = "", span: tuple[float, float] = (0, 1), exclude: Collection[str] = (), option: str = "root"
) -> list[Excerpt]:
    """A span of each video under `root`, each video once. `option` is the setting that errors point to."""
    if not 0 <= span[0] < span[1] <= 1:
        raise InputError(f"a span is two rising shares of a video, such as 0,0.5; not {span}")
    folder = Path(root).expanduser()
    sequences = find_sequences(folder, split) if root and folder.is_dir() else []
    sequences = [s for s in sequences if s.aliases.isdisjoint(exclude)]
    if not sequences:
        where = f"'{root}' or its {split}/" if split else f"'{root}'"
        raise InputError(f"no sequences in {where}; give the data set's folder in --config.data.{option}=DIR")
    videos = {video_name(s.name): s for s in sequences if list_images(s.image_folder)}
    if empty := sorted({video_name(s.name) for s in sequences} - videos.keys()):
        raise InputError(
            f"{root}: no frames for {', '.join(empty)}; to go without them, "
            f"add --config.data.exclude={','.join([*exclude, *empty])}"
        )
    return [_cut(sequence, span) for sequence in videos.values()]


def _cut(sequence: Sequence, span: tuple[float, float]) -> Excerpt:
    files = sequence.images()
    start, stop = (int(share * len(files) + 1e-6) for share in span)
    if start == stop:
        raise InputError(f"{sequence.name}: the span {span} of its {len(files)} frames holds none")
    return Excerpt(sequence, dict(enumerate(files[start:stop], start + 1)), sequence.labels().between(start + 1, stop))
