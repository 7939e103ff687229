"""Generated chains of table operations, checked against a hidden column of row numbers.

The tape may lose a row, and say so. It must never take it for another.
"""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leaklint.extension.api import _session

SIZE = 24
START = f"""
import random
import numpy as np, pandas as pd, scipy.sparse as sp
from sklearn.model_selection import train_test_split
from sklearn.utils import resample, shuffle
lookup = pd.DataFrame({{"g": [0, 1, 1, 2], "extra": [5.0, 6.0, 7.0, 8.0]}})

def source(seed):
    rng = np.random.default_rng(seed)
    columns = {{"g": rng.integers(0, 4, {SIZE}), "x": rng.integers(0, 9, {SIZE}) / 2}}
    gaps = np.where(rng.random({SIZE}) < 0.2, np.nan, 1)
    return {{"row": np.arange({SIZE}), **columns, "m": gaps}}
"""
# From each form of the table `t`: a line, and the form that it leaves. `K` is a small number.
PANDAS = """
t = t[t.x > K / 4]
t = t.loc[(t.g != K % 4).to_numpy()]
t = t.loc[lambda d: d.x < 4 - K / 4]
t = t[list(t.x != K / 2)]
t = t.query("x != K")
t = t.iloc[K:]
t = t[::-1]
t = t[: -K]
t = t.iloc[[K % len(t), 0, -1, 0]]
t = t.loc[t.index[::2]]
t = t.loc[t.x.sort_values().index]
t = t.take(np.argsort(t.x.values))
t = t.tail(-K)
t = t.sort_values("x")
t = t.sort_values(["g", "x"], ascending=False, ignore_index=True)
t = t.sort_index(ascending=False)
t = t.nlargest(10 + K, "x")
t = t.sample(frac=1, random_state=K)
t = t.sample(frac=0.8)
t = t.sample(len(t), replace=True, random_state=K)
t = t.sample(frac=1).reset_index(drop=True)
t = t.dropna()
t = t.dropna(ignore_index=True)
t = t.drop_duplicates(["g", "x"], keep="last")
t = t.drop(t.index[K % len(t)])
t = t.reset_index(drop=True)
t = t.set_index("g", drop=False).rename_axis(None)
t = t.set_axis(np.arange(len(t))[::-1])
t.index = np.arange(len(t)) // 2
t.index = t.index[::-1]
t = t.merge(lookup, on="g").drop(columns="extra")
t = pd.merge(lookup, t, how="right", on="g", sort=True)[list(t.columns)]
t = t.join(lookup.set_index("g"), on="g", how="inner").drop(columns="extra")
t = pd.concat([t[K:], t[:K]])
t = pd.concat([t, t.head(K)], ignore_index=True)
t = pd.concat([part for _, part in t.groupby("g")])
t = pd.concat([t[["row", "g"]], t[["x", "m"]]], axis=1)
t = t.groupby("g").head(K + 1)
t = t.groupby("g").sample(frac=1, random_state=K)
t = t.groupby("g", group_keys=False)[list(t.columns)].apply(lambda d: d.sort_values("x"))
t = t.assign(x=t.x * 2 % 5)
t = t.fillna(1).astype(float)
t = t.transpose().transpose()
t = t.pipe(lambda d: d[::-1])
t = train_test_split(t, random_state=K)[0]
t = shuffle(t)
t = resample(t, random_state=K)
t.sort_values("x", inplace=True)
t.sort_values("x", inplace=True, ignore_index=True)
t.dropna(inplace=True)
t.reset_index(drop=True, inplace=True)
t.drop_duplicates("x", inplace=True)
alias = t; alias.sort_values("g", inplace=True)
alias = [t]; alias[0].drop(t.index[0], inplace=True)
t = t.copy(); t.loc[t.x > 2, "m"] = 0.0
t = t.to_numpy(float, copy=True) -> numpy
t = t.values.astype(float) -> numpy
t = t.values.tolist() -> list
t = pl.from_pandas(t) -> polars
"""
NUMPY = """
t = t[t[:, 2] > K / 4]
t = t[K:]
t = t[::-1, :]
t = t[[K % len(t), -1, 0, 0]]
t = t[np.argsort(t[:, 2])]
t = t[np.where(t[:, 1] != K % 4)]
t = t[np.flatnonzero(t[:, 1] != K % 4), ...]
t = t[np.ix_(np.arange(len(t))[::-1], range(4))]
t = t[np.random.permutation(len(t))]
t = t[~np.isnan(t).any(axis=1)]
t = np.random.default_rng(K).permutation(t)
t = np.delete(t, K % len(t), axis=0)
t = np.roll(t, K, axis=0)
t = np.flipud(t)
t = np.repeat(t, 2, axis=0)[:30]
t = t.take([0, -1, K % len(t)], axis=0)
t = np.array_split(t, 2)[0]
t = np.vstack([t[K:], t[:K]])
t = np.r_[t, t[:K]]
t = np.column_stack([t[:, 0], t[:, 1:]])
t = np.unique(np.nan_to_num(t), axis=0)
t = t.T[:, ::-1].T
t = t.reshape(len(t), 2, 2)[::-1].reshape(-1, 4)
t = np.nan_to_num(t) * 1.0
t = train_test_split(t)[0]
t = t.copy(); np.random.shuffle(t)
t = t.copy(); alias = t; np.random.default_rng(K).shuffle(alias)
t = pd.DataFrame(t, columns=["row", "g", "x", "m"]) -> pandas
t = t.tolist() -> list
t = list(t) -> list
t = sp.csr_matrix(t) -> sparse
t = pl.DataFrame(t, schema=["row", "g", "x", "m"], orient="row") -> polars
"""
LIST = """
t = t[K:]
t = t[::-1]
t = t[K:] + t[:K]
t = [r for r in t if r[2] > K / 4]
t = [t[i] for i in range(len(t) - 1, -1, -1)]
t = [r for r in reversed(t)]
t = sorted(t, key=lambda r: r[2])
t = list(reversed(t))
t = train_test_split(t, random_state=K)[0]
t.sort(key=lambda r: r[2])
t.reverse()
random.Random(K).shuffle(t)
t = np.array(t) -> numpy
t = pd.DataFrame(t, columns=["row", "g", "x", "m"]) -> pandas
"""
SPARSE = """
t = t[K:]
t = t[np.arange(t.shape[0])[::-1]]
t = t[t[:, 2].toarray().ravel() > K / 4]
t = sp.vstack([t[K:], t[:K]]).tocsr()
t = sp.hstack([t[:, :2], t[:, 2:]]).tocsr()
t = shuffle(t, random_state=K)
t = t.toarray() -> numpy
"""
POLARS = """
t = t.filter(pl.col("x") > K / 4)
t = t.filter(t["g"] != K % 4)
t = t.remove(g=K % 4)
t = t[K:]
t = t[[K % len(t), 0, 0]]
t = t[::-1, :]
t = t.tail(-K)
t = t.slice(1, 10 + K)
t = t.gather_every(2)
t = t.reverse()
t = t.sort("x")
t = t.sort(pl.col("g") * -1, "x")
t = t.top_k(10 + K, by="x")
t = t.sample(fraction=1.0, shuffle=True, seed=K)
t = t.sample(fraction=0.8, shuffle=True)
t = t.sample(len(t), with_replacement=True, seed=K)
t = t.unique()
t = t.unique(["g", "x"], keep="last")
t = t.drop_nulls().drop_nans()
t = t.with_columns(pl.col("x").rank().cast(float))
t = t.select(pl.all().sort_by("x"))
t = t.with_columns(pl.all().reverse())
t = t.select(pl.all().shuffle(seed=K))
t = t.rename({"x": "y"}).rename({"y": "x"})
t = t.join(pl.from_pandas(lookup).cast({"g": t["g"].dtype}), on="g").drop("extra")
t = t.join(t.head(1), on="x", how="anti")
t = pl.concat([t[K:], t[:K]])
t = pl.concat(t.partition_by("g"))
t = t.vstack(t.head(K))
t = t.group_by("g").head(K + 1).select(t.columns)
t = t.select("row", "g").hstack(t.select("x", "m"))
t = t.lazy().sort("x").collect()
t = train_test_split(t, random_state=K)[0]
t = t.clone(); alias = t; alias.extend(t.head(K))
t = t.to_pandas() -> pandas
t = t.to_numpy().astype(float) -> numpy
"""
LINES = {"pandas": PANDAS, "numpy": NUMPY, "list": LIST, "sparse": SPARSE, "polars": POLARS}
STARTS = {
    "pandas": "t = pd.DataFrame(source(K)).copy()",
    "numpy": "t = np.array(pd.DataFrame(source(K)), float)",
    "list": "t = np.array(pd.DataFrame(source(K)), float).tolist()",
    "sparse": "t = sp.csr_matrix(np.array(pd.DataFrame(source(K)), float))",
    "polars": "t = pl.from_pandas(pd.DataFrame(source(K)))",
}


def operations(form):
    split = (line.partition(" -> ") for line in LINES[form].strip().splitlines())
    return [(line, leaves or form) for line, _, leaves in split]


@st.composite
def chains(draw, form):
    lines = [STARTS[form]]
    for _ in range(draw(st.integers(2, 7))):
        line, form = draw(st.sampled_from(operations(form)))
        lines.append(line)
    return [line.replace("K", str(draw(st.integers(1, 5)))) for line in lines]


def row_numbers(table):
    table = table.toarray() if hasattr(table, "toarray") else table
    return np.array(table["row"] if hasattr(table, "columns") else [row[0] for row in table], int)


def follow(notebook, chain):
    """Run a chain, and check the tape after each line. Returns whether the rows were kept."""
    tape, first, kept = _session("tape").tape, None, False
    for line in chain:
        notebook.run(line, cell="chain")
        truth, value = row_numbers(notebook["t"]), tape.value_of(notebook["t"])
        rows = value and value.rows
        first = first or next(iter(rows.of))
        kept = bool(rows) and first in rows.of
        if kept and not rows.assumed:
            believed = rows.positions(first)
            assert len(believed) == len(truth), chain
            assert (believed == truth)[believed >= 0].all(), chain
        if len(truth) < 3:
            break
    return kept


@pytest.fixture
def ready(notebook):
    pytest.importorskip("polars")
    notebook.run(START, "import polars as pl")
    yield notebook
    notebook.report()


@pytest.mark.parametrize("form", LINES)
def test_no_operation_mistakes_a_row(ready, form):
    start = STARTS[form].replace("K", "0")
    lines = [line.replace("K", "2") for line, _ in operations(form)]
    lost = [line for line in lines if not follow(ready, [start, line])]
    assert len(lost) < len(lines) * (0.7 if form == "list" else 0.2), lost


@pytest.mark.parametrize("form", ["pandas", "numpy", "polars"])
@settings(
    max_examples=60, derandomize=True, database=None, deadline=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
@given(data=st.data())
def test_no_chain_mistakes_a_row(ready, form, data):
    follow(ready, data.draw(chains(form)))


BLIND = {
    "pd.concat([t[:12], t[12:].reset_index(drop=True)])": [
        "u.tail(15)",
        "u.sample(15, random_state=0)",
        "u.sample(frac=1, random_state=0, ignore_index=True)",
        "u.sort_values('g', ascending=False, kind='stable', ignore_index=True)",
        "u.drop_duplicates('g', keep='last')",
        "u.iloc[::-1]",
        "u[u.g > 0]",
    ],
    "pl.from_pandas(t)": [
        "u.tail(15)",
        "u.sample(15, seed=0)",
        "u.sort('g', descending=True, maintain_order=True)",
        "u.unique('g', keep='last', maintain_order=True)",
        "u.filter(pl.col('g') > 0).reverse()",
        "u.join(pl.from_pandas(lookup), on='g', maintain_order='left_right')",
    ],
}


@pytest.mark.parametrize("start", BLIND)
def test_equal_rows_are_told_apart_without_their_numbers(ready, start):
    ready.run("t = pd.DataFrame(source(0)).assign(g=lambda d: d.g % 2)", f"t = {start}")
    mistaken = []
    for line in BLIND[start]:
        ready.run(f"u = t; truth = ({line})['row']", f"u = t[['g']]; u = {line}")
        tape = _session("tape").tape
        first = next(iter(tape.value_of(ready["t"]).rows.of))
        if tape.value_of(ready["u"]).rows.positions(first).tolist() != list(ready["truth"]):
            mistaken.append(line)
    assert not mistaken
