"""Spans, by which configs choose a part of each video, such as (0, 0.5) for the first half."""

_ROUNDING_SLACK = 1e-6  # 0.29 * 100 is just below 29 in floating point


def frames_in_span(span: tuple[float, float], frame_count: int) -> range:
    """Returns the numbers, from 1, of the frames in a span of a video. Adjacent spans have no frame in common."""
    start, stop = (int(fraction * frame_count + _ROUNDING_SLACK) for fraction in span)
    return range(start + 1, stop + 1)
