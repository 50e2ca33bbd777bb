"""What the models that track a detector's boxes have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.protocol import InputType
from memot_jax.ops.boxes import from_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

_SIDES = (1e-9, 1e9)  # beyond these, areas and their ratios leave float32
_CLASS_CHANGE_IOU = 0.6


@struct.dataclass
class Detections:
    """One frame's boxes, padded. Rows that are not `valid` hold harmless numbers."""

    valid: Bool[Array, " D"]
    boxes: Float[Array, "D 4"]  # (cx, cy, w, h), in any units
    scores: Float[Array, " D"]
    classes: Int[Array, " D"]
    features: Float[Array, "D F"]  # zero if the inputs have none

    @classmethod
    def of(cls, inputs: Mapping[str, Array], feature_size: int) -> Detections:
        """From a step's inputs: `boxes` as corners, and any of `scores`, `classes` and `features`.

        A box of no area is padding.
        """
        boxes = from_corners(jnp.asarray(inputs["boxes"], jnp.float32))
        valid = ((boxes[:, 2:] > _SIDES[0]) & (boxes[:, 2:] < _SIDES[1])).all(axis=1)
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


def unclaimed(found: Detections, rows: Int[Array, " N"]) -> Bool[Array, " D"]:
    """The detections that are not among `rows`, in which -1 stands for none."""
    return found.valid.at[rows].set(False, mode="drop", wrap_negative_indices=False)


def may_link(
    history: Int[Array, "N T"], seen: Bool[Array, "N T"], classes: Int[Array, "N K"], continuity: Float[Array, "N K"]
) -> Bool[Array, "N K"]:
    """Whether a track may take a detection of this class.

    It may if it had that class lately, or if the box carries on from the last frame's: `continuity` is their IoU,
    or 0 after a gap. So a car that is called a truck stays one track, and a person who steps in does not take it.
    """
    familiar = ((history[:, None] == classes[..., None]) & seen[:, None]).any(axis=-1)
    return familiar | (continuity >= _CLASS_CHANGE_IOU)


def usual_class(history: Int[Array, "N T"], seen: Bool[Array, "N T"], before: Int[Array, " N"]) -> Int[Array, " N"]:
    """Each track's commonest class; of equals, the one that it was given `before`."""
    votes = ((history[:, :, None] == history[:, None]) & seen[:, None]).sum(axis=-1)
    return history[jnp.arange(len(history)), ((2 * votes + (history == before[:, None])) * seen).argmax(axis=1)]


class BoxModel:
    """The parts of the model protocol that are the same for every model of boxes."""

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
        """Every parameter learns at the full rate."""
        return 1.0

    def is_per_class(self, path: tuple[str, ...]) -> bool:
        """No parameter is."""
        return False
