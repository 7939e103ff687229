"""The command's arguments. Their values are validated in `leaklint.config`, like the table's."""

from __future__ import annotations

from argparse import (
    SUPPRESS,
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from leaklint.errors import InputError

CHECK = """\
Run notebooks and Python scripts in a fresh kernel, and report what leaks.

THIS EXECUTES THE CODE, with your rights and with all its side effects. Check only files that
you would run yourself. leaklint never changes them.
"""
AFTERWORD = """\
exit code:
  0  nothing fails the check
  1  a finding fails it
  2  a file could not be checked in full

[tool.leaklint] in pyproject.toml takes the same names, but for --output. Options override it.
"""


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        print(f"leaklint {version()}")
        parser.exit()


class Pairs(Action):
    """Gathers each NAME=VALUE into one dict."""

    def __call__(
        self, parser: ArgumentParser, namespace: Any, values: Any, option_string: str | None = None
    ) -> None:
        vars(namespace).setdefault(self.dest, {}).update([values])


def version() -> str:
    from importlib import metadata

    return metadata.version("jupyter-leaklint")


def parser() -> ArgumentParser:
    main = Parser(prog="leaklint", description="Finds data leakage, and measures its size.")
    main.add_argument(
        "--version", action=Version, nargs=0, default=SUPPRESS, help="show the version"
    )
    commands = main.add_subparsers(dest="command", required=True)
    check = commands.add_parser(
        "check",
        help="execute notebooks and scripts, and report what leaks",
        usage="%(prog)s [options] PATH [PATH ...]",
        description=CHECK,
        epilog=AFTERWORD,
        formatter_class=RawDescriptionHelpFormatter,
        argument_default=SUPPRESS,  # so that an option left out does not override the table
    )
    check.add_argument(
        "paths", nargs="+", metavar="PATH", help="a notebook, a script, or a folder of notebooks"
    )
    _verdict(check.add_argument_group("what fails").add_argument)
    _running(check.add_argument_group("running").add_argument)
    _output(check.add_argument_group("output").add_argument)
    _claim(check.add_argument_group("the claim, as in leaklint.declare"))

    explain = commands.add_parser("explain", help="explain a rule, with a bad and a good example")
    explain.add_argument("rule", metavar="RULE")
    rules = commands.add_parser("rules", help="list the rules")
    rules.add_argument("--markdown", action="store_true", help="explain them all, in Markdown")
    return main


def _verdict(add: Callable[..., Action]) -> None:
    add("--fail-on", metavar="SEVERITY", help="note, warning (the default) or error, and worse")
    add(
        "--max-leak",
        type=float,
        metavar="SIZE",
        help="judge measured findings by size alone: fail above this, in the metric's units",
    )
    add("--select", action="append", metavar="RULES", help="only these rules, separated by commas")
    add("--ignore", action="append", metavar="RULES", help="not these rules")


def _running(add: Callable[..., Action]) -> None:
    switch = partial(add, action=BooleanOptionalAction)
    switch("--measure", help="size each leak, which refits models (the default)")
    switch("--allow-errors", help="carry on after a cell fails; the file is still never clean")
    add("--kernel", metavar="NAME", help="default: the notebook's if it is installed, or python3")
    add("--timeout", type=float, metavar="SECONDS", help="for each cell or script (default: none)")
    add("--jobs", "-j", type=int, metavar="N", help="files to run at once (default: 1)")


def _output(add: Callable[..., Action]) -> None:
    add("--format", "--output-format", help="text (the default), json or sarif")
    add(
        "--output",
        "-o",
        metavar="FILE",
        help="also write an annotated notebook (.ipynb) or an audit sheet (.html, .md, .json); "
        "{name} in FILE stands for each input's name",
    )


def _claim(group: Any) -> None:
    add, patient = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("--claim", help="new-frames, new-patients (assumed), known-patients, new-sites or future")
    patient("--patient", action="append", metavar="COLUMN", help="repeat it for a composite key")
    patient("--no-patient", dest="patient", action="store_false", help="rows are not about people")
    column = partial(add, metavar="COLUMN")
    column("--site", action="append", help="the institution")
    column("--exam", action="append", help="the examination")
    column("--series", action="append", help="the series within an examination")
    column("--time", help="when each row's prediction is made")
    column("--label-time", help="when each row's label became known")
    pairs = partial(add, action=Pairs, type=_pair)
    pairs("--available", metavar="COLUMN=WHEN", help="a column of times, or a delay like '2 days'")
    pairs("--cues", metavar="COLUMN=KIND", help="unavailable, shortcut or intended")
    switch = partial(add, action=BooleanOptionalAction)
    switch("--transductive", help="adapting to unlabelled test inputs is allowed")
    switch("--dates-shifted", help="dates were shifted for each patient")
    switch("--dayfirst", help="01/02/2024 is in February")


def _pair(argument: str) -> tuple[str, str]:
    column, _, value = argument.rpartition("=")
    if not column or not value:
        raise ArgumentTypeError(f"write COLUMN=VALUE, not {argument!r}")
    return column, value
