"""The three types that pass between the packages: a frame, its detections, and its tracks."""

import dataclasses
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from memot_jax.core.errors import InputError
from memot_jax.core.limits import MAX_BOXES

NO_ROW = -1  # in `Tracks.rows`, a track that has no detection in this frame
_MAX_CLASS_ID = 2**31 - 1  # class ids are stored as int32


class _LazyImage:
    """A dataclass field that may be given a function in place of its image, which it calls when it is first read."""

    def __set__(self, frame: Any, image: np.ndarray | Callable[[], np.ndarray] | None) -> None:
        vars(frame)["image"] = image

    def __get__(self, frame: Any, owner: Any = None) -> np.ndarray | None:
        if frame is None:
            raise AttributeError("image")  # tells the dataclass that the field has no default
        image = vars(frame)["image"]
        if callable(image):
            image = vars(frame)["image"] = image()
        return image


@dataclasses.dataclass(frozen=True)
class Frame:
    """One frame of a source.

    Attributes:
        number: the frame's number, from 1.
        time: seconds since the first frame.
        image: uint8 [H, W, 3] in RGB order, or None where the source has only detections. It is made when it is first
            read, so a frame that nobody looks at costs less.
        size: the image's (width, height), where it is known.
        pixel_aspect: a pixel's width over its height, as shown. It is not 1 in anamorphic video, such as a DVD's.
    """

    number: int
    time: float
    image: _LazyImage = _LazyImage()
    size: tuple[int, int] | None = None
    pixel_aspect: float = 1.0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"image": self.image}  # a decoder's frame cannot be pickled


@dataclasses.dataclass(frozen=True, init=False)
class Detections:
    """The objects that a detector found in one frame.

    The arguments may be arrays, lists or PyTorch tensors. They are checked, and stored as NumPy arrays.

    Attributes:
        boxes: [K, 4] as (x1, y1, x2, y2), in pixels or any other units. K may be 0. They are float32 if they were given
            so, and otherwise float64.
        scores: [K] confidences from 0 to 1. They are all 1 if none are given.
        classes: [K] integer class ids, or None.
        features: [K, F] re-ID features, or None.
    """

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray | None
    features: np.ndarray | None

    def __init__(
        self,
        boxes: ArrayLike,
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        features: ArrayLike | None = None,
    ) -> None:
        boxes = _as_boxes(boxes)
        count = len(boxes)
        vars(self).update(  # the way to set the fields of a frozen dataclass
            boxes=boxes,
            scores=np.ones(count, np.float32) if scores is None else _as_column(scores, "scores", count, np.float32),
            classes=None if classes is None else _as_class_ids(classes, count),
            features=None if features is None or not count else _as_features(features, count),
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the fields that are not None, by name. `Detections(**arrays)` rebuilds the object."""
        return {name: array for name, array in vars(self).items() if array is not None}


@dataclasses.dataclass(frozen=True)
class Tracks:
    """The tracked objects of one frame, sorted by id.

    Attributes:
        ids: [K] track ids. They count from 1, and are never reused.
        boxes: [K, 4] as (x1, y1, x2, y2), in the input's units. They may reach past the image's edges.
        scores: [K] confidences from 0 to 1.
        classes: [K] class ids: those given with the boxes or, from an image, indices into `Tracker.class_names`.
        rows: [K] the index of each track's detection in the input, or -1 where it has none.
        predicted: [K] whether each box is only predicted or interpolated, as its object was not found in this frame.
            By default, those are the tracks that have no row.
        lost: [K] whether the detector looked for each object, and missed it. It differs from `predicted`, its default,
            only in a frame that the detector skipped, where it is as in the frames that the box was worked out from.
        interpolated: [K] which of the `predicted` boxes lie between an earlier and a later box of their track. By
            default, none do.
        extrapolated_from: [K, 4] in a live source, the boxes that `boxes` were moved on from. Otherwise it is None.
    """

    ids: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    rows: np.ndarray
    predicted: np.ndarray = None  # type: ignore[assignment]
    lost: np.ndarray = None  # type: ignore[assignment]
    interpolated: np.ndarray = None  # type: ignore[assignment]
    extrapolated_from: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.predicted is None:
            object.__setattr__(self, "predicted", self.rows == NO_ROW)
        if self.lost is None:
            object.__setattr__(self, "lost", self.predicted)
        if self.interpolated is None:
            object.__setattr__(self, "interpolated", np.zeros(len(self.ids), bool))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        """Selects tracks with a mask, an array of indices or a slice, as in `tracks[~tracks.predicted]`."""
        return type(self)(**{name: array[index] for name, array in vars(self).items() if array is not None})

    @property
    def found_boxes(self) -> np.ndarray:
        """[K, 4] the boxes without any extrapolation, which in a live source are as at the detector's last frame."""
        return self.boxes if self.extrapolated_from is None else self.extrapolated_from

    @classmethod
    def empty(cls) -> Self:
        """Returns the tracks of a frame with no objects."""
        integers = np.zeros(0, np.int32)
        return cls(integers, np.zeros((0, 4), np.float32), np.zeros(0, np.float32), integers, integers)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Joins one or more sets of tracks, in the order given."""
        names = [name for name in vars(parts[0]) if name != "extrapolated_from"]
        fields = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        if any(part.extrapolated_from is not None for part in parts):
            fields["extrapolated_from"] = np.concatenate([part.found_boxes for part in parts])
        return cls(**fields)


def is_supervision_detections(value: Any) -> bool:
    """Returns whether `value` is a `supervision.Detections`, without importing that optional package."""
    supervision = sys.modules.get("supervision")
    return supervision is not None and isinstance(value, supervision.Detections)


def _as_boxes(values: Any) -> np.ndarray:
    is_float32 = isinstance(values, np.ndarray) and values.dtype == np.float32
    boxes = _as_array(values, "boxes", np.float32 if is_float32 else np.float64)  # longitudes need float64
    if boxes.shape == (4,) or not boxes.size:
        boxes = boxes.reshape(-1, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise InputError(f"boxes are [K, 4] as (x1, y1, x2, y2), not {list(boxes.shape)}")
    if len(boxes) > MAX_BOXES:
        raise InputError(f"{len(boxes):,} boxes in a frame, and the limit is {MAX_BOXES:,}; drop the lowest scores")
    negative_sides = boxes[:, 2:] < boxes[:, :2]
    if np.count_nonzero(negative_sides):
        inverted_count = np.count_nonzero(negative_sides.any(axis=1))
        if inverted_count > max(len(boxes) / 2, 1):
            warnings.warn("most boxes are inside out, and are skipped: are they (x1, y1, x2, y2)?", stacklevel=3)
    return boxes


def _as_class_ids(values: Any, count: int) -> np.ndarray:
    class_ids = _as_column(values, "classes", count, np.float64)
    invalid = (class_ids % 1 != 0) | (np.abs(class_ids) > _MAX_CLASS_ID)
    if invalid.any():
        row = invalid.argmax()
        raise InputError(f"classes are whole numbers, but row {row} is {class_ids[row]:g}")
    return class_ids.astype(np.int32)


def _as_features(values: Any, count: int) -> np.ndarray:
    features = _as_array(values, "features", np.float32)
    if features.ndim != 2 or len(features) != count:
        raise InputError(f"features are [{count}, F] for {count} boxes, not {list(features.shape)}")
    return features


def _as_column(values: Any, name: str, count: int, dtype: type) -> np.ndarray:
    column = _as_array(values, name, dtype)
    if column.size != count:
        raise InputError(f"{count} boxes, but {name} have shape {list(column.shape)}")
    return column.reshape(count)


def _as_array(values: Any, name: str, dtype: type) -> np.ndarray:
    if hasattr(values, "detach"):  # a PyTorch tensor, which may be on a GPU, need a gradient, or be bfloat16
        values = values.detach().cpu().double()
    try:
        array: np.ndarray = np.asarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} are not an array of numbers ({error})") from error
    if np.count_nonzero(np.isfinite(array)) < array.size:
        row = np.nonzero(~np.isfinite(np.atleast_1d(array)))[0][0]
        raise InputError(f"{name}: row {row} is NaN or infinite")
    return array
