"""The work that is timed, at the paper's size, on random inputs. It imports only JAX, Flax and Optax."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from memot_jax.models.deformable_detr import DetectorConfig
from memot_jax.models.memot import MeMOT, MeMOTConfig
from memot_jax.models.memot.network import Network
from memot_jax.models.protocol import Params
from memot_jax.ops import deformable_attention
from memot_jax.ops.deformable import Implementation
from memot_jax.ops.products import Precision, at_precision
from memot_jax.training.config import TrainConfig
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Stepper

CANVAS = MeMOTConfig().image_size
OBJECTS = 50  # in each frame of a clip


def pyramid(canvas: tuple[int, int]) -> tuple[tuple[int, int], ...]:
    """The shapes of the encoder's maps."""
    return tuple((-(-canvas[0] // stride), -(-canvas[1] // stride)) for stride in (8, 16, 32, 64))


def attention_inputs(canvas: tuple[int, int]) -> list[np.ndarray]:
    """An encoder layer's value, locations and weights, and a gradient. Samples lie a few cells from their query."""
    rng, shapes = np.random.default_rng(0), pyramid(canvas)
    centres = np.concatenate([(np.indices(s).reshape(2, -1).T[:, ::-1] + 0.5) / s[::-1] for s in shapes])
    offsets = rng.normal(0, 3, (1, len(centres), 8, 4, 4, 2)) / np.array(shapes)[:, None, ::-1]
    value, grad = rng.normal(size=(1, len(centres), 8, 32)), rng.normal(size=(1, len(centres), 256))
    arrays = value, centres[:, None, None, None] + offsets, rng.random(offsets.shape[:-1]) / 8, grad
    return [x.astype(np.float32) for x in arrays]


def attention(
    canvas: tuple[int, int], backward: bool, implementation: Implementation = "xla", precision: Precision = "float32"
) -> Callable[[], list[jax.Array]]:
    """A call that gives the output and, if asked, the three gradients."""

    @jax.jit
    def run(value: jax.Array, locations: jax.Array, weights: jax.Array, grad: jax.Array) -> list[jax.Array]:
        def attend(value: jax.Array, *samples: jax.Array) -> jax.Array:
            return deformable_attention(value, pyramid(canvas), *samples, implementation=implementation)

        out, pull_back = jax.vjp(attend, value, locations, weights)
        return [out, *pull_back(grad)] if backward else [out]

    value, locations, weights, grad = jax.device_put(attention_inputs(canvas))
    inputs = value.astype(precision), locations, weights, grad.astype(precision)
    return lambda: jax.block_until_ready(run(*inputs))


def memot(canvas: tuple[int, int] = CANVAS, attention: Any = "xla", layers: int = 4) -> MeMOT:
    """The paper's model, which has four layers in each part."""
    detector = DetectorConfig(attention=attention, encoder_layers=layers, decoder_layers=layers)
    return MeMOT(
        MeMOTConfig(image_size=canvas, detector=detector, memory_encoder_layers=layers, memory_decoder_layers=layers)
    )


def random_params(model: MeMOT) -> Params:
    """Drawn on the host, as compiling `init` would take longer than what is timed."""
    rng = np.random.default_rng(0)

    def draw(path: Any, leaf: Any) -> np.ndarray:
        spread = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.1
        return np.float32(("scale" in path[-1].key) / 2 + spread * rng.standard_normal(leaf.shape, np.float32))  # type: ignore[return-value]

    return dict(jax.tree.map_with_path(draw, jax.eval_shape(model.init, jax.random.key(0))))


def picture(canvas: tuple[int, int]) -> np.ndarray:
    """Noise."""
    return np.random.default_rng(0).integers(256, size=(*canvas, 3), dtype=np.uint8)


def tracking(model: MeMOT, params: Params, precision: Precision = "float32") -> Callable[[], Any]:
    """A call that tracks a frame, from pixels on the host to outputs on the host."""
    step, state, inputs = jax.jit(model.step), model.initial_state(), {"image": picture(model.image_size)}
    params = at_precision(jax.device_put(params), precision)

    def frame() -> Any:
        nonlocal state
        state, outputs = step(params, state, inputs)
        return jax.device_get(outputs)

    return frame


def batch(canvas: tuple[int, int], frames: int) -> dict[str, np.ndarray]:
    """A clip for each device."""
    clip = {
        "images": np.broadcast_to(picture(canvas), (frames, *canvas, 3)),
        "size": np.array(canvas, np.int32),
        "boxes": np.random.default_rng(0).uniform(0.1, 0.7, (frames, OBJECTS, 4)).astype(np.float32),
        "ids": np.tile(np.arange(OBJECTS, dtype=np.int32), (frames, 1)),
        "classes": np.zeros((frames, OBJECTS), np.int32),
    }
    return {name: np.broadcast_to(x, (jax.device_count(), *x.shape)) for name, x in clip.items()}


def outcomes(model: MeMOT, params: Params) -> dict[str, np.ndarray]:
    """Numbers to compare between devices: every entry's box and score in a second frame; a loss and its gradient."""
    clip = {name: x[0] for name, x in batch(model.image_size, 2).items()}

    @jax.jit
    def run(params: Params, clip: dict[str, jax.Array]) -> dict[str, Any]:
        frame = {"image": clip["images"][0], "size": clip["size"]}
        state, _ = model.step(params, model.initial_state(), frame)
        decoded: Any = Network(model.config).apply({"params": params}, frame, state)
        (loss, _), gradient = jax.value_and_grad(model.loss, has_aux=True)(params, clip, jax.random.key(0))
        boxes, scores = decoded.predictions.boxes[-1].sort(axis=0), decoded.scores.sort()  # slots may fill in any order
        return {"boxes": boxes, "scores": scores, "loss": loss, "gradient": ravel_pytree(gradient)[0]}

    return dict(jax.device_get(run(params, clip)))


def stepper(model: MeMOT, precision: Precision = "float32") -> Stepper:
    """The trainer's own step, optimiser included."""
    return Stepper(model, Schedule(TrainConfig(precision=precision), steps_per_epoch=1000))


def training(model: MeMOT, params: Params, frames: int, precision: Precision = "float32") -> Callable[[], float]:
    """A call that takes one train step."""
    trainer, clips = stepper(model, precision), batch(model.image_size, frames)
    state = trainer.start(params)

    def step() -> float:
        nonlocal state
        state, scalars = trainer.step(state, clips, 0)
        if not scalars["finite"]:
            raise ArithmeticError("the gradient is not finite")
        return float(scalars["loss"])

    return step
