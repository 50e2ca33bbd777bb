"""Frozen dataclasses from plain data: the nested dictionaries of a config file or of a saved config.json."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, Literal

from data_pipelines.errors import InputError


def build[T](kind: type[T], value: Any, path: str) -> T:
    """`value` as a `kind`, checked all the way down. `path` names it in errors."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    built: Any = value
    if dataclasses.is_dataclass(kind) and isinstance(value, Mapping):
        fields = typing.get_type_hints(kind)
        if unknown := sorted(value.keys() - fields.keys()):
            raise InputError(f"{path}.{unknown[0]} is not a setting")
        given = {name: build(fields[name], item, f"{path}.{name}") for name, item in value.items()}
        try:
            built = kind(**given)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
    elif origin is tuple and isinstance(value, list | tuple):
        if arguments[-1] is not ... and len(value) != len(arguments):
            raise InputError(f"{path} takes {len(arguments)} values, not {value!r}")
        built = tuple(build(arguments[0], item, path) for item in value)
    elif origin is Literal:
        if value not in arguments:
            raise InputError(f"{path} is one of {', '.join(arguments)}; not {value!r}")
    elif kind is float and type(value) is int:
        built = float(value)
    elif type(value) is not kind:
        raise InputError(f"{path} must be of type {kind.__name__}, not {value!r}")
    if kind in (int, float) and not built >= 0:
        raise InputError(f"{path} must be 0 or more, not {value!r}")
    return typing.cast(T, built)
