"""The errors that leaklint raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through leaklint's own frames."""
        return [f"leaklint: {self}"]


class LeakError(AssertionError):
    """Raised by `Report.raise_if_leaky`."""


def unknown(what: str, given: object, choices: Iterable[str]) -> InputError:
    """The error for a word that is not one of a fixed set."""
    return InputError(f"unknown {what} {given!r}; choose from {', '.join(choices)}")


def nearest(name: str, names: Iterable[str]) -> list[str]:
    """The names that were most likely meant."""
    by_folded = {other.casefold(): other for other in names}
    return [by_folded[match] for match in get_close_matches(name.casefold(), by_folded, 3, 0.5)]


def fault_in_words(error: Exception) -> str:
    """An error's text may quote the data, so only its type is passed on."""
    return f"a fault in leaklint ({type(error).__name__})"
