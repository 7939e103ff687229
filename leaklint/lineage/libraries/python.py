"""Built-in functions and containers."""

from __future__ import annotations

from dataclasses import replace

from leaklint.lineage import general, loops, selection, stacking, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.marks import NONE, Columns, Learned, lifted, origins


@handles("builtins", "list tuple")
def listed(call: Call) -> None:
    """Iterating over a frame gives its column names, and over anything else its rows."""
    table = call.value(0)
    if table is None or table.rows is None:
        general.derive(call)
    elif tables.kind_of(call.args[0]) == "pandas" and call.args[0].ndim == 2:
        general.carry(call, lifted(table.columns.chosen))
    elif not table.handle and not general.line_up(call):
        general.carry(call)


@handles("builtins", "zip enumerate reversed iter map filter")
@handles("tqdm", ANY)
def iterator(call: Call) -> None:
    """An iterator stands for what it runs over."""
    if call.library == "tqdm" and call.args:
        call.step.action, call.step.args, call.step.kwargs = iter, call.step.args[:1], {}
        call.step.trusted, call.step.obstacle = True, None
    if (
        call.tables
        and call.name in ("zip", "enumerate", "map", "tqdm")
        and len({v.rows.size for v in call.tables if v.rows}) == 1
    ):
        marks = NONE.union(*(value.marks for value in call.tables))
        call.emit(call.result, general.joined_rows(call.tables), Columns([marks])).handle = True
    else:
        general.carry(call)


@handles("builtins", "next")
def following(call: Call) -> None:
    if call.tape.splitting is not None:
        loops.note_fold(call.tape, call.result, call.place)


@handles("builtins", "sorted")
def ordered(call: Call) -> None:
    (general.carry if call.tables else general.derive)(call)


@handles("builtins", "max min")
def best(call: Call) -> None:
    """A model that a key function picked was chosen on whatever rows that function read."""
    picked = call.tape.registry.get(call.result)
    if picked is None or picked.fitted is None or not call.callbacks or not call.tables:
        general.follow(call)
        return
    size = call.tables[0].known_rows.size
    rows = general.joined_rows([value for value in call.tables if value.known_rows.size == size])
    reads = origins(NONE.union(*(value.marks for value in call.tables)))
    choice = Learned(call.step, "the pick of a model", rows, reads, call.place, "choice")
    fitted = replace(picked.fitted, extra=picked.fitted.extra | {choice})
    call.emit(call.result, None, picked.columns).fitted = fitted


@handles("builtins", "getitem")
def item(call: Call) -> None:
    table, part = call.value(0), call.tape.registry.get(call.result)
    if type(call.args[0]) is tuple and table and part and part.rows and part.step is table.step:
        return  # a table that came with a statistic
    if table is None or table.rows is None:
        general.derive(call)
    else:
        positions = selection.positions_of(call.args[1], table.rows.size)
        selection.select(call, table, positions, None, (call.frozen(1), None))


@handles("builtins", "extend")
def extend(call: Call) -> None:
    """Predictions and labels are often gathered fold by fold."""
    gathered, more = call.value(0), call.value(1)
    if more is None or more.rows is None:
        general.derive(call)
    elif gathered is not None and gathered.rows is not None:
        stacking.stack_rows(call, [gathered, more])
    elif len(call.result) == more.rows.size:
        call.emit(call.result, more.rows, more.columns)


@handles("builtins", "operator")
def operate(call: Call) -> None:
    if len(call.tables) == 2 and call.place.site.name == "add":
        stacking.stack_rows(call, call.tables)
    else:
        (general.carry if call.tables else general.derive)(call)


@handles("builtins", "setitem delitem sort pop insert append remove reverse update")
@handles("random", "shuffle")
def changed(call: Call) -> None:
    value = call.value(0)
    if call.name == "shuffle" and call.function is None:  # a generator's method
        call.tape.registry.forget(call.arg(1, "x"))
    elif (value is not None and value.rows is None) or (
        call.name == "sort" and call.inputs and not call.tables
    ):
        general.derive(call)
    else:
        call.tape.registry.forget(call.result)
