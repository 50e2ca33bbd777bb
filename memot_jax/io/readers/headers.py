"""Telling what a column holds from its title in a header, or from its key in a JSON record."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from memot_jax.core.errors import InputError
from memot_jax.io.read_options import ReadOptions

# The titles that each column may have, in lower case and without punctuation. Of two in one header, the one that is
# listed first is read. So track_id is preferred to id, which may only number the rows.
_TITLES = {
    "frame": "frame frameid framenumber framenum frameno framenr frameindex frameidx "
    "imageid image imagename imagepath filename file",
    "id": "trackid trackerid trackingid trackno tracknumber objectid objid targetid instanceid identity track id",
    "left": "left xmin x1 xtl xleft topleftx",
    "top": "top ymin y1 ytl ytop toplefty",
    "right": "right xmax x2 xbr xright bottomrightx",
    "bottom": "bottom ymax y2 ybr ybottom bottomrighty",
    "centre_x": "xcenter xcentre centerx centrex cx xc",
    "centre_y": "ycenter ycentre centery centrey cy yc",
    "x": "x",
    "y": "y",
    "width": "w width",
    "height": "h height",
    "score": "score scores conf confs confidence confidences prob probs probability mark flag notignored",
    "class": "classid classids clsid categoryid labelid classindex classidx cls class classes category "
    "objectcategory objectclass label labels objecttype type",
    "class_name": "classname categoryname labelname class label category name",
    "visibility": "visibility vis",
    "status": "status",
    "lost": "lost",
    "time": "seconds timeseconds times time",  # "times" is what is left of time_s
    "video": "video videoname videoid sequence sequencename seq camera cameraid clip",
}
_BOX_PREFIX = re.compile(r"^(boundingbox|bbox|box2d|box|bb|rect|xyxy)(?=.)")
_UNIT = re.compile(r"[\s_]*(\((px|pixels?)\)|\[(px|pixels?)\]|(?<=[\s_])px)$")
_SCORE_WORD = re.compile(r"score|conf|prob")
# Where the first corner is (x0, y0), the second is (x1, y1).
_CORNERS_FROM_0 = {"x0": "x1", "y0": "y1", "x1": "x2", "y1": "y2"}
# The ways to give a box, with the most exact first. A width beside two corners may be the image's.
_BOX_LAYOUTS = (
    ("left", "top", "right", "bottom"),
    ("left", "top", "width", "height"),
    ("centre_x", "centre_y", "width", "height"),
    ("x", "y", "right", "bottom"),
    ("x", "y", "width", "height"),
)
_BOX_COLUMNS = {name for layout in _BOX_LAYOUTS for name in layout}


def known_columns(titles: Sequence[str]) -> dict[str, int]:
    """Returns the position of each column whose title is understood, by the column's name."""
    spellings = [_spelling(title) for title in titles]
    bare_spellings = [_BOX_PREFIX.sub("", spelling) for spelling in spellings]
    if "x0" in bare_spellings and "x2" not in bare_spellings:
        bare_spellings = [_CORNERS_FROM_0.get(spelling, spelling) for spelling in bare_spellings]
    # box_width comes before width, which may be the image's.
    order = sorted(range(len(titles)), key=lambda position: bare_spellings[position] == spellings[position])

    positions: dict[str, int] = {}
    for name, listed in _TITLES.items():
        wanted = listed.split()
        found = bare_spellings if name in _BOX_COLUMNS else spellings
        candidates = [at for at in order if found[at] in wanted and at not in positions.values()]
        if candidates:
            positions[name] = min(candidates, key=lambda at: (found[at] == spellings[at], wanted.index(found[at])))

    like_scores = [position for position, spelling in enumerate(spellings) if _SCORE_WORD.search(spelling)]
    if "score" not in positions and len(like_scores) == 1:  # det_score, say
        positions["score"] = like_scores[0]
    if "class" not in positions and "class_name" in positions and spellings[positions["class_name"]] == "name":
        del positions["class_name"]  # alone, it may name anything
    if "time" in positions and spellings[positions["time"]] == "time" and not {"status", "lost"} <= positions.keys():
        del positions["time"]  # in another tool's table, it may be in milliseconds, or a date
    return positions


def is_complete(positions: dict[str, int]) -> bool:
    """Returns whether some known columns give a frame and a box."""
    return "frame" in positions and _box_layout(positions) is not None


def columns_to_read(titles: Sequence[str], options: ReadOptions, detections: bool, location: str) -> dict[str, int]:
    """Returns the position of each column that is read, by its name in `Columns.values`.

    Args:
        titles: the header's cells, or a record's keys.
        options: they say whether a bare x and y are a box's centre.
        detections: whether the table is read as detections, whose ids do not matter.
        location: the header's file and row, for messages.
    """
    positions = known_columns(titles)
    layout = _box_layout(positions)
    if "frame" not in positions:
        raise InputError(f"{location}: no column is named frame; give that name to the column of frame numbers")
    if not layout:
        raise InputError(f"{location}: no box; name its columns x1, y1, x2, y2, or left, top, width, height")
    if detections:
        positions.pop("id", None)
    elif "id" not in positions:
        raise InputError(f"{location}: no column is named id; detections cannot serve as labels or results")

    is_centre = options.format == "cxcywh" and "width" in layout
    renamed = {"x": "centre_x", "y": "centre_y"} if is_centre else {"x": "left", "y": "top"}
    is_read = {name: name in layout or name not in _BOX_COLUMNS for name in positions}
    return {renamed.get(name, name): position for name, position in positions.items() if is_read[name]}


def check_no_scores_unread(titles: Sequence[str], rows: Sequence[Sequence[Any]], location: str) -> None:
    """Rejects detections with no column of scores, if a column of unknown title looks like one in these first rows."""
    positions = known_columns(titles)
    if "score" in positions:
        return
    for position, title in enumerate(titles):
        if position in positions.values() or "time" in title.casefold():
            continue
        with contextlib.suppress(ValueError, IndexError):
            numbers = {float(str(row[position]).replace(",", ".")) for row in rows}
            if len(numbers - {0, 1}) > 1 and all(0 <= number <= 1 for number in numbers):
                break
    else:
        return
    raise InputError(
        f"{location}: no column is named score, but {title[:30]!r} may hold the scores; "
        "name it score, or give --no-checks to take every score as 1"
    )


def _spelling(title: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _UNIT.sub("", title.strip().lower()))


def _box_layout(positions: dict[str, int]) -> tuple[str, ...] | None:
    return next((layout for layout in _BOX_LAYOUTS if set(layout) <= positions.keys()), None)
