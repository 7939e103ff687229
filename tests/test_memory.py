"""Deleted data is freed, snapshots keep to their budget, and reruns leave memory flat."""

import gc
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from leaklint.lineage.snapshots import Snapshot
from leaklint.measure import workers

DATA = """
import weakref
import numpy as np, pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
df = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=list("abcd"))
df["y"] = (df.a + df.b > 0).astype(int)
df["patient_id"] = np.arange(400) // 4
"""
LEAKY = """
X = StandardScaler().fit_transform(df[["a", "b", "c"]])
a, b, p, q = train_test_split(X, df.y, random_state=0)
model = RidgeClassifier().fit(a, p)
score = model.score(b, q)
"""
USES = {
    "nothing more": "",
    "an error": "try: model.predict(df.drop(columns=[X.shape[9]]))\nexcept IndexError: pass",
    "an error in a comprehension": "try: [model.predict(a[:, n]) for n in range(2)]\n"
    "except ValueError: pass",
    "loops": "for part in [a, b] * 200:\n    model.predict(part[:1])\ndel part",
    "containers": "kept = {'m': model, 'd': [df, X]}\nkept['d'][0].mean()\ndel kept",
    "a function": "def f(t, m): return [m.predict(a) for _ in t]\nn = len(f(df, model))",
    "a search": "from sklearn.model_selection import GridSearchCV\n"
    "model = GridSearchCV(model, {'alpha': [1, 2]}).fit(a, p)\nbest = model.best_score_",
    "a callback": "n = len(df.apply(lambda row: row.a + X[0, 0], axis=1))",
}


def snapshots():
    gc.collect()
    return [thing for thing in gc.get_objects() if type(thing) is Snapshot]


@pytest.mark.parametrize("use", USES)
def test_deleted_data_is_freed_at_once(notebook, use):
    notebook.run("%config LeakLint.measure = False", DATA)
    gc.disable()
    try:
        notebook.run(
            f"{LEAKY}{USES[use]}\nnames = 'df X a b p q model'.split()\n"
            "watched = {name: weakref.ref(globals()[name]) for name in names}\n"
            "del df, X, a, b, p, q, model\n"
            "alive = [name for name in names if watched[name]() is not None]"
        )
    finally:
        gc.enable()
    assert notebook["alive"] == []
    assert "full-data-fit" in notebook.rules()


def test_snapshots_go_with_their_data(notebook):
    before = len(snapshots())
    notebook.run(DATA, "part = df[df.a > df.a.mean()].to_numpy()")
    assert len(snapshots()) > before
    notebook.run("del df, part")
    assert len(snapshots()) == before


@pytest.mark.parametrize("budget", [0, 0.015])
def test_past_the_budget_findings_remain(notebook, budget):
    earlier = snapshots()
    notebook.run(f"%config LeakLint.memory_budget = {budget}", DATA, LEAKY)
    notebook.run("for n in range(20): other = np.ones((300, 4)).sum(axis=1)", "del df")
    findings = {finding.rule: finding for finding in notebook.report(measure=True).findings}
    for rule in ("full-data-fit", "group-overlap"):
        assert findings[rule].size or "memory" in findings[rule].not_measured
    assert budget or not findings["full-data-fit"].size
    held = [s.size for s in snapshots() if s.data is not None and s not in earlier]
    assert sum(held) <= budget * 1e6 + 400 * 8  # and the IDs


LARGE = """
rng = np.random.default_rng(1)
def load():
    table = pd.DataFrame(rng.normal(size=(2000, 150))).add_prefix("lab")
    table = pd.concat([table, table[:300]], ignore_index=True)
    return table.assign(patient_id=np.arange(2300) + 70_000, y=table.lab0 + table.lab1 > 0)
"""
HOLDOUTS = {
    "a frame": "X, y = df.drop(columns=['patient_id', 'y']), df.y",
    "an array": "X, y = eval('df.iloc[:, :150].to_numpy().copy(), df.y.to_numpy().copy()')",
}
FIT = """
a, b, p, q = train_test_split(X, y, random_state=0)
score = RidgeClassifier().fit(a, p).score(b, q)  # as for 70001
"""


@pytest.mark.parametrize("budget", [0, 4])
@pytest.mark.parametrize("kind", HOLDOUTS)
def test_scores_keep_no_deleted_data_past_the_budget(notebook, kind, budget):
    def study():
        notebook.run(f"df = eval('load()')\n{HOLDOUTS[kind]}{FIT}", "del df, X, y, a, b, p, q")
        report = notebook.report()
        gc.collect()
        return report, tracemalloc.get_traced_memory()[0]

    notebook.run(f"%config LeakLint.memory_budget = {budget}", DATA, LARGE)
    tracemalloc.start()
    try:
        (_, first), _, _, (report, last) = (study() for _ in range(4))
    finally:
        tracemalloc.stop()
    assert last - first < 2300 * 150 * 8  # one table, of the three that came since
    copies = [each for each in report.findings if each.rule == "duplicate-rows"]
    assert sum(len(each.evaluations) for each in copies) == 4


def test_findings_outlast_the_data_that_the_budget_let_go(notebook):
    notebook.run("%config LeakLint.memory_budget = 0", DATA, LARGE, "df = eval('load()')")
    notebook.run(HOLDOUTS["a frame"] + FIT)
    [before] = notebook.report().findings
    assert (before.rule, list(before.rows())) == ("duplicate-rows", ["patient_id"])

    notebook.run("other = RidgeClassifier(9).fit(a, p).score(b, q)")  # from the live frame
    notebook.run("import leaklint\nleaklint.declare(claim='new-patients')")
    notebook.report()
    notebook.run("del df", "best = np.argmax([score, other])")  # which has both judged again
    report = notebook.report()
    findings = {finding.rule: finding for finding in report.findings}
    assert set(findings) == {"duplicate-rows", "test-reuse"}
    assert findings["duplicate-rows"].message == before.message
    assert len(findings["duplicate-rows"].evaluations) == 2
    assert "70001" not in notebook.sent + str(report.to_dict())

    notebook.run("late = RidgeClassifier(99).fit(a, p).score(b, q)")
    assert any("past the memory budget" in gap.reason for gap in notebook.report().not_checked)


@pytest.mark.parametrize(("budget", "more"), [(0, ""), (0.03, "other = eval('df + 1').sum()")])
def test_a_frame_that_was_reordered_is_not_taken_for_the_one_let_go(notebook, budget, more):
    notebook.run(f"%config LeakLint.memory_budget = {budget}", DATA, "df = eval('df.copy()')")
    notebook.run("first = df.a", more, "df.sort_values('a', inplace=True, ignore_index=True)")
    notebook.run(
        "train, test = df[df.patient_id < 70], df[df.patient_id >= 70]\n"
        "score = RidgeClassifier().fit(train[['c']], train.y).score(test[['c']], test.y)"
    )
    assert notebook.rules() == set()
    [evaluation] = notebook.report().evaluations
    assert {check.rule: check.outcome for check in evaluation.checks}["group-overlap"] == "clean"


@pytest.mark.parametrize("budget", [0, 2000])
def test_data_that_is_overwritten_during_its_checks_raises_no_alarm(notebook, budget):
    notebook.run(f"%config LeakLint.memory_budget = {budget}", DATA)
    notebook.run("X, y = np.random.default_rng(0).normal(size=(30_000, 6)), np.arange(30_000) % 2")
    with workers._lanes[0]._turn:  # the worker is busy
        notebook.run("a, b, p, q = train_test_split(X, y)\nRidgeClassifier().fit(a, p).score(b, q)")
        notebook.run("X[1::2] = X[::2]")
    assert notebook.rules() == set()
    report = notebook.report()
    outcomes = {check.rule: check.outcome for check in report.evaluations[0].checks}
    assert outcomes["duplicate-rows"] == ("clean" if budget else "not checked")
    assert outcomes["full-data-fit"] == "clean"
    assert any("was changed" in gap.reason for gap in report.not_checked) == (not budget)


def test_reruns_leave_memory_flat(notebook):
    def blocks_after(runs):
        for _ in range(runs):
            notebook.shell.run_cell(LEAKY + "def f(): return 1\nn = f()", cell_id="same")
        notebook.report()
        notebook.shell.display_pub.sent.clear()
        notebook.shell.display_pub.current.clear()
        gc.collect()
        return sys.getallocatedblocks()

    notebook.run("%config LeakLint.measure = False", DATA)
    start = blocks_after(20)
    assert blocks_after(40) - start < 40 * 25  # one run's record takes thousands


RERUNS = {
    "a holdout": LEAKY,
    "a search": "score = GridSearchCV(RidgeClassifier(), {'alpha': [1, 2]}).fit(df[['a']], df.y)"
    ".best_score_",
    "row labels": "part = df.drop(df.index[:5])\nrest = df.loc[part.index]",
    "chosen columns": "part = df.loc[:, df.std() > 0.6]\nnames = list(part.columns)",
    "turned columns": "names = list(df.T.index)",
}


@pytest.mark.parametrize("use", RERUNS)
def test_data_that_was_replaced_goes_without_a_collection(notebook, use):
    notebook.run("%config LeakLint.measure = False", DATA)
    notebook.run("from sklearn.model_selection import GridSearchCV", "first = df")
    earlier = snapshots()
    gc.disable()
    try:
        for run in range(1, 5):
            notebook.run(f"df = eval('first.iloc[{run}:].reset_index(drop=True)')", cell="load")
            notebook.run(RERUNS[use], cell="use")
            notebook.report()
        kept = [s for s in gc.get_objects() if type(s) is Snapshot and s not in earlier]
    finally:
        gc.enable()
    assert {len(s.data) for s in kept if s.data.shape[1:] == (6,)} == {396}


def test_a_simulation_takes_memory_in_step_with_its_rounds(notebook):
    simulation = """
for seed in range({}):
    X, y = make_blobs(1000, centers=2, cluster_std=9, random_state=seed)
    model = GaussianNB().fit(X[:20], y[:20])
    model.score(X[20:], y[20:])
"""
    imports = "from sklearn.datasets import make_blobs\nfrom sklearn.naive_bayes import GaussianNB"
    notebook.run(imports, simulation.format(2))
    peaks = []
    for rounds in (20, 80):
        tracemalloc.start()
        notebook.run(simulation.format(rounds))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(notebook.report().evaluations[-1].folds) == rounds
    assert peaks[1] < 6 * peaks[0]


def test_an_array_and_the_frame_made_of_it_share_one_copy(notebook):
    earlier = snapshots()
    notebook.run(
        DATA,
        "raw = np.random.default_rng(1).normal(size=(400, 7))\nkept = raw.copy().tolist()",
        "frame = pd.DataFrame(raw)\nscaled = StandardScaler().fit_transform(raw)",
        "frame.iloc[:, :] = 0.0\nraw[:] = 1",
    )
    array, frame = sorted(
        (s for s in snapshots() if s not in earlier and s.data.shape == (400, 7)),
        key=lambda snapshot: snapshot.owner is None,
    )
    assert np.shares_memory(array.data, frame.data.to_numpy())
    sent = pickle.loads(pickle.dumps(array)).data
    assert sent.tolist() == notebook["kept"]
    assert sent.flags.c_contiguous and sent.flags.writeable


def test_a_frame_is_compared_with_few_of_the_many_before_it(notebook, monkeypatch):
    calls, equals = [], pd.DataFrame.equals
    monkeypatch.setattr(pd.DataFrame, "equals", lambda *both: calls.append(1) or equals(*both))
    notebook.run(DATA, "parts = eval('[df[n : n + 2].reset_index(drop=True) for n in range(300)]')")
    notebook.run("whole = pd.concat([part.assign(e=part.a) for part in parts])")
    assert len(calls) < 300


FOLDS = "cv=ShuffleSplit(30, random_state=0)"
MANY_FOLDS = {
    "scores": f"score = cross_val_score(RidgeClassifier(), X, df.y, {FOLDS}).mean()",
    "predictions": "score = (cross_val_predict(RidgeClassifier(), X, df.y, cv=30) == df.y).mean()",
    "search": f"s = GridSearchCV(RidgeClassifier(), {{'alpha': [1, 9]}}, {FOLDS}).fit(X, df.y)\n"
    "score = s.best_score_",
    "loop": "for a, b in ShuffleSplit(30).split(X):\n"
    "    RidgeClassifier().fit(X[a], df.y[a]).score(X[b], df.y[b])",
}


@pytest.mark.parametrize(("budget", "followed"), [(0.05, 10), (2000, 30)])
@pytest.mark.parametrize("design", MANY_FOLDS)
def test_folds_are_kept_within_the_budget(notebook, design, budget, followed):
    notebook.run(
        f"%config LeakLint.memory_budget = {budget}",
        DATA + "from sklearn.model_selection import GridSearchCV, ShuffleSplit",
        "from sklearn.model_selection import cross_val_predict, cross_val_score",
        "X = StandardScaler().fit_transform(df[['a', 'c']])",
        MANY_FOLDS[design],
    )
    report = notebook.report(measure=True)
    [evaluation] = report.evaluations
    [finding] = [each for each in report.findings if each.rule == "full-data-fit"]
    assert len(evaluation.folds) == followed
    assert any("only the first 10" in gap.reason for gap in report.not_checked) == (followed < 30)
    if design != "loop":
        assert evaluation.reported == pytest.approx(notebook["score"])
        assert finding.size if followed == 30 else "memory budget" in finding.not_measured
    else:
        assert finding.size if followed == 30 else "only the first folds" in finding.not_measured


def test_a_loop_that_ends_where_it_would_be_cut_was_followed_whole(notebook):
    notebook.run("%config LeakLint.memory_budget = 0.05", DATA, "X = df[['a', 'c']].values")
    notebook.run(
        "from sklearn.model_selection import ShuffleSplit", MANY_FOLDS["loop"].replace("30", "10")
    )
    report = notebook.report()
    assert len(report.evaluations[0].folds) == 10
    assert not [gap for gap in report.not_checked if gap.rule is None]


FOLD = "    Dummy().fit(X{0}[a], y{0}[a]).score(X{0}[b], y{0}[b])"
BY_POSITION = "for a, b in KFold(folds, shuffle=True).split(X, y):\n" + FOLD
AS_FRAMES = """
labels = np.random.default_rng(0).permutation(len(X))
X, y = pd.DataFrame(X, labels), pd.Series(y, labels)
"""
RECORDS = {
    "a loop": ("", BY_POSITION.format("")),
    "a loop over frames": (AS_FRAMES, BY_POSITION.format(".iloc")),
    "masks": (
        "number = np.arange(len(X))",
        "for fold in range(folds):\n    b = number % folds == fold\n    a = ~b\n" + FOLD.format(""),
    ),
    "cross_val_score": ("", "scores = cross_val_score(Dummy(), X, y, cv=folds)"),
    "many models": (
        "a, b = np.arange(36_000), np.arange(36_000, 40_000)",
        "for n in range(folds):\n"
        "    Dummy(strategy='constant', constant=n).fit(X[a], y[a]).score(X[b], y[b])",
    ),
}


@pytest.mark.parametrize("design", RECORDS)
def test_a_fold_takes_less_than_a_copy_of_its_positions_or_labels(notebook, design):
    setup, study = RECORDS[design]
    notebook.run(
        "import numpy as np, pandas as pd\nfrom sklearn.dummy import DummyRegressor as Dummy",
        "from sklearn.model_selection import KFold, cross_val_score",
        f"X, y = np.ones((40_000, 2)), np.linspace(0, 1, 40_000)\n{setup}",
        f"folds = 3\n{study}",
    )
    notebook.report()
    tracemalloc.start()
    notebook.run(f"folds = 40\n{study}")
    report = notebook.report()
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert sum(len(evaluation.folds) for evaluation in report.evaluations) >= 40
    assert kept < 4 * 40 * 40_000  # a copy takes 8 bytes a row


def test_a_table_that_outlives_its_turn_keeps_its_rows(notebook):
    notebook.run(
        DATA.replace("400", "2000"),
        "from sklearn.model_selection import KFold\ndf.index = df.index[::-1] * 3\nparts = []",
        "for a, b in KFold(4, shuffle=True, random_state=0).split(df):\n"
        "    parts.append((df.iloc[a].groupby('y'), df.iloc[b]))",
        "groups, test = parts[2]\ntrain = groups.head(700).sample(frac=1, random_state=0)",
        "score = RidgeClassifier().fit(train[['a']], train.y).score(test[['a']], test.y)",
    )
    report = notebook.report(measure=True)
    [scored] = [each for each in report.evaluations if each.reported is not None]
    [finding] = [each for each in report.findings if scored.number in each.evaluations]
    assert finding.rule == "group-overlap"
    assert finding.size.reported == pytest.approx(notebook["score"])
    assert not [gap for gap in report.not_checked if gap.rule is None]


@pytest.mark.parametrize("data", ["X", "eval('pd.DataFrame(X).rename_axis(index=\"visit\")')"])
def test_checks_read_the_snapshot_rather_than_a_copy_of_it(notebook, data):
    study = f"a, b, p, q = train_test_split({data}, y)\nRidgeClassifier().fit(a, p).score(b, q)"
    make = "X, y = np.random.default_rng(0).normal(size=({0}, 40)), np.arange({0}) % 2"
    notebook.run(DATA, make.format(100), study)
    notebook.run(make.format(20_000))
    tracemalloc.start()
    notebook.run(study + "\ndel a, b")
    assert notebook.report().evaluations
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 1.3 * notebook["X"].nbytes
