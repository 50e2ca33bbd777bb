"""The report's cards, which show a mistake with crops of its frames, and its table of where results differ."""

import base64
import collections
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

import numpy as np
from PIL import Image

from memot_jax.core.errors import InputError
from memot_jax.core.threads import read_ahead
from memot_jax.core.types import Frame
from memot_jax.evaluation.differences import Difference
from memot_jax.evaluation.table import NO_DIFFERENCES, describe_mistake
from memot_jax.evaluation.timelines import UNMATCHED, Kind, Mistake, Observation, Timeline
from memot_jax.io.source import Source
from memot_jax.visualize.crops import crop_with_context
from memot_jax.visualize.overlay import colour

# In each sequence only the largest mistakes get crops, so that a very bad tracker's page still opens.
_DIFFERENCES_WITH_CROPS = 10
_CHANGES_WITH_CROPS = 200  # of each result's switches, and as many of its merges
_MISSED_COLOUR = (255, 255, 255)


class Cards:
    """Renders the mistakes of one sequence, and gives the links between them and the timelines.

    Args:
        timelines: each result's, by its name.
        differences: where the results differ, from the largest to the smallest.
        anchor: what the ids of the sequence's elements start with.
        source: the sequence's images, or None for cards with no crops.
    """

    def __init__(
        self, timelines: Mapping[str, Timeline], differences: Sequence[Difference], anchor: str, source: Source | None
    ) -> None:
        self._anchor = anchor
        self._names = list(timelines)
        mistakes = [difference.mistake for difference in differences[:_DIFFERENCES_WITH_CROPS]]
        for timeline in timelines.values():
            for changes in timeline.switches, timeline.merges:
                mistakes += heapq.nlargest(_CHANGES_WITH_CROPS, changes, key=lambda change: change.size)
        observations = [observation for mistake in mistakes for observation in (mistake.start, mistake.end)]
        self._crops = _read_crops(source, observations) if source and observations else {}

    def object_anchor(self, object_id: int) -> str:
        """Returns the element id of an object's timeline."""
        return f"{self._anchor}-object{object_id}"

    def track_anchor(self, name: str, track_id: int) -> str:
        """Returns the element id of the timeline of one result's track."""
        return f"{self._anchor}-r{self._names.index(name)}-id{track_id}"

    def card_anchor(self, name: str, mistake: Mistake) -> str:
        """Returns the element id of the card of one result's switch or merge."""
        return f"{self.track_anchor(name, mistake.end.track_id)}-{mistake.kind}{mistake.end.frame}"

    def render(self, mistakes_by_result: Mapping[str, list[Mistake]]) -> Iterator[str]:
        """Yields a card for each switch or merge, which shows the boxes before and after it."""
        for name, mistakes in mistakes_by_result.items():
            if len(mistakes_by_result) > 1:
                yield f"<h4>{escape(name)} <span>{len(mistakes)}</span></h4>"
            elif not mistakes:
                yield "<p>There are none.</p>"
            yield '<ul class="cards">'
            for mistake in mistakes:
                if mistake.kind is Kind.SWITCH:
                    link = f'<a href="#{self.object_anchor(mistake.end.object_id)}">Object {mistake.end.object_id}</a>'
                else:
                    link = f'<a href="#{self.track_anchor(name, mistake.end.track_id)}">Id {mistake.end.track_id}</a>'
                yield f'<li class="{mistake.kind}" id="{self.card_anchor(name, mistake)}">{link}'
                yield f"{self._figures(mistake)}\n"
            yield "</ul>"

    def images(self, mistake: Mistake) -> str:
        """Returns the crops of a mistake's start and end, if there are images."""
        return self._image(mistake.start) + self._image(mistake.end)

    def _figures(self, mistake: Mistake) -> str:
        figures = []
        for observation in mistake.start, mistake.end:
            word, number = "id", observation.track_id
            if mistake.kind is Kind.MERGE:
                word, number = "object", observation.object_id
            caption = f'<mark style="background:{css_colour(number)}">{word} {number}</mark> frame {observation.frame}'
            figures.append(f"<figure>{self._image(observation)}<figcaption>{caption}</figcaption></figure>")
        return f"<div>{''.join(figures)}</div>"

    def _image(self, observation: Observation) -> str:
        jpeg = self._crops.get(_crop_key(observation))
        if not jpeg:
            return ""
        return f'<img alt="frame {observation.frame}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'


def render_differences(differences: Sequence[Difference], names: Sequence[str], cards: Cards) -> Iterator[str]:
    """Yields a table with a row for each difference, and a column for each result. The first rows have crops."""
    if not differences:
        yield f"<p>{NO_DIFFERENCES}</p>"
        return
    titles = "".join(f"<th>{escape(name)}" for name in names)
    yield f'<div class="differences"><table><thead><tr><th>Frames<th>Boxes{titles}<td><tbody>\n'
    for index, difference in enumerate(differences):
        mistake = difference.mistake
        cells = "".join(_difference_cell(difference, name, cards) for name in names)
        images = cards.images(mistake) if index < _DIFFERENCES_WITH_CROPS else ""
        frames = f"{mistake.start.frame} to {mistake.end.frame}"
        yield f"<tr><td>{frames}<td>{mistake.size}{cells}<td><div>{images}</div>\n"
    yield "</table></div>\n"


def css_colour(number: int) -> str:
    """Returns the colour of a track id or an object id."""
    return "#" + bytes(colour(number)).hex()


def _difference_cell(difference: Difference, name: str, cards: Cards) -> str:
    """Returns what one result does at a moment where the results differ."""
    mistake = difference.mistakes.get(name)
    if mistake is None:
        return "<td>&mdash;"
    if mistake.kind is Kind.FALSE_TRACK:
        first_name = next(iter(difference.mistakes))  # The mistake has that result's id.
        words = describe_mistake(mistake) if name == first_name else "in the same place"
        return f'<td class="wrong"><b>{mistake.kind}</b>: {words}'
    is_miss = mistake.kind is Kind.MISS
    anchor = cards.object_anchor(mistake.end.object_id) if is_miss else cards.card_anchor(name, mistake)
    return f'<td class="wrong"><b>{mistake.kind}</b>: <a href="#{anchor}">{describe_mistake(mistake)}</a>'


def _crop_key(observation: Observation) -> tuple[int, int, bytes]:
    return observation.frame, observation.track_id, observation.box.tobytes()


def _read_crops(source: Source, observations: Iterable[Observation]) -> dict[tuple[int, int, bytes], bytes]:
    """Returns a JPEG of each observation, by its `_crop_key`. Each frame is read once."""
    by_frame: dict[int, dict[tuple[int, int, bytes], Observation]] = collections.defaultdict(dict)
    for observation in observations:
        by_frame[observation.frame][_crop_key(observation)] = observation
    labelled_frames = {
        number
        for number, in_frame in by_frame.items()
        if any(seen.object_id != UNMATCHED for seen in in_frame.values())
    }

    def to_pillow(frame: Frame) -> Image.Image:
        return Image.fromarray(np.asarray(frame.image))

    crops = {}
    for frame, image in read_ahead((frame, to_pillow(frame)) for frame in source.frames_at(by_frame)):
        labelled_frames.discard(frame.number)
        for key, observation in by_frame[frame.number].items():
            outline = _MISSED_COLOUR if observation.track_id == UNMATCHED else colour(observation.track_id)
            crops[key] = crop_with_context(image, observation.box, outline)
    if labelled_frames:
        raise InputError(f"{source.path} has no frame {min(labelled_frames)}, which the labels have")
    return crops
