"""The rules, one to a module. A new module that defines `RULE` needs no registering."""

from collections.abc import Mapping
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pkgutil import iter_modules

from leaklint.errors import unknown
from leaklint.rules.rule import Rule


@cache
def all_rules() -> Mapping[str, Rule]:
    """Every rule by name, each after the rules that it reads."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    rules = {module.RULE.name: module.RULE for module in modules if hasattr(module, "RULE")}
    order = TopologicalSorter({name: rule.after for name, rule in rules.items()}).static_order()
    return {name: rules[name] for name in order if name in rules}


def named(name: str) -> Rule:
    """The rule of that name, however its case and hyphens were typed."""
    if rule := all_rules().get(name.strip().lower().replace("_", "-")):
        return rule
    raise unknown("rule", name, sorted(all_rules()))
