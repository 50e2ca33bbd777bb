"""MMTT+'s settings."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class MMTTPlusConfig:
    """Everything that defines an MMTT+ but its parameters. Those from `candidates` on may change after training."""

    track_dim: int = 128
    pair_dim: int = 48
    message_dim: int = 15  # what a link tells its rivals
    rounds: int = 3  # of competition between links
    history: int = 6  # sightings that a track keeps as they were; older ones live on in its trends

    candidates: int = 5  # detections that each track is scored against
    capacity: int = 128
    steadiness: float = 0.1  # from 0 to 1; raising it asks for more evidence before a swap is undone
    naming_threshold: float = 0.5  # on the chance that a new track's object has no older one; raising it delays ids
    naming_score: float = 0.2  # the least score of the detection on which a track gets its id
    link_threshold: float = 0.2  # raising it ends a track sooner, rather than let it take a doubtful box
    birth_threshold: float = 0.05  # raising it tries fewer unclaimed boxes as new tracks
    report_threshold: float = 0.48  # on a box's expected IoU with its object; raising it reports fewer, surer boxes
    end_threshold: float = 0.005  # on the chance that a lost object returns; raising it forgets sooner
    min_lost_seconds: float = 2.0  # for which a track with an id is kept, however small that chance
    max_lost_seconds: float = 6.0
    memory_of_truth: float = 1.6  # in training: a track belongs to the object that it followed most in so many seconds

    def __post_init__(self) -> None:
        for name in "track_dim", "pair_dim", "message_dim", "rounds", "history", "candidates", "capacity":
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        if not self.memory_of_truth:
            raise ValueError("memory_of_truth must be above 0")
