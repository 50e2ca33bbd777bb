"""Many small arrays as one, which crosses into XLA and back at the cost of one."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct


@struct.dataclass
class Bundle:
    """A pytree of float32, int32 and bool arrays, bit for bit, in one vector. It works on the host and under `jit`."""

    words: Any  # int32
    structure: Any = struct.field(pytree_node=False)
    layout: tuple[tuple[tuple[int, ...], np.dtype], ...] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, tree: Any) -> "Bundle":
        """Pack a tree."""
        leaves, structure = jax.tree.flatten(tree)
        parts = [(x.astype(np.int32) if x.dtype.kind == "b" else x).reshape(-1).view(np.int32) for x in leaves]
        join: Any = np.concatenate if isinstance(parts[0], np.ndarray) else jnp.concatenate
        return cls(join(parts), structure, tuple((x.shape, x.dtype) for x in leaves))

    def open(self) -> Any:
        """The tree; of NumPy arrays, outside `jit`."""
        words = self.words if isinstance(self.words, jax.core.Tracer) else np.asarray(self.words)
        leaves, start = [], 0
        for shape, dtype in self.layout:
            part = words[start : (start := start + math.prod(shape))]
            leaves.append((part != 0 if dtype.kind == "b" else part.view(dtype)).reshape(shape))
        return self.structure.unflatten(leaves)
