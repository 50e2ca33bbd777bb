"""Reading KITTI's tracking format, whose frames count from 0 and whose classes are words."""

import dataclasses

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.io.readers.columns import Columns
from memot_jax.io.readers.delimited import DelimitedText, is_number
from memot_jax.io.readers.unnamed_classes import with_unnamed_classes

LOST_OCCLUSION = 2  # "largely occluded"; results have this where the detector missed the object, and otherwise -1

_POSITIONS = {
    "frame": 0,
    "id": 1,
    "class_name": 2,
    "truncated": 3,
    "occluded": 4,
    "left": 6,
    "top": 7,
    "right": 8,
    "bottom": 9,
}
_LABEL_WIDTH = 17  # columns, the last seven for the box in 3D; results add a score


def is_kitti(text: DelimitedText) -> bool:
    """Returns whether a table with no header has a word for a type, or else KITTI's columns between spaces."""
    if text.width <= max(_POSITIONS.values()):
        return False
    has_kittis_shape = text.delimiter is None and text.width in (_LABEL_WIDTH, _LABEL_WIDTH + 1)
    return has_kittis_shape or all(
        not is_number(row[_POSITIONS["class_name"]]) for row in text.first_rows if len(row) > 2
    )


def read_kitti(text: DelimitedText) -> Columns:
    """Reads labels or results. DontCare rows become regions that nobody labelled."""
    columns = text.read(_POSITIONS | ({"score": _LABEL_WIDTH} if text.width > _LABEL_WIDTH else {}))
    values = columns.values
    if "class" not in values:
        raise InputError(f"{columns.location(0)}: column 3 is empty, where KITTI has the object's type")
    columns.reject_rows(values["frame"] < 0, "frame {frame}, but KITTI's frames count from 0")
    values["frame"] += 1

    region_ids = [class_id for class_id, name in columns.class_names.items() if name.casefold() == "dontcare"]
    values["is_region"] = np.isin(values["class"], region_ids)
    has_results_occlusion = (values["occluded"][~values["is_region"]] < 0).any()
    values["lost"] = (values["occluded"] == LOST_OCCLUSION) & has_results_occlusion

    # In KITTI's labels, "Person" is one who sits. Everyone else's "person" is its "Pedestrian".
    follows_kitti = "score" not in values or "Pedestrian" in columns.class_names.values()
    names = {
        class_id: "Person_sitting" if name == "Person" and follows_kitti else name
        for class_id, name in columns.class_names.items()
        if class_id not in region_ids
    }
    return with_unnamed_classes(dataclasses.replace(columns, format="kitti", class_names=names, start_is_known=True))
