"""Loading batches of training examples with grain.

An example is a pure function of its position in the run: step s has the examples from s times the batch size on.
So resuming needs no iterator state, and no batch depends on the number of hosts, workers or threads.
"""

import dataclasses
from collections.abc import Callable

import grain
import numpy as np

type Example = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Batching:
    """How a step's batch is split into equal shards, one for each host.

    Attributes:
        size: the number of examples in the whole batch.
        hosts: the number of hosts.
        host: this host's index, from 0.
    """

    size: int
    hosts: int = 1
    host: int = 0

    def load(
        self, steps: range, example_at: Callable[[int], Example], threads: int, workers: int = 0
    ) -> grain.IterDataset:
        """Returns this host's shard of each step's batch.

        Args:
            steps: consecutive steps.
            example_at: makes the example that has a given position in the run.
            threads: the number of threads that call it in each process.
            workers: the number of processes that load examples, or 0 to load them in this one.
        """
        shard_size = self.size // self.hosts

        def load_example(local_position: int) -> Example:
            step, index = divmod(local_position, shard_size)
            return example_at(step * self.size + self.host * shard_size + index)

        examples = grain.MapDataset.range(steps.start * shard_size, steps.stop * shard_size).map(load_example)
        options = grain.ReadOptions(num_threads=threads, prefetch_buffer_size=max(threads, 2 * shard_size))
        prefetched = examples.to_iter_dataset(options).mp_prefetch(grain.MultiprocessingOptions(workers))
        return prefetched.batch(shard_size)


def example_rng(seed: int, position: int) -> np.random.Generator:
    """Returns the random generator of the example that has this position in the run."""
    return np.random.default_rng([seed, position])
