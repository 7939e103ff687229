"""`leaklint check`: from paths and options to output and an exit code."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from leaklint import config
from leaklint.cli import fault, formats, outputs, sarif, sources
from leaklint.cli.outcome import Outcome
from leaklint.cli.progress import Progress
from leaklint.cli.running import Run
from leaklint.config import Settings
from leaklint.errors import InputError


def check(arguments: Sequence[str], output: str | None, options: Mapping[str, Any]) -> int:
    """Every mistake in the options and the settings is reported before any code runs."""
    common = _settings(Path.cwd(), options)
    paths = sources.expanded(arguments)
    outcomes = [Outcome(path, _settings(path.resolve().parent, options)) for path in paths]
    targets = outputs.targets(output, paths) if output is not None else {}
    declared = {key: value for key, value in options.items() if key in config.KEYWORDS}
    asyncio.run(_check_all(outcomes, common, declared, targets))
    document = {"text": formats.closing_line, "json": formats.as_json, "sarif": sarif.as_sarif}
    print(document[common.format](outcomes))
    return max(outcome.exit_code for outcome in outcomes)


def _settings(folder: Path, options: Mapping[str, Any]) -> Settings:
    project = config.read(folder)
    if "select" in options:  # a rule that is asked for by name is checked, whatever the table says
        project = project.updated({"ignore": []})
    settings = project.updated(options)
    if settings.max_leak is not None and not settings.measure and "max_leak" in options:
        raise InputError("--max-leak needs sizes, but measuring is turned off")
    if settings.select or settings.ignore:
        from leaklint.rules.selection import Selection  # the rules take a second to import

        Selection.of(settings)
    return settings


async def _check_all(
    outcomes: Sequence[Outcome],
    common: Settings,
    declared: Mapping[str, Any],
    targets: Mapping[Path, Path],
) -> None:
    turns = asyncio.Semaphore(common.jobs)

    async def check_one(outcome: Outcome) -> None:
        async with turns:
            try:
                notebook = sources.read(outcome.path)
                await Run(outcome, notebook, partial(progress.show, outcome.path)).complete(
                    declared
                )
                if targets:
                    outputs.write(outcome, targets[outcome.path])
            except InputError as error:
                outcome.problems.append(str(error))
            except Exception as error:
                outcome.problems.append(fault(error))
            progress.finish(outcome.path)

    with Progress(len(outcomes)) as progress:
        tasks = [asyncio.create_task(check_one(outcome)) for outcome in outcomes]
        for outcome, task in zip(outcomes, tasks, strict=True):
            await task
            progress.clear()
            if common.format == "text" and outcome.notebook is not None:
                print(formats.as_text(outcome), end="\n\n", flush=True)
            for line in (*outcome.remarks, *outcome.errors, *outcome.problems):
                print(f"leaklint: {outcome.path}: {line}", file=sys.stderr)
            outcome.notebook = None  # its outputs may be large
            progress.draw()
