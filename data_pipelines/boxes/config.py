"""The data settings of the models of boxes: which labelled sequences they train on, and in what mix."""

import dataclasses
from pathlib import PurePosixPath


@dataclasses.dataclass(frozen=True)
class Group:
    """How the sequences whose names match some patterns are used.

    Attributes:
        names: wildcard patterns, separated by commas. One with a slash, such as `report/*`, matches the end of a
            sequence's path.
        weight: how often each of their frames is drawn, relative to other groups. 0 leaves the sequences out.
        span: the part of each sequence that may be used at all, as fractions of its length.
        development: the fraction at the end of that part that is held out for validation.
        simulated: the fraction of clips that get a simulated detector although the sequence has real detections.
    """

    names: str = "*"
    weight: float = 1.0
    span: tuple[float, float] = (0.0, 1.0)
    development: float = 0.1
    simulated: float = 0.4

    def __post_init__(self) -> None:
        start, stop = self.span
        if not start < stop <= 1 or self.development > 1 or self.simulated > 1:
            raise ValueError("span, development and simulated are fractions from 0 to 1, and a span rises")


@dataclasses.dataclass(frozen=True)
class BoxDataConfig:
    """The `data` section of the config of a model of boxes.

    Attributes:
        root: a sequence, or a folder with sequences up to three levels below it.
        groups: how each sequence is used. The first group that matches its name applies.
        train_on_development: patterns of the sequences whose validation frames are trained on too.
        detect: patterns of the sequences on whose images the built-in detector is run, for boxes and re-ID features.
        detect_classes: the classes that it reports.
        detect_every: it runs on every so many frames.
        cache: the folder that its outputs are kept in.
        max_interval: the frames of most clips are from 1 to this many frames apart.
        invented: the fraction of clips that are simulated scenes, or boxes that drift.
        appearance: the fraction of clips that get simulated re-ID features, for a model that takes any length.
        threads: the number of clips that are tracked at once to collect rollouts.
    """

    root: str = ""
    groups: tuple[Group, ...] = (Group(),)
    train_on_development: str = ""

    detect: str = ""
    detect_classes: tuple[str, ...] = ("person",)
    detect_every: int = 2
    cache: str = "~/.cache/memot_jax/detections"

    max_interval: int = 6
    invented: float = 0.15
    appearance: float = 0.15
    threads: int = 2

    def __post_init__(self) -> None:
        if min(self.max_interval, self.detect_every, self.threads) < 1:
            raise ValueError("max_interval, detect_every and threads must be at least 1")
        if max(self.invented, self.appearance) > 1:
            raise ValueError("invented and appearance are fractions from 0 to 1")

    def group_of(self, name: str) -> Group | None:
        """Returns the group of the sequence with this name or path, or None if the config leaves it out."""
        for group in self.groups:
            if matches(name, group.names):
                return group if group.weight else None
        return None


def matches(name: str, patterns: str) -> bool:
    """Returns whether the end of a name or path matches any of some wildcard patterns, separated by commas."""
    stripped = (pattern.strip() for pattern in patterns.split(","))
    return any(PurePosixPath(name).match(pattern) for pattern in stripped if pattern)
