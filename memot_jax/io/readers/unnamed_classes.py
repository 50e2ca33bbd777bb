"""Classes that have no name, in the formats that must have one: KITTI's and CVAT's."""

import dataclasses
import re

import numpy as np

from memot_jax.io.classes import NO_CLASS, renumbered
from memot_jax.io.readers.columns import Columns

_NO_CLASS_NAME = "object"


def stand_in_name(class_id: int) -> str:
    """Returns what is written for a class that has no name, which is its id, or "object" if it has none either."""
    return _NO_CLASS_NAME if class_id == NO_CLASS else str(class_id)


def with_unnamed_classes(columns: Columns) -> Columns:
    """Returns a table whose class names all come from `stand_in_name` with their ids. Any other is unchanged."""
    names = columns.class_names
    if not names or not all(name == _NO_CLASS_NAME or re.fullmatch(r"-?\d{1,9}", name) for name in names.values()):
        return columns
    classes = columns.values["class"]
    new_ids = dict.fromkeys(np.unique(classes).tolist(), NO_CLASS)
    new_ids |= {class_id: int(name) for class_id, name in names.items() if name != _NO_CLASS_NAME}
    values = columns.values | {"class": renumbered(classes, new_ids)}
    return dataclasses.replace(columns, values=values, class_names={}, has_class_ids=True)
