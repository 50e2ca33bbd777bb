"""Counting what a run saw and found, for the line that sums it up."""

import numpy as np

from memot_jax.core.geometry import has_area
from memot_jax.core.types import Tracks
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.tracking.tracker import Tracker


class RunSummary:
    """Counts the frames and tracks of one source, and explains a run that finds no track."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self.frame_count = 0  # of those that had detections to track
        self.track_count = 0
        self._highest_id = 0
        self._box_count = 0
        self._wanted_box_count = 0
        self._best_score = -np.inf  # among the boxes of a wanted class that have an area

    def add(self, inputs: ModelInputs, tracks: Tracks) -> None:
        """Counts one frame."""
        self.frame_count += 1
        self.track_count += int(np.count_nonzero(tracks.ids > self._highest_id))
        self._highest_id = tracks.ids.max(initial=self._highest_id)
        if not self.track_count and self._tracker.takes_boxes:  # the boxes matter only to `_why_no_tracks`
            self._count_boxes(inputs.inputs)

    def describe_tracks(self) -> str:
        """Returns the number of tracks in words or, if there are none, the reason."""
        if not self.track_count:
            return f"no tracks ({self._why_no_tracks()})"
        return "1 track" if self.track_count == 1 else f"{self.track_count} tracks"

    def _why_no_tracks(self) -> str:
        """Returns the first thing that the input lacked."""
        config = self._tracker.model.model.config
        of_class = " of a wanted class" if self._tracker.class_ids else ""
        threshold = getattr(config, "naming_score", config.birth_threshold)
        if not self._tracker.takes_boxes:
            return f"no score{of_class} reached the birth threshold, {threshold:g}"
        if not self._box_count:
            return f"there were no boxes{of_class}"
        if not self._wanted_box_count:
            return f"none of the {self._box_count:,} boxes is{of_class}"
        if self._best_score == -np.inf:
            return "no box has a width and a height above 0"
        if self._best_score < threshold:
            return f"no score reached the birth threshold, {threshold:g}: the best was {self._best_score:.3g}"
        return (
            f"no tentative track was confirmed, with scores of up to {self._best_score:.3g}; "
            "check the frame rate, and that boxes are left, top, width, height"
        )

    def _count_boxes(self, detections: dict[str, np.ndarray]) -> None:
        boxes = detections["boxes"]
        wanted = np.ones(len(boxes), bool)
        if self._tracker.class_ids and "classes" in detections:
            wanted = np.isin(detections["classes"], self._tracker.class_ids)
        self._box_count += len(boxes)
        self._wanted_box_count += int(wanted.sum())
        self._best_score = detections["scores"][wanted & has_area(boxes)].max(initial=self._best_score)
