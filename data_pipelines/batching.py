"""From examples to batches, with grain. An example is a pure function of its place in the run.

So resuming needs no iterator state, and no batch depends on the number of hosts, workers or threads.
"""

import dataclasses
from collections.abc import Callable

import grain
import numpy as np

Example = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Batching:
    """The size of a step's whole batch, and which of its equal shares this host reads."""

    size: int
    hosts: int = 1
    host: int = 0

    def load(
        self, steps: range, example: Callable[[int], Example], threads: int, workers: int = 0
    ) -> grain.IterDataset:
        """This host's share of each step's batch. Step s has the places from `s * size` on."""
        share = self.size // self.hosts
        counted = grain.MapDataset.range(steps.start * share, steps.stop * share)
        examples = counted.map(lambda n: example(n // share * self.size + self.host * share + n % share))
        read = examples.to_iter_dataset(grain.ReadOptions(threads, max(threads, 2 * share)))
        return read.mp_prefetch(grain.MultiprocessingOptions(workers)).batch(share)
