"""Building frozen dataclasses from the nested dictionaries of a config file or a saved config.json."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, Literal

from memot_jax.core.errors import InputError


def parse_settings[T](annotation: type[T], value: Any, name: str) -> T:
    """Converts plain data to the annotated type, and checks every nested value.

    Args:
        annotation: a dataclass, a tuple of one type, a `Literal`, or one of bool, int, float and str.
        value: the data. Numbers must not be negative.
        name: the value's dotted name, such as "config.model", for error messages.
    """
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    parsed: Any = value
    if dataclasses.is_dataclass(annotation) and isinstance(value, Mapping):
        parsed = _parse_dataclass(annotation, value, name)
    elif origin is tuple and isinstance(value, list | tuple):
        has_fixed_length = arguments[-1] is not ...
        if has_fixed_length and len(value) != len(arguments):
            raise InputError(f"{name} takes {len(arguments)} values, not {value!r}")
        parsed = tuple(parse_settings(arguments[0], item, name) for item in value)
    elif origin is Literal:
        if value not in arguments:
            raise InputError(f"{name} is one of {', '.join(arguments)}; not {value!r}")
    elif annotation is float and type(value) is int:
        parsed = float(value)
    elif type(value) is not annotation:
        raise InputError(f"{name} must be of type {annotation.__name__}, not {value!r}")
    if annotation in (int, float) and not parsed >= 0:
        raise InputError(f"{name} must be 0 or more, not {value!r}")
    return typing.cast(T, parsed)


def _parse_dataclass(dataclass: type, values: Mapping[str, Any], name: str) -> Any:
    annotations = typing.get_type_hints(dataclass)
    if unknown := sorted(values.keys() - annotations.keys()):
        raise InputError(f"{name}.{unknown[0]} is not a setting")
    fields = {field: parse_settings(annotations[field], value, f"{name}.{field}") for field, value in values.items()}
    try:
        return dataclass(**fields)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
