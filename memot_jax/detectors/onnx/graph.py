"""Loading an ONNX file into ONNX Runtime, and running it on one image."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from memot_jax.core.defaults import DeviceName
from memot_jax.core.errors import InputError, list_names
from memot_jax.core.limits import check_image_size
from memot_jax.detectors.onnx.preprocessing import (
    LETTERBOX_GREY,
    UNIT_RANGE,
    Canvas,
    EdgeLimits,
    Normalization,
    Preprocessing,
    Size,
)

type Outputs = dict[str, np.ndarray]  # float32 arrays by name, in the file's order, with the batch axis first

MASK_INPUT = "pixel_mask"
SIZES_INPUT = "orig_target_sizes"
# A graph multiplies its normalized boxes by `SIZES_INPUT`. With equal sides, their order there does not matter.
TARGET_SIDE = 1024
DEFAULT_SIZE = Size(640, 640)

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_LOG_ONLY_FATAL_ERRORS = 4  # the others are raised as well
_IMAGE_DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_DTYPES = _IMAGE_DTYPES | {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(bool)": np.bool_}


class Graph:
    """An ONNX file that takes a batch of images, and perhaps their masks or their sizes. Threads may share it.

    Attributes:
        path: the file.
        metadata: the strings that the exporter stored in it, by key.
        input_shapes: each input's shape, by name. A dynamic axis is None.
        output_names: the outputs' names.
        fixed_size: the size of the images that it takes, or None if that is dynamic.
    """

    def __init__(self, path: Path, device: DeviceName | None) -> None:
        self.path = path
        self._session = _open_session(path, device)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        inputs = self._session.get_inputs()
        self.input_shapes = {node.name: [_fixed_length(axis) for axis in node.shape] for node in inputs}
        self.output_names = [node.name for node in self._session.get_outputs() if node.type in _DTYPES]
        self._input_types = {node.name: node.type for node in inputs}

        self._image_input = self._find_image_input()
        batch_size, _, self._height, self._width = self.input_shapes[self._image_input]
        self._batch_size = batch_size or 1
        self.fixed_size = Size(self._width, self._height) if self._width and self._height else None

    def input_size(self, stated: Size | EdgeLimits | None) -> Size:
        """Returns a size of image that the graph takes. Its dynamic axes get the stated `Size`, or else 640."""
        preferred = stated if isinstance(stated, Size) else DEFAULT_SIZE
        size = Size(self._width or preferred.width, self._height or preferred.height)
        check_image_size(f"{self.path}: its input", *size)
        return size

    def run(self, canvas: Canvas) -> Outputs:
        """Returns the outputs for one image. A fixed batch is filled with copies of it."""
        inputs = {self._image_input: canvas.pixels}
        if MASK_INPUT in self.input_shapes:
            inputs[MASK_INPUT] = self._mask(canvas)
        if SIZES_INPUT in self.input_shapes:
            inputs[SIZES_INPUT] = np.full(2, TARGET_SIDE)
        batch: dict[str, np.ndarray] = {
            name: np.stack([array] * self._batch_size).astype(_DTYPES[self._input_types[name]], copy=False)
            for name, array in inputs.items()
        }
        try:
            arrays = self._session.run(self.output_names, batch)
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            _, height, width = canvas.pixels.shape
            raise self.refusal(f"it fails on an image of {width} x {height} ({_one_line(error)})") from error
        return {name: np.asarray(array, np.float32) for name, array in zip(self.output_names, arrays, strict=True)}

    def run_on_blank(self, size: Size, normalization: Normalization = UNIT_RANGE) -> Outputs:
        """Returns the outputs for a grey image. They show the true shapes, and the units that the values are in."""
        blank = np.full((1, 1, 3), LETTERBOX_GREY, np.uint8)
        return self.run(Preprocessing(size, normalization)(blank))

    def refusal(self, reason: str = "not a detector of a known layout") -> InputError:
        """Returns the error that refuses this file, with the shapes of its inputs and outputs."""
        inputs = _describe(self._session.get_inputs())
        outputs = _describe(self._session.get_outputs())
        return InputError(f"{self.path}: {reason}; it takes {inputs} and returns {outputs}")

    def _find_image_input(self) -> str:
        """Returns the name of the [B, 3, H, W] input, or refuses a graph with an input that cannot be filled."""
        types = self._input_types
        names = [name for name in types if name not in (MASK_INPUT, SIZES_INPUT)]
        if len(names) != 1 or types[names[0]] not in _IMAGE_DTYPES or not _DTYPES.keys() >= set(types.values()):
            raise self.refusal()
        shape = self.input_shapes[names[0]]
        if len(shape) != 4 or shape[1] not in (3, None):
            raise self.refusal()
        return names[0]

    def _mask(self, canvas: Canvas) -> np.ndarray:
        """Returns a mask that is true on the image and false on the padding."""
        match self.input_shapes[MASK_INPUT]:
            case [_, int(height), int(width)] if (height, width) != canvas.pixels.shape[1:]:
                return np.ones((height, width), bool)  # Optimum's exports fix it at 64 x 64, and resize it
        x1, y1, x2, y2 = canvas.window
        mask = np.zeros(canvas.pixels.shape[1:], bool)
        mask[y1:y2, x1:x2] = True
        return mask


def _open_session(path: Path, device: DeviceName | None) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if device not in (None, "cpu", "gpu"):
        raise InputError(f"an ONNX detector runs on cpu or gpu, not {device!r}")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it would report its use to Microsoft
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(f'{path}: an ONNX detector needs ONNX Runtime; pip install ".[onnx]"') from error

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    # Idle threads would otherwise spin, on the cores that decode the video and run the tracker.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    use_cuda = device != "cpu" and _CUDA in onnxruntime.get_available_providers()
    try:
        session = onnxruntime.InferenceSession(path, options, providers=[_CUDA, _CPU] if use_cuda else [_CPU])
    except Exception as error:
        raise InputError(f"{path}: ONNX Runtime cannot load it ({_one_line(error)})") from error
    if device == "gpu" and _CUDA not in session.get_providers():
        raise InputError("ONNX Runtime finds no GPU on this machine; for one, install onnxruntime-gpu in its place")
    return session


def _fixed_length(axis: int | str | None) -> int | None:
    return axis if isinstance(axis, int) and axis > 0 else None


def _describe(nodes: Sequence[Any]) -> str:
    """Returns a list of inputs or outputs, such as "images float[batch, 3, 640, 640]"."""
    descriptions = []
    for node in nodes:
        dtype = node.type.removeprefix("tensor(").removesuffix(")")
        axes = ", ".join("?" if axis is None else str(axis) for axis in node.shape)
        descriptions.append(f"{node.name} {dtype}[{axes}]")
    return list_names(descriptions) or "nothing"


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
