"""`--output`: an annotated copy of the notebook, or the audit sheet."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import nbformat
from nbformat import NotebookNode, v4

from leaklint.cli import formats
from leaklint.cli.outcome import Outcome
from leaklint.cli.sources import NOTEBOOK
from leaklint.display import inline, sheet
from leaklint.errors import InputError, unknown
from leaklint.results import Finding, NotChecked


def targets(pattern: str, paths: Sequence[Path]) -> dict[Path, Path]:
    """Where each input's output goes. None may be an input, or another's output."""
    files = {path: Path(pattern.replace("{name}", path.stem)).expanduser() for path in paths}
    if len(set(files.values())) < len(files):
        if "{name}" in pattern:
            raise InputError("two inputs have the same name, so --output would write one file")
        raise InputError("with several inputs, --output needs {name}, as in 'audit/{name}.html'")
    inputs = set(filter(None, map(_identity, paths)))
    for file in files.values():
        if file.suffix.lower() not in (suffixes := (NOTEBOOK, *sheet.FORMATS)):
            raise unknown("kind of output", file.suffix or file.name, suffixes)
        if _identity(file) in inputs:
            raise InputError(f"--output {file} would overwrite an input")
    return files


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every link to a file, and for every way to spell its path."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else None


def write(outcome: Outcome, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if outcome.notebook is not None and file.suffix.lower() == NOTEBOOK:
            file.write_text(nbformat.writes(_annotated(outcome, outcome.notebook)), "utf-8")
        else:
            gaps = map(NotChecked, (*outcome.errors, *outcome.problems))
            report = outcome.report
            sheet.export(replace(report, not_checked=(*gaps, *report.not_checked)), file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


def _annotated(outcome: Outcome, executed: NotebookNode) -> NotebookNode:
    """Each finding under its cell, and the verdict in a last cell so that no number shifts."""
    notebook = deepcopy(executed)
    by_cell: dict[int, list[Finding]] = {}
    for found in outcome.report.findings:
        cells = (p.cell or 1 for p in found.locations if p.file == outcome.path.as_posix())
        # Without a number, the advice does not offer %leaklint fix, which needs the kernel.
        by_cell.setdefault(next(cells, 0), []).append(replace(found, number=0))
    for number, findings in by_cell.items():
        if number:
            shown = v4.new_output("display_data", inline.bundle(findings))
            notebook.cells[number - 1].outputs.append(shown)
    verdict = "\n".join([formats.as_text(outcome), *outcome.errors, *outcome.problems])
    indented = "".join(f"    {line}\n" for line in verdict.splitlines())
    notebook.cells.append(v4.new_markdown_cell(f"## leaklint check\n\n{indented}"))
    notebook.metadata.language_info = {"name": "python"}
    return notebook
