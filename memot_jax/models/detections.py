"""What MMTT and MMTT+, the models that track a detector's boxes, have in common."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.protocol import InputType
from memot_jax.ops.boxes import area, from_corners, intersection

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

# Outside these lengths of a box's side, areas and their ratios leave float32's range.
MIN_SIDE = 1e-9
_MAX_SIDE = 1e9
_CLASS_CHANGE_IOU = 0.6  # with this IoU from one frame to the next, a box of another class is taken for the same object
_CLASS_DUPLICATE_IOU = 0.8  # likewise within a frame; a rider and a bicycle, or a person and a chair, overlap less


@struct.dataclass
class PaddedDetections:
    """One frame's detections, padded to D rows. A padding row holds a unit box, so that nothing divides by zero."""

    valid: Bool[Array, " D"]  # False for padding
    boxes: Float[Array, "D 4"]  # (cx, cy, w, h), in any units
    scores: Float[Array, " D"]
    classes: Int[Array, " D"]
    features: Float[Array, "D F"]  # for re-ID; zero if the inputs have none

    @classmethod
    def from_inputs(cls, inputs: Mapping[str, Array], feature_size: int) -> PaddedDetections:
        """Reads the detections in a step's inputs.

        Args:
            inputs: `boxes`, [D, 4] as (x1, y1, x2, y2), in which a box with no area is padding. `scores` (1 by
                default), `classes` (0) and `features` (zeros) are optional.
            feature_size: F, the length that the re-ID features must have.
        """
        boxes = from_corners(jnp.asarray(inputs["boxes"], jnp.float32))
        sides = boxes[:, 2:]
        valid = ((sides > MIN_SIDE) & (sides < _MAX_SIDE)).all(axis=1)
        features = inputs.get("features", jnp.zeros((len(boxes), feature_size)))
        if features.shape[-1] != feature_size:
            raise ValueError(f"features have {features.shape[-1]} numbers a box, where {feature_size} are expected")
        return cls(
            valid=valid,
            boxes=jnp.where(valid[:, None], boxes, 1),
            scores=jnp.where(valid, inputs.get("scores", 1.0), 0),
            classes=jnp.asarray(inputs.get("classes", jnp.zeros(len(boxes))), jnp.int32),
            features=jnp.where(valid[:, None], features, 0),
        )

    def without_class_duplicates(self) -> PaddedDetections:
        """Runs NMS across classes, so that a vehicle that is detected as both car and truck is one detection.

        Of two nearly identical boxes of different classes, the one with the lower score becomes padding.
        """
        areas = area(self.boxes)
        intersections = intersection(self.boxes[:, None], self.boxes)
        is_same_box = intersections >= _CLASS_DUPLICATE_IOU * (areas[:, None] + areas - intersections)
        is_other_class = self.valid[:, None] & (self.classes[:, None] != self.classes)
        valid = self.valid & ~(is_same_box & is_other_class & self.is_stronger()).any(axis=0)
        return dataclasses.replace(self, valid=valid, scores=jnp.where(valid, self.scores, 0))

    def is_stronger(self) -> Bool[Array, "D D"]:
        """Returns whether detection i has a higher score than detection j. Of equal ones, the first is stronger."""
        index = jnp.arange(len(self.scores))
        scores = self.scores[:, None]
        return (scores > self.scores) | ((scores == self.scores) & (index[:, None] < index))

    def unmatched(self, matched_rows: Int[Array, " N"]) -> Bool[Array, " D"]:
        """Returns the valid rows that no track took. `matched_rows` has each track's row, or -1."""
        return self.valid.at[matched_rows].set(False, mode="drop", wrap_negative_indices=False)


def class_gate(
    past_classes: Int[Array, "N T"], seen: Bool[Array, "N T"], classes: Int[Array, "N K"], ious: Float[Array, "N K"]
) -> Bool[Array, "N K"]:
    """Returns whether the class of each of a track's K candidate detections allows a match.

    It does if the track has had that class lately, or if the box continues the box of a track that was just seen. So
    a car that is now detected as a truck keeps its track, and a person who walks in front of it does not take it.

    Args:
        past_classes: the class ids in each track's memory.
        seen: which of those are real.
        classes: the candidates' class ids.
        ious: each candidate's IoU with the track's predicted box, or 0 if the track has been lost for too long.
    """
    had_class = ((past_classes[:, None] == classes[..., None]) & seen[:, None]).any(axis=-1)
    return had_class | (ious >= _CLASS_CHANGE_IOU)


def majority_class(
    past_classes: Int[Array, "N T"], seen: Bool[Array, "N T"], current: Int[Array, " N"]
) -> Int[Array, " N"]:
    """Returns the commonest class id in each track's memory. A tie goes to its `current` class."""
    votes = ((past_classes[:, :, None] == past_classes[:, None]) & seen[:, None]).sum(axis=-1)
    votes_with_tie_break = 2 * votes + (past_classes == current[:, None])
    winner = (votes_with_tie_break * seen).argmax(axis=1)
    return past_classes[jnp.arange(len(past_classes)), winner]


class BoxModel:
    """Implements the parts of the model protocol that are the same for every model of boxes."""

    classes: tuple[str, ...] = ()
    input_type = InputType.BOXES

    def input_shapes(self, max_detections: int, feature_size: int) -> dict[str, jax.ShapeDtypeStruct]:
        """Returns the shape and type of each of `step`'s inputs. `features` is left out if `feature_size` is 0."""
        shapes = {
            "boxes": jax.ShapeDtypeStruct((max_detections, 4), jnp.float32),
            "scores": jax.ShapeDtypeStruct((max_detections,), jnp.float32),
            "classes": jax.ShapeDtypeStruct((max_detections,), jnp.int32),
            "elapsed": jax.ShapeDtypeStruct((), jnp.float32),
        }
        if feature_size:
            shapes["features"] = jax.ShapeDtypeStruct((max_detections, feature_size), jnp.float32)
        return shapes

    def learning_rate_scale(self, path: tuple[str, ...]) -> float:
        """Returns 1, as every parameter trains at the full learning rate."""
        return 1.0

    def is_per_class(self, path: tuple[str, ...]) -> bool:
        """Returns False, as no parameter depends on the classes."""
        return False
