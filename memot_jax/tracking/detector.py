"""The built-in detector: DETR, trained on COCO, from the Hugging Face hub."""

import dataclasses
import functools
import threading
from collections.abc import Iterable
from pathlib import Path

import jax
import numpy as np
from PIL import Image
from scipy.special import softmax

from data_pipelines.errors import InputError
from memot_jax.models.detr import Detr, Proposals
from memot_jax.models.protocol import Params
from memot_jax.ops.products import Precision, at_precision
from memot_jax.tracking.calibration import calibrate
from memot_jax.tracking.coco import COCO_CLASSES
from memot_jax.weights.detr import convert_detr
from memot_jax.weights.hub import UnavailableError, open_checkpoint

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
SIDES = (800, 1333)  # the most that a picture's shorter and longer sides are scaled to, as it was trained
_OPENING = threading.Lock()  # so that threads which start together read the weights once


@dataclasses.dataclass(frozen=True)
class Detected:
    """One picture's boxes, as `Tracker.update` takes them."""

    boxes: np.ndarray  # [K, 4] as (x1, y1, x2, y2) in pixels
    scores: np.ndarray
    classes: np.ndarray  # indices into COCO_CLASSES
    features: np.ndarray  # [K, 256], the decoder's embeddings


class Detector:
    """Finds objects of these COCO classes. `weights` is a hub name or a folder, and is read on first use."""

    def __init__(
        self, classes: Iterable[str] = COCO_CLASSES, weights: str = DEFAULT_DETECTOR, precision: Precision | None = None
    ) -> None:
        self._names, self._source = list(classes), (weights, precision or default_precision())
        if unknown := [name for name in self._names if name not in COCO_CLASSES]:
            raise InputError(f"the detector has no class {unknown[0]!r}; it knows {', '.join(COCO_CLASSES)}")

    def __call__(self, image: np.ndarray) -> Detected:
        """The objects in an RGB picture, with duplicates suppressed and scores calibrated."""
        found = self.raw(image)
        rows, scores = calibrate(found.boxes * scale_for(image.shape), found.scores, found.classes)
        return Detected(found.boxes[rows], scores, found.classes[rows], found.features[rows])

    def raw(self, image: np.ndarray) -> Detected:
        """Every query, under the likeliest of the wanted classes, with DETR's own score."""
        proposals, columns = self.propose(image), self._opened()[1]
        chances = softmax(proposals.logits, axis=1)[:, [columns[name] for name in self._names]]
        centres, halves = proposals.boxes[:, :2], proposals.boxes[:, 2:] / 2
        boxes = np.concatenate([centres - halves, centres + halves], axis=1) * np.array(
            image.shape[1::-1] * 2, np.float32
        )
        classes = np.array([COCO_CLASSES.index(name) for name in self._names])[chances.argmax(axis=1)]
        return Detected(boxes, chances.max(axis=1), classes, np.asarray(proposals.embeddings))

    def hypotheses(self, image: np.ndarray, classes: Iterable[str], sides: tuple[int, int]) -> dict[str, np.ndarray]:
        """A frame as a MeMOT on a frozen DETR takes it. A class that COCO lacks gets the chance of any object."""
        proposals, columns = self.propose(image, sides), self._opened()[1]
        chances = softmax(proposals.logits, axis=1)
        each = [chances[:, columns[name]] if name in columns else 1 - chances[:, -1] for name in classes]
        wide = {"proposals": proposals.boxes, "chances": np.stack(each, axis=1)}
        narrow = {"embeddings": proposals.embeddings, "encoded": proposals.encoded}
        return {name: np.asarray(x, np.float32 if name in wide else np.float16) for name, x in (wide | narrow).items()}

    def propose(self, image: np.ndarray, sides: tuple[int, int] = SIDES) -> Proposals:
        """The network's outputs. Each new shape of picture is compiled once."""
        resized = Image.fromarray(image).resize(scaled_size(image.shape, sides), Image.Resampling.BILINEAR)
        proposals: Proposals = jax.device_get(_apply(self._opened()[0], np.asarray(resized)))
        return proposals

    def _opened(self) -> tuple[Params, dict[str, int]]:
        with _OPENING:
            return _open(*self._source)


def default_precision() -> Precision:
    """bfloat16 where it has been measured to be faster: on AMD's CPUs with instructions for it."""
    facts = Path("/proc/cpuinfo")
    cpu = set(facts.read_text().split()) if jax.default_backend() == "cpu" and facts.exists() else set()
    return "bfloat16" if {"AuthenticAMD", "avx512_bf16"} <= cpu else "float32"


def scale_for(shape: tuple[int, ...], sides: tuple[int, int] = SIDES) -> float:
    """By how much a picture of this shape is enlarged for DETR."""
    return min(min(sides) / min(shape[:2]), max(sides) / max(shape[:2]))


def scaled_size(shape: tuple[int, ...], sides: tuple[int, int]) -> tuple[int, int]:
    """The (width, height) that it then has."""
    height, width = (max(round(side * scale_for(shape, sides)), 1) for side in shape[:2])
    return width, height


@functools.cache
def _open(weights: str, precision: Precision) -> tuple[Params, dict[str, int]]:
    """The parameters, and each class's column in the logits."""
    try:
        checkpoint = open_checkpoint(weights)
    except UnavailableError as error:
        raise UnavailableError(
            f"{error}. Give a copy of the detector with --detector DIR, or your own boxes"
        ) from error
    columns = {name: int(column) for column, name in checkpoint.config.get("id2label", {}).items()}
    if checkpoint.config.get("model_type") != "detr" or not columns.keys() >= set(COCO_CLASSES):
        raise InputError(f"{weights}: not a DETR of COCO's classes, as {DEFAULT_DETECTOR} is")
    return jax.device_put(at_precision(convert_detr(checkpoint), precision)), columns


@jax.jit
def _apply(params: Params, image: jax.Array) -> Proposals:
    return Detr(len(params["class_head"]["bias"]) - 1).bind({"params": params})(image)
