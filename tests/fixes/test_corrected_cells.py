"""Each corrected cell is run: its score must lack the finding, and be the honest one."""

import ast
import re
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"
IMPORTS = """%config LeakLint.measure = False
import numpy as np, pandas as pd
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
import leaklint"""
PATIENTS = 'df = pd.read_csv("patients.csv")\n'
VISITS = 'df = pd.read_csv("visits.csv")\n'
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
SCORE = "KNeighborsClassifier().fit(X_train, y_train).score(X_test, y_test)\n"
LABS = 'X, y = df.filter(like="lab"), df.outcome\n'
EXACT, RESPLIT = 1e-9, 0.09  # a new split is one draw, and the honest score the mean of several


def case(name):
    _, *parts = re.split(r"(?m)^# %%(.*)\n", (CASES / f"{name}.case").read_text())
    cells = zip(parts[::2], parts[1::2], strict=True)
    return [source.rstrip() for tag, source in cells if tag.strip() != "check"]


def finding_of(notebook, rule, measure=False):
    return next(found for found in notebook.report(measure).findings if found.rule == rule)


def fix(notebook, rule):
    notebook.run(f"%leaklint fix {finding_of(notebook, rule).number}")
    return notebook.shell.rl_next_input


def tried(notebook, code):
    """The evaluations that some code adds, and the rules that they break."""
    before = {verdict.number for verdict in notebook.report().evaluations}
    notebook.run(code)
    report = notebook.report()
    new = [verdict for verdict in report.evaluations if verdict.number not in before]
    assert new, code
    numbers = {number for verdict in new for number in verdict.findings}
    return new, {found.rule for found in report.findings if found.number in numbers}


def is_comments(code):
    return not ast.parse(code).body and "No code was written, because" in code


MENDED = {
    **{
        name: (case(name), rule, within)
        for name, rule, within in [
            ("core/duplicated_rows", "duplicate-rows", 0.02),
            ("core/grouped_at_the_wrong_level", "group-overlap", RESPLIT),
            ("core/model_fitted_on_all_rows", "test-in-train", EXACT),
            ("core/patient_id_dropped_before_split", "group-overlap", RESPLIT),
            ("core/preprocessing_pipeline_on_all_rows", "full-data-fit", EXACT),
            ("core/scaler_before_split", "full-data-fit", EXACT),
            ("core/scaler_refitted_on_test", "fit-on-test", EXACT),
            ("core/selection_before_cv", "label-informed-fit", EXACT),
            ("claims/label_computed_from_a_feature", "target-proxy", 0.05),
            ("claims/new_site", "group-overlap", RESPLIT),
            ("copies/smote_before_split", "resample-before-split", 0.05),
            ("idioms/everything_in_place", "group-overlap", 0.15),
            ("idioms/fillna_with_median", "full-data-fit", 1e-3),
            ("idioms/hand_written_fold_loop", "group-overlap", RESPLIT),
            ("idioms/one_id_spelled_two_ways", "group-overlap", RESPLIT),
            ("idioms/subject_inside_a_name", "group-overlap", RESPLIT),
            ("size/inputs_overwritten_later", "full-data-fit", EXACT),
        ]
    },
    "columns scaled in place, and the model made apart": (
        [
            PATIENTS + 'cols = ["age", "sbp"]\nscaler = StandardScaler()',
            "df[cols] = scaler.fit_transform(df[cols])\nprint(scaler.mean_)",
            'X, y = df[["ldl", "age", "sbp"]], df.stroke\n' + SPLIT,
            "model = LogisticRegression()\nmodel.fit(X_train, y_train)\nprint(model.coef_)",
            "roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])",
        ],
        "full-data-fit",
        1e-3,
    ),
    "a search's own score": (
        [
            'df = pd.read_csv("genes.csv")\nX, y = df.iloc[:, :20].values, df.responder',
            'search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 9)}, cv=3)',
            "search.fit(X, y)\nsearch.best_score_",
        ],
        "tuned-score",
        RESPLIT,
    ),
    "fills in a loop": (
        [
            PATIENTS + 'for c in ["bmi", "glucose"]:\n    df[c] = df[c].fillna(df[c].mean())',
            'X, y = df[["age", "bmi", "glucose"]].values, df.stroke.values',
            'cross_val_score(GaussianNB(), X, y, scoring="roc_auc").mean()',
        ],
        "full-data-fit",
        1e-6,
    ),
    "z-scores by hand, from named statistics": (
        [
            PATIENTS + 'X, y = df[["age", "sbp", "ldl"]].to_numpy(), df.stroke',
            "centre = X.mean(axis=0)\nX = (X - centre) / np.std(X, axis=0)\n" + SPLIT + SCORE,
        ],
        "full-data-fit",
        EXACT,
    ),
    "an imputer on all rows before a scaler on training rows": (
        [
            PATIENTS + 'X, y = df[["age", "bmi", "glucose"]], df.stroke',
            "X = pd.DataFrame(SimpleImputer().fit_transform(X), columns=X.columns)\n" + SPLIT,
            "sc = MinMaxScaler()\n"
            "X_train = sc.fit_transform(X_train)\nX_test = sc.transform(X_test)",
            SCORE,
        ],
        "full-data-fit",
        EXACT,
    ),
    "a scaler of its own for each side": (
        [
            PATIENTS + 'X, y = df[["age", "sbp", "ldl"]], df.stroke\n' + SPLIT,
            "X_train = MinMaxScaler().fit_transform(X_train)\n"
            "X_test = MinMaxScaler().fit_transform(X_test)\n" + SCORE,
        ],
        "fit-on-test",
        EXACT,
    ),
    "a loop over folds that indexes the transformer's array": (
        [
            PATIENTS + 'X, y = PCA(2).fit_transform(df[["age", "sbp", "ldl"]]), df.stroke.values',
            "scores = []\nmodel = GaussianNB()\nfor a, b in KFold(3).split(X):\n"
            "    model.fit(X[a], y[a])\n    scores.append(model.score(X[b], y[b]))",
            "np.mean(scores)",
        ],
        "full-data-fit",
        EXACT,
    ),
    "rows dropped after the ID, and a stratified split": (
        [
            VISITS + 'X = df.drop(columns=["patient_id", "hospital", "visit_date"])',
            'X = X[X.lab7 < 1.5]\ny = X.pop("outcome")',
            SPLIT.replace("y, random", "y, stratify=y, random") + SCORE,
        ],
        "group-overlap",
        RESPLIT,
    ),
    "the ID is the index": (
        [VISITS + 'df = df.set_index("patient_id")\n' + LABS + SPLIT + SCORE],
        "group-overlap",
        RESPLIT,
    ),
    "later visits of known patients": (
        [
            'leaklint.declare(claim="known-patients", time="visit_date")\n' + VISITS + LABS,
            SPLIT + SCORE,
        ],
        "temporal-order",
        RESPLIT,
    ),
}


@pytest.mark.parametrize(("cells", "rule", "within"), MENDED.values(), ids=MENDED)
def test_the_new_score_is_the_honest_one(notebook, cells, rule, within):
    notebook.run(IMPORTS, *cells)
    honest = finding_of(notebook, rule, measure=True).size.honest
    code = fix(notebook, rule)
    assert not is_comments(code), code
    new, rules = tried(notebook, code)
    assert rule not in rules, code
    assert new[-1].reported == pytest.approx(honest, abs=within), code


FORECAST = """df = pd.read_csv("daily.csv")
df["yesterday"] = df.admissions.shift(1)
df = df.dropna()
cross_val_score(Ridge(), df[["yesterday"]], df.admissions, cv=KFold(4, shuffle=True)).mean()"""
SEARCH = """search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 15]})
train, test = df[df.hospital != "east"], df[df.hospital == "east"]
search.fit(train.filter(like="lab"), train.outcome).score(test.filter(like="lab"), test.outcome)"""


@pytest.mark.parametrize(
    ("cells", "rule"),
    [
        ([FORECAST], "temporal-order"),
        ([VISITS + "df = df.sample(frac=1, random_state=0)", SEARCH], "inner-split"),
        (case("choice/inner_folds_ignore_patients"), "inner-split"),
        (case("claims/centred_window"), "future-feature"),
        (case("core/overlap_before_any_model"), "group-overlap"),
    ],
)
def test_the_new_evaluation_lacks_the_finding(notebook, cells, rule):
    notebook.run(IMPORTS, *cells)
    code = fix(notebook, rule)
    assert rule not in tried(notebook, code)[1], code


@pytest.mark.parametrize(
    ("cells", "rule"),
    [
        ([VISITS + LABS, SPLIT, SCORE], "group-overlap"),
        ([VISITS + LABS + SPLIT + SCORE], "group-overlap"),
        (case("core/selection_before_cv"), "label-informed-fit"),
    ],
)
def test_pasting_it_over_the_old_cells_retires_the_finding(notebook, cells, rule):
    notebook.run(IMPORTS, *cells)
    code = fix(notebook, rule)
    notebook.run(code)
    assert rule in notebook.rules()
    _, *parts = re.split(r"# (?:In place of|Repeated from) In \[(\d+)\]\n", code)
    assert f"over In [{parts[0]}]" in " ".join(code.replace("#", "").split())
    for count, source in zip(parts[::2], parts[1::2], strict=True):
        notebook.run(source, cell=f"cell-{count}")
    assert rule not in notebook.rules()
    assert not [gap for gap in notebook.report().not_checked if "edited" in gap.reason]


def test_every_model_on_the_same_table_is_mended(notebook):
    notebook.run(
        IMPORTS,
        PATIENTS + 'X, y = StandardScaler().fit_transform(df[["age", "sbp"]]), df.stroke\n' + SPLIT,
        "for model in (GaussianNB(), LogisticRegression()):\n"
        "    model.fit(X_train, y_train)\n    print(model.score(X_test, y_test))",
        SCORE,
    )
    new, rules = tried(notebook, fix(notebook, "full-data-fit"))
    assert (len(new), rules) == (3, set())


def test_fixes_follow_one_another(notebook):
    scaled = "X = pd.DataFrame(StandardScaler().fit_transform(X), columns=X.columns)\n"
    notebook.run(IMPORTS)
    notebook.run(VISITS + LABS + scaled + SPLIT + SCORE, cell="study")
    for rule, left in (("group-overlap", {"full-data-fit"}), ("full-data-fit", set())):
        notebook.run(fix(notebook, rule), cell="study")
        assert notebook.rules() == left


def test_asking_runs_nothing_and_a_failed_cell_is_not_repeated(notebook):
    notebook.run(IMPORTS, PATIENTS)
    notebook.run('df["age"] = df.misspelt', fails=True)
    notebook.run(
        '%time df["bmi"] = df["bmi"] / 2',
        'df["bmi"] = df["bmi"].fillna(df["bmi"].mean())',
        'cross_val_score(GaussianNB(), df[["age", "bmi"]], df.stroke).mean()',
    )
    report, names = notebook.report(), set(notebook.shell.user_ns)
    code = fix(notebook, "full-data-fit")
    assert notebook.report().evaluations == report.evaluations
    assert all(name.startswith("_") for name in set(notebook.shell.user_ns) - names)
    assert "misspelt" not in code
    assert tried(notebook, code)[1] == set()
    assert notebook["df"].bmi.max() < 25


def test_column_names_stay_text_and_variables_are_left_alone(notebook):
    name = 'who "is"\n{it}\'); 1 / 0 # é\\'
    notebook.run(
        IMPORTS,
        VISITS + f'df = df.rename(columns={{"patient_id": {name!r}}})\ngroups = "mine"',
        f"leaklint.declare(patient={name!r})\n" + LABS,
        'note = "é"; n = 1\n' + SPLIT + SCORE,
    )
    assert "group-overlap" not in tried(notebook, fix(notebook, "group-overlap"))[1]
    assert notebook["groups"] == "mine"


IN_FUNCTION = f"def study(X, y):\n    {SPLIT}    return {SCORE}study(X, y)"
SCALED = PATIENTS + 'df[["age", "sbp"]] = StandardScaler().fit_transform(df[["age", "sbp"]])\n'
ON_ALL = 'cross_val_score(GaussianNB(), df[["age", "sbp"]], df.stroke).mean()'
UNSURE = {
    "a choice": (case("choice/k_picked_on_test"), "test-reuse"),
    "a fill by class": (case("idioms/imputing_by_outcome"), "label-informed-fit"),
    "code that ran unseen": (None, "group-overlap"),
    "a shared function": ([VISITS + LABS, IN_FUNCTION], "group-overlap"),
    "a filter on scaled values": ([SCALED + "df = df[df.age < 2]\n" + ON_ALL], "full-data-fit"),
    "a product of scaled values": (
        [SCALED + 'df["sbp"] = df.age * df.sbp\n' + ON_ALL],
        "full-data-fit",
    ),
    "one mean for a whole array": (
        [
            PATIENTS + 'X, y = df[["age", "sbp"]].values, df.stroke',
            "X = (X - X.mean()) / X.std()\n" + SPLIT + SCORE,
        ],
        "full-data-fit",
    ),
    "an ID in the code": (
        [VISITS + 'df = df[df.patient_id != "P70413"]\n' + LABS + SPLIT + SCORE],
        "group-overlap",
    ),
}


@pytest.mark.parametrize(("cells", "rule"), UNSURE.values(), ids=UNSURE)
def test_where_it_is_unsure_it_explains(bare, cells, rule):
    load = "%load_ext leaklint"
    bare.run(*([load, IMPORTS, *cells] if cells else case("core/loaded_late")))
    code = fix(bare, rule)
    assert is_comments(code), code
    assert rule in code
    assert not re.search(r"P7\d{4}", code)
