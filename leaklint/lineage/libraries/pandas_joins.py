"""pandas frames that are built from other tables: by hand, by `concat` or by a join."""

from __future__ import annotations

from typing import Any

import numpy as np

from leaklint.lineage import general, stacking, tables
from leaklint.lineage.call import Call, handles, statistics_in
from leaklint.lineage.marks import Columns
from leaklint.lineage.selection import marks_in
from leaklint.lineage.values import Value, values_in

_NUMBERS = ("<left row>", "<right row>")
_KEY_OPTIONS = {"on", "left_on", "right_on", "left_index"}


@handles("pandas", "DataFrame Series")
def construct(call: Call) -> None:
    result, data = call.result, call.frozen(0, "data")
    given = list(values_in(data))
    parts = [value for value in given if value.rows is not None]
    if not parts or (len(parts) < len(given) and all(map(_is_bare, parts))):
        general.carry(call, statistics_in([data]))  # results, perhaps beside names or settings
    elif any(part.known_rows.size != len(result) or part.transposed for part in parts):
        stacking.lose(call)
    else:
        if type(data) is dict:
            columns = Columns([marks_in(call, item) for item in data.values()])
        else:
            columns = parts[0].columns
            columns = columns.relabelled(None) if parts[0].index is None else columns
        value = call.emit_like(result, general.joined_rows(parts), columns)
        if not tables.is_vector(result):
            stacking.build(call, value)


def _is_bare(table: Value) -> bool:
    return all(s.generated or (s.width == 1 and s.labels is None) for s in table.known_rows.of)


@handles("pandas", "concat")
def concat(call: Call) -> None:
    live, parts, result = call.arg(0, "objs"), call.tables, call.result
    if not parts:
        return general.derive(call)
    live = list(live.values()) if isinstance(live, dict) else live
    if not isinstance(live, list | tuple) or len(parts) != len(live):
        return general.carry(call)
    if call.arg(1, "axis", 0) in (0, "index"):
        return stacking.stack_rows(call, parts)
    widths = [tables.shape_of(part)[1] for part in live]
    moved = []
    for part in parts:
        assert part.rows is not None
        if not result.index.equals(part.index):
            if (found := general.by_index(part.index, result.index)) is None:
                return stacking.lose(call)
            part = Value(part.step, part.rows.take(found, call.place), part.columns)
        moved.append(part)
    return stacking.stack_columns(call, moved, widths)


@handles("pandas", "merge join merge_asof")
def merge(call: Call) -> None:
    """Find each side's rows by joining again, on the keys and the row numbers alone."""
    second = "other" if call.name == "join" else "right"
    frames = [call.arg(0, "left"), call.arg(1, second)]
    if call.name == "join" and getattr(frames[0], "ndim", 1) == 1:  # of strings
        general.follow(call)
    elif not call.tables:
        general.derive(call)
    elif not all(tables.kind_of(frame) == "pandas" for frame in frames):
        stacking.lose(call)
    else:
        frames = [tables.as_frame(frame) for frame in frames]
        options = {k: v for k, v in call.kwargs.items() if k not in ("left", second)}
        keys = _keys(call, options, frames)
        numbered = [
            frame.loc[:, frame.columns.isin(keys)].assign(**{name: np.arange(len(frame))})
            for name, frame in zip(_NUMBERS, frames, strict=True)
        ]
        joined = call.repeat(*numbered, *call.args[2:], **options)
        found = [joined[name].fillna(-1).to_numpy(np.intp) for name in _NUMBERS]
        stacking.join_rows(call, [call.value(0, "left"), call.value(1, second)], found, frames)


def _keys(call: Call, options: dict[str, Any], frames: list[Any]) -> list[Any]:
    """The labels that a join may go by: those that it names, or else those on both sides."""
    given = (o if isinstance(o, list | tuple) else [o] for o in (*call.args[2:], *options.values()))
    named = [item for items in given for item in items if isinstance(item, str | int)]
    if options.keys() & _KEY_OPTIONS or call.name == "join" or len(call.args) > 3:
        return named
    return list(frames[0].columns.intersection(frames[1].columns))


@handles("pandas", "melt pivot stack unstack wide_to_long")
def reshape(call: Call) -> None:
    (stacking.lose if call.tables else general.derive)(call)
