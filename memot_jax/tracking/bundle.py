"""Many small arrays as one, which crosses into XLA and back at the cost of one."""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


class Bundle:
    """Lays trees like `example`, of float32, int32 and bool arrays, bit for bit in one vector of int32."""

    def __init__(self, example: Any) -> None:
        leaves, self._structure = jax.tree.flatten(example)
        ends = list(itertools.accumulate((math.prod(x.shape) for x in leaves), initial=0))
        self._layout = [(slice(*ends[i : i + 2]), x.shape, np.dtype(x.dtype)) for i, x in enumerate(leaves)]
        self.size = ends[-1]

    def pack(self, tree: Any) -> Any:
        """The vector; on the host, if the tree is."""
        parts = [(x.astype(np.int32) if x.dtype == bool else x).reshape(-1) for x in jax.tree.leaves(tree)]
        join: Any = np.concatenate if isinstance(parts[0], np.ndarray) else jnp.concatenate
        return join([part.view(np.int32) for part in parts])

    def unpack(self, words: Any) -> Any:
        """The tree. From a NumPy vector, all but its booleans are views."""
        leaves = (
            (words[span] != 0 if dtype.kind == "b" else words[span].view(dtype)).reshape(shape)
            for span, shape, dtype in self._layout
        )
        return jax.tree.unflatten(self._structure, leaves)
