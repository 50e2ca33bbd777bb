"""What is counted, and by which settings."""

import collections
import dataclasses
import math
from collections.abc import Sequence

from memot_jax.core.errors import InputError
from memot_jax.counting.regions import Line, Region, Zone

DEFAULT_MARGIN = 0.2  # on the training splits, the count error changes little from 0.1 up
DEFAULT_MAX_GAP = 60.0  # seconds; as long as the shipped models can give an object its id back


@dataclasses.dataclass(frozen=True)
class CountingOptions:
    """The lines and zones, and the settings that they share.

    Attributes:
        regions: the lines and zones, each with a name of its own.
        margin: how far an object must go beyond a line, or out of a zone, to be counted, as a fraction of the mean of
            its box's width and height. Raising it absorbs more jitter, and misses more short trips there and back.
        max_gap: the seconds after which an unseen track is forgotten. A crossing during a shorter gap is counted.
    """

    regions: Sequence[Region]
    margin: float = DEFAULT_MARGIN
    max_gap: float = DEFAULT_MAX_GAP

    def __post_init__(self) -> None:
        regions = (self.regions,) if isinstance(self.regions, Line | Zone) else tuple(self.regions)
        object.__setattr__(self, "regions", regions)
        if not regions or not all(isinstance(region, Line | Zone) for region in regions):
            raise InputError("counting needs a list of at least one Line or Zone")
        for name, uses in collections.Counter(region.name for region in regions).items():
            if uses > 1:
                raise InputError(f"{uses} lines or zones are named {name}; give each a name of its own")
        if not 0 <= self.margin < math.inf:
            raise InputError(f"the margin is a fraction of a box's size, from 0 up, not {self.margin:g}")
        if not self.max_gap > 0:
            raise InputError(f"the longest gap must be above 0 seconds, not {self.max_gap:g}")
