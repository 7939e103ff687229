"""The panel as HTML, from the templates. Autoescaping keeps users' text as text."""

from __future__ import annotations

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from leaklint.display import figures, text
from leaklint.results import CLAIMS


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("leaklint.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"text": text, "figures": figures, "CLAIMS": CLAIMS}
    environment.filters["waived"] = text.waived
    return environment
