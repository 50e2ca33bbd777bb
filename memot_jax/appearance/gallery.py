"""Long-term re-ID: giving an object that was hidden its id back, if it cannot be mistaken for another.

A wrong merge spoils a count, where a missed one only adds an id. So a new track takes an old id only if it looks as
like the old track as that looked like itself, and far more like it than like any other object in the gallery.
"""

import dataclasses
from typing import Self

import numpy as np

MAX_IDENTITIES = 1024  # that are out of sight; beyond it, those that have been gone longest are forgotten

_YOUNG_SECONDS = 2.0  # how long a new track may still turn out to be an old one; it is often half hidden at first
_MIN_HITS = 3  # of the old track
# Distances are 1 - cosine similarity.
_MAX_SPREADS = 2.0  # the distance between the two tracks, over the old one's spread
_MAX_RIVAL_RATIO = 0.4  # the same over the distance to the next most similar object, as in Lowe's ratio test
_NEGLIGIBLE_RIVAL_RATIO = 0.05  # below this ratio, the spread does not matter; an object that is still has almost none
_MIN_RIVAL_DISTANCE = 1e-4  # a rival that is closer is identical, but for rounding

# Lengths are in box sizes.
_NEARBY = 2.0
_MAX_HIDDEN_SPEED = 2.0  # a second
_BORDER_MARGIN = 0.1
_LEAVING_SECONDS = 1.0  # a box that would reach the border this soon has left through it
_MIN_LEAVING_SPEED = 0.1  # a second


@dataclasses.dataclass(frozen=True)
class Identities:
    """Some confirmed tracks, each as it was at its last detection. Times are in seconds, on the gallery's clock."""

    ids: np.ndarray  # [G]
    classes: np.ndarray  # [G]
    features: np.ndarray  # [G, F], the mean re-ID feature, L2-normalized
    spreads: np.ndarray  # [G], the typical distance of its detections' features from that mean
    hits: np.ndarray  # [G], the number of its detections
    boxes: np.ndarray  # [G, 4] as (cx, cy, w, h)
    origins: np.ndarray  # [G, 2], the centre of its first reported box
    first_seen: np.ndarray  # [G]
    last_seen: np.ndarray  # [G]
    has_left: np.ndarray  # [G], whether it was on its way out of the image

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return type(self)(**{name: array[index] for name, array in vars(self).items()})

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: np.concatenate([array, getattr(other, name)]) for name, array in vars(self).items()})

    def shifted(self, shift: np.ndarray) -> Self:
        """Returns the same objects after the camera has moved the image by (x, y)."""
        return dataclasses.replace(
            self, boxes=self.boxes + np.append(shift, np.zeros_like(shift)), origins=self.origins + shift
        )


def is_leaving(boxes: np.ndarray, velocities: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Returns whether each (cx, cy, w, h) box is at the border of an image of this size, and heads out through it."""
    centres, sizes = np.split(boxes, 2, axis=1)
    room_ahead = np.where(velocities > 0, extent - centres, centres) - sizes / 2
    speeds = np.abs(velocities)
    reaches_border = room_ahead < _BORDER_MARGIN * sizes + _LEAVING_SECONDS * speeds
    is_cut_off = room_ahead < -_BORDER_MARGIN * sizes
    leaving: np.ndarray = (reaches_border & ((speeds > _MIN_LEAVING_SPEED * sizes) | is_cut_off)).any(axis=1)
    return leaving


def update_gallery(gallery: Identities, seen: Identities, oldest: float) -> tuple[Identities, dict[int, int]]:
    """Adds one frame's tracks to a gallery, and looks for hidden objects among the young ones.

    Args:
        gallery: the objects so far, with the most recently seen first.
        seen: the tracks that were detected in this frame.
        oldest: objects that were last seen before this time are forgotten.

    Returns:
        The new gallery, and the old id of each track that was recognized, by its present id.
    """
    _, rows, known_rows = np.intersect1d(seen.ids, gallery.ids, assume_unique=True, return_indices=True)
    seen.origins[rows] = gallery.origins[known_rows]
    seen.first_seen[rows] = gallery.first_seen[known_rows]
    is_unseen = gallery.last_seen >= oldest
    is_unseen[known_rows] = False
    gallery = seen + gallery[np.flatnonzero(is_unseen)[:MAX_IDENTITIES]]

    new_rows, old_rows = _recognize(gallery, len(seen))
    if not len(new_rows):
        return gallery, {}
    old_ids = dict(zip(gallery.ids[new_rows].tolist(), gallery.ids[old_rows].tolist(), strict=True))
    for column in gallery.ids, gallery.origins, gallery.first_seen:
        column[new_rows] = column[old_rows]
    return gallery[np.delete(np.arange(len(gallery)), old_rows)], old_ids


def _recognize(gallery: Identities, seen_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows of the young tracks that are hidden objects come back, and the rows of those objects."""
    ages = gallery.last_seen[:seen_count] - gallery.first_seen[:seen_count]
    new_rows = np.flatnonzero(ages <= _YOUNG_SECONDS)
    if not len(new_rows) or seen_count == len(gallery):
        return new_rows[:0], new_rows[:0]
    pairs = np.arange(len(new_rows))
    distances = 1 - gallery.features[new_rows] @ gallery.features.T
    distances[pairs, new_rows] = np.inf
    old_rows = distances.argmin(axis=1)
    distance = distances[pairs, old_rows]
    new = gallery[new_rows]
    old = gallery[old_rows]

    # A rival is any third object that looks like either of the two.
    rival_distances = np.minimum(distances, 1 - old.features @ gallery.features.T)
    rival_distances[pairs, new_rows] = np.inf
    rival_distances[pairs, old_rows] = np.inf
    rival = rival_distances.min(axis=1)
    has_no_look_alike = (distance < _MAX_RIVAL_RATIO * rival) & (rival > _MIN_RIVAL_DISTANCE)
    is_negligible = np.isfinite(rival) & (distance < _NEGLIGIBLE_RIVAL_RATIO * rival)
    looks_the_same = (distance <= _MAX_SPREADS * old.spreads) | is_negligible
    # Two new tracks cannot both pass for one old track, as the nearer of them is the other's rival.
    is_recognized = has_no_look_alike & looks_the_same & (old.hits >= _MIN_HITS) & _could_be_hidden(old, new)
    return new_rows[is_recognized], old_rows[is_recognized]


def _could_be_hidden(old: Identities, new: Identities) -> np.ndarray:
    """Returns whether each old track could have become the new one beside it, whatever they look like."""
    size = np.sqrt(old.boxes[:, 2] * old.boxes[:, 3])
    gap = new.first_seen - old.last_seen
    from_last_place = np.linalg.norm(new.origins - old.boxes[:, :2], axis=1) / size
    from_first_place = np.linalg.norm(new.origins - old.origins, axis=1) / size
    is_within_reach = from_last_place < _NEARBY + _MAX_HIDDEN_SPEED * gap
    # Like the next car on a road, or the next bottle on a belt.
    is_a_follower = (from_last_place > _NEARBY) & (from_first_place < from_last_place / 2)
    possible: np.ndarray = (gap > 0) & (old.classes == new.classes) & ~old.has_left & is_within_reach & ~is_a_follower
    return possible
