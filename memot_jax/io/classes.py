"""Class names, as CVAT exports them next to its labels, and the mapping from a model's classes onto them."""

from collections.abc import Mapping, Sequence

import numpy as np

from memot_jax.io.readers.columns import FilePath

NO_CLASS = -1

_SYNONYMS = {"pedestrian": "person"}


def read_class_names(path: FilePath) -> tuple[str, ...]:
    """Reads one name from each line, starting with that of class 1. A missing file gives no names."""
    if not path.is_file():
        return ()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return tuple(line.strip() for line in lines if line.strip())


def find_class(name: str, names: Sequence[str]) -> int | None:
    """Returns the index of `name` in `names`, or None.

    An exact match is preferred, then one that ignores letter case and underscores, and then a synonym.
    """
    for normalize in str, _fold_spelling, _fold_synonyms:
        candidates = [normalize(other) for other in names]
        if normalize(name) in candidates:
            return candidates.index(normalize(name))
    return None


def label_class_ids(classes: Sequence[str], label_names: Sequence[str] = ()) -> np.ndarray:
    """Returns the class id that each of a model's classes has in MOTChallenge files.

    A class takes the id of the label class with its name, or else an id above all of the labels'. If no name
    matches, the ids count from 1, except that a model with one class gets `NO_CLASS`.

    Args:
        classes: the model's class names.
        label_names: the labels' class names, starting with that of class 1.
    """
    indices = [find_class(name, label_names) for name in classes]
    if all(index is None for index in indices):
        return np.arange(1, len(classes) + 1) if len(classes) > 1 else np.array([NO_CLASS])
    filled = [len(label_names) + position if index is None else index for position, index in enumerate(indices)]
    return np.array(filled) + 1


def renumbered(classes: np.ndarray, new_ids: Mapping[int, int]) -> np.ndarray:
    """Returns the new id of each of these class ids [K]. `new_ids` must have them all."""
    old_ids = sorted(new_ids)
    return np.array([new_ids[class_id] for class_id in old_ids], np.int64)[np.searchsorted(old_ids, classes)]


def _fold_spelling(name: str) -> str:
    return name.casefold().replace("_", " ")


def _fold_synonyms(name: str) -> str:
    folded = _fold_spelling(name)
    return _SYNONYMS.get(folded, folded)
