"""`Counts`: a video's events, and their totals by class and by time bin."""

import collections
import dataclasses
import functools
import itertools
import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.counting.events import TIME_DECIMALS, VISIT_ENDS, VISIT_STARTS, Event
from memot_jax.counting.regions import Line, Region
from memot_jax.io.tables import NO_CLASS

ALL_CLASSES = "all"
EVENT_COLUMNS = ("frame", "time", "name", "event", "id", "class", "occupancy", "dwell_frames", "dwell_seconds")
MAX_BINS = 100_000
_DECIMALS = 3

type Totals = dict[str, Any]


class _Visit(NamedTuple):
    start: Event
    end: Event


@dataclasses.dataclass(frozen=True)
class Counts:
    """What was counted in one video.

    Attributes:
        regions: the lines and zones.
        events: every event, in order of frame.
        duration: the time up to the end of the last frame that has a box, in seconds, or in frames if `has_times` is
            false.
        has_times: whether the frame rate is known.
        class_names: the names of the classes, by id. A class that has none goes by its number.
    """

    regions: Sequence[Region]
    events: list[Event] = dataclasses.field(repr=False)
    duration: float
    has_times: bool = True
    class_names: Mapping[int, str] = dataclasses.field(default_factory=dict)

    def totals(self, bin_seconds: float | None = None) -> dict[str, dict[str, Totals]]:
        """Returns `{"lines": {name: totals}, "zones": {name: totals}}`.

        Each has the totals of every class under "classes". With `bin_seconds`, it and each class have a list of "bins".
        """
        edges = None if bin_seconds is None else self._bin_edges(bin_seconds)
        result: dict[str, dict[str, Totals]] = {"lines": {}, "zones": {}}
        for region in self.regions:
            events = self._events_by_region[region.name]
            class_ids = sorted({event.class_id for event in events})
            events_by_class: dict[str, list[Event]] = {self.class_name(class_id): [] for class_id in class_ids}
            for event in events:
                events_by_class[self.class_name(event.class_id)].append(event)
            events_by_class.pop("", None)
            totals = self._summarize(region, events, edges)
            totals["classes"] = {name: self._summarize(region, part, edges) for name, part in events_by_class.items()}
            result["lines" if isinstance(region, Line) else "zones"][region.name] = totals
        return result

    def rows(self, bin_seconds: float | None = None) -> list[Totals]:
        """Returns the totals as flat records: one for each line or zone, class and time bin.

        The class "all" is all of them together.
        """
        rows = []
        for name, totals in itertools.chain(*(group.items() for group in self.totals(bin_seconds).values())):
            classes = totals.pop("classes")
            for class_name, part in [(ALL_CLASSES, totals), *classes.items()]:
                rows += [{"name": name, "class": class_name} | row for row in part.get("bins", [part])]
        return rows

    def event_rows(self) -> list[Totals]:
        """Returns a record for each event. At a zone, it has the occupancy that the event leaves."""
        occupancy: collections.Counter[str] = collections.Counter()
        rows = []
        for event in self._settled_events:
            step = (event.kind in VISIT_STARTS) - (event.kind in VISIT_ENDS)
            occupancy[event.region] += step
            row = {
                "frame": event.frame,
                "time": event.time,
                "name": event.region,
                "event": event.kind,
                "id": event.track_id,
                "class": self.class_name(event.class_id),
                "occupancy": occupancy[event.region] if step else None,
                "dwell_frames": event.dwell_frames,
                "dwell_seconds": event.dwell_seconds,
            }
            rows.append(row)
        return rows

    def of_classes(self, class_ids: Collection[int]) -> Self:
        """Returns the counts of only these classes."""
        return dataclasses.replace(
            self, events=[event for event in self._settled_events if event.class_id in class_ids]
        )

    def class_name(self, class_id: int) -> str:
        """Returns a class's name, or else its number. It is empty for boxes that have no class."""
        return self.class_names.get(class_id, "" if class_id == NO_CLASS else str(class_id))

    @functools.cached_property
    def _settled_events(self) -> list[Event]:
        """The events, with each visit's start given the class of its end, by when more of the track has been seen."""
        final_classes = {}
        settled = []
        for event in reversed(self.events):
            if event.kind in VISIT_ENDS:
                final_classes[event.region, event.track_id] = event.class_id
            elif event.kind in VISIT_STARTS:
                event = event._replace(class_id=final_classes[event.region, event.track_id])
            settled.append(event)
        return settled[::-1]

    @functools.cached_property
    def _events_by_region(self) -> dict[str, list[Event]]:
        events: dict[str, list[Event]] = {region.name: [] for region in self.regions}
        for event in self._settled_events:
            events[event.region].append(event)
        return events

    def _bin_edges(self, bin_seconds: float) -> np.ndarray:
        check_bin(bin_seconds)
        if not self.has_times:
            raise InputError("time bins need the frame rate, which the file does not state; give --fps")
        bin_count = math.ceil(round(min(self.duration / bin_seconds, MAX_BINS + 1), TIME_DECIMALS))
        if bin_count > MAX_BINS:
            raise InputError(
                f"bins of {bin_seconds:g} s would be more than the limit of {MAX_BINS:,}; make them longer"
            )
        starts = np.arange(max(bin_count, self.duration > 0)) * bin_seconds
        return np.append(starts, self.duration).round(TIME_DECIMALS)

    def _summarize(self, region: Region, events: list[Event], edges: np.ndarray | None) -> Totals:
        totals_by_bin = self._line_totals if isinstance(region, Line) else self._zone_totals
        (totals,) = totals_by_bin(events, np.array([0, self.duration]))
        if edges is not None:
            spans = itertools.pairwise(edges.tolist())
            bins = zip(spans, totals_by_bin(events, edges), strict=True)
            totals["bins"] = [{"start": start, "end": end} | part for (start, end), part in bins]
        return totals

    def _line_totals(self, events: list[Event], edges: np.ndarray) -> list[Totals]:
        ins = self._count_by_bin(events, ("in",), edges)
        outs = self._count_by_bin(events, ("out",), edges)
        return [{"in": in_count, "out": out_count} for in_count, out_count in zip(ins, outs, strict=True)]

    def _zone_totals(self, events: list[Event], edges: np.ndarray) -> list[Totals]:
        """Returns a zone's totals in each bin. A visit's dwell time goes to the bin that the visit starts in."""
        unit = "seconds" if self.has_times else "frames"
        visits = _visits(events)
        dwells: dict[int, list[float]] = collections.defaultdict(list)
        for visit, index in zip(visits, _bins_of(self._times([start for start, _ in visits]), edges), strict=True):
            dwell = visit.end.dwell_seconds if self.has_times else visit.end.dwell_frames
            assert dwell is not None  # as at the end of every visit
            dwells[index].append(dwell)
        steps = np.array([1 if event.kind in VISIT_STARTS else -1 for event in events], int)
        mean_occupancy, peak_occupancy = _occupancy_by_bin(self._times(events), steps, edges)
        columns: dict[str, list[Any]] = {
            "entries": self._count_by_bin(events, VISIT_STARTS, edges),
            "started_inside": self._count_by_bin(events, ("appear",), edges),
            "exits": self._count_by_bin(events, ("exit",), edges),
            "mean_occupancy": mean_occupancy.round(_DECIMALS).tolist(),
            "peak_occupancy": peak_occupancy.tolist(),
        }
        for name, statistic in ("mean", statistics.fmean), ("median", statistics.median), ("max", max):
            columns[f"{name}_dwell_{unit}"] = [
                round(statistic(dwells[index]), _DECIMALS) if index in dwells else None
                for index in range(len(edges) - 1)
            ]
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def _count_by_bin(self, events: list[Event], kinds: Collection[str], edges: np.ndarray) -> list[int]:
        times = self._times([event for event in events if event.kind in kinds])
        return np.bincount(_bins_of(times, edges), minlength=len(edges) - 1).tolist()

    def _times(self, events: list[Event]) -> np.ndarray:
        """Returns the events' times, in the unit of `duration`."""
        return np.array([event.time if self.has_times else event.frame - 1 for event in events], float)


def check_bin(seconds: float) -> None:
    """Raises `InputError` unless time bins can have this length."""
    if not 0 < seconds < math.inf:
        raise InputError(f"a time bin must be longer than 0 seconds, not {seconds:g}")


def _visits(events: list[Event]) -> list[_Visit]:
    """Pairs up one zone's events."""
    starts = {}
    visits = []
    for event in events:
        if event.kind in VISIT_STARTS:
            starts[event.track_id] = event
        else:
            visits.append(_Visit(starts.pop(event.track_id), event))
    return visits


def _bins_of(times: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges[1:-1], times, side="right")


def _occupancy_by_bin(times: np.ndarray, steps: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean and the peak in each bin of a number that starts at 0, and changes by `steps` at `times`."""
    times = np.maximum.accumulate(times)  # Rounding must not put a visit's start before an end in the same frame.
    levels = np.concatenate([[0], steps.cumsum()])
    # Between two of these moments, the number is constant, and the bin is the same.
    moments = np.union1d(edges, times.clip(edges[0], edges[-1]))
    occupancy = levels[np.searchsorted(times, moments[:-1], side="right")]
    bins = _bins_of(moments[:-1], edges)
    bin_count = len(edges) - 1
    peaks = np.zeros(bin_count, int)
    np.maximum.at(peaks, bins, occupancy)
    integrals = np.bincount(bins, occupancy * np.diff(moments), bin_count)
    return np.divide(integrals, np.diff(edges), out=np.zeros(bin_count), where=np.diff(edges) > 0), peaks
