"""Imports point one way, and every library that is imported is a declared dependency."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A part may import those of earlier layers, and its neighbours to the left.
LAYERS = [
    ["records", "packing", "errors", "results", "declaration", "config"],
    ["stats"],
    ["trace"],
    ["lineage"],
    ["study"],
    ["rules"],
    ["measure", "fixes"],
    ["display"],
    ["lazy_splits", "splits", "extension", "cli"],
    ["__init__"],
]
RANK = {part: rank for rank, part in enumerate(part for layer in LAYERS for part in layer)}
# A report prints itself, and imports the view only then.
EXCEPTIONS = {("results.py", "leaklint.display.text")}


def imports():
    """Each file with each name that it imports, inside functions and for typing too."""
    for path in sorted((ROOT / "leaklint").rglob("*.py")):
        file = path.relative_to(ROOT / "leaklint")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


def part_of(file):
    return file.parts[0].removesuffix(".py")


def test_every_part_has_a_layer():
    assert {part_of(file) for file, _ in imports()} <= RANK.keys()


def test_imports_point_one_way():
    backwards = {
        (file.as_posix(), name)
        for file, name in imports()
        if name.startswith("leaklint.") and RANK[name.split(".")[1]] > RANK[part_of(file)]
    }
    assert backwards == EXCEPTIONS


def test_the_tracer_knows_no_data_library():
    used = {name.split(".")[0] for file, name in imports() if part_of(file) == "trace"}
    assert used - sys.stdlib_module_names == {"leaklint"}


def test_dependencies_are_what_is_imported():
    def normal(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # A library's handlers run only once the user has imported that library.
    names = [name for file, name in imports() if "libraries" not in file.parts]
    modules = {name.split(".")[0] for name in names} - sys.stdlib_module_names
    owners = packages_distributions()
    imported = {normal(owners.get(module, [module])[0]) for module in modules - {"leaklint"}}
    # These two are not imported, but run the kernel and the widget.
    assert imported | {"ipykernel", "ipywidgets"} == set(map(normal, project["dependencies"]))
