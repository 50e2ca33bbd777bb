"""Tracks as a pandas table."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from memot_jax.core.defaults import DEFAULT_FPS
from memot_jax.core.errors import warn_input
from memot_jax.core.limits import check_fps
from memot_jax.core.types import Frame, Tracks
from memot_jax.io.read_options import InputFormat, ReadOptions
from memot_jax.io.tables import Table, TableFile
from memot_jax.io.writers.named_columns import TrackSummary, box_columns
from memot_jax.pipeline.tracked_video import TrackedVideo

if TYPE_CHECKING:
    import pandas as pd


def to_dataframe(
    tracks: Iterable[tuple[Frame, Tracks]] | str | Path,
    *,
    per_track: bool = False,
    class_names: Sequence[str] | Mapping[int, str] = (),
    fps: float | None = None,
    input_format: InputFormat | None = None,
) -> pd.DataFrame:
    """Returns the table that `memot track --format csv` writes. It needs pandas, which is not installed with us.

    Args:
        tracks: what `track_video` returns, other pairs of a frame and its tracks, or a file of results or labels.
        per_track: whether there is a row for each track, rather than for each box.
        class_names: the name of each class id, from 0 if it is a list, where `tracks` has none.
        fps: a frame rate that replaces the times in `tracks`. For a file that has none, the default is 30.
        input_format: what a file holds, where it cannot say so itself.
    """
    try:
        import pandas as pd
    except ModuleNotFoundError as error:  # This is found out before a video is tracked.
        raise ModuleNotFoundError("to_dataframe needs pandas: pip install pandas", name="pandas") from error

    if fps is not None:
        check_fps(fps)
    table, own_names = _table_and_names(tracks, input_format)
    if table.times is None and not fps:
        warn_input(f"{tracks} has no times, so {DEFAULT_FPS:g} fps is assumed; set it with fps=")
    if table.times is None or fps:
        table = table.with_times(fps or DEFAULT_FPS)
    given_names = class_names if isinstance(class_names, Mapping) else dict(enumerate(class_names))
    names = {**given_names, **{class_id: name for class_id, name in own_names.items() if name}}

    if per_track:
        summary = TrackSummary()
        summary.add(table)
        columns = summary.columns(names)
    else:
        columns = box_columns(table, names)
    text_types = {name: "str" for name, column in columns.items() if column.dtype == object}
    return pd.DataFrame(columns).astype(text_types)


def _table_and_names(
    tracks: Iterable[tuple[Frame, Tracks]] | str | Path, input_format: InputFormat | None
) -> tuple[Table, dict[int, str]]:
    if isinstance(tracks, str | Path):
        file = TableFile.read(Path(tracks).expanduser(), options=ReadOptions(input_format, flag="input_format="))
        return file.table_with_warning(), file.class_names
    if isinstance(tracks, TrackedVideo):
        return Table.from_frames(tracks, tracks.classes.ids), tracks.classes.names
    return Table.from_frames(tracks), {}
