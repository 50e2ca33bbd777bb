"""MMTT+'s settings."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class MMTTPlusConfig:
    """Defines an MMTT+, apart from its parameters. The settings from `candidates` on may change after training.

    Attributes:
        track_dim: the width of a track's embedding.
        pair_dim: the width of a link's embedding, and of a detection's.
        message_dim: the width of the message that a link sends to the links that it competes with.
        rounds: the number of rounds of that competition.
        history: T, the number of observations that a track stores. Older ones live on in its linear fits.
        appearance_dim: the width of the Appearance Encoder, which weighs re-ID features. At 0 there is none, and the
            network makes less of them.
        candidates: K, the number of detections that each track is scored against.
        capacity: N, the default number of track slots.
        steadiness: from 0 to 1. Raising it asks for more evidence before an id switch is undone.
        naming_threshold: the survival probability that confirms a tentative track. It is the probability that the
            track follows a real object that has no older track. Raising it delays ids.
        naming_score: the least score of the detection that confirms a track.
        min_hits: the least number of detections that confirm a track. At 1, a track gets an id with its first. Above 2,
            the objects in a video's first frame wait too.
        min_iou: the least IoU of a match with the track's forecast. Raising it loses objects that move fast.
        link_threshold: the least probability of a match. Raising it leaves a track unmatched, where it would have
            taken a doubtful detection.
        birth_threshold: the birth probability at which an unmatched detection starts a tentative track. Raising it
            starts fewer.
        report_threshold: the expected IoU with its object at which a track's box is reported. Raising it reports
            fewer and more accurate boxes.
        max_predicted_seconds: how long a lost track's predicted box is reported, unless another detection hides it.
        end_threshold: the survival probability below which a lost, confirmed track ends. Raising it ends them sooner.
        min_lost_seconds: how long a lost, confirmed track is kept, whatever its survival probability.
        max_lost_seconds: how long a lost track is kept at most.
        reid_seconds: how long after its last detection an unmistakable object can still get its id back. It needs
            images or re-ID features. At 0, an id ends with its track.
        memory_of_truth: in training, a track's true identity is the object that it has followed most. This is the time
            constant, in seconds, with which that count forgets.
        train_appearance_only: whether training changes only the Appearance Encoder. The tracks from boxes alone then
            stay exactly as they were.
    """

    track_dim: int = 128
    pair_dim: int = 48
    message_dim: int = 15
    rounds: int = 3
    history: int = 6
    appearance_dim: int = 0

    candidates: int = 5
    capacity: int = 128
    steadiness: float = 0.1
    naming_threshold: float = 0.5
    naming_score: float = 0.2
    min_hits: int = 2
    min_iou: float = 0.0
    link_threshold: float = 0.2
    birth_threshold: float = 0.05
    report_threshold: float = 0.48
    max_predicted_seconds: float = 0.9
    end_threshold: float = 0.005
    min_lost_seconds: float = 2.0
    max_lost_seconds: float = 6.0
    reid_seconds: float = 60.0
    memory_of_truth: float = 1.6
    train_appearance_only: bool = False

    def __post_init__(self) -> None:
        for name in "track_dim", "pair_dim", "message_dim", "rounds", "history", "candidates", "capacity":
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        if not self.memory_of_truth:
            raise ValueError("memory_of_truth must be above 0")
        if self.train_appearance_only and not self.appearance_dim:
            raise ValueError("train_appearance_only needs an appearance_dim above 0")
