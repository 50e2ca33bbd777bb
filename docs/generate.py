"""Writes the manual's Commands and Settings pages from the code: python docs/generate.py."""

import argparse
import ast
import dataclasses
import inspect
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from data_pipelines.boxes.config import BoxDataConfig, Group
from data_pipelines.images.config import DataConfig
from memot_jax.cli import COMMANDS
from memot_jax.models.memot import MeMOTConfig
from memot_jax.models.mmtt import MMTTConfig
from memot_jax.models.mmtt_plus import MMTTPlusConfig
from memot_jax.training.config import InitConfig, TrainConfig

_NOTICE = "<!-- docs/generate.py writes this page from the code. -->"
_SETTINGS_INTRODUCTION = """\
`--config.NAME=VALUE` changes a setting for a training run, and a tuple is typed with commas. The defaults below apply
where a config file sets nothing. A trained model's `model` settings are in its `config.json`."""
_SECTIONS: list[tuple[str, str, Any]] = [
    ("The MMTT+ model", "model.", MMTTPlusConfig),
    ("The MMTT model", "model.", MMTTConfig),
    ("The MeMOT model", "model.", MeMOTConfig),
    ("Data for a model of boxes", "data.", BoxDataConfig),
    ("Each of `data.groups`", "", Group),
    ("Data for MeMOT", "data.", DataConfig),
    ("Training", "train.", TrainConfig),
    ("First weights", "init.", InitConfig),
]


def pages() -> dict[str, str]:
    """Returns the text of each generated page, by file name."""
    return {"commands.md": "\n".join(_commands_page()), "settings.md": "\n".join(_settings_page())}


def _commands_page() -> Iterator[str]:
    yield f"# Commands\n\n{_NOTICE}\n\nThe exit status is 0 on success, 1 for bad input, and 2 for bad options.\n"
    for name, module in COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        module.add_arguments(parser)
        required = " ".join(_usage(action) for action in parser._actions if action.required)
        yield f"## memot {name}\n\n{module.__doc__}\n\n```text\nmemot {name} {required} [options]\n```\n"
        yield "| Argument | Meaning |\n|---|---|"
        for action in parser._actions:
            yield _row(f"`{_usage(action)}`", (action.help or "") % vars(action))
        yield f"\n{parser.epilog}\n" if parser.epilog else ""


def _usage(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else str(action.metavar or action.dest.upper())
    if action.nargs == 0:
        value = ""
    elif action.nargs == "?":
        value = f"[{value}]"
    return " ".join([*action.option_strings, value]).strip()


def _settings_page() -> Iterator[str]:
    yield f"# Settings\n\n{_NOTICE}\n\n{_SETTINGS_INTRODUCTION}\n"
    for title, prefix, config_class in _SECTIONS:
        description, _, _ = (inspect.getdoc(config_class) or "").partition("Attributes:")
        yield f"## {title}\n\n{description.strip()}\n\n| Setting | Default | Meaning |\n|---|---|---|"
        yield from _setting_rows(config_class(), prefix)
        yield ""


def _setting_rows(config: Any, prefix: str) -> Iterator[str]:
    comments = _field_comments(type(config)) | _documented_attributes(type(config))
    annotations = get_type_hints(type(config))
    for field in dataclasses.fields(config):
        default = getattr(config, field.name)
        if dataclasses.is_dataclass(default):
            yield from _setting_rows(default, f"{prefix}{field.name}.")
            continue
        meaning = comments[field.name].removesuffix(".")
        if get_origin(annotations[field.name]) is Literal and '"' not in meaning:
            meaning += f" ({', '.join(f'`{choice}`' for choice in get_args(annotations[field.name]))})"
        yield _row(f"`{prefix}{field.name}`", _format_default(default), meaning)


def _documented_attributes(config_class: type) -> dict[str, str]:
    """Returns the text of each entry in the `Attributes:` section of a class's docstring."""
    _, _, section = (inspect.getdoc(config_class) or "").partition("Attributes:")
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def _field_comments(config_class: type) -> dict[str, str]:
    """Returns the comment that follows each field of a dataclass or, failing that, the comment right above it."""
    lines, _ = inspect.getsourcelines(config_class)
    tokens = tokenize.generate_tokens(iter(lines).__next__)
    comment_on_line = {token.start[0]: token.string.lstrip("# ") for token in tokens if token.type == tokenize.COMMENT}
    comments = {}
    for node in ast.walk(ast.parse("".join(lines))):
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            first = node.lineno
            while lines[first - 2].lstrip().startswith("#"):
                first -= 1
            above = " ".join(comment_on_line[number] for number in range(first, node.lineno))
            comments[node.target.id] = comment_on_line.get(node.end_lineno or node.lineno, above)
    return comments


def _format_default(value: Any) -> str:
    if isinstance(value, tuple):
        value = "" if any(map(dataclasses.is_dataclass, value)) else ",".join(map(str, value))
    return f"`{value}`" if value != "" else ""


def _row(*cells: str) -> str:
    """Returns a row of a Markdown table. Angle brackets outside code would be read as HTML."""
    escaped = (cell if cell.startswith("`") else cell.replace("<", "&lt;") for cell in cells)
    return "| " + " | ".join(cell.strip().replace("|", " or ") for cell in escaped) + " |"


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(__file__).with_name(file_name).write_text(text)
