"""Choices, time and claims, as different people write them. `---` starts a new cell."""

import pytest
from idioms import SETUP, each, judged

DAILY = """
from sklearn.model_selection import TimeSeriesSplit
d = pd.read_csv("daily.csv")
def forecast(*columns):
    e = d.dropna()
    return cross_val_score(Ridge(), e[list(columns)], e.admissions, cv=TimeSeriesSplit(3))
"""
BY_PATIENT = """
import leaklint
v = visits.sort_values(["patient_id", "visit_date"])
def grouped(*columns, **options):
    e = v.dropna()
    return cross_val_score(
        GaussianNB(), e[list(columns)], e.outcome, groups=e.patient_id, cv=GroupKFold(), **options
    )
"""
SPLIT = """
A, B, a, b = train[full], test[full], train.stroke, test.stroke
risk = GaussianNB().fit(A, a).predict_proba(B)[:, 1]
"""
THREE_WAYS = SPLIT + "A, V, a, w = train_test_split(A, a, random_state=0)\n"

STUDIES = {
    "future-feature": [
        DAILY + "d['next'] = d.temperature.shift(-1)\nforecast('next')",
        DAILY + "d.loc[::9, 'temperature'] = np.nan\nd = d.bfill()\nforecast('temperature')",
        DAILY + "d.loc[::9, 'temperature'] = np.nan\n"
        "d['temperature'] = d.temperature.interpolate()\nforecast('temperature')",
        DAILY + "d['change'] = d.temperature.diff(-2).abs()\nforecast('change')",
        DAILY + "d['next'] = np.roll(d.temperature, -1)\nforecast('next')",
        BY_PATIENT + "v['next'] = v.groupby('patient_id').lab0.shift(-1)\ngrouped('next')",
        BY_PATIENT + "leaklint.declare(time='visit_date')\n"
        "v['top'] = v.groupby('patient_id').lab0.transform('max')\ngrouped('top')",
    ],
    "temporal-order": [
        DAILY + "d['week'] = d.admissions.shift().rolling(7).mean()\ne = d.dropna()\n"
        "cross_val_score(Ridge(), e[['week']], e.admissions, cv=KFold(shuffle=True))",
        DAILY + "d = d.set_index(pd.to_datetime(d.pop('date')))\n"
        "cross_val_score(Ridge(), d[['temperature']], d.admissions)",
    ],
    "test-reuse": [
        SPLIT + "p, r, t = precision_recall_curve(b, risk)\n"
        "f1_score(b, risk >= t[np.nanargmax(2 * p * r / (p + r))])",
        SPLIT + "from sklearn.isotonic import IsotonicRegression\n"
        "brier_score_loss(b, IsotonicRegression().fit(risk, b).predict(risk))",
        SPLIT + "from sklearn.isotonic import IsotonicRegression\n"
        "curve = IsotonicRegression().fit(risk, b)\nroc_auc_score(b, curve.transform(risk))",
        SPLIT + "platt = LogisticRegression().fit(risk.reshape(-1, 1), b)\n"
        "log_loss(b, platt.predict_proba(risk.reshape(-1, 1)))",
        SPLIT + "best = max(np.linspace(0.1, 0.6, 6), key=lambda t: f1_score(b, risk > t))\n"
        "f1_score(b, risk > best)",
        SPLIT + "s = [(RandomForestClassifier(3, random_state=i).fit(A, a).score(B, b), i)"
        " for i in range(4)]\nmax(s)",
        SPLIT + "m, s = SGDClassifier(), []\nfor epoch in range(6):\n"
        "    m.partial_fit(A, a, classes=[0, 1])\n    s.append(m.score(B, b))\nnp.argmax(s)",
        SPLIT + "s = [KNeighborsClassifier(k).fit(A, a).score(B, b) for k in (1, 3, 5)]\n"
        "s.index(max(s))",
        SPLIT + "models = [KNeighborsClassifier(k).fit(A, a) for k in (1, 3, 5)]\n"
        "max(models, key=lambda m: m.score(B, b)).score(B, b)",
        SPLIT + "e = [np.mean(KNeighborsClassifier(k).fit(A, a).predict(B) != b)"
        " for k in range(1, 20)]",
        "del train, test\ns = []\nfor seed in range(8):\n"
        "    A, B, a, b = train_test_split(X, y, random_state=seed)\n"
        "    s.append(GaussianNB().fit(A, a).score(B, b))\nnp.argmax(s)",
        SPLIT + "s = pd.DataFrame(columns=['k', 'auc'])\nfor k in (1, 3, 5):\n"
        "    s.loc[len(s)] = [k, KNeighborsClassifier(k).fit(A, a).score(B, b)]\n"
        "s.loc[s.auc.idxmax()]",
        SPLIT + "s = np.zeros(4)\nfor k in range(4):\n"
        "    s[k] = KNeighborsClassifier(k + 1).fit(A, a).score(B, b)\ns.argmax()",
    ],
    "inner-split": [
        BY_PATIENT + "v = v.sample(frac=1, random_state=0)\nm = v.hospital == 'east'\n"
        "LogisticRegressionCV(Cs=2).fit(v[labs][~m], v.outcome[~m]).score(v[labs][m], "
        "v.outcome[m])",
        BY_PATIENT + "m = v.hospital == 'east'\nfrom sklearn.ensemble import *\n"
        "h = HistGradientBoostingClassifier(early_stopping=True, max_iter=5)\n"
        "h.fit(v[labs][~m], v.outcome[~m]).score(v[labs][m], v.outcome[m])",
    ],
    "fold-interval": [
        "scipy.stats.sem(cross_val_score(GaussianNB(), X, y))",
        "s = cross_validate(GaussianNB(), X, y)['test_score']\nsd = np.std(s)\nsd / 5**0.5",
        "s = [GaussianNB().fit(X.iloc[a], y[a]).score(X.iloc[b], y[b])"
        " for a, b in KFold().split(X)]\nnp.std(s) / np.sqrt(len(s))",
    ],
    "circular-reference": [
        SPLIT + "said = pd.Series(risk > 0.5, b.index).astype(int)\n"
        "accuracy_score(b.where(test.bmi.notna()).fillna(said), said)",
        SPLIT + "said, truth = (risk > 0.5).astype(int), b.to_numpy(copy=True)\n"
        "m = test.bmi.isna().to_numpy()\ntruth[m] = said[m]\naccuracy_score(truth, said)",
    ],
    "target-proxy": [
        "holdout(df[['age', 'stroke']], df.stroke)",
        "holdout(X, np.where(df.sbp >= 135, 'high', 'normal'))",
    ],
    "group-overlap": [
        "import leaklint\nv = "
        "visits.assign(who=visits.patient_id.str[1:]).drop(columns='patient_id')"
        "\n---\nholdout(v[labs], v.outcome)\n---\nleaklint.declare(patient='who')",
        "r = np.random.default_rng(0)\nsubject = np.repeat(np.arange(50), 4)\n"
        "d = pd.DataFrame(r.normal(size=(50, 3))[subject] + r.normal(size=(200, 3)))\n"
        "d['subject'], d['y'] = subject, r.integers(0, 2, 50)[subject]\nholdout(d[[0, 1, 2]], d.y)",
        "r = np.random.default_rng(0)\n"
        "d = pd.DataFrame([dict(mrn=p, x=r.normal(), y=p % 2) for p in range(60) for _ in 'abc'])\n"
        "holdout(d[['x']], d.y)",
        "r = np.random.default_rng(0)\npatient_id = np.repeat(np.arange(50), 4)\n"
        "Z, w = r.normal(size=(200, 3)), patient_id % 2\n"
        "cross_val_score(GaussianNB(), Z, w, groups=patient_id, cv=KFold(shuffle=True))",
        "parts = [d for _, d in visits.groupby('hospital')]\nv = pd.concat(parts)\n"
        "holdout(v[labs], v.outcome)",
        "v = visits.groupby(['patient_id', 'visit_date'], as_index=False)[[*labs, 'outcome']].max()"
        "\nholdout(v[labs], v.outcome)",
        "v = visits.melt(['patient_id', 'outcome'], labs)\nholdout(v[['value']], v.outcome)",
    ],
    "full-data-fit": [
        "s = MinMaxScaler().fit_transform(pd.read_csv('daily.csv')[['admissions']])\n"
        "W = np.array([s[i : i + 2, 0] for i in range(0, 720, 3)])\nt = s[2:722:3, 0]\n"
        "Ridge().fit(W[:200], t[:200]).score(W[200:], t[200:])",
        "df[full].to_csv('a.csv')\ns = StandardScaler().fit(pd.read_csv('patients.csv')[full])\n"
        "train[full], test[full] = s.transform(train[full]), s.transform(test[full])\ntrial(full)",
        "m = df.bmi.mean()\ntrain, test = (d.fillna({'bmi': m}) for d in (train, test))\n"
        "trial(['bmi'])",
        "p = make_pipeline(SimpleImputer(), StandardScaler()).fit(df[['bmi', 'age']])\n"
        "holdout(p.transform(df[['bmi', 'age']]), y)",
    ],
    None: [
        DAILY + "d['week'] = d.admissions.rolling(7).mean().shift(1)\nforecast('week')",
        DAILY + "d.loc[::9, 'temperature'] = np.nan\nd = d.ffill()\nforecast('temperature')",
        DAILY + "d = d.bfill()\nforecast('temperature')",
        DAILY + "d['smooth'] = d.admissions.rolling(7, center=True).mean()\n"
        "forecast('temperature')",
        DAILY + "d['next'] = d.admissions.shift(-1)\ne = d.dropna()\n"
        "cross_val_score(Ridge(), e[['admissions']], e.next, cv=TimeSeriesSplit(gap=1))",
        DAILY + "d['rise'] = (d.admissions.shift(-1) > d.admissions).astype(int)\n"
        "cross_val_score(GaussianNB(), d[['admissions']], d.rise, cv=TimeSeriesSplit(gap=1))",
        BY_PATIENT + "v['last'] = v.groupby('patient_id').lab0.shift()\ngrouped('last')",
        BY_PATIENT + "s = grouped('lab0')\ns.mean(), s.std(), s.max()",
        THREE_WAYS + "m = GaussianNB().fit(A, a)\n"
        "f, t, c = roc_curve(w, m.predict_proba(V)[:, 1])\n"
        "f1_score(b, m.predict_proba(B)[:, 1] >= c[np.argmax(t - f)])",
        THREE_WAYS + "s = [KNeighborsClassifier(k).fit(A, a).score(V, w) for k in range(1, 15)]\n"
        "---\nKNeighborsClassifier(int(np.argmax(s)) + 1).fit(A, a).score(B, b)",
        SPLIT + "s = {k: cross_val_score(KNeighborsClassifier(k), A, a).mean() for k in "
        "(1, 3, 5)}\n"
        "KNeighborsClassifier(max(s, key=s.get)).fit(A, a).score(B, b)",
        SPLIT + "accuracy_score(b, risk > a.mean())",
        SPLIT + "{s: roc_auc_score(b[test.sex == s], risk[test.sex == s]) for s in 'FM'}",
        SPLIT + "m = GaussianNB().fit(A, a)\ndrops = {}\nfor c in full:\n"
        "    drops[c] = m.score(B.assign(**{c: np.random.permutation(B[c])}), b)\n"
        "min(drops, key=drops.get)",
        SPLIT + "test['risk'] = risk\ntest['said'] = test.risk > 0.5\n"
        "roc_auc_score(test.stroke, test.risk), accuracy_score(test['stroke'], test['said'])",
        SPLIT + "oof = cross_val_predict(GaussianNB(), A, a, method='predict_proba')\n"
        "stack = LogisticRegression().fit(oof, a)\n"
        "stack.score(GaussianNB().fit(A, a).predict_proba(B), b)",
        SPLIT + "other = LogisticRegression().fit(A, a).predict_proba(B)[:, 1]\n"
        "roc_auc_score(b, (risk + other) / 2), accuracy_score(risk > 0.5, other > 0.5)",
        SPLIT + "[GaussianNB().fit(A[:n], a[:n]).score(B, b) for n in range(40, 520, 40)]",
        "s = []\nfor a, b in KFold(3).split(X):\n"
        "    g = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, "
        "9]}).fit(X.iloc[a], y[a])\n"
        "    print(g.best_score_)\n    s.append(g.score(X.iloc[b], y[b]))",
        "s = []\nfor a, b in KFold(3).split(X):\n    inner = {}\n    for k in (1, 5, 9):\n"
        "        inner[k] = cross_val_score(KNeighborsClassifier(k), X.iloc[a], y[a]).mean()\n"
        "    m = KNeighborsClassifier(max(inner, key=inner.get)).fit(X.iloc[a], y[a])\n"
        "    s.append(m.score(X.iloc[b], y[b]))",
        "del train, test\ng = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, 9]}, cv=3)\n"
        "g.fit(X, y).best_score_\n---\ncross_val_score(g, X, y)",
        "t = StandardScaler().fit(train[['ldl']])\n"
        "m = Ridge().fit(train[['age']], t.transform(train[['ldl']]))\n"
        "r2_score(test.ldl, t.inverse_transform(m.predict(test[['age']]).reshape(-1, 1)))",
        "y = LabelEncoder().fit_transform(df.stroke)\nm = GaussianNB()\n"
        "for _ in range(2):\n    A, B, a, b = train_test_split(X, y)\n    m.fit(A, a).score(B, b)",
    ],
}


@pytest.mark.parametrize(("rule", "code"), each(STUDIES))
def test_study(notebook, rule, code):
    assert judged(notebook, *code.split("\n---\n")) == {rule} - {None}, notebook.report()


LATE = {
    "group-overlap": [
        "train, test = train_test_split(visits)",
        "X_train, X_test = train_test_split(visits[labs].to_numpy())",
        "tr = visits.sample(500)\nte = visits.drop(tr.index).reset_index(drop=True)\ndel visits",
    ],
    "full-data-fit": [
        "pipe = make_pipeline(StandardScaler(), GaussianNB()).fit(X, y)\n"
        "X_train, X_test = train_test_split(X)",
        "scaler = MinMaxScaler()\nX_train, X_test = train_test_split(scaler.fit_transform(X))",
        "fill = SimpleImputer().fit(df[['bmi']])\nX_train, X_test = train_test_split(df[['bmi']])",
    ],
    None: [
        "X_train, X_test = train_test_split(X)\nscaler = StandardScaler().fit(X_train)",
        "train, test = visits[visits.hospital != 'east'], visits[visits.hospital == 'east']",
    ],
}


@pytest.mark.parametrize(("rule", "code"), each(LATE))
def test_loading_late(bare, rule, code):
    bare.run(SETUP, "del train, test", code, "%load_ext leaklint")
    report = bare.report()
    assert bare.rules() == {rule} - {None}, report
    assert all(finding.basis == "inferred" for finding in report.findings)
    assert any("before leaklint was loaded" in gap.reason for gap in report.not_checked)


def test_edited_runs_of_a_cell_add_up_to_a_sweep(notebook):
    notebook.run(SETUP, SPLIT)
    for k in range(1, 11):
        assert not notebook.rules()
        notebook.run(f"KNeighborsClassifier({k}).fit(A, a).score(B, b)", cell="edited")
    [finding] = notebook.report().findings
    assert (finding.rule, finding.evidence["candidates"]) == ("test-reuse", 10)


def test_mending_the_cause_retires_a_finding_and_marks_its_score_as_stale(notebook):
    notebook.run(SETUP)
    notebook.run("Z = preprocessing.scale(X)", cell="cause")
    notebook.run("holdout(Z, y)")
    notebook.run("Z = preprocessing.scale(X)", cell="cause")
    assert notebook.rules() == {"full-data-fit"}
    notebook.run("Z = X", cell="cause")
    assert not notebook.rules()
    assert any("edited after this score" in gap.reason for gap in notebook.report().not_checked)


def test_a_waiver_moves_a_finding_aside_with_its_reason(notebook):
    notebook.run(SETUP)
    notebook.run("Z = preprocessing.scale(X)", cell="cause")
    notebook.run("holdout(Z, y)")
    notebook.run(
        "Z = preprocessing.scale(X)  # leaklint: ignore[full-data-fit] fixed units", cell="cause"
    )
    report = notebook.report()
    assert not report.findings
    assert [(f.rule, f.waiver) for f in report.waived] == [("full-data-fit", "fixed units")]


def test_a_waiver_of_no_rule_is_pointed_out(notebook):
    notebook.run(SETUP, "holdout(X, y)  # leaklint: ignore[ful-data-fit]")
    assert "'ful-data-fit', which is no rule" in notebook.shown


def test_a_declared_column_that_no_table_has_is_reported_with_the_nearest(notebook):
    notebook.run(SETUP, "import leaklint; leaklint.declare(patient='patient_idd')", "holdout(X, y)")
    assert any(
        "patient_id" in g.reason.replace("patient_idd", "") for g in notebook.report().not_checked
    )
    assert "patient_idd" in notebook.shown


def test_a_split_by_hand_is_still_reported_when_its_cell_runs_again(notebook):
    notebook.run(SETUP)
    for _ in range(2):
        notebook.run("v_train, v_test = visits[::2], visits[1::2]", cell="split")
        assert [finding.rule for finding in notebook.report().findings] == ["group-overlap"]


def test_a_lost_trail_is_said_with_its_line(notebook):
    notebook.run(SETUP, "v = visits.melt(['outcome'], labs)", "holdout(v[['value']], v.outcome)")
    gaps = [gap for gap in notebook.report().not_checked if "could not be followed" in gap.reason]
    assert [gap.location.code for gap in gaps] == ["v = visits.melt(['outcome'], labs)"]


def test_a_bare_array_goes_by_the_name_of_the_column_that_it_became(notebook):
    made = "patient = np.repeat(np.arange(175), 4)\nd = X.assign(mrn=patient)"
    notebook.run(
        SETUP, "X = pd.DataFrame(np.random.rand(700, 2))", made, "holdout(d[[0, 1]], d.index % 2)"
    )
    assert "column mrn" in notebook.shown


def test_no_size_is_given_across_code_that_was_not_seen(notebook):
    encode = """
a, b = train_test_split(visits, random_state=0)
means = a.groupby("patient_id").outcome.mean()
a, b = map(lambda d: d.assign(lab0=d.patient_id.map(means).fillna(0.5)), (a, b))
"""
    notebook.run(SETUP, encode, "apart(a, b)")
    [finding] = notebook.report(measure=True).findings
    assert finding.size is None
    assert "not seen" in finding.not_measured


@pytest.mark.parametrize(
    "objective", ["lambda trial: scored(trial, test)", "functools.partial(scored, part=test)"]
)
def test_an_optuna_objective_may_be_given_its_data(notebook, objective):
    pytest.importorskip("optuna")
    study = f"""
import functools, optuna
def scored(trial, part):
    model = KNeighborsClassifier(trial.suggest_int("k", 1, 60)).fit(train[full], train.stroke)
    return model.score(part[full], part.stroke)
sampler = optuna.samplers.RandomSampler(0)
optuna.create_study(direction="maximize", sampler=sampler).optimize({objective}, n_trials=8)
"""
    assert judged(notebook, study) == {"test-reuse"}


def test_a_metric_with_no_quick_form_is_still_judged_by_patient(notebook):
    study = """
a, b = train_test_split(visits, random_state=0)
median_absolute_error(b.lab0, Ridge().fit(a[labs[1:]], a.lab0).predict(b[labs[1:]]))
"""
    assert judged(notebook, study) == {"group-overlap"}
    assert notebook.report().evaluations[-1].clustering.row_weighted is not None


def test_one_pick_from_a_table_of_several_metrics_is_one_finding(notebook):
    sweep = """
rows = []
for cut in np.arange(0.1, 0.9, 0.05):
    precision = precision_score(b, risk > cut, zero_division=0)
    recall = recall_score(b, risk > cut)
    rows.append({"precision": precision, "recall": recall, "F1": f1_score(b, risk > cut)})
pd.DataFrame(rows).sort_values("F1", ascending=False).iloc[0]
"""
    judged(notebook, SPLIT, sweep)
    [finding] = notebook.report().findings
    assert (finding.rule, "f1_score" in finding.locations[0].code) == ("test-reuse", True)
