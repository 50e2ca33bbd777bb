"""`Tracker`: boxes or pictures in, identities out, a frame at a time."""

import dataclasses
import math
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from data_pipelines.canvas import fit
from data_pipelines.errors import InputError
from data_pipelines.tables import NO_CLASS
from memot_jax.models.protocol import Outputs, TrackerOfBoxes
from memot_jax.tracking.coco import COCO_CLASSES
from memot_jax.tracking.inputs import check_detections, check_image
from memot_jax.tracking.runner import Runner
from memot_jax.weights.loading import DEFAULT_MODEL, load
from memot_jax.weights.trained import TrainedModel

SupervisionDetections = TypeVar("SupervisionDetections")


@dataclasses.dataclass(frozen=True)
class Tracks:
    """The objects of one frame, by rising id."""

    ids: np.ndarray  # [K], from 1 and never reused
    boxes: np.ndarray  # [K, 4] as (x1, y1, x2, y2), in the input's units; they may reach past the picture's edges
    scores: np.ndarray  # [K]
    classes: np.ndarray  # [K]: those given with the boxes or, from a picture, indices into `Tracker.class_names`
    rows: np.ndarray  # [K], the input row behind each track; -1 where the box is only predicted

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def none(cls) -> "Tracks":
        """A frame with no objects."""
        whole = np.zeros(0, np.int32)
        return cls(whole, np.zeros((0, 4), np.float32), np.zeros(0, np.float32), whole, whole)


class Tracker:
    """Follows the objects of one video.

    Args:
        model: a shipped model's name, a training run's folder, or what `memot_jax.load` returned.
        fps: frames a second, for frames that come without a timestamp.
        classes: the classes to track, by number or as `class_names` has them; by default, all.
        detector: where the built-in detector's weights are, if not on the hub: a folder with a copy.
    """

    def __init__(
        self,
        model: str | Path | TrainedModel = DEFAULT_MODEL,
        *,
        fps: float = 30.0,
        classes: Iterable[str | int] | None = None,
        detector: str | Path | None = None,
    ) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"the frame rate must be above 0, not {fps}")
        self.fps, self._detector_weights = fps, detector
        self._trained = model if isinstance(model, TrainedModel) else load(model)
        self.class_names = self._trained.model.classes or COCO_CLASSES
        self._wanted = None if classes is None else self._numbers(classes)
        self.reset()

    @property
    def takes_boxes(self) -> bool:
        """False for a model that only takes pictures, as MeMOT does."""
        return self._trained.model.image_size is None

    def reset(self) -> None:
        """Forget every track, for a new video. Ids count from 1 again."""
        model = self._trained.model
        self._runner = Runner(self._trained)
        self._time: float | None = None  # of the last frame, once there has been a timestamp
        self._feature_size = model.feature_size if isinstance(model, TrackerOfBoxes) else None

    @overload
    def update(
        self,
        boxes: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        features: ArrayLike | None = None,
        timestamp: float | None = None,
        *,
        image: ArrayLike | None = None,
    ) -> Tracks: ...

    @overload
    def update(
        self,
        boxes: SupervisionDetections,
        scores: Any = None,
        *,
        features: Any = None,
        timestamp: Any = None,
        frame: Any = None,
    ) -> SupervisionDetections: ...

    def update(
        self,
        boxes: Any = None,
        scores: Any = None,
        classes: Any = None,
        features: Any = None,
        timestamp: float | None = None,
        *,
        image: Any = None,
        frame: Any = None,
    ) -> Any:
        """Track the next frame. Input that is refused leaves the tracker as it was.

        Args:
            boxes: [K, 4] as (x1, y1, x2, y2), in any units; K may be 0. Or a `supervision.Detections`, of which a
                copy comes back with `tracker_id`, which is -1 for a box that has no track.
            scores: [K], from 0 to 1; a scale that goes beyond is brought within.
            classes: [K] whole numbers.
            features: [K, F] appearance features, such as a re-identification model's.
            timestamp: the frame's time in seconds, from any origin.
            image: in place of boxes, an RGB picture, uint8 [H, W, 3]. A model of boxes has DETR find them.
            frame: not used; roboflow's trackers take it.
        """
        supervision = sys.modules.get("supervision")
        if supervision and isinstance(boxes, supervision.Detections):
            tracks = self.update(boxes.xyxy, boxes.confidence, boxes.class_id, features, timestamp)
            ids = np.full(len(boxes), -1)
            ids[tracks.rows[tracks.rows >= 0]] = tracks.ids[tracks.rows >= 0]
            return dataclasses.replace(boxes, tracker_id=ids, data=dict(boxes.data))

        time, elapsed = self._clock(timestamp)
        if not self.takes_boxes:
            if image is None:
                raise InputError("this model tracks pictures, not boxes: call update(image=...)")
            tracks = self._track_pixels(check_image(image))
        elif boxes is not None:
            found = check_detections(boxes, scores, classes, features)
            if self._wanted and classes is not None:  # the rest become padding, so that the rows keep their numbers
                found["boxes"] = found["boxes"] * np.isin(found["classes"], self._wanted)[:, None]
            tracks = self._track_boxes(found, elapsed)
        elif image is not None:
            tracks = self._track_boxes(self._detect(check_image(image)), elapsed)
        else:
            raise InputError("update takes boxes, which are [] for an empty frame, or image=")
        self._time = time
        return tracks

    def label_classes(self, classes: np.ndarray) -> np.ndarray:
        """The classes found in pictures, as MOTChallenge files number them: from 1, or -1 if there can be only one."""
        return classes + 1 if len(self.class_names) > 1 else np.full(len(classes), NO_CLASS)

    def _numbers(self, classes: Iterable[str | int]) -> list[int]:
        listed = [classes] if isinstance(classes, str | int) else list(classes)
        if unknown := [name for name in listed if isinstance(name, str) and name not in self.class_names]:
            raise InputError(f"the model has no class {unknown[0]!r}; it knows {', '.join(self.class_names)}")
        if not listed:
            raise InputError("no class to track; leave `classes` out to track all")
        return [self.class_names.index(name) if isinstance(name, str) else int(name) for name in listed]

    def _clock(self, timestamp: float | None) -> tuple[float | None, float]:
        """This frame's time, and the seconds since the last. In Python's floats, which resolve Unix time."""
        if timestamp is None:
            return None if self._time is None else self._time + 1 / self.fps, 1 / self.fps
        time = float(timestamp)
        if not math.isfinite(time):
            raise InputError(f"a timestamp is a number of seconds, not {time}")
        if self._time is not None and time < self._time:
            raise InputError(f"timestamp {time} is before the last, {self._time}; for a new video, call reset()")
        return time, 1 / self.fps if self._time is None else time - self._time

    def _detect(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        from memot_jax.tracking.detector import DEFAULT_DETECTOR, Detector  # the hub's client is slow to import

        numbered = dict(enumerate(COCO_CLASSES))
        names = [numbered.get(number, str(number)) for number in self._wanted or numbered]
        found = Detector(names, str(self._detector_weights or DEFAULT_DETECTOR))(pixels)
        # Its embeddings were not trained to tell objects apart, so only a model built for them gets them.
        features = found.features if self._feature_size == found.features.shape[1] else None
        return check_detections(found.boxes, found.scores, found.classes, features)

    def _track_boxes(self, found: dict[str, np.ndarray], elapsed: float) -> Tracks:
        size = found["features"].shape[1] if "features" in found else self._feature_size
        if self._feature_size is None and size:
            self._runner.take_features(size)
            self._feature_size = size
        if size and size != self._feature_size:
            raise InputError(f"features have {size} numbers a box, where this tracker takes {self._feature_size}")
        if self._feature_size and "features" not in found:
            found["features"] = np.zeros((len(found["boxes"]), self._feature_size), np.float32)

        boxes = found["boxes"]
        if 2 * np.count_nonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1)) > max(len(boxes), 2):
            warnings.warn("most boxes are inside out, and are skipped: are they (x1, y1, x2, y2)?", stacklevel=3)
        return _visible(self._runner.step_boxes(found, elapsed))

    def _track_pixels(self, pixels: np.ndarray) -> Tracks:
        assert self._trained.model.image_size
        canvas, size = fit(Image.fromarray(pixels), self._trained.model.image_size)
        out = self._runner.step_pixels({"image": canvas, "size": size})
        wanted = np.isin(out.classes, self._wanted) if self._wanted else True
        scale = np.array(pixels.shape[1::-1] * 2, np.float32)
        return _visible(dataclasses.replace(out, visible=out.visible & wanted, boxes=out.boxes * scale))


def _visible(out: Outputs) -> Tracks:
    slots = np.flatnonzero(out.visible)
    slots = slots[np.argsort(out.ids[slots])]
    return Tracks(*(np.asarray(x)[slots] for x in (out.ids, out.boxes, out.scores, out.classes, out.rows)))
