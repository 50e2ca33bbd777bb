"""What an export says about itself: in its own metadata, and in the JSON files of Hugging Face's format beside it."""

import ast
import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memot_jax.core.errors import InputError
from memot_jax.detectors.onnx.classes import Names
from memot_jax.detectors.onnx.graph import Graph
from memot_jax.detectors.onnx.preprocessing import IMAGENET, EdgeLimits, Normalization, Size

DETR_EDGE_LIMITS = EdgeLimits(shorter=800, longer=1333)
_RF_DETR_KEY = "rfdetr_inference"


@dataclasses.dataclass(frozen=True)
class Settings:
    """An export's settings. Those that it does not state are empty or None.

    Attributes:
        names: the class names.
        model_type: the architecture, as `transformers` names it.
        task: what the model does, such as "detect" or "pose".
        size: what images are resized to.
        has_other_resizing: whether images are resized or padded in a way that `size` cannot express.
        stride: the largest stride of a YOLO's feature maps.
        normalization: what is done to the pixels' values.
    """

    names: Names = dataclasses.field(default_factory=dict)
    model_type: str | None = None
    task: str | None = None
    size: Size | EdgeLimits | None = None
    has_other_resizing: bool = False
    stride: int | None = None
    normalization: Normalization | None = None


def read_settings(graph: Graph, model_types: str = ".*") -> Settings:
    """Returns the settings in a graph's metadata, and in the config.json and preprocessor_config.json beside it.

    Args:
        graph: the export.
        model_types: a regular expression. If config.json has a `model_type` that does not match, the two files are
            another model's, and are ignored.
    """
    with _reading(f"{graph.path}: its metadata"):
        stored = _parse_metadata(graph.metadata)
    if stored.task:  # an exporter that states the task states all the rest
        return stored
    configs = _read_configs(graph.path.absolute().parent, model_types)
    return dataclasses.replace(configs, names=stored.names or configs.names, stride=stored.stride)


def _parse_metadata(metadata: dict[str, str]) -> Settings:
    """Reads what RF-DETR's exporter stores as JSON, or Ultralytics' as Python literals."""
    if _RF_DETR_KEY in metadata:
        stored = json.loads(metadata[_RF_DETR_KEY])
        return Settings(
            names=_names(stored["class_id_to_name"]),
            task=stored["task"],
            normalization=_normalization(stored["means"], stored["stds"], stored["pixel_scale"]),
        )
    if "names" not in metadata:
        return Settings()
    height, width = ast.literal_eval(metadata.get("imgsz", "[0, 0]"))
    return Settings(
        names=_names(ast.literal_eval(metadata["names"])),
        task=metadata.get("task"),
        size=_size({"height": height, "width": width}),
        stride=int(metadata["stride"]) if "stride" in metadata else None,
    )


def _read_configs(folder: Path, model_types: str) -> Settings:
    if folder.name == "onnx" and not (folder / "config.json").exists():  # as in a repository on the hub
        folder = folder.parent
    with _reading(folder / "config.json"):
        config = _read_json(folder / "config.json")
        model_type = config.get("model_type")
        if model_type and not re.fullmatch(model_types, model_type):
            return Settings()
        names = _names(config.get("id2label") or {})
    with _reading(folder / "preprocessor_config.json"):
        processor = _read_json(folder / "preprocessor_config.json")
        sides = processor.get("size") or {}
        if isinstance(sides, int):  # the form of older versions
            sides = {"shortest_edge": sides, "longest_edge": processor.get("max_size")}
        size = _size(sides)
        is_padded = processor.get("do_pad") and processor.get("pad_size")
        return Settings(
            names=names,
            model_type=model_type,
            size=size,
            has_other_resizing=bool(is_padded or (sides and not size)),
            normalization=_processor_normalization(processor),
        )


@contextlib.contextmanager
def _reading(source: str | Path) -> Iterator[None]:
    """Turns the errors that malformed settings cause into an `InputError` that names their source."""
    try:
        yield
    except (OSError, SyntaxError, ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"{source} cannot be used ({type(error).__name__}: {error})") from error


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _names(names: list[str] | dict[Any, str]) -> Names:
    pairs = enumerate(names) if isinstance(names, list) else names.items()
    return {int(class_id): str(name) for class_id, name in pairs}


def _size(sides: dict[str, int | None]) -> Size | EdgeLimits | None:
    match {key: side for key, side in sides.items() if side and side > 0}:
        case {"height": int(height), "width": int(width)}:
            return Size(width, height)
        case {"shortest_edge": int(shorter)} as limits:
            return EdgeLimits(shorter, limits.get("longest_edge", DETR_EDGE_LIMITS.longer))
    return None


def _processor_normalization(processor: dict[str, Any]) -> Normalization | None:
    if processor.get("do_normalize") is None:
        return None
    scale = processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1
    if not processor["do_normalize"]:
        return _normalization([0, 0, 0], [1, 1, 1], scale)
    if "image_mean" not in processor:
        return IMAGENET
    return _normalization(processor["image_mean"], processor["image_std"], scale)


def _normalization(mean: list[float], std: list[float], scale: float) -> Normalization:
    """Converts a mean and a standard deviation of pixels that were first multiplied by `scale`."""
    if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
        raise ValueError(f"a mean and a positive std have three values each, not {mean} and {std}")
    return Normalization(mean=tuple(value / scale for value in mean), std=tuple(value / scale for value in std))
