"""Lazy frames must give the findings that the same rows give in memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from studies import visits

from leaklint.errors import InputError
from leaklint.splits import check_split
from leaklint.study.engines import LazyTable

pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")
RULES = ["group-overlap", "duplicate-rows", "temporal-order", "label-availability"]
TABLE = visits().assign(known=lambda table: table.seen + pd.Timedelta(days=40))
ROW = np.arange(240)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["polars", "dask"])
def lazy(request):
    if request.param == "polars":
        return lambda table: pl.from_pandas(table).lazy()
    request.getfixturevalue("cluster")
    import dask.dataframe

    return lambda table: dask.dataframe.from_pandas(table, npartitions=3)


def outcomes(report):
    found = {
        each.rule: each.evidence.get("test_rows_affected") or each.evidence
        for each in report.findings
    }
    return found, {each.rule: each.outcome for each in report.evaluations[0].checks}


def respelled():
    test = TABLE[162:].assign(
        patient_id=TABLE.patient_id.str.replace("P", " p00").mask(ROW % 9 == 0)
    )
    return TABLE[:162].assign(patient_id=TABLE.patient_id.str[1:].astype(int)), test.rename(
        columns=str.title
    )


def halves(table, held_out):
    return table[~held_out], table[held_out]


def survey():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (900, 5))).add_prefix("q")
    return table[:600], table[600:]


NAMED = TABLE.assign(patient_id=[f"rec_S{n // 4}_{n % 4}" for n in ROW])
SPELLED = TABLE.assign(seen=TABLE.seen.dt.strftime("%d/%m/%Y").mask(ROW == 3))
PEOPLE = visits(200, 1)
CASES = {
    "clean": (halves(TABLE, ROW >= 160), {}, set()),
    "sites": (halves(TABLE, ROW >= 162), {"claim": "new-sites"}, {"group-overlap"}),
    "respelled": (respelled(), {}, {"group-overlap"}),
    "inside names": (halves(NAMED, ROW % 5 == 0), {}, {"group-overlap"}),
    "future": (halves(SPELLED, ROW >= 160), {"claim": "future"}, {"temporal-order"}),
    "within": (halves(TABLE, ROW % 8 == 1), {"claim": "known-patients"}, {"temporal-order"}),
    "labels": (
        halves(TABLE, ROW % 4 == 3),
        {"claim": "known-patients", "label_time": "known"},
        {"label-availability"},
    ),
    "copies": (
        (PEOPLE[:150], PEOPLE[130:].assign(patient_id=np.arange(70)).astype({"lab0": "float32"})),
        {},
        {"duplicate-rows"},
    ),
    "chance": (survey(), {}, set()),
}


@pytest.mark.parametrize("case", CASES)
def test_the_engine_agrees_with_memory(lazy, case):
    sides, declared, expected = CASES[case]
    report = check_split(*map(lazy, sides), select=RULES, **declared)
    assert {finding.rule for finding in report.findings} == expected
    found, checks = outcomes(report)
    found_in_memory, checks_in_memory = outcomes(check_split(*sides, select=RULES, **declared))
    assert found == found_in_memory and checks == checks_in_memory


@pytest.mark.parametrize("copied", [3, 3000])
def test_long_tables_are_counted_in_full_but_not_collected(lazy, monkeypatch, copied):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150_000, 6))).add_prefix("x")
    table = table.take(np.r_[: len(table) - copied, 90_000 : 90_000 + copied])
    table = table.assign(mrn=np.arange(len(table)) // 7).reset_index(drop=True)
    collected, some_rows = [], LazyTable.some_rows

    def counting(*arguments):
        collected.append(len(rows := some_rows(*arguments)))
        return rows

    monkeypatch.setattr(LazyTable, "some_rows", counting)
    report = check_split(lazy(table[:100_000]), lazy(table[100_000:]))
    assert outcomes(report)[0] == {"group-overlap": 2, "duplicate-rows": copied}
    assert sum(collected) < 35_000
    assert "near-duplicates" in {gap.rule for gap in report.not_checked}


def test_long_tables_of_dependent_categories_hold_no_copies(lazy):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 40, (120_000, 4)), columns=[*"abcd"])
    table = table.assign(gap=table.a - table.b)
    assert not check_split(lazy(table[:90_000]), lazy(table[90_000:])).findings


def test_an_empty_side(lazy):
    with pytest.raises(InputError, match="test has no rows"):
        check_split(lazy(TABLE), lazy(TABLE[:0]))
