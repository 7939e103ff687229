"""The files to check, each read as a notebook. A script is a notebook of one cell."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from importlib.util import decode_source
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode, v4

from leaklint.errors import InputError

NOTEBOOK, SCRIPT = ".ipynb", ".py"
_NEW_CELL: dict[str, Callable[[str], NotebookNode]] = {
    "code": v4.new_code_cell,
    "markdown": v4.new_markdown_cell,
    "raw": v4.new_raw_cell,
}


def expanded(arguments: Iterable[str]) -> list[Path]:
    """Each file once. A folder gives its notebooks alone: running every module in it is unsafe."""
    paths: dict[Path, Path] = {}
    for argument in map(Path, arguments):
        found = sorted(_notebooks_in(argument)) if argument.is_dir() else []
        for path in found or [argument]:
            paths.setdefault(path.resolve(), path)
    return list(paths.values())


def _notebooks_in(folder: Path) -> Iterator[Path]:
    """Hidden folders hold checkpoints, and virtual environments hold other people's notebooks."""
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            yield from _notebooks_in(path)
        elif path.suffix.lower() == NOTEBOOK:
            yield path


def is_script(path: Path) -> bool:
    return path.suffix.lower() == SCRIPT


def read(path: Path) -> NotebookNode:
    """The file as a valid notebook of the current format, without outputs."""
    if path.is_dir():
        raise InputError("this folder has no notebook (scripts must be named one by one)")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if is_script(path):
        return _script(content)
    if path.suffix.lower() != NOTEBOOK:
        raise InputError(f"only notebooks ({NOTEBOOK}) and scripts ({SCRIPT}) can be checked")
    if not content.strip():
        raise InputError("the file is empty")
    return _notebook(_parsed(content))


def _script(content: bytes) -> NotebookNode:
    try:
        source = decode_source(content)
    except (SyntaxError, UnicodeError):
        raise InputError("Python cannot read its encoding; save it as UTF-8") from None
    notebook: NotebookNode = v4.new_notebook(cells=[v4.new_code_cell(source)])
    return notebook


def _parsed(content: bytes) -> dict[str, Any]:
    try:
        data = json.loads(content)
    except UnicodeError:
        raise InputError("not a notebook: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        fault = f"invalid JSON at line {error.lineno}, column {error.colno}"
        if b"\n<<<<<<< " in content:
            fault = "it has an unresolved merge conflict"
        elif content.startswith(b"version https://git-lfs"):
            fault = "it is a Git LFS pointer; run git lfs pull"
        raise InputError(f"not a notebook: {fault}") from None
    if not isinstance(data, dict) or "nbformat" not in data:
        raise InputError("not a notebook: it is JSON, but has no nbformat")
    if data["nbformat"] not in (2, 3, 4):
        raise InputError("its notebook format is not one of 2, 3 and 4")
    return data


def _notebook(data: dict[str, Any]) -> NotebookNode:
    """Editors save much that the schema forbids, so only what matters is carried over."""
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = nbformat.convert(nbformat.reader.reads(json.dumps(data)), 4)
        notebook: NotebookNode = v4.new_notebook(cells=[_cell(cell) for cell in saved.cells])
        spec, info = (saved.metadata.get(key) or {} for key in ("kernelspec", "language_info"))
        language = str(spec.get("language") or info.get("name") or "python")
        if spec.get("name") == "ir":  # Colab records nothing else for R
            language = "R"
    except Exception:  # nbformat raises many kinds, and their text quotes the cells
        raise InputError("not a notebook: its cells or its metadata are malformed") from None
    if "python" not in language.lower():
        raise InputError(f"it is written in {language}, and leaklint checks only Python")
    if name := spec.get("name"):
        notebook.metadata.kernelspec = {"name": str(name), "display_name": str(name)}
    return notebook


def _cell(saved: NotebookNode) -> NotebookNode:
    cell = _NEW_CELL[saved.cell_type](saved.source.replace("\r\n", "\n"))
    if tags := saved.metadata.get("tags"):
        cell.metadata.tags = list(dict.fromkeys(tags))
    if saved.cell_type != "code" and saved.get("attachments"):
        cell.attachments = saved.attachments
    return cell


class _Placed(str):
    """A JSON string that knows where it starts in the file."""

    offset: int


def lines_in_file(path: Path) -> dict[tuple[int, int], int]:
    """For each cell and line of a notebook, its line in the JSON. Old formats give none."""

    def parse_string(document: str, start: int, strict: bool) -> tuple[_Placed, int]:
        text, end = json.decoder.scanstring(document, start, strict)  # type: ignore[attr-defined]
        placed = _Placed(text)
        placed.offset = start
        return placed, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = parse_string
    decoder.scan_once = py_make_scanner(decoder)
    content = path.read_bytes()
    document = content.decode(json.detect_encoding(content))
    lines: dict[tuple[int, int], int] = {}
    counted, in_file = 0, 1
    for number, cell in enumerate(decoder.decode(document).get("cells", ()), 1):
        line = 1
        for piece in [cell["source"]] if type(cell["source"]) is _Placed else cell["source"]:
            in_file += document.count("\n", counted, piece.offset)
            counted, first, line = piece.offset, line, line + piece.count("\n")
            lines |= {(number, each): in_file for each in range(first, line + 1)}
    return lines
