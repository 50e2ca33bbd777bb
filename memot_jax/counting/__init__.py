"""Counting tracked objects across lines and in zones, from a whole file or frame by frame."""

from memot_jax.counting.counter import ObjectCounter
from memot_jax.counting.counts import Counts
from memot_jax.counting.events import Event
from memot_jax.counting.files import count
from memot_jax.counting.options import CountingOptions
from memot_jax.counting.regions import Line, Zone

__all__ = ["CountingOptions", "Counts", "Event", "Line", "ObjectCounter", "Zone", "count"]
