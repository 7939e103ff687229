"""Hand-written fills and scalings that scikit-learn has a transformer for."""

from __future__ import annotations

import ast
from typing import NamedTuple

from leaklint.fixes import syntax
from leaklint.fixes.history import History, Statement
from leaklint.trace import variables

_STRATEGIES = {"mean": "mean", "median": "median", "mode": "most_frequent"}
_SCALERS = {("mean", "std"): "StandardScaler", ("min", "range"): "MinMaxScaler"}


class Idiom(NamedTuple):
    node: ast.expr
    table: ast.expr  # what it is applied to
    module: str
    transformer: str
    settings: str = ""
    all_columns: bool = True


def idioms_in(history: History, statement: Statement, line: int, is_array: bool) -> list[Idiom]:
    """Those that begin on a line. Arrays are summarised by column only when they are told to be."""
    reader = _Reader(history, statement, is_array)
    nodes = (node for node in syntax.in_scope(statement.node) if isinstance(node, ast.expr))
    return [idiom for node in nodes if node.lineno == line and (idiom := reader.idiom(node))]


class _Reader(NamedTuple):
    history: History
    statement: Statement
    is_array: bool

    def idiom(self, node: ast.expr) -> Idiom | None:
        match node:
            case ast.Call(func=ast.Attribute(value=table, attr="fillna")):
                fill = syntax.argument(node, 0, "value")
                plain = {keyword.arg for keyword in node.keywords} <= {"value", "inplace"}
                if fill and plain and (strategy := _STRATEGIES.get(self.statistic(fill, table))):
                    some = "numeric_only" in ast.unparse(self.resolved(fill))
                    settings = f'strategy="{strategy}"'
                    return Idiom(node, table, "sklearn.impute", "SimpleImputer", settings, not some)
            case ast.BinOp(ast.BinOp(table, ast.Sub(), centre), ast.Div(), spread):
                kind = self.statistic(centre, table), self.statistic(spread, table)
                if kind in _SCALERS:
                    return Idiom(node, table, "sklearn.preprocessing", _SCALERS[kind])
        return None

    def statistic(self, node: ast.expr, table: ast.expr) -> str:
        """Which statistic of each of the table's columns an expression is, if any."""
        match self.resolved(node):
            case ast.BinOp(high, ast.Sub(), low):
                ends = self.statistic(high, table), self.statistic(low, table)
                return "range" if ends == ("max", "min") else ""
            case ast.Subscript(ast.Attribute(first, "iloc") | first, ast.Constant(0)):
                return "mode" if self.summary(first, table) == "mode" else ""
            case other:
                name = self.summary(other, table)
                return "" if name == "mode" else name

    def summary(self, node: ast.expr, table: ast.expr) -> str:
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return ""
        given = [node.func.value, *node.args]
        by_numpy = ast.unparse(given[0]) in ("np", "numpy") and len(given) > 1
        summarised, *rest = given[by_numpy:]
        axis = rest[0] if rest else syntax.argument(node, None, "axis")
        by_column = ast.unparse(axis) == "0" if axis else not (self.is_array or by_numpy)
        plain = {keyword.arg for keyword in node.keywords} <= {"axis", "ddof", "numeric_only"}
        is_own = _spelling(summarised) == _spelling(table)
        return node.func.attr if by_column and plain and is_own else ""

    def resolved(self, node: ast.expr) -> ast.expr:
        """A statistic that was given a name, unless its table changed in between."""
        maker, value = self.history.definition(node, self.statement)
        between = self.history.statements[maker.order : self.statement.order]
        return node if any(each.writes & variables.reads(value) for each in between) else value


def _spelling(table: ast.expr) -> str:
    """The same for `df.age` and `df["age"]`."""
    if isinstance(table, ast.Attribute):
        table = ast.Subscript(table.value, ast.Constant(table.attr))
    return ast.unparse(table)
