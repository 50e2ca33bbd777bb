"""The names of an exported detector's classes."""

from typing import NamedTuple

import numpy as np

from memot_jax.core.errors import warn_input
from memot_jax.detectors.coco import COCO_CLASSES
from memot_jax.detectors.onnx.graph import Graph

type Names = dict[int, str]  # by the network's class id; empty if the export names none

UNNAMED = -1
NAMING_ADVICE = 'name its classes in a config.json beside it, as in {"id2label": {"0": "cat", "1": "dog"}}'

COCO_ID_COUNT = 91  # COCO's annotations have ids up to 90, and leave these unused
_UNUSED_COCO_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_MIN_COCO_MATCHES = 70  # some exports spell a few of COCO's names in another way, such as "motorbike"


class Classes(NamedTuple):
    """A detector's class names, and the id that its network has for each, in rising order."""

    names: tuple[str, ...]
    ids: tuple[int, ...]

    def best(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's highest score and its index into `names`, for [N, C] scores with a column for each id."""
        named_scores = scores[:, self.ids]
        return named_scores.max(axis=1), named_scores.argmax(axis=1)

    def indices(self, ids: np.ndarray) -> np.ndarray:
        """Converts the network's class ids to indices into `names`. An id that has no name becomes `UNNAMED`."""
        return np.where(np.isin(ids, self.ids), np.searchsorted(self.ids, ids), UNNAMED)


COCO = Classes(COCO_CLASSES, tuple(range(len(COCO_CLASSES))))
SPARSE_COCO = Classes(COCO_CLASSES, tuple(sorted(set(range(COCO_ID_COUNT)) - set(_UNUSED_COCO_IDS))))


def classes_of_scores(graph: Graph, names: Names, count: int) -> Classes:
    """Returns the classes of a network that scores `count` of them. Without names, they are COCO's or are numbered."""
    if not names:
        return COCO if count == len(COCO_CLASSES) else _named({class_id: str(class_id) for class_id in range(count)})
    if max(names) + 1 != count:
        raise graph.refusal(f"it scores {count} classes, but its class names are for {max(names) + 1}")
    return _named(names)


def classes_of_labels(graph: Graph, names: Names, labels: np.ndarray) -> Classes:
    """Returns the classes of a network that returns class ids, such as `labels`, and so does not show their number."""
    if names:
        return _named(names)
    if labels.max(initial=0) >= len(COCO_CLASSES):
        raise graph.refusal(f"its classes are not COCO's, so {NAMING_ADVICE}")
    warn_input(f"{graph.path}: its classes are taken to be COCO's 80; if they are not, {NAMING_ADVICE}")
    return COCO


def _named(names: Names) -> Classes:
    """Returns the classes that have these names. COCO's, under either numbering, become those of `COCO_CLASSES`."""
    ids = tuple(sorted(names))
    for coco in COCO, SPARSE_COCO:
        matches = sum(names.get(class_id) == name for class_id, name in zip(coco.ids, coco.names, strict=True))
        if ids[-1] == coco.ids[-1] and matches >= _MIN_COCO_MATCHES:
            return coco
    return Classes(tuple(names[class_id] for class_id in ids), ids)
