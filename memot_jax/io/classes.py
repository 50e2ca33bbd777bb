"""Class names, as CVAT exports them beside its labels, and how a model's classes map onto them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from memot_jax.io.tables import NO_CLASS

_SYNONYMS = {"pedestrian": "person"}


def read_class_names(path: Path) -> tuple[str, ...]:
    """A name on each line; the first is class 1. None if there is no such file."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path.is_file() else []
    return tuple(line.strip() for line in lines if line.strip())


def find_class(name: str, names: Sequence[str]) -> int | None:
    """Its index, whatever the letter case; or else a synonym's."""
    for spell in str, _plain, lambda word: _SYNONYMS.get(_plain(word), _plain(word)):
        if spell(name) in (spelt := [spell(other) for other in names]):
            return spelt.index(spell(name))
    return None


def label_numbers(classes: Sequence[str], label_names: Sequence[str] = ()) -> np.ndarray:
    """The number that each of a model's classes has in MOTChallenge files.

    That is its namesake's in the labels, and past theirs if it has none. Where no name is shared, classes count from
    1, and a lone class has no number.
    """
    places = [find_class(name, label_names) for name in classes]
    if all(place is None for place in places):
        return np.arange(1, len(classes) + 1) if len(classes) > 1 else np.array([NO_CLASS])
    return 1 + np.array([len(label_names) + i if place is None else place for i, place in enumerate(places)])


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ")
