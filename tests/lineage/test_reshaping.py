"""Rows that are cut into windows, transposed, or written to a file and read back."""

import pytest
from idioms import SETUP, each, judged

SERIES = """
raw = pd.read_csv("daily.csv")[["admissions"]].values
def windows(series, width=10):
    X, y = [], []
    for i in range(width, len(series)):
        X.append(series[i - width : i, 0])
        y.append(series[i, 0])
    return np.array(X), np.array(y)
def forecast(X, y, cut=490):
    return Ridge().fit(X[:cut], y[:cut]).score(X[cut:], y[cut:])
slide = np.lib.stride_tricks.sliding_window_view
"""
ON_ALL = SERIES + "v = MinMaxScaler().fit_transform(raw)\n"
ON_PAST = SERIES + "v = MinMaxScaler().fit(raw[:500]).transform(raw)\n"
WINDOWS = [
    "forecast(*windows(v))",
    "Ridge().fit(*windows(v[:500])).score(*windows(v[490:]))",
    "forecast(np.array([v[i : i + 10, 0] for i in range(len(v) - 10)]), v[10:, 0])",
    "forecast(slide(v[:, 0], 10)[:-1], v[10:, 0])",
]
GENES = """
genes = pd.read_csv("genes.csv")
y = genes.pop("responder").values
expression = eval("genes.iloc[:, :300].T.copy()")  # as if it had been read that way
"""
SAVED = "df.fillna({'bmi': %s.bmi.median()}).to_csv(path := tmp / 'a.csv', index=%s)\n"
TRIANGLE = """
genes = pd.read_csv("genes.csv")
a, b, ya, yb = train_test_split(genes.iloc[:, :60], genes.responder, random_state=0)
upper = (c := %s.corr().abs()).where(np.triu(np.ones(c.shape), k=1).astype(bool))
drop = [name for name in upper.columns if any(upper[name] > 0.25)]
GaussianNB().fit(a.drop(columns=drop), ya).score(b.drop(columns=drop), yb)
"""
READ_BACK = """
back = pd.read_csv(path)
a, b = back.loc[train.index], back.loc[test.index]
GaussianNB().fit(a[["bmi"]], a.stroke).score(b[["bmi"]], b.stroke)
"""

STUDIES = {
    "full-data-fit": [
        *(ON_ALL + code for code in WINDOWS),
        GENES + "X = expression.values.T\nholdout(X - X.mean(axis=0), y)",
        SAVED % ("df", False) + READ_BACK,
        SAVED % ("df", True) + READ_BACK,
        TRIANGLE % "genes.iloc[:, :60]",
        "summary = df[[*full, 'stroke']].describe().T.drop('stroke')\n"
        "holdout((X - summary['mean']) / summary['std'], y)",
        "a, b, ya, yb = train_test_split(X / X.max(), y)\na = a.T\nb = b.T\n"
        "GaussianNB().fit(a.T, ya).score(b.T, yb)",
    ],
    "label-informed-fit": [
        GENES + "holdout(SelectKBest().fit_transform(expression.T, y), y)",
        GENES + "d = expression.T.reset_index(drop=True).assign(y=y)\n"
        "holdout(d[d.corrwith(d.y).drop('y').nlargest(9).index], d.y)",
    ],
    None: [
        *(ON_PAST + code for code in WINDOWS),
        GENES + "holdout((expression / expression.abs().sum()).T, y)",
        GENES + "cross_val_score(make_pipeline(SelectKBest(), GaussianNB()), expression.T, y)",
        SAVED % ("train", False) + READ_BACK,
        TRIANGLE % "a",
    ],
}


@pytest.mark.parametrize(("rule", "code"), each(STUDIES))
def test_study(notebook, tmp_path, rule, code):
    notebook.shell.user_ns["tmp"] = tmp_path
    assert judged(notebook, code) == {rule} - {None}


def test_a_leak_through_windows_has_the_size_of_scaling_on_the_past(notebook):
    notebook.run(SETUP, ON_PAST + "honest = forecast(*windows(v))", ON_ALL + WINDOWS[0])
    [finding] = notebook.report(measure=True).findings
    assert finding.size.honest == pytest.approx(notebook["honest"], abs=1e-9)


def test_what_a_break_in_the_trail_could_hide_is_not_called_clean(notebook):
    notebook.run(SETUP, GENES + "holdout(expression[expression.var(axis=1) > 1].T, y)")
    verdict = notebook.report().evaluations[-1]
    outcomes = {check.rule: check.outcome for check in verdict.checks}
    assert outcomes["full-data-fit"] == outcomes["label-informed-fit"] == "not checked"
    assert outcomes["duplicate-rows"] == "clean"
