import numpy as np
import pandas as pd
import pytest
from rules.scenarios import COPY_RULES, cohort_of, crossed, hits, holdout, sound_tables, verdict

from leaklint.declaration import Declaration
from leaklint.rules.judge import judge

RULE = "duplicate-rows"
SOUND = sound_tables()


def people(count):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 90, count),
            "bmi": np.where(rng.random(count) < 0.2, np.nan, rng.normal(27, 4, count).round(1)),
            "sbp": rng.normal(130, 15, count).round(1),
            "ldl": rng.normal(3, 0.8, count).round(2),
            "ward": rng.choice(["North wing", "South wing", "7"], count),
        }
    )


@pytest.mark.parametrize("name", SOUND)
def test_sound_tables_have_no_copies_of_any_kind(name):
    judgement = judge(holdout(SOUND[name]), Declaration(), COPY_RULES)
    outcomes = {check.outcome for check in judgement.checks if check.rule in COPY_RULES}
    assert outcomes <= {"clean", "not applicable"}


def test_three_percent_shared_between_files_that_store_values_differently():
    everyone = people(1985)
    ours, theirs = everyone[:1500], everyone[1485:]
    theirs = theirs.astype({"age": float, "bmi": "float32", "sbp": "float32", "ldl": "float32"})
    theirs["ward"] = [7.0 if ward == "7" else f" {ward.upper()}" for ward in theirs.ward]
    table = pd.concat([ours, theirs.assign(only_theirs=1.5)]).assign(patient_id=range(2000))
    cohort = cohort_of(table, files=np.repeat([0, 1], [1500, 500]))
    [hit] = hits(RULE, holdout(cohort, np.arange(1500, 2000)))
    assert hit.rows.tolist() == list(range(1500, 1515))
    assert hit.message.startswith("15 of 500 test rows have an exact copy in training")


def test_copies_among_correlated_symptoms():
    rng = np.random.default_rng(0)
    symptoms = rng.normal(size=(250, 1)) + rng.normal(size=(250, 15)) > 0
    originals = np.r_[np.arange(250), rng.integers(250, size=270)]
    evaluation = holdout(np.c_[rng.integers(25, 70, 250), symptoms][originals])
    [hit] = hits(RULE, evaluation)
    assert hit.evidence["test_rows_affected"] == pytest.approx(
        len(crossed(originals, evaluation)), rel=0.1
    )


def test_where_all_rows_are_copied_the_common_ones_count_too():
    rng = np.random.default_rng(0)
    rows = np.unique(rng.geometric(0.55, (700, 7)), axis=0)
    originals = np.arange(len(rows)).repeat(3)
    evaluation = holdout(rows[originals])
    [hit] = hits(RULE, evaluation)
    assert hit.rows.tolist() == crossed(originals, evaluation).tolist()


def test_the_remedy_keeps_copies_together():
    [hit] = hits(RULE, holdout(pd.concat([people(200)] * 2)))
    assert (hit.remedy.groups[:200] == hit.remedy.groups[200:]).all()
    assert len(set(hit.remedy.groups)) == 200


def test_copies_on_one_side_do_not_cross():
    table = people(400).iloc[np.r_[:400, :100]]
    assert verdict(RULE, holdout(table, np.arange(300, 400)))[1].outcome == "clean"


@pytest.mark.parametrize("filler", [np.nan, 0, 3.5])
def test_empty_and_default_rows_are_no_copies(filler):
    table = np.random.default_rng(0).normal(size=(400, 8))
    table[:60] = filler
    assert not hits(RULE, holdout(np.c_[table, np.arange(400) % 2]))


def test_a_patient_repeated_by_a_merge_is_only_an_overlap():
    table = people(600)[["age", "bmi", "ward"]].assign(patient_id=range(600))
    evaluation = holdout(table.loc[table.index.repeat(4)])
    assert hits("group-overlap", evaluation)
    assert not hits(RULE, evaluation)


def test_a_copy_under_another_id_is_found_beside_an_overlap():
    table = people(600).assign(patient_id=np.arange(600) // 3)
    table = pd.concat([table, table[:90].assign(patient_id=lambda t: t.patient_id + 900)])
    evaluation = holdout(table)
    [hit] = hits(RULE, evaluation)
    assert hit.rows.tolist() == crossed(np.arange(690) % 600, evaluation).tolist()


def test_long_texts_are_copies_on_their_own():
    notes = [f"The patient reports a pain of kind {n} since the last visit" for n in range(300)]
    table = pd.DataFrame({"note": notes, "urgent": np.arange(300) % 2}).iloc[np.r_[:300, :40]]
    assert hits(RULE, holdout(table))


def test_ids_alone_cannot_be_compared():
    table = {"patient_id": np.arange(200) // 2}
    assert verdict(RULE, holdout(table))[1].outcome == "not applicable"


def test_awkward_columns_do_not_hide_copies():
    table = people(100).assign(
        codes=[[n, n + 1] for n in range(100)],
        seen=pd.date_range("2020", periods=100, tz="UTC")[::-1],
        smoker=pd.array([True, None] * 50, "boolean"),
        stage=pd.Categorical(["I", "II", None, "IV"] * 25),
        ratio=[np.inf, 1e300, -0.0, 2.0] * 25,
    )
    assert hits(RULE, holdout(pd.concat([table, table])))


def test_a_table_with_more_columns_than_rows():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 80))).add_prefix("g")
    table = genes.assign(
        stage=["I", "II"] * 15,
        doses=pd.array([1, None] * 15),
        waited=pd.to_timedelta(np.arange(30) % 7, "D"),
    )
    [hit] = hits(RULE, holdout(table.iloc[np.r_[:30, :4]], np.arange(25, 34)))
    assert hit.rows.tolist() == [30, 31, 32, 33]


def test_one_copy_in_a_short_table_of_fine_measurements():
    table = np.random.default_rng(0).normal(size=(20, 3))[np.r_[:20, 0]]
    [hit] = hits(RULE, holdout(table, np.arange(15, 21)))
    assert hit.message.startswith("1 of 6 test rows has an exact copy")


@pytest.mark.parametrize("kinds", [1, 4, 50])
def test_a_few_kinds_of_row_are_categories(kinds):
    table = np.random.default_rng(0).normal(size=(kinds, 6)).repeat(kinds // 4 + 5, 0)
    assert verdict(RULE, holdout(table))[1].outcome == "clean"


@pytest.mark.parametrize(("rows", "levels"), [(120_000, 40), (10_000, 15)])
@pytest.mark.parametrize("derived", ["total", "several", "mistyped"])
def test_columns_that_follow_from_others_make_no_copies(rows, levels, derived):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.integers(0, levels, (rows, 4))).add_prefix("q")
    table = items.assign(total=items.sum(axis=1))
    if derived == "several":
        table = table.assign(mean=items.mean(axis=1), ratio=items.q0 / (1 + items.q3))
    if derived == "mistyped":
        table["total"] += rng.random(rows) < 0.01
    assert not hits(RULE, holdout(table))


def test_copies_are_found_beside_a_total():
    items = pd.DataFrame(np.random.default_rng(0).integers(0, 40, (10_000, 4)))
    table = items.assign(total=items.sum(axis=1))
    assert hits(RULE, holdout(pd.concat([table, table[:1000]], ignore_index=True)))


@pytest.mark.parametrize("seed", range(4))
def test_a_few_copies_among_many_yes_or_no_columns(seed):
    answers = np.random.default_rng(seed).integers(0, 2, (1000, 60))
    assert hits(RULE, holdout(np.r_[answers, answers[:10]], np.arange(800, 1010)))


@pytest.mark.parametrize("decimals", [1, 2, 15])
@pytest.mark.parametrize("visits", [1, 3])
@pytest.mark.parametrize("copies", [0, 40])
def test_a_large_table_gives_exactly_its_copies(decimals, visits, copies):
    """With several visits, the first columns describe the person and so repeat."""
    rng, count = np.random.default_rng(0), 60_000
    baseline = np.repeat(rng.normal(size=(count // visits, 4)), visits, axis=0)
    numbers = np.c_[baseline, rng.normal(size=(count, 10))].round(decimals)
    numbers[count - copies :] = numbers[:copies]
    table = pd.DataFrame(numbers).add_prefix("lab")
    found = hits(RULE, holdout(cohort_of(table), np.arange(48_000, count)))
    assert [row for hit in found for row in hit.rows] == list(range(count - copies, count))
