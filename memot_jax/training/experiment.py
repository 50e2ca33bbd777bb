"""Config files and their overrides. A `ConfigDict` stops here: the rest of the code sees frozen dataclasses."""

import ast
import dataclasses
import difflib
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from data_pipelines.boxes.config import BoxDataConfig
from data_pipelines.images.config import DataConfig
from memot_jax.core.errors import InputError
from memot_jax.core.settings import parse_settings
from memot_jax.models.protocol import InputType, Model
from memot_jax.models.registry import MODELS
from memot_jax.training.config import InitConfig, TrainConfig
from memot_jax.weights.trained import build_model

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the configs inside the package; a checkout, beside it.
_CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A checked config."""

    architecture: str
    model: Model
    init: InitConfig
    data: DataConfig | BoxDataConfig
    train: TrainConfig

    @classmethod
    def of(cls, config: ConfigDict | Mapping[str, Any]) -> "Experiment":
        """Check and freeze a config."""
        values = config.to_dict() if isinstance(config, ConfigDict) else config
        if unknown := sorted(values.keys() - {field.name for field in dataclasses.fields(cls)}):
            raise InputError(f"config.{unknown[0]} is not a setting")
        model = build_model(values)
        return cls(
            architecture=values["architecture"],
            model=model,
            init=parse_settings(InitConfig, values["init"], "config.init"),
            data=parse_settings(_data_settings(model), values["data"], "config.data"),
            train=parse_settings(TrainConfig, values["train"], "config.train"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Every setting, as plain data."""
        return _plain(self.architecture, model=self.model.config, init=self.init, data=self.data, train=self.train)


def default_config(architecture: str = "memot") -> ConfigDict:
    """Every setting at its default, for a config file to start from. A misspelt name is an error."""
    constructor, settings = MODELS[architecture]
    data = _data_settings(constructor(settings()))
    sections = {"model": settings(), "init": InitConfig(), "data": data(), "train": TrainConfig()}
    return ConfigDict(_plain(architecture, **sections)).lock()


def read_config(name: str) -> ConfigDict:
    """Run a config file's `get_config`. A bare name, such as "mot17", is one of the packaged configs."""
    packaged = {path.stem: path for path in sorted(_CONFIGS.glob("*.py"))}
    path = packaged.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name}: no such config file; the packaged ones are {', '.join(packaged)}")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise InputError(f"{path}: a config file defines get_config()")
    return get_config()


def override(config: ConfigDict, path: str, text: str) -> None:
    """Apply `--config.path=text`. A tuple is typed with commas, with or without brackets."""
    settings = dict(flatten(config.to_dict()))
    if path not in settings:
        near = difflib.get_close_matches(path, settings, n=1)
        raise InputError(f"--config.{path} is not a setting" + (f"; did you mean --config.{near[0]}?" if near else ""))
    with config.ignore_type():  # `Experiment.of` checks it
        config.update_from_flattened_dict({path: _parse(text, settings[path])})


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted name."""
    for name, value in values.items():
        yield from flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else [(prefix + name, value)]


def _data_settings(model: Model) -> type[Any]:
    return BoxDataConfig if model.input_type is InputType.BOXES else DataConfig


def _plain(architecture: str, **sections: Any) -> dict[str, Any]:
    return {"architecture": architecture} | {name: dataclasses.asdict(value) for name, value in sections.items()}


def _parse(text: str, like: Any) -> Any:
    if isinstance(like, str):
        return text
    if isinstance(like, tuple):
        items = (item.strip(" '\"") for item in text.strip("()[]").split(","))
        return tuple(_parse(item, like[0] if like else "") for item in items if item)
    try:
        return ast.literal_eval(text.capitalize())
    except ValueError, SyntaxError:
        return text
