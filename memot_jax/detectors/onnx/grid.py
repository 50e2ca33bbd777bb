"""The cells of a YOLO's feature maps. Their number tells a dense output from one that holds only the best boxes."""

import math
from typing import NamedTuple

import numpy as np

from memot_jax.detectors.onnx.preprocessing import Size

_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))  # the usual strides, then P6, P2 and tiny models'


class Grid(NamedTuple):
    """The cell of each prediction. The finest map comes first, and within a map each anchor box goes row by row."""

    size: Size  # the canvas's
    cells: np.ndarray  # [N, 2] as (column, row)
    strides: np.ndarray  # [N, 1] the side of each cell, in pixels

    def is_followed_by(self, centres: np.ndarray) -> bool:
        """Returns whether [N, 2] points are in pixels and near their own cells, as decoded boxes' centres are."""
        distances = np.abs(centres - self.cells * self.strides) / self.size
        return bool(np.median(distances) < 0.25)  # for offsets within a cell, it is about 0.5


def find_grid(size: Size, prediction_count: int, anchors_per_cell: int = 1) -> Grid | None:
    """Returns the grid that gives this many predictions on a canvas, or None if no usual one does."""
    for pyramid in _PYRAMIDS:
        cells = []
        strides = []
        for stride in pyramid:
            shape = (anchors_per_cell, math.ceil(size.height / stride), math.ceil(size.width / stride))
            _, rows, columns = np.indices(shape, np.float32).reshape(3, -1)
            cells.append(np.stack([columns, rows], axis=1))
            strides.append(np.full((len(rows), 1), stride, np.float32))
        if sum(map(len, cells)) == prediction_count:
            return Grid(size, np.concatenate(cells), np.concatenate(strides))
    return None
