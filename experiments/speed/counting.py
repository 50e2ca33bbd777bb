"""Benchmarks of counting: against supervision's `LineZone`, and on up to ten million rows.

    python -m experiments.speed.counting

The tracks are made up, so it needs no data.
"""

import functools
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import supervision

from experiments.speed.timing import Row, format_duration, print_header, speedup_row, time_interleaved, time_once
from memot_jax.core.types import Tracks
from memot_jax.counting import Line, ObjectCounter, Zone, count
from memot_jax.io.tables import Table

_FPS = 30
_LIFE = 150  # frames, in which an object crosses the image
_WIDTH = 1920
_HEIGHT = 1080
_BOX_SIZE = (40, 100)
_LINE = Line("middle", (_WIDTH / 2, -_HEIGHT), (_WIDTH / 2, 2 * _HEIGHT))
_ZONE = Zone("square", [(300, 200), (900, 200), (900, 800), (300, 800)])
_SCENES = ((1, 30), (3, 600), (30, 600), (1000, 150))  # boxes in a frame, and frames
_LONG_SCENE_BOXES = 50


def counting(_: Path) -> Iterator[Row]:
    """Times one line against `LineZone`, and then a line and a zone on tables of growing length."""
    for box_count, frame_count in _SCENES:
        yield from _against_line_zone(box_count, frame_count)
    for row_count in 100_000, 1_000_000, 10_000_000:
        yield _long_table(row_count)


def _walkers(box_count: int, frame_count: int) -> Table:
    """Returns objects that cross the image from either side. Each is replaced by a new one when it leaves."""
    frames, lanes = np.divmod(np.arange(box_count * frame_count), box_count)
    generations, ages = np.divmod(frames + _LIFE // 2 - 10 + 37 * lanes, _LIFE)
    progress = (ages + 0.5) / _LIFE
    x = _WIDTH * np.where(lanes % 2, 1 - progress, progress)
    y = _HEIGHT * (lanes + 0.5) / box_count
    width, height = _BOX_SIZE
    boxes = np.column_stack([x - width / 2, y - height, x + width / 2, y])
    ones = np.ones(len(frames))
    return Table(frames + 1, generations * box_count + lanes + 1, boxes, 0.9 * ones, lanes % 3, ones)


def _against_line_zone(box_count: int, frame_count: int) -> Iterator[Row]:
    """Each gets its input ready in its own type, and `LineZone` follows one point of each box, as we do."""
    table = _walkers(box_count, frame_count)
    frames = [table.between(frame, frame) for frame in range(1, frame_count + 1)]
    tracks = [Tracks(rows.ids, rows.boxes, rows.scores, rows.classes, np.arange(len(rows))) for rows in frames]
    detections = [supervision.Detections(rows.boxes, class_id=rows.classes, tracker_id=rows.ids) for rows in frames]

    def whole_table() -> tuple[int, int]:
        totals = count(table, [_LINE], fps=_FPS).totals()["lines"][_LINE.name]
        return totals["in"], totals["out"]

    def frame_by_frame() -> tuple[int, int]:
        counter = ObjectCounter([_LINE], fps=_FPS)
        for frame_tracks in tracks:
            counter.update(frame_tracks)
        counter.finish()
        totals = counter.totals()[_LINE.name]
        return totals["in"], totals["out"]

    def line_zone() -> tuple[int, int]:
        ends = supervision.Point(*_LINE.start), supervision.Point(*_LINE.end)
        zone = supervision.LineZone(*ends, triggering_anchors=[supervision.Position.BOTTOM_CENTER])
        for frame_detections in detections:
            zone.trigger(frame_detections)
        return zone.in_count, zone.out_count

    assert whole_table() == frame_by_frame() == line_zone() != (0, 0)
    ours = {"a whole table": whole_table, "frame by frame": frame_by_frame}
    times = time_interleaved(ours | {"`LineZone`": line_zone}, rounds=7)
    for name in ours:
        work = f"Counting {frame_count} frames of {box_count} at a line, {name}"
        yield speedup_row(work, {"ours": times[name], "`LineZone`": times["`LineZone`"]}, "`LineZone`")


def _long_table(row_count: int) -> Row:
    table = _walkers(_LONG_SCENE_BOXES, row_count // _LONG_SCENE_BOXES)
    count_table = functools.partial(count, table, [_LINE, _ZONE], fps=_FPS)
    seconds = time_once(lambda: count_table().totals(bin_seconds=60))
    tracemalloc.start()  # it slows the run, so that is not the one that is timed
    count_table().totals(bin_seconds=60)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    measured = f"{format_duration(seconds)}, {peak_bytes / 1e6:.0f} MB beside the table"
    result = f"{1e9 * seconds / row_count:.0f} ns and {peak_bytes / row_count:.0f} bytes a row"
    return Row(f"Counting {row_count:,} rows at a line and a zone", measured, result)


if __name__ == "__main__":
    print_header()
    for row in counting(Path()):
        print(row, flush=True)
