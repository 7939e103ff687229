"""The `leaklint` command. This module imports nothing heavy, so that `--help` is instant."""

from __future__ import annotations

import io
import sys
from argparse import Namespace
from collections.abc import Sequence

from leaklint.cli.options import parser
from leaklint.errors import InputError, fault_in_words

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a redirected stream on Windows is not UTF-8
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = parser().parse_args(arguments)
        return {"check": _check, "explain": _explain, "rules": _rules}[options.command](options)
    except InputError as error:
        print(f"leaklint: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("leaklint: interrupted", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:  # Python would exit with 1, which here means findings
        print(f"leaklint: {fault(error)}", file=sys.stderr)
        return 2


def fault(error: Exception) -> str:
    """Its text may quote the data, so only Python's development mode shows it."""
    if sys.flags.dev_mode:
        sys.excepthook(type(error), error, error.__traceback__)
    return f"{fault_in_words(error)}; set PYTHONDEVMODE=1 to see it"


def _check(options: Namespace) -> int:
    from leaklint.cli.check import check

    given = {key: value for key, value in vars(options).items() if key != "command"}
    return check(given.pop("paths"), given.pop("output", None), given)


def _explain(options: Namespace) -> int:
    from leaklint.display import text
    from leaklint.rules import named

    print(text.explanation(named(options.rule)))
    return 0


def _rules(options: Namespace) -> int:
    from leaklint.cli.catalogue import listing, manual

    print(manual() if options.markdown else listing(), end="")
    return 0
