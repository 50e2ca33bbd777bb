"""`Tracker`, which takes each frame's boxes or image and returns its tracks.

An `update` has three parts:

1. `Tracker._check_update` validates the arguments, and runs the detector if it was given an image.
2. `runtime.step_runners` calls the model's compiled `step`, which matches the detections to the tracks in memory.
   `AppearanceMemory` follows the camera before it, and recognizes objects that were long hidden after it.
3. `Tracker._report` picks the visible tracks out of the memory's slots.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import jax
import numpy as np
from numpy.typing import ArrayLike

from memot_jax.appearance import histograms
from memot_jax.appearance.cues import ImageCues
from memot_jax.core.arrays import pad_to
from memot_jax.core.defaults import DEFAULT_FPS, DEFAULT_MODEL, DeviceName
from memot_jax.core.devices import enable_compilation_cache
from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.limits import check_fps
from memot_jax.core.types import NO_ROW, Detections, Tracks, is_supervision_detections
from memot_jax.detectors.base import Detector, open_detector
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.io.classes import find_class
from memot_jax.models.memory import Memory
from memot_jax.models.protocol import InputType
from memot_jax.ops.products import Precision
from memot_jax.tracking import snapshots
from memot_jax.tracking.appearance import AppearanceMemory, learnt_appearance
from memot_jax.tracking.clock import Clock
from memot_jax.tracking.coordinates import Coordinates
from memot_jax.tracking.preprocessing import ModelInputs, Preprocessor
from memot_jax.tracking.runtime import Inputs, Runner, StepResult, step_runners
from memot_jax.tracking.thresholds import Thresholds, check_unused_arguments
from memot_jax.weights.loading import load_for_tracking
from memot_jax.weights.trained import TrainedModel

if TYPE_CHECKING:
    import supervision

_NO_TRACKER_ID = -1  # supervision's mark for a detection that has no track


class _Update(NamedTuple):
    """The checked arguments of one call of `Tracker.update`."""

    inputs: dict[str, np.ndarray]  # for the model's step
    scale: np.ndarray | None  # from the model's boxes to pixels, if they are in normalized coordinates
    cues: ImageCues | None
    clock: Clock  # at this frame
    coordinates: Coordinates | None  # that the boxes in `inputs` are in; None until there has been a box
    feature_size: int  # 0 if the caller gave no re-ID features
    supervision_detections: Any  # if the caller gave these, a copy is returned in place of `Tracks`


class Tracker:
    """Follows the objects of one video.

    Args:
        model: a shipped model's name, an export, a training run's folder, or what `memot_jax.load` returned.
        fps: frames per second, for frames that come without a timestamp.
        classes: the classes to track, by id or by a name in `class_names`. By default, all are tracked.
        detector: what finds the boxes in `update(image=...)`. It is any callable from an image to `Detections`, an
            ONNX file, or a folder with a copy of the built-in detector's weights. By default those are downloaded.
        appearance: whether to use images and re-ID features where they are given. False tracks from boxes alone.
        precision: "float32" or "bfloat16", for the network that takes images. The default is float32, except for the
            built-in detector on a CPU where bfloat16 is faster.
        device: "cpu", "gpu" or "tpu". By default a model of boxes runs on the CPU, and a network that takes images
            runs on an accelerator if there is one.
        frame_rate: another name for `fps`. This and the rest have the names that roboflow's trackers give them.
        track_activation_threshold: the least score, from 0 to 1, of the detection that gives a track its id. Raising it
            gives fewer false tracks, and misses faint objects. Weaker detections still continue tracks.
        high_conf_det_threshold: the same. If both are given, the higher applies.
        minimum_consecutive_frames: the least number of detections before a track gets its id. Raising it gives fewer
            false tracks, and later ids.
        minimum_iou_threshold: the least IoU between a track's predicted box and its match. Raising it stops tracks
            from jumping to other objects, and loses those that move fast.
        lost_track_buffer: how long a lost track is kept, in frames at 30 fps. Raising it keeps ids through longer
            occlusions, and lets a newcomer inherit one more often.
        unused: the other arguments of roboflow's trackers, which are ignored with a warning.
    """

    def __init__(
        self,
        model: str | Path | TrainedModel = DEFAULT_MODEL,
        *,
        fps: float = DEFAULT_FPS,
        classes: Iterable[str | int] | None = None,
        detector: Detector | str | Path | None = None,
        appearance: bool = True,
        precision: Precision | None = None,
        device: DeviceName | None = None,
        frame_rate: float | None = None,
        track_activation_threshold: float | None = None,
        high_conf_det_threshold: float | None = None,
        minimum_consecutive_frames: int | None = None,
        minimum_iou_threshold: float | None = None,
        lost_track_buffer: int | None = None,
        **unused: Any,
    ) -> None:
        check_unused_arguments(unused)
        self.fps = fps if frame_rate is None else frame_rate
        check_fps(self.fps)
        thresholds = Thresholds(
            track_activation_threshold=track_activation_threshold,
            high_conf_det_threshold=high_conf_det_threshold,
            minimum_consecutive_frames=minimum_consecutive_frames,
            minimum_iou_threshold=minimum_iou_threshold,
            lost_track_buffer=lost_track_buffer,
        )
        enable_compilation_cache()
        self.model = thresholds.apply(load_for_tracking(model, precision, device), self.fps)
        detector = open_detector(detector, device)
        self.class_names = class_names_of(self.model, detector)
        wanted = as_class_list(classes)
        self.class_ids = None if wanted is None else [self._class_id(name) for name in wanted]  # None tracks all
        self._takes_features = appearance
        uses_images = appearance and learnt_appearance(self.model.model)
        self.preprocessor = Preprocessor(self.model.model, detector, self.class_ids, precision, device, uses_images)
        # A class name is only right if the user's detector numbers its classes as `class_names` does.
        self._class_names_are_unconfirmed = any(isinstance(name, str) for name in wanted or ())
        self.reset()

    @property
    def takes_boxes(self) -> bool:
        """Whether `update` accepts boxes. MeMOT takes only images."""
        return self.model.model.input_type is InputType.BOXES

    @property
    def memory(self) -> Memory:
        """The model's state after the last frame."""
        return self._runner.state

    @property
    def tracked_objects(self) -> supervision.Detections:
        """Every track that has an id after the last frame, lost ones too, as roboflow's trackers give them."""
        import supervision

        if self._last_frame is None:
            return supervision.Detections(np.zeros((0, 4), np.float32), tracker_id=np.zeros(0, int))
        update, result = self._last_frame
        tracks = self._tracks_in(result.alive & (result.outputs.ids > 0), update, result)
        return supervision.Detections(tracks.boxes, class_id=tracks.classes, tracker_id=tracks.ids.astype(int))

    def were_tentative(self) -> Tracks:
        """Returns the tracks that got their ids in the last frame, with their detections in the frame before it."""
        if not (self._last_frame and self._frame_before and self.takes_boxes):
            return Tracks.empty()
        _, last = self._last_frame
        update, before = self._frame_before
        if len(before.alive) != len(last.alive):  # the memory was resized
            last = jax.tree.map(lambda now, then: pad_to(now, then.shape), last, before)
        was_tentative = before.alive & (before.outputs.ids == 0) & (before.outputs.rows != NO_ROW)
        outputs = dataclasses.replace(before.outputs, ids=last.outputs.ids)
        return self._tracks_in(was_tentative & last.outputs.visible, update, before._replace(outputs=outputs))

    def reset(self) -> None:
        """Forgets every track, for a new video. Ids count from 1 again."""
        self.clock = Clock()
        self._coordinates: Coordinates | None = None
        self._last_frame: tuple[_Update, StepResult] | None = None
        self._frame_before: tuple[_Update, StepResult] | None = None
        self._feature_size = self.model.model.feature_size  # None until the caller's first features fix it
        self._runner = Runner(self.model, self._feature_size or 0)
        self._appearance = AppearanceMemory()

    def save(self, path: str | Path) -> None:
        """Writes the tracks' memory to a file, whole or not at all."""
        extras = {"time": self.clock.time, "feature_size": self._feature_size, "coordinates": self._coordinates}
        snapshots.write(Path(path).expanduser(), self._runner, self._appearance, extras)

    def restore(self, path: str | Path) -> None:
        """Continues from where a tracker with the same weights was saved. Options such as `fps` are not restored."""
        self._runner, self._appearance, extras = snapshots.read(Path(path).expanduser(), self.model)
        self.clock = Clock(extras["time"], is_in_seconds=extras["time"] is not None)
        self._feature_size = extras["feature_size"]
        coordinates = extras.get("coordinates", Coordinates())  # format 1 has none
        self._coordinates = coordinates and Coordinates(*coordinates)
        self._last_frame = None

    @overload
    def update(
        self,
        boxes: Detections | ArrayLike | None = None,
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        features: ArrayLike | None = None,
        timestamp: float | None = None,
        *,
        image: ArrayLike | ModelInputs | None = None,
        frame: ArrayLike | None = None,
    ) -> Tracks: ...

    @overload
    def update[SupervisionDetections](
        self,
        boxes: SupervisionDetections,
        scores: Any = None,
        classes: Any = None,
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
        """Tracks the next frame. Input that is refused leaves the tracker as it was.

        Args:
            boxes: [K, 4] as (x1, y1, x2, y2), in any units; K may be 0. It may also be a `Detections`, which brings
                its own scores, classes and features, or a `supervision.Detections`. After the latter, the next two
                arguments are the frame and the timestamp, as in roboflow's trackers.
            scores: [K] confidences from 0 to 1. Logits, log-probabilities and percentages are converted.
            classes: [K] integer class ids.
            features: [K, F] re-ID features. They take the place of the colour histograms that an image gives.
            timestamp: the frame's time in seconds, from any origin.
            image: uint8 [H, W, 3] in RGB order, or what `see` made of it. It gives the objects' appearance and the
                camera's motion. If there are no boxes, the detector finds them in it.
            frame: another name for `image`, as in roboflow's trackers.

        Returns:
            The frame's `Tracks`. For a `supervision.Detections`, it returns a copy with `tracker_id` set, which is -1
            for a box that has no track.
        """
        update = self._check_update(boxes, scores, classes, features, timestamp, image=image, frame=frame)
        (tracks,) = _apply_updates([self], [update])
        return tracks

    def see(self, image: ArrayLike) -> ModelInputs:
        """Runs the detector or other preprocessing on an image. `update(image=...)` takes the result.

        It does not touch the memory, so it may run ahead of `update` on another thread.
        """
        return self.preprocessor(image)

    def _class_id(self, name: str | int) -> int:
        class_id = find_class(name, self.class_names) if isinstance(name, str) else int(name)
        if class_id is None:
            raise InputError(f"the model has no class {name!r}; it knows {', '.join(self.class_names)}")
        return class_id

    def _check_update(
        self,
        boxes: Any = None,
        scores: Any = None,
        classes: Any = None,
        features: Any = None,
        timestamp: float | None = None,
        *,
        image: Any = None,
        frame: Any = None,
    ) -> _Update:
        """Validates the arguments of `update`, and turns them into the step's inputs. The memory does not change."""
        supervision_detections = boxes if is_supervision_detections(boxes) else None
        if supervision_detections is not None:  # roboflow's arguments are (detections, frame, timestamp)
            frame = scores if frame is None else frame
            timestamp = classes if timestamp is None else timestamp
        clock, elapsed = self.clock.advance(timestamp, self.fps)
        image = frame if image is None else image
        if self.takes_boxes and boxes is not None:
            detections = _as_detections(boxes, scores, classes, features)
            inputs, scale, cues = self.preprocessor.from_detections(detections, image)
        elif image is not None:
            inputs, scale, cues = image if isinstance(image, ModelInputs) else self.see(image)
        elif self.takes_boxes:
            raise InputError("update takes boxes, which are [] for an empty frame, or image=")
        else:
            raise InputError("this model tracks images, not boxes: call update(image=...)")

        feature_size = inputs["features"].shape[1] if "features" in inputs and self._takes_features else 0
        if feature_size and self._feature_size not in (None, feature_size):
            raise InputError(
                f"features have {feature_size} numbers a box, where this tracker takes {self._feature_size}"
            )
        inputs = inputs | {"elapsed": np.array(elapsed, np.float32)}
        if not feature_size:
            inputs.pop("features", None)
        if self.class_ids and "classes" in inputs:
            inputs["boxes"] = self._blank_other_classes(inputs["boxes"], inputs["classes"], self.class_ids)
        coordinates = self._coordinates
        if self.takes_boxes and (coordinates := coordinates or Coordinates.for_boxes(inputs["boxes"])):
            inputs["boxes"] = coordinates.to_model(inputs["boxes"])
        return _Update(inputs, scale, cues, clock, coordinates, feature_size, supervision_detections)

    def _blank_other_classes(self, boxes: np.ndarray, classes: np.ndarray, class_ids: list[int]) -> np.ndarray:
        """Sets the boxes of unwanted classes to zero. That makes them padding, and the others keep their rows."""
        wanted = np.isin(classes, class_ids)
        if self._class_names_are_unconfirmed and len(wanted):
            self._class_names_are_unconfirmed = False
            if not wanted.any():
                warn_input(
                    f"the class filter drops every box of the first frame that has any: it keeps ids {class_ids}, and "
                    f"the boxes have {np.unique(classes).tolist()}. If your detector numbers its classes another way, "
                    "as those with COCO's 91 ids do, give `classes` as its ids"
                )
        return boxes * wanted[:, None]

    def _set_feature_size(self, feature_size: int) -> None:
        """Fixes the length of the caller's re-ID features. From then on, colour histograms are not used."""
        if self._feature_size is None:
            self._runner.forget_features()
            self._appearance.gallery = None
        self._feature_size = feature_size
        self._runner.grow(0, feature_size)

    def _begin(self, update: _Update) -> Inputs:
        """Brings the tracker up to a frame that was accepted, and returns the inputs of its step."""
        self.clock = update.clock
        self._coordinates = update.coordinates
        if update.feature_size:
            self._set_feature_size(update.feature_size)
        if not self.preprocessor.uses_images:
            return update.inputs
        camera_shift = self._appearance.follow_camera(update.cues, update.coordinates)
        if update.cues is None:
            return update.inputs
        inputs = update.inputs | {"camera_shift": camera_shift}
        if not self._feature_size:
            self._runner.grow(0, histograms.FEATURE_SIZE)
            inputs["features"] = update.cues.histograms
        return inputs

    def _report(self, update: _Update, result: StepResult) -> Any:
        """Turns the step's result, which has a row for each memory slot, into what `update` returns."""
        if self.preprocessor.uses_images:
            result = self._appearance.reidentify(self._runner, result, float(update.inputs["elapsed"]))
        self._frame_before = self._last_frame
        self._last_frame = update, result
        tracks = self._tracks_in(result.outputs.visible, update, result)
        if update.supervision_detections is None:
            return tracks
        return _with_tracker_ids(update.supervision_detections, tracks)

    def _tracks_in(self, slot_mask: Any, update: _Update, result: StepResult) -> Tracks:
        """Returns the tracks in some of the memory's slots, in the caller's coordinates."""
        outputs: Any = result.outputs
        slots = slot_mask.nonzero()[0]
        if self.class_ids and not self.takes_boxes:
            slots = slots[np.isin(outputs.classes[slots], self.class_ids)]
        slots = slots[outputs.ids[slots].argsort()]
        boxes = update.coordinates.from_model(outputs.boxes[slots]) if update.coordinates else outputs.boxes[slots]
        rows = outputs.rows[slots]
        return Tracks(
            ids=outputs.ids[slots],
            boxes=boxes if update.scale is None else boxes * update.scale,
            scores=outputs.scores[slots],
            classes=outputs.classes[slots],
            rows=rows,
            # MeMOT has no detections to point to, and reports only the objects that it finds.
            predicted=rows == NO_ROW if self.takes_boxes else ~outputs.visible[slots],
        )


def class_names_of(model: TrainedModel, detector: Detector | str | Path | None) -> tuple[str, ...]:
    """Returns the class names in the order of their ids: the model's own, else the detector's, else COCO's."""
    return model.model.classes or tuple(getattr(detector, "class_names", COCO_CLASSES))


def as_class_list(classes: Iterable[str | int] | str | int | None) -> list[str | int] | None:
    """Returns a `classes` argument as a list. A single name or id is accepted too, and None stays None."""
    if classes is None:
        return None
    listed = [classes] if isinstance(classes, str | int) else list(classes)
    if not listed:
        raise InputError("no class to track; leave `classes` out to track all")
    return listed


def update_batch[Name](
    trackers: Mapping[Name, Tracker], calls: Mapping[Name, Mapping[str, Any] | None]
) -> dict[Name, Any]:
    """Does `trackers[name].update(**calls[name])` for each name, as a batch. A tracker with no call gives None."""
    updates = []
    for name, tracker in trackers.items():
        call = calls.get(name)
        try:
            updates.append(None if call is None else tracker._check_update(**call))
        except InputError as error:
            raise InputError(f"camera {name}: {error}") from error
    return dict(zip(trackers, _apply_updates(list(trackers.values()), updates), strict=True))


def _apply_updates(trackers: Sequence[Tracker], updates: Sequence[_Update | None]) -> list[Any]:
    frames = [update and tracker._begin(update) for tracker, update in zip(trackers, updates, strict=True)]
    results = step_runners([tracker._runner for tracker in trackers], frames)
    return [
        tracker._report(update, result) if update and result else None
        for tracker, update, result in zip(trackers, updates, results, strict=True)
    ]


def _as_detections(boxes: Any, scores: Any, classes: Any, features: Any) -> Detections:
    if is_supervision_detections(boxes):
        return Detections(boxes.xyxy, boxes.confidence, boxes.class_id, features)
    if not isinstance(boxes, Detections):
        return Detections(boxes, scores, classes, features)
    if scores is not None or classes is not None or features is not None:
        raise InputError("a Detections brings its own scores, classes and features; do not pass them beside it")
    return boxes


def _with_tracker_ids(supervision_detections: Any, tracks: Tracks) -> Any:
    tracker_ids = np.full(len(supervision_detections), _NO_TRACKER_ID)
    detected = tracks.rows != NO_ROW
    tracker_ids[tracks.rows[detected]] = tracks.ids[detected]
    return dataclasses.replace(supervision_detections, tracker_id=tracker_ids, data=dict(supervision_detections.data))
