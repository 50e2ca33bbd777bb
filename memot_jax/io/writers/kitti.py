"""Writing KITTI's tracking format, as its development kit and TrackEval read it."""

from collections.abc import Mapping

import numpy as np

from memot_jax.io.classes import find_class
from memot_jax.io.readers.kitti import LOST_OCCLUSION
from memot_jax.io.readers.unnamed_classes import stand_in_name
from memot_jax.io.tables import Table
from memot_jax.io.writers.lines import coordinate_field, format_lines

_TYPES = ("Car", "Van", "Truck", "Pedestrian", "Person_sitting", "Cyclist", "Tram", "Misc")
_UNKNOWN_IN_3D = "-1 -1 -1 -1000 -1000 -1000 -10"  # the size, the place and the heading


def kitti_types(class_names: Mapping[int, str], only_kittis_own: bool) -> dict[int, str]:
    """Returns the type to write for each class id. It is KITTI's word for that class, if it has one.

    Args:
        class_names: each class's name, or "" where it has none. Its type is then its id.
        only_kittis_own: whether other names become "Misc", as KITTI's evaluators know no others.
    """
    types = {}
    for class_id, name in class_names.items():
        index = find_class(name, _TYPES)
        if index is not None:
            types[class_id] = _TYPES[index].removesuffix("_sitting")
        elif name:
            types[class_id] = "Misc" if only_kittis_own else name.replace(" ", "_")
        else:
            types[class_id] = stand_in_name(class_id)
    return types


def format_kitti(table: Table, types: Mapping[int, str]) -> str:
    """Returns the lines of a results file, whose frames count from 0. `types` is what `kitti_types` returns."""
    box = " ".join([coordinate_field(table.boxes)] * 4)
    row_types = map(types.__getitem__, table.classes.tolist())
    occlusion = np.where(table.lost, LOST_OCCLUSION, -1)
    columns = [table.frames - 1, table.ids, row_types, occlusion, *table.boxes.T, table.scores]
    return format_lines(f"%d %d %s -1 %d -10 {box} {_UNKNOWN_IN_3D} %.4f\n", columns)
