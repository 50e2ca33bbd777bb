"""Reading checkpoints in the Hugging Face hub's format, without PyTorch."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors
import safetensors.numpy

from memot_jax.core.errors import InputError, UnavailableError

_FILES = ("config.json", "model.safetensors")

# The commits that are downloaded for these names. The detector's score calibration and the shipped memot-detr were
# fitted to one set of DETR weights, so a change on the hub must not reach them. Other names follow the main branch.
REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "SenseTime/deformable-detr": "83ecd26945199939cb82806f988debdb71e6f43e",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
}


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A checkpoint from `transformers`. Its methods return a layer's tensors as Flax parameters, in float32.

    Attributes:
        name: the hub name or the folder that it was read from.
        config: the contents of its config.json.
        tensors: the tensors by their PyTorch names, in PyTorch's layouts.
    """

    name: str
    config: dict[str, Any]
    tensors: dict[str, np.ndarray]

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self.tensors:
            raise InputError(f"{self.name}: the checkpoint has no tensor {key}")
        return self.tensors[key].astype(np.float32)

    def linear(self, key: str) -> dict[str, np.ndarray]:
        """Returns the kernel and the bias of a linear layer or a convolution."""
        return {"kernel": self.kernel(key), "bias": self[f"{key}.bias"]}

    def kernel(self, key: str) -> np.ndarray:
        """Returns a layer's weight, transposed from PyTorch's [out, in, *window] to Flax's [*window, in, out]."""
        return np.moveaxis(self[f"{key}.weight"], (0, 1), (-1, -2))

    def norm(self, key: str) -> dict[str, np.ndarray]:
        """Returns the scale and the bias of a layer norm or a group norm."""
        return {"scale": self[f"{key}.weight"], "bias": self[f"{key}.bias"]}

    def attention(self, key: str) -> dict[str, Any]:
        """Returns the four projections of a multi-head attention layer."""
        return {
            "query": self.linear(f"{key}.q_proj"),
            "key": self.linear(f"{key}.k_proj"),
            "value": self.linear(f"{key}.v_proj"),
            "out": self.linear(f"{key}.out_proj"),
        }

    def feed_forward(self, layer: str) -> dict[str, Any]:
        """Returns the feed-forward block of a transformer layer, with its layer norm."""
        return {
            "up": self.linear(f"{layer}.fc1"),
            "down": self.linear(f"{layer}.fc2"),
            "norm": self.norm(f"{layer}.final_layer_norm"),
        }


def open_checkpoint(name: str) -> Checkpoint:
    """Reads a checkpoint from a folder, or downloads it into the Hugging Face cache.

    Args:
        name: a folder that holds config.json and model.safetensors, or else a repository on the hub.

    Raises:
        UnavailableError: the folder lacks one of the files, or the download failed.
        InputError: the files are damaged.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        config_path, tensors_path = (folder / file_name for file_name in _FILES)
        if not (config_path.is_file() and tensors_path.is_file()):
            raise UnavailableError(f"{name}: the folder must hold {' and '.join(_FILES)}")
    else:
        config_path, tensors_path = (_download(name, file_name) for file_name in _FILES)
    try:
        return Checkpoint(name, json.loads(config_path.read_bytes()), safetensors.numpy.load_file(tensors_path))
    except (ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{name}: the checkpoint is damaged ({error})") from error


def _download(repository: str, file_name: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file_name, revision=REVISIONS.get(repository)))
    except Exception as error:  # The errors of the hub's HTTP and Xet clients have no narrower base class in common.
        raise UnavailableError(
            f"{repository}: not a folder, and the Hugging Face hub did not serve it ({type(error).__name__})"
        ) from error
