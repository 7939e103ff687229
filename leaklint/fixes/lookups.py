"""Code that gives, for each row being split, its patient, its time or whether it is a copy.

Every spelling is tried on leaklint's own copy of the column first, and kept only if it tells the
rows apart exactly as the finding does.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from leaklint.fixes.draft import Draft
from leaklint.fixes.history import Statement
from leaklint.fixes.stages import labels_of
from leaklint.fixes.syntax import Unsure, literal
from leaklint.lineage.marks import origins
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Step, Value, ancestry
from leaklint.records import mutable
from leaklint.study.dates import Times
from leaklint.study.evaluation import Positions
from leaklint.study.keys import Grouping
from leaklint.study.pools import Pool
from leaklint.trace import variables

_PADDING = r"^0+|\.0+$"
_PREFIX_AND_PADDING = r"^[a-z]*[-_ ]?0*|\.0+$"
Spelling = tuple[str, Callable[[pd.Series], pd.Series]]


@mutable
class Divided:
    """The tables that a statement divides, each with its code."""

    draft: Draft
    pool: Pool
    statement: Statement
    tables: Sequence[tuple[ast.expr, Value]]

    @property
    def rows(self) -> Rows:
        first, *others = (value.rows for _, value in self.tables if value.rows)
        return first.beside(*others)

    @property
    def positions(self) -> Positions:
        return self.pool.positions(self.rows)

    def groups(self, unit: Grouping) -> str:
        """One label for each row, equal within a unit and nowhere else."""
        codes = unit.codes[self.positions]
        written = self._written(unit.columns)
        if len(unit.columns) > 1:
            grouped = written.groupby(list(unit.columns), dropna=False).ngroup()
            if _same_partition(grouped, codes):
                keys = literal(list(unit.columns))
                return f"{self.columns(unit.columns)}.groupby({keys}, dropna=False).ngroup()"
        else:
            for suffix, spell in _spellings(unit):
                if _same_partition(spelled := spell(written.iloc[:, 0]), codes):
                    # A splitter cannot sort blanks, so they become one group of their own.
                    has_blanks = spelled.isna().any() or written.isna().any(axis=None)
                    return (
                        self.column(unit.columns[0]) + suffix + ".factorize()[0]" * int(has_blanks)
                    )
        raise Unsure(f"the IDs in {unit.column} are spelled in too many ways for a line of code")

    def times(self, time: Times) -> str:
        """A Series that sorts as the rows' times do."""
        written, code = self._written([time.column]).iloc[:, 0], self.column(time.column)
        ranks = pd.Series(time.values[self.positions]).rank()
        if written.dtype.kind in "iufM" and written.rank().equals(ranks):
            return code
        for dayfirst in (False, True):
            with warnings.catch_warnings(action="ignore"):
                read = pd.to_datetime(written, dayfirst=dayfirst, errors="coerce", utc=True)
            if read.rank().equals(ranks) and read.count() == written.count():
                pandas = self.draft.module("pandas", "pd")
                return f"{pandas}.to_datetime({code}{', dayfirst=True' * dayfirst}, utc=True)"
        raise Unsure(f"the dates in {time.column} are spelled in too many ways for a line of code")

    def copies(self, groups: Positions, identifiers: frozenset[str]) -> str:
        """A mask of the rows that repeat an earlier one."""
        if self.pool.is_released:
            raise Unsure("the data is past the memory budget, so the copies cannot be compared")
        groups = groups[self.positions]
        repeats = pd.Series(groups).duplicated().to_numpy() & (groups >= 0)
        node, table = self.tables[0]
        names = sorted(self.pool.names(origins(table.marks)))
        if names and np.array_equal(self._written(names).duplicated(), repeats):
            code = self.statement.operand(node)
            if table.columns.labels is None:
                code = f"{self.draft.module('pandas', 'pd')}.DataFrame({code})"
            return f"{code}.duplicated().to_numpy()"
        names = [name for name in self.pool.cohort.table if name not in identifiers]
        if np.array_equal(self._written(names).duplicated(), repeats):
            return f"{self.columns(names)}.duplicated().to_numpy()"
        raise Unsure("the copies are not equal enough for pandas to find them")

    def column(self, name: str) -> str:
        return self._read([name], literal(name))

    def columns(self, names: Sequence[str]) -> str:
        return self._read(names, literal(list(names)))

    def _written(self, names: Sequence[str]) -> pd.DataFrame:
        columns = {name: self.pool.cohort.column(name) for name in names}
        return pd.DataFrame(columns).take(self.positions).reset_index(drop=True)

    def _read(self, names: Sequence[str], key: str) -> str:
        """From a variable that still has the columns, or else from before they were dropped."""
        for variable, value in self._variables():
            access = self._access(value, names, key)
            if access is not None and (alignment := self._alignment(value)) is not None:
                return variable + access + alignment
        for step in reversed(ancestry(value for _, value in self.tables)):
            owner = next(iter(step.args), None)
            if not isinstance(owner, Value) or (access := self._access(owner, names, key)) is None:
                continue
            if (alignment := self._alignment(owner)) is not None and (found := self._owner(step)):
                statement, variable = found
                kept = self.draft.name(f"{names[0]}_column" if names[0].isidentifier() else "key")
                self.draft.insert(
                    statement, statement.node, [f"{kept} = {variable}{access}.copy()"]
                )
                return kept + alignment
        raise Unsure(f"no variable holds {', '.join(names)} for exactly the rows that are split")

    def _variables(self) -> Iterator[tuple[str, Value]]:
        """The tables that had a name at the split, those that it divides first."""
        history, statement = self.draft.history, self.statement
        yield from ((n.id, value) for n, value in self.tables if isinstance(n, ast.Name))
        for name, thing in list(self.draft.namespace.items()):
            value = self.draft.value_of(thing)
            is_known = value and history.makers(name, statement)
            if value and is_known and not history.is_written_from(name, statement):
                yield name, value

    def _access(self, value: Value, names: Sequence[str], key: str) -> str | None:
        """How to get these columns out of a table, if it has them as they were loaded."""
        if value.rows is None or value.handle:
            return None
        if len(names) == 1 and names[0] in getattr(value.index, "names", ()):
            return f".index.to_frame()[{key}]"
        labels = labels_of(value)
        if labels is None or value.index is None or not set(names) <= set(labels):
            return None
        for name in set(names) & set(self.pool.cohort.table):
            if self.pool.names(origins(value.columns.named([name]))) != {name}:
                return None
        is_series = len(labels) == 1 and not hasattr(value.columns.labels, "names")
        return "" if is_series else f"[{key}]"

    def _alignment(self, value: Value) -> str | None:
        """How to bring a table's rows into line with those that are divided."""
        if value.rows is None:
            return None
        if value.rows.same(self.rows):
            return ""
        for node, table in self.tables:
            if table.index is not None and value.index.is_unique and isinstance(node, ast.Name):
                positions = value.index.get_indexer(table.index)
                if (positions >= 0).all() and value.rows.take(positions).same(self.rows):
                    return f".loc[{node.id}.index]"
        return None

    def _owner(self, step: Step) -> tuple[Statement, str] | None:
        """The variable whose method, attribute or subscript a step was."""
        if step.place.callers or step.name == "setitem":
            return None
        statement = self.draft.history.at(step.place)
        owners = set()
        for node in ast.walk(statement.node):
            match node:
                case ast.Attribute(ast.Name(id=name), step.place.site.name):
                    owners.add(name)
                case ast.Subscript(ast.Name(id=name)) if step.name in ("getitem", "delitem"):
                    owners.add(name)
        owners &= variables.reads(statement.node)
        is_simple = not hasattr(statement.node, "body")
        return (statement, owners.pop()) if len(owners) == 1 and is_simple else None


def _spellings(unit: Grouping) -> Iterator[Spelling]:
    """Ways to write an ID, the plainest first."""
    code, part = ".astype(str).str.strip()", unit.part

    def text(ids: pd.Series) -> pd.Series:
        stripped = ids.astype(str).str.strip()
        return stripped.str.extract(part.pattern, part.flags, expand=False) if part else stripped

    def without(pattern: str) -> Spelling:
        suffix = f'{code}.str.lower().str.replace(r"{pattern}", "", regex=True)'
        return suffix, lambda ids: text(ids).str.lower().str.replace(pattern, "", regex=True)

    if part:
        flags = "(?i)" * bool(part.flags & re.IGNORECASE and not part.pattern.startswith("(?i)"))
        code += f".str.extract({literal(flags + part.pattern)}, expand=False)"
    else:
        yield "", lambda ids: ids
    yield code, text
    yield f"{code}.str.lower()", lambda ids: text(ids).str.lower()
    yield from map(without, (_PADDING, _PREFIX_AND_PADDING))


def _same_partition(labels: pd.Series, codes: Positions) -> bool:
    known = codes >= 0
    return np.array_equal(pd.factorize(labels[known])[0], pd.factorize(codes[known])[0])
