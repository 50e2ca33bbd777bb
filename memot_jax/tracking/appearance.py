"""What a tracker does around MMTT+'s step where it has images or re-ID features: camera motion, and long-term re-ID."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from memot_jax.appearance.camera_motion import background_shift
from memot_jax.appearance.cues import ImageCues
from memot_jax.appearance.gallery import Identities, is_leaving, update_gallery
from memot_jax.models.mmtt_plus import MMTTPlusConfig
from memot_jax.models.mmtt_plus.summaries import summarize_tracks
from memot_jax.models.protocol import Model
from memot_jax.tracking.coordinates import Coordinates
from memot_jax.tracking.runtime import Runner, StepResult

_GALLERY_SECONDS = 0.19  # between updates of the gallery, unless a track is new; appearance changes little in this time
_GALLERY_PREFIX = "gallery."  # of its arrays' names, in a saved tracker


def learnt_appearance(model: Model) -> bool:
    """Returns whether a model was trained to judge how far re-ID features can be trusted."""
    return isinstance(model.config, MMTTPlusConfig) and model.config.appearance_dim > 0


@dataclasses.dataclass
class AppearanceMemory:
    """What one video's tracker remembers of appearance, outside the model's memory.

    Attributes:
        time: the gallery's clock, in seconds.
        texture: the background of the last frame, or None if that had no image.
        extent: the image's (width, height) in the boxes' units, once it is known.
        gallery: the objects that were seen lately, or None before the first features.
    """

    time: float = 0.0
    texture: np.ndarray | None = None
    extent: np.ndarray | None = None
    gallery: Identities | None = None

    def follow_camera(self, cues: ImageCues | None, coordinates: Coordinates | None) -> np.ndarray:
        """Returns the (x, y) by which the background has moved since the last frame, and moves the gallery with it."""
        previous = self.texture
        self.texture = cues and cues.texture
        if cues and cues.extent is not None and coordinates == Coordinates():
            self.extent = cues.extent
        if previous is None or self.texture is None or self.extent is None:
            return np.zeros(2, np.float32)
        shift: np.ndarray = (background_shift(previous, self.texture) * self.extent).astype(np.float32)
        if self.gallery and shift.any():
            self.gallery = self.gallery.shifted(shift)
        return shift

    def reidentify(self, runner: Runner, result: StepResult, elapsed: float) -> StepResult:
        """Gives young tracks the ids of the hidden objects that they are, in the memory and in a step's result."""
        self.time += elapsed
        if not runner.step.feature_size:
            return result
        outputs: Any = result.outputs
        slots = np.flatnonzero(result.alive & (outputs.ids > 0) & (outputs.rows >= 0))
        if self.gallery and self.time - self.gallery.last_seen[0] < _GALLERY_SECONDS:
            has_new_track = not set(self.gallery.ids.tolist()).issuperset(outputs.ids[slots].tolist())
            if not has_new_track:
                return result
        seen = self._seen_tracks(runner, slots)
        oldest = self.time - runner.trained.model.config.reid_seconds
        self.gallery, old_ids = update_gallery(self.gallery or seen[:0], seen, oldest)
        if not old_ids:
            return result
        memory = runner.state.relabelled(old_ids)
        runner.state = memory
        outputs = dataclasses.replace(outputs, ids=memory.ids, visible=outputs.visible & memory.alive)
        return result._replace(outputs=outputs, alive=memory.alive)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the state as named arrays, which `from_arrays` reads."""
        fields: dict[str, Any] = {"texture": self.texture, "extent": self.extent}
        if self.gallery:
            fields["time"] = self.time
            fields |= {_GALLERY_PREFIX + name: array for name, array in vars(self.gallery).items()}
        return {name: np.asarray(value) for name, value in fields.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Returns the state that `arrays` described. With none, it is that of a new video."""
        columns = {
            name.removeprefix(_GALLERY_PREFIX): array
            for name, array in arrays.items()
            if name.startswith(_GALLERY_PREFIX)
        }
        gallery = Identities(**columns) if columns else None
        return cls(float(arrays.get("time", 0)), arrays.get("texture"), arrays.get("extent"), gallery)

    def _seen_tracks(self, runner: Runner, slots: np.ndarray) -> Identities:
        memory = runner.state
        tracks = summarize_tracks(memory, slots)
        has_left = np.zeros(len(slots), bool)
        if self.extent is not None:
            has_left = is_leaving(tracks.boxes, tracks.velocities, self.extent)
        return Identities(
            ids=np.asarray(memory.ids)[slots],
            classes=tracks.classes,
            features=tracks.features,
            spreads=tracks.spreads,
            hits=tracks.hits,
            boxes=tracks.boxes,
            origins=tracks.boxes[:, :2].copy(),
            first_seen=self.time - tracks.age_seconds.astype(float),
            last_seen=np.full(len(slots), self.time),
            has_left=has_left,
        )
