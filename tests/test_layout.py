"""The direction of imports between the packages."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BASE = {"core", "io"}
TRACKING = BASE | {"ops", "models", "weights", "detectors", "appearance", "tracking"}
PIPELINE = TRACKING | {"postprocess", "evaluation", "counting", "visualize", "pipeline"}
MAY_IMPORT = {
    "core": set(),
    "io": {"core"},
    "ops": set(),
    "models": {"ops"},
    "weights": BASE | {"ops", "models"},
    "detectors": BASE | {"ops", "models", "weights"},
    "appearance": {"core"},
    "tracking": TRACKING,
    "postprocess": BASE,
    "evaluation": BASE,
    "counting": BASE,
    "visualize": BASE | {"evaluation", "counting"},
    "data_pipelines": BASE,
    "pipeline": PIPELINE,
    "tuning": PIPELINE,
    "training": PIPELINE | {"data_pipelines"},
    "cli": PIPELINE | {"tuning", "training"},
}


def imported_packages(file):
    """Yields the packages of this project that a file imports, within its functions too."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, *rest = (prefix + alias.name).split(".")
                if top == "data_pipelines":
                    yield top
                elif top == "memot_jax" and rest and rest != ["__version__"]:
                    yield rest[0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(package):
    folder = ROOT / package if package == "data_pipelines" else ROOT / "memot_jax" / package
    imports = {(file.name, other) for file in folder.rglob("*.py") for other in imported_packages(file)}
    assert imports
    assert {(name, other) for name, other in imports if other not in MAY_IMPORT[package] | {package}} == set()


def test_every_package_has_a_rule():
    packages = {path.parent.name for path in ROOT.glob("memot_jax/*/__init__.py")}
    assert packages | {"data_pipelines"} == MAY_IMPORT.keys()
