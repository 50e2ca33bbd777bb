"""The initial weights of a training run. They are random only if the config asks for that."""

import jax
import numpy as np
from flax import traverse_util

from memot_jax.core.errors import InputError, UnavailableError
from memot_jax.models.memot import MeMOT
from memot_jax.models.protocol import InputType, Model, Params
from memot_jax.weights.deformable_detr import convert_deformable_detr
from memot_jax.weights.hub import open_checkpoint
from memot_jax.weights.loading import is_model, load
from memot_jax.weights.resnet import convert_resnet

RANDOM = "random"
# The layers that read a query's role features, of which the elapsed time is the last.
_ROLE_KERNELS = {"memory_decoder/role/kernel", "memory_decoder/relations/roles/kernel"}


def import_weights(model: Model, source: str) -> tuple[Params, str]:
    """Reads the pretrained part of a model's parameters.

    Args:
        model: the model to be trained.
        source: the config's `init.weights`.

    Returns:
        The parameters that `source` holds, which may be none, some or all of the model's, and a sentence for the
        log that says which.
    """
    if source == RANDOM:
        return {}, "Starting from random weights, as config.init.weights asks."
    if is_model(source) or model.input_type is not InputType.IMAGE:
        params, message = _import_trained_model(model, source)
    else:
        params, message = _import_detector(model, source)
    _check_shapes(model, params, source)
    return params, message


def initial_params(model: Model, imported: Params, key: jax.Array) -> Params:
    """Returns all of a model's parameters: the imported ones, and random ones for the rest."""

    @jax.jit
    def merge(imported: Params, key: jax.Array) -> Params:
        flat_params = traverse_util.flatten_dict(model.init(key)) | traverse_util.flatten_dict(imported)
        return dict(traverse_util.unflatten_dict(flat_params))

    return dict(merge(imported, key))


def _import_detector(model: Model, source: str) -> tuple[Params, str]:
    """Converts a Deformable DETR or a ResNet-50 in the hub's format to parameters of MeMOT's detector."""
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
            detector = {"backbone": convert_resnet(checkpoint, "resnet.")}
            part = "only the backbone"
        case model_type:
            raise InputError(f"{source} holds a model of type {model_type}, not a deformable_detr or a resnet")
    return {"detector": detector}, f"Starting with {part} from {source}; the rest is random."


def _import_trained_model(model: Model, source: str) -> tuple[Params, str]:
    """Loads all the parameters of a shipped model, an export or a workdir."""
    trained = load(source)
    params = jax.device_get(trained.params)
    source_classes = trained.model.classes
    if source_classes != model.classes:
        params = _match_classes(model, params, source_classes)
    if _uses_elapsed_time(model) and not _uses_elapsed_time(trained.model):
        params = _ignoring_elapsed_time(params)
    new_classes = [name for name in model.classes if name not in source_classes]
    remark = f", with new scores for {', '.join(new_classes)}" if new_classes else ""
    return params, f"Starting from {source}{remark}."


def _uses_elapsed_time(model: Model) -> bool:
    return isinstance(model, MeMOT) and model.config.uses_elapsed_time


def _ignoring_elapsed_time(params: Params) -> Params:
    """Gives a MeMOT's parameters weights of zero for the elapsed time, so that it starts out as the same model."""
    flat_params = traverse_util.flatten_dict(params, sep="/")
    for path in flat_params.keys() & _ROLE_KERNELS:
        flat_params[path] = np.pad(flat_params[path], [(0, 1), (0, 0)])
    return dict(traverse_util.unflatten_dict(flat_params, sep="/"))


def _match_classes(model: Model, params: Params, source_classes: tuple[str, ...]) -> Params:
    """Rebuilds the class heads for the model's classes. Classes are matched by name, and new ones start at random."""
    flat_params = traverse_util.flatten_dict(params)
    head_paths = [path for path in flat_params if model.is_per_class(path)]

    @jax.jit  # XLA then drops the initialization of all the other parameters.
    def random_heads(key: jax.Array) -> list[jax.Array]:
        random_params = traverse_util.flatten_dict(model.init(key))
        return [random_params[path] for path in head_paths]

    for path, random_head in zip(head_paths, random_heads(jax.random.key(0)), strict=True):
        source_head = flat_params[path]
        if source_head.shape[:-1] != random_head.shape[:-1]:
            continue  # The models differ in size, which `_check_shapes` reports.
        head = np.array(random_head)
        for class_id, name in enumerate(model.classes):
            if name in source_classes:
                head[..., class_id] = source_head[..., source_classes.index(name)]
        flat_params[path] = head
    return dict(traverse_util.unflatten_dict(flat_params))


def _check_shapes(model: Model, imported: Params, source: str) -> None:
    """Raises `InputError` unless the model has each imported parameter, with the same shape."""
    expected = traverse_util.flatten_dict(jax.eval_shape(model.init, jax.random.key(0)), sep="/")
    for path, array in traverse_util.flatten_dict(imported, sep="/").items():
        if path not in expected:
            raise InputError(f"{source} is another kind of model: it has {path}, which this one does not")
        if array.shape != expected[path].shape:
            raise InputError(f"{source}: {path} has shape {array.shape}, where the model needs {expected[path].shape}")
