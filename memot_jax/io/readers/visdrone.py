"""Reading VisDrone's labels. They have MOTChallenge's first eight columns, and then truncation and occlusion."""

import dataclasses
import re

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.readers.columns import Columns

_CLASS_NAMES = (  # from category 1
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
)
_IGNORED_CATEGORIES = (0, 11)  # "ignored regions" and "others", which VisDrone's toolkit treats alike
_SEQUENCE_NAME = re.compile(r"uav\d{7}_\d{5}_[sv]")


def with_visdrones_rules(columns: Columns, options: ReadOptions) -> Columns:
    """Returns a table that was read as MOTChallenge's, with VisDrone's regions and names if it is VisDrone's.

    It is if the options or its path say so. One that only looks like it raises `InputError`.
    """
    values = columns.values
    if "class" not in values:
        return columns
    is_region = np.isin(values["class"], _IGNORED_CATEGORIES)
    if options.format != "visdrone":
        if options.format or not _has_truncation_and_occlusion(values):
            return columns
        if not _SEQUENCE_NAME.search(columns.places.path):
            is_unmarked_region = is_region & (values["score"] == 0)
            if options.checks and is_unmarked_region.any():
                raise InputError(
                    f"{columns.location(int(is_unmarked_region.argmax()))}: this may be an ignored region of VisDrone; "
                    f"give {options.flag} visdrone if so, and otherwise {options.flag} mot"
                )
            return columns
    elif "visibility" in values and (values["visibility"] < 0).any():  # These are results, which have no regions.
        return columns

    values.pop("visibility", None)
    values["is_region"] = is_region
    return dataclasses.replace(columns, format="visdrone", class_names=dict(enumerate(_CLASS_NAMES, 1)))


def _has_truncation_and_occlusion(values: dict[str, np.ndarray]) -> bool:
    """Returns whether columns 9 and 10 hold only VisDrone's levels. In results, they hold -1."""
    return all(name in values and np.isin(values[name], (0, 1, 2)).all() for name in ("visibility", "column_10"))
