"""Which labelled sequences a model of boxes trains on, and in what mix."""

import dataclasses
import fnmatch


@dataclasses.dataclass(frozen=True)
class Group:
    """How the sequences whose names match are used."""

    names: str = "*"  # wildcard patterns, with commas between
    weight: float = 1.0  # how often each of their frames is drawn; 0 leaves them out altogether
    span: tuple[float, float] = (0.0, 1.0)  # the part of each that may be used at all
    development: float = 0.1  # the last share of that part, which validation scores
    simulated: float = 0.4  # the share of clips that get a simulated detector although they have a real one

    def __post_init__(self) -> None:
        if not self.span[0] < self.span[1] <= 1 or self.development > 1 or self.simulated > 1:
            raise ValueError("span, development and simulated are shares from 0 to 1, and a span rises")


@dataclasses.dataclass(frozen=True)
class BoxDataConfig:
    """The `data` section of a config."""

    root: str = ""  # a sequence, or a folder with sequences up to three levels below it
    groups: tuple[Group, ...] = (Group(),)  # the first that matches a sequence applies
    train_on_development: str = ""  # patterns of the sequences whose development frames are trained on too

    detect: str = ""  # patterns of the sequences on whose frames the built-in detector is run, for boxes and features
    detect_classes: tuple[str, ...] = ("person",)
    detect_every: int = 2  # frames
    cache: str = "~/.cache/memot_jax/detections"  # where its output goes

    max_interval: int = 6  # most clips' frames are 1 to this many frames apart
    invented: float = 0.15  # the share of clips that are made-up motion, which no data set of people holds
    appearance: float = 0.15  # the share of clips that get made-up features, for a model that takes any
    threads: int = 2

    def __post_init__(self) -> None:
        if min(self.max_interval, self.detect_every, self.threads) < 1:
            raise ValueError("max_interval, detect_every and threads must be at least 1")
        if max(self.invented, self.appearance) > 1:
            raise ValueError("invented and appearance are shares from 0 to 1")

    def group_of(self, name: str) -> Group | None:
        """The group of a sequence; None if it is left out."""
        group = next((group for group in self.groups if matches(name, group.names)), None)
        return group if group and group.weight else None


def matches(name: str, patterns: str) -> bool:
    """Whether a name fits any of some wildcard patterns, with commas between."""
    return any(fnmatch.fnmatchcase(name, pattern.strip()) for pattern in patterns.split(","))
