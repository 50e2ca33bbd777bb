"""The work that is timed, at the paper's size and on random inputs. It needs only JAX, Flax and Optax."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from memot_jax.models.deformable_detr import DetectorConfig
from memot_jax.models.memot import MeMOT, MeMOTConfig
from memot_jax.models.memot.network import Network
from memot_jax.models.protocol import Params
from memot_jax.ops import deformable_attention
from memot_jax.ops.deformable import Implementation
from memot_jax.ops.deformable.trial import encoder_inputs, encoder_shapes, output_and_gradients
from memot_jax.ops.products import Precision, at_precision
from memot_jax.training.config import TrainConfig
from memot_jax.training.schedule import Schedule
from memot_jax.training.step import Trainer

type Canvas = tuple[int, int]  # (height, width)

CANVAS = MeMOTConfig().image_size
CLIP_FRAMES = 2  # in the clip of a timed train step
_OBJECTS_PER_FRAME = 50


def attention(
    canvas: Canvas, backward: bool, implementation: Implementation = "xla", precision: Precision = "float32"
) -> Callable[[], list[jax.Array]]:
    """Returns a call that runs deformable attention. It gives the output and, if `backward`, the three gradients."""
    shapes = encoder_shapes(canvas)
    inputs = jax.device_put(encoder_inputs(shapes).at_precision(precision))
    attend = functools.partial(deformable_attention, implementation=implementation)
    if backward:
        return lambda: jax.block_until_ready(output_and_gradients(attend, shapes, inputs))
    forward = jax.jit(attend, static_argnums=1)
    return lambda: [forward(inputs.value, shapes, inputs.locations, inputs.weights).block_until_ready()]


def memot(canvas: Canvas = CANVAS, attention: Any = "auto", layers: int = 4) -> MeMOT:
    """Returns MeMOT with `layers` layers in each encoder and decoder. The defaults give the paper's model."""
    detector = DetectorConfig(attention=attention, encoder_layers=layers, decoder_layers=layers)
    return MeMOT(
        MeMOTConfig(image_size=canvas, detector=detector, memory_encoder_layers=layers, memory_decoder_layers=layers)
    )


def random_params(model: MeMOT) -> Params:
    """Returns parameters that are drawn with NumPy, because compiling `init` would take longer than the benchmark."""
    rng = np.random.default_rng(0)

    def draw(path: Any, leaf: Any) -> np.ndarray:
        mean = 0.5 if "scale" in path[-1].key else 0.0
        fan_in = np.prod(leaf.shape[:-1])
        std = fan_in**-0.5 if leaf.ndim > 1 else 0.1
        return np.asarray(mean + std * rng.standard_normal(leaf.shape, np.float32), np.float32)

    shapes = jax.eval_shape(model.init, jax.random.key(0))
    return dict(jax.tree.map_with_path(draw, shapes))


def random_image(canvas: Canvas) -> np.ndarray:
    """Returns a uint8 [H, W, 3] image of noise."""
    return np.random.default_rng(0).integers(256, size=(*canvas, 3), dtype=np.uint8)


def tracking_step(model: MeMOT, params: Params, precision: Precision = "float32") -> Callable[[], Any]:
    """Returns a call that tracks one frame, including the transfers to and from the device."""
    step = jax.jit(model.step)
    params = at_precision(jax.device_put(params), precision)
    state = model.initial_state()
    inputs = {"image": random_image(model.image_size)}

    def run() -> Any:
        nonlocal state
        state, outputs = step(params, state, inputs)
        return jax.device_get(outputs)

    return run


def batch(canvas: Canvas, frames: int) -> dict[str, np.ndarray]:
    """Returns a training batch with one clip for each device."""
    clip = _random_clip(canvas, frames)
    return {name: np.broadcast_to(array, (jax.device_count(), *array.shape)) for name, array in clip.items()}


def comparable_outputs(model: MeMOT, params: Params) -> dict[str, np.ndarray]:
    """Returns values that should agree between devices: a second frame's boxes and scores, a loss and its gradient."""

    @jax.jit
    def run(params: Params, clip: dict[str, jax.Array]) -> dict[str, Any]:
        inputs = {"image": clip["images"][0], "size": clip["size"]}
        state, _ = model.step(params, model.initial_state(), inputs)
        decoded: Any = Network(model.config).apply({"params": params}, inputs, state)
        (loss, _), gradient = jax.value_and_grad(model.loss, has_aux=True)(params, clip, jax.random.key(0))
        # The boxes and scores are sorted, because tracks may take the slots in any order.
        return {
            "boxes": decoded.predictions.boxes[-1].sort(axis=0),
            "scores": decoded.scores.sort(),
            "loss": loss,
            "gradient": gradient,
        }

    outputs = jax.device_get(run(params, _random_clip(model.image_size, CLIP_FRAMES)))
    return {name: np.concatenate(jax.tree.leaves(arrays), axis=None) for name, arrays in outputs.items()}


def make_trainer(model: MeMOT, precision: Precision = "float32") -> Trainer:
    """Returns the step that training itself uses, with its optimizer."""
    return Trainer(model, Schedule(TrainConfig(precision=precision), steps_per_epoch=1000))


def train_step(model: MeMOT, params: Params, precision: Precision = "float32") -> Callable[[], float]:
    """Returns a call that takes one train step on clips of `CLIP_FRAMES` frames, and gives the loss."""
    trainer = make_trainer(model, precision)
    clips = batch(model.image_size, CLIP_FRAMES)
    state = trainer.init_state(params)

    def run() -> float:
        nonlocal state
        state, scalars = trainer.step(state, clips, 0, 0)
        if not scalars["finite"]:
            raise ArithmeticError("the gradient is not finite")
        return float(scalars["loss"])

    return run


def _random_clip(canvas: Canvas, frames: int) -> dict[str, np.ndarray]:
    return {
        "images": np.broadcast_to(random_image(canvas), (frames, *canvas, 3)),
        "size": np.array(canvas, np.int32),
        "boxes": np.random.default_rng(0).uniform(0.1, 0.7, (frames, _OBJECTS_PER_FRAME, 4)).astype(np.float32),
        "ids": np.tile(np.arange(_OBJECTS_PER_FRAME, dtype=np.int32), (frames, 1)),
        "classes": np.zeros((frames, _OBJECTS_PER_FRAME), np.int32),
    }
