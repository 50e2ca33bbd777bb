"""Checkpoints as the Hugging Face hub stores them, read without PyTorch."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors
import safetensors.numpy

from memot_jax.core.errors import InputError

_FILES = ("config.json", "model.safetensors")


class UnavailableError(InputError):
    """The checkpoint is not in the folder, or the hub does not serve it."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A config and its tensors, in PyTorch's layouts."""

    name: str
    config: dict[str, Any]
    tensors: dict[str, np.ndarray]

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self.tensors:
            raise InputError(f"{self.name}: the checkpoint has no tensor {key}")
        return self.tensors[key].astype(np.float32)

    def linear(self, key: str) -> dict[str, np.ndarray]:
        """A linear layer or a convolution, as Flax lays it out."""
        return {"kernel": self.kernel(key), "bias": self[f"{key}.bias"]}

    def kernel(self, key: str) -> np.ndarray:
        """[out, in, *window] as [*window, in, out]."""
        return np.moveaxis(self[f"{key}.weight"], (0, 1), (-1, -2))

    def norm(self, key: str) -> dict[str, np.ndarray]:
        """A layer norm or a group norm."""
        return {"scale": self[f"{key}.weight"], "bias": self[f"{key}.bias"]}

    def attention(self, key: str) -> dict[str, Any]:
        """Multi-head attention."""
        parts = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "out": "out_proj"}
        return {ours: self.linear(f"{key}.{theirs}") for ours, theirs in parts.items()}

    def feed_forward(self, layer: str) -> dict[str, Any]:
        """The feed-forward block of a transformer layer."""
        up, down = self.linear(f"{layer}.fc1"), self.linear(f"{layer}.fc2")
        return {"up": up, "down": down, "norm": self.norm(f"{layer}.final_layer_norm")}


def open_checkpoint(name: str) -> Checkpoint:
    """Read a folder, or else download the hub's repository of that name into the hub's own cache."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        config, weights = (folder / file for file in _FILES)
        if not (config.is_file() and weights.is_file()):
            raise UnavailableError(f"{name}: the folder must hold {' and '.join(_FILES)}")
    else:
        try:
            config, weights = (Path(huggingface_hub.hf_hub_download(name, file)) for file in _FILES)
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"{name}: not a folder, and the Hugging Face hub did not serve it ({type(error).__name__})"
            ) from error
    try:
        return Checkpoint(name, json.loads(config.read_bytes()), safetensors.numpy.load_file(weights))
    except (ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{name}: the checkpoint is damaged ({error})") from error
