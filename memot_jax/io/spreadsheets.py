"""Writing names into a CSV file so that a spreadsheet keeps them as text."""

import re
from collections.abc import Iterable

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_NOT_TEXT = re.compile(
    r"\s*[=+\-@'].*"  # a formula, or a name that starts with the apostrophe itself
    r"|[\s.$(]*\d[\d\s.,:/%)e+-]*([ap]m)?"  # a number, a date or a time: 007, 1e5, 3-4, 9:30
    rf"|{_MONTH}[\s/-]*\d+|\d+[\s/-]*{_MONTH}"
    r"|true|false",
    re.IGNORECASE | re.DOTALL,
)


def as_text(name: str) -> str:
    """Returns the name, after an apostrophe if a spreadsheet would take it for a formula, a number or a date."""
    return f"'{name}" if _NOT_TEXT.fullmatch(name) else name


def from_text(cell: str) -> str:
    """Returns the name that `as_text` was given."""
    name = cell.removeprefix("'")
    return name if as_text(name) == cell else cell


def encoding_for(names: Iterable[str]) -> str:
    """Returns the encoding of a CSV file with these names. Excel reads UTF-8 only after a byte-order mark."""
    return "utf-8" if all(name.isascii() for name in names) else "utf-8-sig"
