"""What a run saw and found, for its summary."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from memot_jax.core.geometry import has_area
from memot_jax.core.types import Tracks
from memot_jax.tracking.tracker import Tracker


@dataclasses.dataclass
class Tally:
    """Counts over one source."""

    tracker: Tracker
    frames: int = 0  # that were tracked
    tracks: int = 0
    _newest: int = 0  # id
    _boxes: int = 0
    _wanted: int = 0
    _best: float = -np.inf  # the score of a wanted box that has an area

    def saw(self, call: Mapping[str, Any]) -> None:
        """Count the boxes in one call of `update`. Once there is a track, nobody will ask for them."""
        self.frames += 1
        found = call["image"].inputs if "image" in call else call
        if not self.tracks and "boxes" in found:
            wanted = np.isin(found["classes"], self.tracker.class_ids or found["classes"])
            self._boxes, self._wanted = self._boxes + len(wanted), self._wanted + int(wanted.sum())
            self._best = found["scores"][wanted & has_area(found["boxes"])].max(initial=self._best)

    def found(self, tracks: Tracks) -> None:
        """Count the ids that are new."""
        self.tracks += int(np.count_nonzero(tracks.ids > self._newest))
        self._newest = tracks.ids.max(initial=self._newest)

    def why_none(self) -> str:
        """The first thing that was missing."""
        config, classes = self.tracker.model.model.config, " of a wanted class" if self.tracker.class_ids else ""
        least = getattr(config, "naming_score", config.birth_threshold)
        if not self.tracker.takes_boxes:
            return f"no score{classes} reached the birth threshold, {least:g}"
        if not self._wanted:
            return f"none of the {self._boxes:,} boxes is{classes}" if self._boxes else f"there were no boxes{classes}"
        if self._best == -np.inf:
            return "no box has a width and a height above 0"
        if self._best < least:
            return f"no score reached the birth threshold, {least:g}: the best was {self._best:.3g}"
        return (
            f"no box was found again surely enough, with scores of up to {self._best:.3g}; "
            "check the frame rate, and that boxes are left, top, width, height"
        )
