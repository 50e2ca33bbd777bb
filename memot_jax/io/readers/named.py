"""Reading a text table whose header names its columns, as pandas, R, supervision and `memot track` write."""

from memot_jax.core.errors import InputError
from memot_jax.io.footage import Footage
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.readers.columns import Columns
from memot_jax.io.readers.delimited import DelimitedText
from memot_jax.io.readers.headers import check_no_scores_unread, columns_to_read


def read_named(text: DelimitedText, options: ReadOptions, footage: Footage, detections: bool) -> Columns:
    """Reads the columns whose titles are understood. The others may hold anything."""
    titles = ["", *text.header] if _has_row_names(text, options) else text.header
    positions = columns_to_read(titles, options, detections, text.header_location)
    if detections and options.checks:
        check_no_scores_unread(titles, text.first_rows, text.header_location)
    return text.read(positions, is_named=True, footage=footage, checks=options.checks)


def _has_row_names(text: DelimitedText, options: ReadOptions) -> bool:
    """Returns whether the rows start with a column that has no title at all, as those of R's `write.table` do."""
    if text.width != len(text.header) + 1:
        return False
    first_cells = [row[0] for row in text.first_rows]
    if len(set(first_cells)) < len(first_cells):  # Row names never repeat, so it is the last column that has no title.
        return False
    first_line = text.first_line.strip()
    if first_line.startswith('"') and first_line.count('"') < 2 * text.width:  # R quotes row names, but not numbers.
        return True
    if options.checks and len(first_cells) > 1:
        raise InputError(
            f"{text.first_location}: the rows have one column more than the header; if the first holds row names, "
            "start the header with a title for it, and otherwise give --no-checks"
        )
    return False
