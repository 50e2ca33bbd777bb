"""The weights that a run starts from. They are random only when the config says so."""

import jax
import numpy as np
from flax import traverse_util

from memot_jax.core.errors import InputError
from memot_jax.models.protocol import InputType, Model, Params
from memot_jax.weights.deformable_detr import convert_deformable_detr
from memot_jax.weights.hub import UnavailableError, open_checkpoint
from memot_jax.weights.loading import is_model, load
from memot_jax.weights.resnet import convert_resnet

RANDOM = "random"


def import_weights(model: Model, source: str) -> tuple[Params, str]:
    """The part of a model's parameters that `source` holds, and a sentence that says which part that is."""
    if source == RANDOM:
        return {}, "Starting from random weights, as config.init.weights asks."
    if is_model(source) or model.input_type is not InputType.IMAGE:
        return _from_model(model, source)
    if model.config.detector.backbone != "resnet50":
        raise InputError(f"{source} needs the resnet50 backbone; for another, pass --config.init.weights={RANDOM}")
    try:
        checkpoint = open_checkpoint(source)
    except UnavailableError as error:
        raise InputError(
            f"{error}. Start from a local copy with --config.init.weights=DIR, "
            "or from an ImageNet backbone with --config.init.weights=microsoft/resnet-50"
        ) from error

    match checkpoint.config.get("model_type"):
        case "deformable_detr":
            detector = convert_deformable_detr(checkpoint, model.config.detector, model.classes)
            part = "the detector" if "class_head" in detector else "the detector but for its class head"
        case "resnet":
            detector, part = {"backbone": convert_resnet(checkpoint, "resnet.")}, "only the backbone"
        case other:
            raise InputError(f"{source} holds a model of type {other}, not a deformable_detr or a resnet")

    return _checked(model, {"detector": detector}, source), f"Starting with {part} from {source}; the rest is random."


def _from_model(model: Model, source: str) -> tuple[Params, str]:
    """All of a trained model. Its classes are known by name, and those that it lacks start at random."""
    trained = load(source)
    flat, theirs = traverse_util.flatten_dict(jax.device_get(trained.params)), trained.model.classes
    heads = [path for path in flat if model.is_per_class(path)] if theirs != model.classes else []
    if heads:
        fresh = jax.jit(lambda key: [traverse_util.flatten_dict(model.init(key))[path] for path in heads])
        for path, head in zip(heads, fresh(jax.random.key(0)), strict=True):
            columns = (
                flat[path][..., theirs.index(name)] if name in theirs else head[..., place]
                for place, name in enumerate(model.classes)
            )
            flat[path] = np.stack(list(columns), axis=-1) if flat[path].shape[:-1] == head.shape[:-1] else flat[path]
    new = [name for name in model.classes if name not in theirs]
    sentence = f"Starting from {source}" + (f", with new scores for {', '.join(new)}." if new else ".")
    return _checked(model, traverse_util.unflatten_dict(flat), source), sentence


def _checked(model: Model, imported: Params, source: str) -> Params:
    expected = traverse_util.flatten_dict(jax.eval_shape(model.init, jax.random.key(0)), sep="/")
    for path, array in traverse_util.flatten_dict(imported, sep="/").items():
        if path not in expected:
            raise InputError(f"{source} is another kind of model: it has {path}, which this one does not")
        if array.shape != expected[path].shape:
            raise InputError(f"{source}: {path} has shape {array.shape}, where the model needs {expected[path].shape}")
    return imported


def initial_params(model: Model, imported: Params, key: jax.Array) -> Params:
    """Random parameters, with the imported ones in their places."""

    @jax.jit
    def merge(imported: Params, key: jax.Array) -> Params:
        flat = traverse_util.flatten_dict(model.init(key)) | traverse_util.flatten_dict(imported)
        return dict(traverse_util.unflatten_dict(flat))

    return dict(merge(imported, key))
