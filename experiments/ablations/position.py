"""A tracker that knows only where boxes are, as the baseline for scenes that position should not solve."""

import dataclasses

import numpy as np
from scipy.optimize import linear_sum_assignment

from memot_jax.io.tables import Table


def track_by_position(labels: Table) -> Table:
    """Returns the labelled boxes, with ids from constant velocity and Hungarian matching on the centres' distance.

    It has every advantage but appearance: perfect boxes, no limit on the distance, and tracks that never end. So it
    starts a track only when there are more boxes than tracks.
    """
    centres = (labels.boxes[:, :2] + labels.boxes[:, 2:]) / 2
    track_ids = np.zeros(len(labels), int)
    last_frames = np.zeros(0, int)
    last_centres = np.zeros((0, 2))
    velocities = np.zeros((0, 2))
    for frame in np.unique(labels.frames):
        rows = np.flatnonzero(labels.frames == frame)
        elapsed = (frame - last_frames)[:, None]
        predicted_centres = last_centres + velocities * elapsed
        tracks, matches = linear_sum_assignment(np.linalg.norm(predicted_centres[:, None] - centres[rows], axis=2))
        matched_rows = rows[matches]
        track_ids[matched_rows] = tracks + 1
        velocities[tracks] = (centres[matched_rows] - last_centres[tracks]) / elapsed[tracks]
        last_centres[tracks] = centres[matched_rows]
        last_frames[tracks] = frame

        new_rows = np.delete(rows, matches)
        track_ids[new_rows] = len(last_frames) + 1 + np.arange(len(new_rows))
        last_frames = np.concatenate([last_frames, np.full(len(new_rows), frame)])
        last_centres = np.concatenate([last_centres, centres[new_rows]])
        velocities = np.concatenate([velocities, np.zeros((len(new_rows), 2))])
    return dataclasses.replace(labels, ids=track_ids)
