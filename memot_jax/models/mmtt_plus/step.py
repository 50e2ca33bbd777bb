"""One frame of MMTT+: score the links, match, and commit the result to the memory."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.detections import Detections, unclaimed, usual_class
from memot_jax.models.memory import Memory, choose
from memot_jax.models.mmtt_plus.graph import Graph, build_graph, crowding, last_boxes, squash, unit_length
from memot_jax.models.mmtt_plus.network import Network, Scored
from memot_jax.models.mmtt_plus.state import Notes, Sighting
from memot_jax.models.protocol import Outputs, Params
from memot_jax.ops.assignment import match_greedily
from memot_jax.ops.boxes import apply_offsets, to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Float, Int

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.mmtt_plus.scene import Scene

_TENTATIVE_END = 0.15  # `end_threshold` for a track that has no id yet


@struct.dataclass
class Trace:
    """What a step saw and decided, for training."""

    graph: Graph
    last: Float[Array, "N 4"]  # the boxes that the graph's offsets start from
    links: Float[Array, "N K"]  # logits
    choice: Int[Array, " N"]  # which of its K links each track took; -1 for none
    source: Int[Array, " N"]  # the detection that started a track in each slot; -1 for none


def advance(
    config: MMTTPlusConfig, params: Params, memory: Memory, inputs: Mapping[str, Array]
) -> tuple[Memory, Outputs, Trace]:
    """Track one frame."""
    scene, elapsed = memory.scene.tick(jnp.asarray(inputs["elapsed"], jnp.float32))
    found = Detections.of(inputs, memory.track_state.appearance.shape[1])
    found = dataclasses.replace(found, features=unit_length(found.features))
    scene, scores = scene.meet(found, elapsed)
    overdue = memory.track_state.lost + elapsed > config.max_lost_seconds
    memory = dataclasses.replace(memory, scene=scene).end(overdue)
    overlaps, last, slots = crowding(found, scores), last_boxes(memory), jnp.arange(memory.capacity)
    graph, likeness = build_graph(memory, found, scores, overlaps, elapsed, config.candidates)

    network = Network(config).bind({"params": params})
    scored = network.score(graph)
    links = jax.nn.sigmoid(scored.links[-1])
    links += config.steadiness * (jax.nn.sigmoid(scored.continuations) - links)
    choice = match_greedily(links * (graph.paired & (links >= config.link_threshold)), graph.nearest, len(scores))
    verdict = network.judge(graph, scored, choice)
    matched = choice >= 0
    rows = jnp.where(matched, graph.nearest[slots, choice], -1)
    sureness, promise = links[slots, choice] * matched, jax.nn.sigmoid(scored.births)
    scene = _learn(memory, graph, scored, choice, sureness, scores[rows], likeness, elapsed)

    def sighting(rows: Array | slice, sureness: Array, gap: Array) -> Sighting:
        trust = jnp.stack([scores[rows], sureness, overlaps[rows, 0], gap], axis=1)
        return Sighting(found.boxes[rows], trust, found.classes[rows])

    gap = memory.track_state.lost + elapsed
    seen, new = sighting(rows, sureness, gap), sighting(slice(None), promise, jnp.zeros_like(scores))
    waiting = dataclasses.replace(memory.track_state, lost=gap)
    notes = choose(matched, memory.track_state.add(seen, found.features[rows], scene.camera), waiting)
    survival = jax.nn.sigmoid(verdict.survival)
    least = jnp.where(memory.ids > 0, config.end_threshold * (gap > config.min_lost_seconds), _TENTATIVE_END)
    hopeless = survival < least
    first_frame = ~memory.scene.started
    memory = memory.push(seen, matched, skip_unseen=True).end(hopeless & ~matched)
    notes = dataclasses.replace(notes, kind=usual_class(memory.states.kind, memory.seen, notes.kind))
    memory = dataclasses.replace(memory, track_state=notes, scene=scene)

    wanted = unclaimed(found, rows) & (promise >= config.birth_threshold)
    # In the order of the rows while all fit, so that rounding cannot change who gets which id.
    rank = jnp.where(wanted.sum() <= (~memory.alive).sum(), -jnp.arange(len(wanted)), promise)
    memory, source = memory.start_tracks(wanted, rank, new, Notes.start(new, found.features, scene.camera), notes.lost)

    # A track gets its id at its second sighting at the earliest, so that a one-frame false alarm gets none.
    born = source >= 0
    quality = jnp.where(born, promise[source], jax.nn.sigmoid(verdict.quality))
    rows = jnp.where(born, source, rows)
    proven = jnp.where(born, first_frame, matched & (survival >= config.naming_threshold))
    proven = (memory.ids > 0) | (proven & (scores[rows] >= config.naming_score))
    visible = memory.alive & proven & (quality >= config.report_threshold)
    memory = memory.confirm(visible)
    outputs = Outputs(
        visible=visible,
        ids=memory.ids,
        boxes=to_corners(choose(born, found.boxes[source], apply_offsets(last, verdict.offsets))),
        scores=quality,
        classes=memory.track_state.kind,
        rows=rows,
    )
    return memory, outputs, Trace(graph, last, scored.links[-1], choice, source)


def _learn(
    memory: Memory,
    graph: Graph,
    scored: Scored,
    choice: Array,
    sureness: Array,
    scores: Array,
    likeness: Array,
    elapsed: Array,
) -> Scene:
    """The scene, after what this frame's links tell of the camera and the detector."""
    scene, slots = memory.scene, jnp.arange(memory.capacity)
    step, alike = graph.offsets[slots, choice], likeness[slots, choice]
    recent = graph.alive & (memory.track_state.lost == 0) & (memory.ids > 0)
    steady = sureness * recent

    # Small boxes are far away, and so show the camera's motion better than their own.
    size = last_boxes(memory)[:, 2:]
    weight = steady * (scores + 0.05) * (1.05 - memory.states.trust[:, 0, 2]) * jnp.exp(-graph.log_size[:, 1])
    common = (weight[:, None] * step[:, :2] * size).sum(axis=0) / (weight.sum() + 0.1)
    together, alone = (squash(50 * jnp.abs(x).sum(axis=1)) for x in (common / size, step[:, :2] - common / size))
    residuals = squash(100 * jnp.abs(step - scored.forecast))
    passed = graph.paired & (choice[:, None] != jnp.arange(likeness.shape[1])) & (choice >= 0)[:, None]
    return dataclasses.replace(
        scene,
        started=jnp.array(True),
        camera=scene.camera + common,
        links=scene.links.add([scores, scores**2, alike, alike**2, *residuals.T], sureness, elapsed),
        strangers=scene.strangers.add([likeness], passed, elapsed),
        tracks=scene.tracks.add([choice >= 0, together, alone * (choice >= 0)], recent, elapsed),
    )
