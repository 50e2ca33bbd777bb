"""`Tracker`: boxes or pictures in, identities out, a frame at a time."""

import dataclasses
import functools
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args, overload

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from data_pipelines.canvas import fit
from data_pipelines.classes import find_class
from data_pipelines.errors import InputError
from data_pipelines.limits import DEFAULT_FPS, check_fps
from memot_jax.compilation import cache_compilations
from memot_jax.defaults import DEFAULT_MODEL
from memot_jax.memory import Memory
from memot_jax.models.protocol import Outputs, TrackerOfBoxes
from memot_jax.ops.products import Precision
from memot_jax.tracking import snapshots
from memot_jax.tracking.coco import COCO_CLASSES
from memot_jax.tracking.inputs import Sight, check_detections, check_image
from memot_jax.tracking.runner import Runner, advance
from memot_jax.weights.loading import load
from memot_jax.weights.trained import TrainedModel

if TYPE_CHECKING:
    from memot_jax.tracking.detector import Detector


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
        model: a shipped model's name, an export, a training run's folder, or what `memot_jax.load` returned.
        fps: frames a second, for frames that come without a timestamp.
        classes: the classes to track, by number or as `class_names` has them; by default, all.
        detector: where the built-in detector's weights are, if not on the hub: a folder with a copy.
        precision: "float32" or "bfloat16", for the network that takes pictures. By default it is float32, but for the
            built-in detector on a CPU where bfloat16 is faster.
    """

    def __init__(
        self,
        model: str | Path | TrainedModel = DEFAULT_MODEL,
        *,
        fps: float = DEFAULT_FPS,
        classes: Iterable[str | int] | None = None,
        detector: str | Path | None = None,
        precision: Precision | None = None,
    ) -> None:
        check_fps(fps)
        if precision not in (None, *get_args(Precision)):
            raise InputError(f"precision is float32 or bfloat16, not {precision!r}")
        cache_compilations()
        self.fps, self._detector_options = fps, (detector, precision)
        self.model = model if isinstance(model, TrainedModel) else load(model)
        if precision and not self.takes_boxes:
            self.model = self.model.at(precision)
        self.class_names = self.model.model.classes or COCO_CLASSES
        self.wanted = None if classes is None else self._numbers(classes)  # the numbers of the classes to track
        self.reset()

    @property
    def takes_boxes(self) -> bool:
        """False for a model that only takes pictures, as MeMOT does."""
        return self.model.model.image_size is None

    @property
    def memory(self) -> Memory:
        """The model's state after the last frame."""
        return self._runner.state

    def reset(self) -> None:
        """Forget every track, for a new video. Ids count from 1 again."""
        model = self.model.model
        self._time: float | None = None  # of the last frame, once there has been a timestamp
        self._feature_size = model.feature_size if isinstance(model, TrackerOfBoxes) else None
        self._runner = Runner(self.model, self._feature_size or 0)

    def save(self, path: str | Path) -> None:
        """Write the tracks' memory to a file, whole or not at all."""
        snapshots.write(Path(path).expanduser(), self._runner, {"time": self._time, "feature_size": self._feature_size})

    def restore(self, path: str | Path) -> None:
        """Go on from where a tracker with the same weights was saved. Its options, such as `fps`, are not restored."""
        self._runner, extras = snapshots.read(Path(path).expanduser(), self.model)
        self._time, self._feature_size = extras["time"], extras["feature_size"]

    @overload
    def update(
        self,
        boxes: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        features: ArrayLike | None = None,
        timestamp: float | None = None,
        *,
        image: ArrayLike | Sight | None = None,
    ) -> Tracks: ...

    @overload
    def update[SupervisionDetections](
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
        (tracks,) = _advance([self], [self._read(boxes, scores, classes, features, timestamp, image=image)])
        return tracks

    def see(self, image: ArrayLike) -> Sight:
        """Do the work on a picture that needs no memory. It may run ahead on other threads; `image=` takes it."""
        pixels, model = check_image(image), self.model.model
        if canvas := model.image_size:
            scale = np.array(pixels.shape[1::-1] * 2, np.float32)
            if model.reads_detr:
                return Sight(self._detector.hypotheses(pixels, model.classes, canvas), scale)
            return Sight(dict(zip(("image", "size"), fit(Image.fromarray(pixels), canvas), strict=True)), scale)
        found = self._detector(pixels)
        # Its embeddings were not trained to tell objects apart, so only a model built for them gets them.
        features = found.features if self._feature_size == found.features.shape[1] else None
        return Sight(check_detections(found.boxes, found.scores, found.classes, features))

    def _numbers(self, classes: Iterable[str | int]) -> list[int]:
        numbers = []
        for name in [classes] if isinstance(classes, str | int) else classes:
            if (number := find_class(name, self.class_names) if isinstance(name, str) else int(name)) is None:
                raise InputError(f"the model has no class {name!r}; it knows {', '.join(self.class_names)}")
            numbers.append(number)
        if not numbers:
            raise InputError("no class to track; leave `classes` out to track all")
        return numbers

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

    @functools.cached_property
    def _detector(self) -> "Detector":
        from memot_jax.tracking.detector import DEFAULT_DETECTOR, Detector  # the hub's client is slow to import

        numbered, (weights, precision) = dict(enumerate(COCO_CLASSES)), self._detector_options
        names = [numbered.get(number, str(number)) for number in (self.takes_boxes and self.wanted) or numbered]
        return Detector(names, str(weights or DEFAULT_DETECTOR), precision)

    def _read(
        self,
        boxes: Any = None,
        scores: Any = None,
        classes: Any = None,
        features: Any = None,
        timestamp: float | None = None,
        *,
        image: Any = None,
    ) -> "_Frame":
        """Check the arguments of `update`. Nothing changes yet."""
        supervision = sys.modules.get("supervision")
        if supervision and isinstance(boxes, supervision.Detections):
            frame = self._read(boxes.xyxy, boxes.confidence, boxes.class_id, features, timestamp)
            return frame._replace(detections=boxes)

        time, elapsed = self._clock(timestamp)
        if self.takes_boxes and boxes is not None:
            sight = Sight(check_detections(boxes, scores, classes, features))
            if self.wanted and classes is not None:  # the rest become padding, so that the rows keep their numbers
                sight.inputs["boxes"] = sight.inputs["boxes"] * np.isin(sight.inputs["classes"], self.wanted)[:, None]
        elif image is not None:
            sight = image if isinstance(image, Sight) else self.see(image)
        elif self.takes_boxes:
            raise InputError("update takes boxes, which are [] for an empty frame, or image=")
        else:
            raise InputError("this model tracks pictures, not boxes: call update(image=...)")

        size = sight.inputs["features"].shape[1] if "features" in sight.inputs else 0
        if size and self._feature_size not in (None, size):
            raise InputError(f"features have {size} numbers a box, where this tracker takes {self._feature_size}")
        return _Frame(sight.inputs | {"elapsed": np.array(elapsed, np.float32)}, sight.scale, time, size)

    def _report(self, frame: "_Frame", out: Outputs) -> Any:
        """What `update` returns."""
        slots = np.asarray(out.visible).nonzero()[0]
        if self.wanted and frame.scale is not None:
            slots = slots[np.isin(out.classes[slots], self.wanted)]
        slots = slots[out.ids[slots].argsort()]
        boxes = out.boxes if frame.scale is None else out.boxes * frame.scale
        tracks = Tracks(*(np.asarray(x)[slots] for x in (out.ids, boxes, out.scores, out.classes, out.rows)))
        if frame.detections is None:
            return tracks
        ids = np.full(len(frame.detections), -1)
        ids[tracks.rows[tracks.rows >= 0]] = tracks.ids[tracks.rows >= 0]
        return dataclasses.replace(frame.detections, tracker_id=ids, data=dict(frame.detections.data))


class _Frame(NamedTuple):
    """A checked call of `update`."""

    inputs: dict[str, np.ndarray]
    scale: np.ndarray | None
    time: float | None
    feature_size: int
    detections: Any = None  # supervision's, to be handed back


def update_together(trackers: Sequence[Tracker], calls: Sequence[Mapping[str, Any] | None]) -> list[Any]:
    """`update(**call)` on each of some trackers of one model, as a batch."""
    frames = []
    for camera, (tracker, call) in enumerate(zip(trackers, calls, strict=True)):
        try:
            frames.append(None if call is None else tracker._read(**call))
        except InputError as error:
            raise InputError(f"camera {camera}: {error}") from error
    sizes = {tracker._feature_size for tracker in trackers} | {frame.feature_size for frame in frames if frame}
    if len(sizes - {None, 0}) > 1:
        raise InputError("the cameras' features must all have one size")
    if size := max(size or 0 for size in sizes):
        for tracker in trackers:
            tracker._feature_size = size
    return _advance(trackers, frames)


def _advance(trackers: Sequence[Tracker], frames: Sequence[_Frame | None]) -> list[Any]:
    for tracker, frame in zip(trackers, frames, strict=True):
        if frame:
            tracker._time, tracker._feature_size = frame.time, frame.feature_size or tracker._feature_size
            tracker._runner.make_room(0, frame.feature_size)
    outputs = advance([tracker._runner for tracker in trackers], [frame.inputs if frame else None for frame in frames])
    return [
        tracker._report(frame, out) if frame and out else None
        for tracker, frame, out in zip(trackers, frames, outputs, strict=True)
    ]
