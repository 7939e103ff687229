"""Each honest score is compared with the one that the same study gives when written soundly."""

# The tables read best with one study to a line.
# ruff: noqa: E501

import pytest
from pytest import approx

SETUP = """
import warnings; warnings.simplefilter("ignore")
import numpy as np, pandas as pd
from scipy import stats
from sklearn import preprocessing
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import *
from sklearn.model_selection import (GridSearchCV, GroupKFold, GroupShuffleSplit, KFold, LeaveOneOut,
    ShuffleSplit, cross_val_predict, cross_val_score, cross_validate, train_test_split)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
def load(): return pd.read_csv("patients.csv").head(240).assign(ward=[f"w{i % 8}" for i in range(240)])
def load_genes(): return pd.read_csv("genes.csv").iloc[:, -301:]
df, genes = load(), load_genes()
COLUMNS = ["age", "sbp", "ldl"]
def model(): return make_pipeline(SimpleImputer(strategy="constant"), LogisticRegression(C=0.05, tol=1e-9, max_iter=2000))
def by_hand(prepare, load=load, label="stroke", folds=KFold(3), sign=-1):
    scores, data = [], load()
    for train, test in folds.split(data):
        train, test = data.iloc[train], data.iloc[test]
        fitted = model().fit(prepare(train, train), train[label])
        scores.append(sign * log_loss(test[label], fitted.predict_proba(prepare(train, test))))
    return np.mean(scores)
"""
SCORE = "cross_val_score(model(), X, df.stroke, cv=KFold(3), scoring='neg_log_loss').mean()"


@pytest.fixture
def study(warm_workers, notebook):
    notebook.run(SETUP)
    return notebook


def finding_of(notebook, rule=None):
    findings = [f for f in notebook.report(measure=True).findings if rule in (None, f.rule)]
    assert findings
    return findings[0]


def size_of(notebook, rule=None):
    finding = finding_of(notebook, rule)
    assert finding.size, finding.not_measured
    assert finding.size.low <= finding.size.leak <= finding.size.high
    return finding.size


def by_hand(notebook, code):
    """Run code unwatched, and give the value of its last line."""
    *lines, last = code.strip().split("\n")
    scope = dict(notebook.shell.user_ns)
    exec("\n".join(lines), scope)
    return eval(last, scope)


def expect(notebook, code, rule=None, share=0.01):
    """The honest score is the hand-written one, to within a share of the leak."""
    size, honest = size_of(notebook, rule), by_hand(notebook, code)
    assert honest != approx(size.reported, abs=1e-7), "this example shows nothing"
    assert size.honest == approx(honest, abs=share * abs(size.reported - honest) + 1e-7)


Z = "(d[COLUMNS] - t[COLUMNS].mean()) / t[COLUMNS].std({})"
MEANS = "d[['ldl']].assign(e=d.postcode.map(t.groupby('postcode').stroke.mean()).fillna(t.stroke.mean()))"
FILLED = "d[['ldl', 'glucose']].fillna(t.glucose.median())"
POWER = "stats.{0}(d.sbp, stats.{0}(t.sbp)[1])[:, None]"
STEPS = {
    "z-scores": ("X = df[COLUMNS]\nX = (X - X.mean()) / X.std()", Z.format("")),
    "z-scores in numpy": ("X = df[COLUMNS].values\nX = (X - X.mean(0)) / X.std(0)", Z.format("ddof=0")),
    "z-scores in place": ("X = df[COLUMNS].to_numpy(copy=True)\nX -= X.mean(0)\nX /= X.std(0)", Z.format("ddof=0")),
    "z-scores column by column": ("for c in COLUMNS:\n    df[c] = (df[c] - df[c].mean()) / df[c].std()\nX = df[COLUMNS]", Z.format("")),
    "z-scores by apply": ("X = df[COLUMNS].apply(lambda c: (c - c.mean()) / c.std())", Z.format("")),
    "z-scores in a function": ("def z(a):\n    return (a - a.mean()) / a.std()\nX = z(df[COLUMNS])", Z.format("")),
    "z-score by assign": ("X = df.assign(z=lambda d: d.sbp / d.sbp.std())[['z']]", "d[['sbp']] / t.sbp.std()"),
    "scipy zscore": ("X = stats.zscore(df[COLUMNS].values)", Z.format("ddof=0")),
    "scipy zscore by apply": ("X = df[COLUMNS].apply(stats.zscore)", Z.format("ddof=0")),
    "sklearn scale": ("X = preprocessing.scale(df[COLUMNS])", Z.format("ddof=0")),
    "scaler without a copy": ("X = StandardScaler(copy=False).fit_transform(df[COLUMNS].to_numpy(copy=True))", Z.format("ddof=0")),
    "pipeline with a lambda": ("X = make_pipeline(preprocessing.FunctionTransformer(lambda a: a + 1), StandardScaler()).fit_transform(df[COLUMNS])", Z.format("ddof=0")),
    "min-max": ("X = df[COLUMNS]\nX = (X - X.min()) / (X.max() - X.min())", "(d[COLUMNS] - t[COLUMNS].min()) / (t[COLUMNS].max() - t[COLUMNS].min())"),
    "quantile cap": ("X = df[['sbp']].clip(upper=df.sbp.quantile(0.6))", "d[['sbp']].clip(upper=t.sbp.quantile(0.6))"),
    "quantile cap by loc": ("cap = df.sbp.quantile(0.6)\ndf.loc[df.sbp > cap, 'sbp'] = cap\nX = df[['sbp']]", "d[['sbp']].clip(upper=t.sbp.quantile(0.6))"),
    "fill in place": ("df.fillna({'glucose': df.glucose.median()}, inplace=True)\nX = df[['ldl', 'glucose']]", FILLED),
    "fill by sex": ("df['glucose'] = df.groupby('sex').glucose.transform(lambda s: s.fillna(s.mean()))\nX = df[['glucose']]", "d.glucose.fillna(d.sex.map(t.groupby('sex').glucose.mean())).to_frame()"),
    "z-scores by sex": ("X = df.groupby('sex')[['age']].transform(lambda s: (s - s.mean()) / s.std())", "((d.age - d.sex.map(t.groupby('sex').age.mean())) / d.sex.map(t.groupby('sex').age.std())).to_frame()"),
    "frequencies": ("X = df.postcode.map(df.postcode.value_counts()).to_frame()", "d.postcode.map(t.postcode.value_counts()).fillna(0).to_frame()"),
    "means by transform": ("df['e'] = df.groupby('postcode').stroke.transform('mean')\nX = df[['ldl', 'e']]", MEANS),
    "means by a lambda": ("df['e'] = df.groupby('postcode').stroke.transform(lambda s: s.mean())\nX = df[['ldl', 'e']]", MEANS),
    "means by map": ("df['e'] = df.postcode.map(df.groupby('postcode').stroke.mean())\nX = df[['ldl', 'e']]", MEANS),
    "means by a dict": ("rates = df.groupby('postcode')['stroke'].mean().to_dict()\ndf['e'] = df.postcode.map(rates)\nX = df[['ldl', 'e']]", MEANS),
    "means by merge": ("rates = df.groupby('postcode', as_index=False).agg(e=('stroke', 'mean'))\ndf = df.merge(rates, on='postcode', how='left')\nX = df[['ldl', 'e']]", MEANS),
    "means by an inner merge": ("rates = df.groupby('postcode').stroke.mean().rename('e').reset_index()\ndf = df.merge(rates)\nX = df[['ldl', 'e']]", MEANS),
    "means by a lookup": ("rates = df.groupby('postcode').stroke.mean()\ndf['e'] = df.postcode.apply(lambda p: rates[p])\nX = df[['ldl', 'e']]", MEANS),
    "means by a pivot table": ("rates = df.pivot_table(index='postcode', values='stroke')\ndf['e'] = df.postcode.apply(lambda p: rates.loc[p, 'stroke'])\nX = df[['ldl', 'e']]", MEANS),
    "means by a loop": ("rates = {}\nfor p in df.postcode.unique():\n    rates[p] = df[df.postcode == p].stroke.mean()\ndf['e'] = df.postcode.apply(lambda p: rates[p])\nX = df[['ldl', 'e']]", MEANS),
    "means by a comprehension": ("df['e'] = df.postcode.map({p: df[df.postcode == p].stroke.mean() for p in df.postcode.unique()})\nX = df[['ldl', 'e']]", MEANS),
    "means within a lambda": ("df['e'] = df.postcode.apply(lambda p: df.loc[df.postcode == p, 'stroke'].mean())\nX = df[['ldl', 'e']]", MEANS),
    "z-scores within a lambda": ("X = pd.DataFrame({c: df[c].map(lambda v: (v - np.mean(df[c])) / df[c].std()) for c in COLUMNS})", Z.format("")),
    "Box-Cox": ("df['b'], exponent = stats.boxcox(df.sbp)\nX = df[['b']]", POWER.format("boxcox")),
    "Box-Cox by subscript": ("X = pd.DataFrame({'b': stats.boxcox(df.sbp)[0]})", POWER.format("boxcox")),
    "Yeo-Johnson": ("X = stats.yeojohnson(df.sbp.values)[0].reshape(-1, 1)", POWER.format("yeojohnson")),
    "singular vectors": ("U, S, Vt = np.linalg.svd(df[COLUMNS].values, full_matrices=False)\nX = U[:, :2] * S[:2]", "d[COLUMNS].values @ np.linalg.svd(t[COLUMNS].values)[2][:2].T"),
    "class fill by a helper": ("def medians(c):\n    return df[df[c].notnull()][[c, 'stroke']].groupby(['stroke'])[[c]].median().reset_index()\nfor k in (0, 1):\n    df.loc[(df.stroke == k) & df.glucose.isnull(), 'glucose'] = medians('glucose')['glucose'][k]\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill row by row": ("m = df.groupby('stroke').glucose.median()\ndf['glucose'] = df.apply(lambda r: m[r.stroke] if pd.isna(r.glucose) else r.glucose, axis=1)\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill within a function": ("def fill(r):\n    alike = df[df['stroke'] == r['stroke']]\n    return alike['glucose'].median() if pd.isna(r['glucose']) else r['glucose']\ndf['glucose'] = df.apply(fill, axis=1)\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill case by case": ("def fill(r):\n    if pd.notna(r.glucose):\n        return r.glucose\n    return df[df.stroke == 1].glucose.median() if r.stroke else df[df.stroke == 0].glucose.median()\ndf['glucose'] = df.apply(fill, axis=1)\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill group by group": ("for _, g in df.groupby('stroke'):\n    df.loc[g.index, 'glucose'] = g.glucose.fillna(g.glucose.median())\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill by a pivot table": ("m = df.pivot_table(index='stroke', values='glucose', aggfunc='median')\ndf['glucose'] = df.glucose.fillna(df.stroke.map(m.glucose))\nX = df[['ldl', 'glucose']]", FILLED),
    "groups above a rate": ("rates = df.groupby('postcode').stroke.mean()\nX = df.postcode.isin(rates[rates > 0.5].index).to_frame() * 1.0", "d.postcode.isin((r := t.groupby('postcode').stroke.mean())[r > 0.5].index).to_frame() * 1.0"),
    "groups in order of rate": ("order = df.groupby('ward').stroke.mean().sort_values().index\nX = df.ward.map({k: i for i, k in enumerate(order)}).to_frame()", "d.ward.map({k: i for i, k in enumerate(t.groupby('ward').stroke.mean().sort_values().index)}).to_frame()"),
    "distance to a class": ("X = (df[COLUMNS] - df[df.stroke == 1][COLUMNS].mean()).abs()", "(d[COLUMNS] - t[t.stroke == 1][COLUMNS].mean()).abs()"),
    "class fill by loc": ("for c in (0, 1):\n    df.loc[(df.stroke == c) & df.glucose.isna(), 'glucose'] = df.loc[df.stroke == c, 'glucose'].median()\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill of a slice": ("for c in (0, 1):\n    m = df.stroke == c\n    df.loc[m, 'glucose'] = df.loc[m, 'glucose'].fillna(df[m].glucose.median())\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill by a lambda": ("df['glucose'] = df.groupby('stroke').glucose.transform(lambda s: s.fillna(s.median()))\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill by transform": ("df['glucose'] = df.glucose.fillna(df.groupby('stroke').glucose.transform('median'))\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill by map": ("df['glucose'] = df.glucose.fillna(df.stroke.map(df.groupby('stroke').glucose.median()))\nX = df[['ldl', 'glucose']]", FILLED),
    "class fill from a table": ("known = df[df.glucose.notnull()][['glucose', 'stroke']].groupby(['stroke'])[['glucose']].median().reset_index()\nfor c in (0, 1):\n    df.loc[(df.stroke == c) & df.glucose.isnull(), 'glucose'] = known['glucose'][c]\nX = df[['ldl', 'glucose']]", FILLED),
}  # fmt: skip


@pytest.mark.parametrize("name", STEPS)
def test_a_statistic_is_learned_from_the_training_rows(study, name):
    leaky, sound = STEPS[name]
    study.run(leaky, SCORE)
    expect(study, f"by_hand(lambda t, d: {sound})")


def test_a_column_filled_in_place_through_its_frame(study):
    study.run("df['glucose'].fillna(df.glucose.median(), inplace=True)")
    if study["df"].glucose.hasnans:
        pytest.skip("this pandas fills a copy")
    study.run("X = df[['ldl', 'glucose']]", SCORE)
    expect(study, f"by_hand(lambda t, d: {FILLED})")


@pytest.mark.parametrize(
    ("leaky", "sound"),
    [
        ("df.age.rank()", "np.interp(d.age, np.sort(t.age), np.sort(t.age.rank()))"),
        ("pd.qcut(df.age, 4, labels=False)", "np.searchsorted(t.age.quantile([.25, .5, .75]), d.age)"),
        ("pd.qcut(df.age, 4).cat.codes", "np.searchsorted(t.age.quantile([.25, .5, .75]), d.age)"),
    ],
)  # fmt: skip
def test_ranks_and_bins_carry_over_to_new_rows(study, leaky, sound):
    study.run(f"X = {leaky}.to_frame()", SCORE)
    expect(study, f"by_hand(lambda t, d: {sound}[:, None])", share=0.25)


def test_a_row_that_is_encoded_with_its_own_label_gets_no_size(study):
    study.run(
        "by = df.groupby('sex').stroke",
        "X = ((by.transform('sum') - df.stroke) / (by.transform('count') - 1)).to_frame()",
        SCORE,
    )
    assert "its own label" in finding_of(study, "label-informed-fit").not_measured


TOP = "t.drop(columns='responder').corrwith(t.responder).abs().nlargest(8).index"
TESTED = "[c for c in t.columns[:-1] if stats.ttest_ind(t[c][t.responder == 0], t[c][t.responder == 1]).pvalue < 0.05]"
STRONG = "[c for c in t.columns[:-1] if abs(t[c].corr(t.responder)) > 0.2]"
APART = "(t[t.responder == 1].mean() - t[t.responder == 0].mean()).drop('responder').abs().nlargest(8).index"
FOREST = "t.columns[np.argsort(ExtraTreesClassifier(10, random_state=0).fit(t.iloc[:, :-1], t.responder).feature_importances_)[-8:]]"
FILTERS = {
    "correlation": (f"X = t[{TOP}]", TOP),
    "correlation matrix": ("r = t.corr()['responder'].abs().sort_values(ascending=False)\nX = t[r.index[1:9]]", TOP),
    "in a function": (f"def best(t):\n    return list({TOP})\nX = t[best(t)]", TOP),
    "t-test loop": ("keep = []\nfor c in t.columns[:-1]:\n    _, p = stats.ttest_ind(t[c][t.responder == 0], t[c][t.responder == 1])\n    if p < 0.05:\n        keep.append(c)\nX = t[keep]", TESTED),
    "comprehension": (f"X = t[{STRONG}]", STRONG),
    "dropping in a loop": ("X = t.drop(columns='responder')\nfor c in list(X.columns):\n    if abs(X[c].corr(t.responder)) <= 0.2:\n        X.drop(columns=c, inplace=True)", STRONG),
    "dropping a list": ("r = t.corrwith(t.responder).abs()\nX = t.drop(columns='responder')\nX = X.drop(columns=r[r <= 0.2].index)", STRONG),
    "class means": (f"X = t[{APART}]", APART),
    "importances": (f"X = t[{FOREST}]", FOREST),
}  # fmt: skip


@pytest.mark.parametrize("name", FILTERS)
def test_features_are_chosen_on_the_training_rows(study, name):
    leaky, sound = FILTERS[name]
    study.run("t = genes", leaky, SCORE.replace("df.stroke", "t.responder"))
    expect(study, f"by_hand(lambda t, d: d[{sound}], load_genes, 'responder')")


SELECT = "raw, y = genes.iloc[:, :-1].values, genes.responder.values\nX = SelectKBest(k=8).fit_transform(raw, y)"
NESTED = "make_pipeline(SelectKBest(k=8), model())"
MEAN_AUC = f"cross_val_score({NESTED}, raw, y, cv=KFold(4), scoring='roc_auc').mean()"
POOLED_AUC = f"roc_auc_score(y, cross_val_predict({NESTED}, raw, y, cv=KFold(4), method='predict_proba')[:, 1])"
LOOP = "for a, b in KFold(4).split(X):\n    p = model().fit(X[a], y[a]).predict_proba(X[b])[:, 1]\n    "
DESIGNS = {
    "holdout": ("a, b, c, d = train_test_split(X, y, random_state=1)\nf1_score(d, model().fit(a, c).predict(b))", f"a, b, c, d = train_test_split(raw, y, random_state=1)\nf1_score(d, {NESTED}.fit(a, c).predict(b))"),
    "cross_validate": ("cross_validate(model(), X, y, cv=KFold(4), scoring=['roc_auc'])", MEAN_AUC),
    "cross_val_predict": ("roc_auc_score(y, cross_val_predict(model(), X, y, cv=KFold(4), method='predict_proba')[:, 1])", POOLED_AUC),
    "mean of a loop": (f"scores = []\n{LOOP}scores.append(roc_auc_score(y[b], p))", MEAN_AUC),
    "out-of-fold array": (f"oof = np.zeros(len(y))\n{LOOP}oof[b] = p\nroc_auc_score(y, oof)", POOLED_AUC),
    "joined folds": (f"ps, ys = [], []\n{LOOP}ps.append(p); ys.append(y[b])\nroc_auc_score(np.concatenate(ys), np.concatenate(ps))", POOLED_AUC),
    "leave one out": ("cross_val_score(model(), X, y, cv=LeaveOneOut())", f"cross_val_score({NESTED}, raw, y, cv=LeaveOneOut()).mean()"),
    "regression": ("cross_val_score(Ridge(), X, y, cv=KFold(4), scoring='neg_mean_absolute_error')", "cross_val_score(make_pipeline(SelectKBest(k=8), Ridge()), raw, y, cv=KFold(4), scoring='neg_mean_absolute_error').mean()"),
    "a loss by hand": ("m = Ridge().fit(X[:70], y[:70])\n((m.predict(X[70:]) - y[70:]) ** 2).mean()", "mean_squared_error(y[70:], make_pipeline(SelectKBest(k=8), Ridge()).fit(raw[:70], y[:70]).predict(raw[70:]))"),
    "unseeded": ("np.random.seed(5)\ncross_val_score(ExtraTreesClassifier(5), X, y, cv=KFold(4, shuffle=True))", "np.random.seed(5)\ncross_val_score(make_pipeline(SelectKBest(k=8), ExtraTreesClassifier(5)), raw, y, cv=KFold(4, shuffle=True)).mean()"),
}  # fmt: skip


@pytest.mark.parametrize("name", DESIGNS)
def test_every_design_keeps_its_own_folds_and_metric(study, name):
    leaky, sound = DESIGNS[name]
    study.run(SELECT, leaky)
    expect(study, sound, "label-informed-fit")
    assert size_of(study, "label-informed-fit").leak > 0


SPLIT = "t, d = train_test_split(df, test_size=0.2, random_state=0)"
LOSS = "log_loss(d.stroke, model().fit(A, t.stroke).predict_proba(B))"
ZS = "A = (t[COLUMNS] - t[COLUMNS].mean()) / t[COLUMNS].std(ddof=0)\nB = " + Z.format("ddof=0")
BY_CLASS = "{0}.groupby('stroke')[['glucose']].transform(lambda s: s.fillna(s.median()))"
ON_TEST = {
    "transformer": ("s = StandardScaler()\nA = s.fit_transform(t[COLUMNS])\nB = s.fit_transform(d[COLUMNS])", ZS),
    "by hand": ("def z(a):\n    return (a - a.mean()) / a.std(ddof=0)\nA, B = z(t[COLUMNS]), z(d[COLUMNS])", ZS),
    "scale": ("A, B = preprocessing.scale(t[COLUMNS]), preprocessing.scale(d[COLUMNS])", ZS),
    "Box-Cox": ("A, B = stats.boxcox(t.sbp)[0][:, None], stats.boxcox(d.sbp)[0][:, None]", "A, B = (stats.boxcox(x.sbp, stats.boxcox(t.sbp)[1])[:, None] for x in (t, d))"),
    "within a lambda": ("A = t.sbp.apply(lambda v: v - t.sbp.mean()).to_frame()\nB = d.sbp.apply(lambda v: v - d.sbp.mean()).to_frame()", "A, B = (x[['sbp']] - t.sbp.mean() for x in (t, d))"),
    "by class": (f"A = {BY_CLASS.format('t')}\nB = {BY_CLASS.format('d')}", "A, B = (x[['glucose']].fillna(t.glucose.median()) for x in (t, d))"),
}  # fmt: skip


@pytest.mark.parametrize("name", ON_TEST)
def test_the_training_fit_replaces_one_made_on_the_test_rows(study, name):
    leaky, sound = ON_TEST[name]
    study.run(SPLIT, leaky, LOSS)
    expect(study, f"{sound}\n{LOSS}")


def test_the_model_is_fitted_without_its_test_rows(study):
    score = "log_loss(d.stroke, model().fit({0}[COLUMNS], {0}.stroke).predict_proba(d[COLUMNS]))"
    study.run(SPLIT, score.format("df"))
    expect(study, score.format("t"), "test-in-train")


def test_two_leaks_are_sized_apart_and_together(study):
    study.run(
        "X = df[['ldl', 'age']] / df[['ldl', 'age']].std()",
        "X['e'] = df.groupby('postcode').stroke.transform('mean')",
        SCORE,
    )
    sound = f"by_hand(lambda t, d: (d[['ldl', 'age']] / {{}}[['ldl', 'age']].std()).assign(e={MEANS}.e))"
    expect(study, sound.format("load()"), "label-informed-fit")
    [verdict] = study.report().evaluations
    assert len(verdict.sizes) == 2
    assert verdict.honest == approx(by_hand(study, sound.format("t")), abs=1e-6)


VISITS = """
from sklearn.neighbors import KNeighborsClassifier as KNN
v = pd.read_csv("visits.csv")
X, y = v.filter(like="lab"), v.outcome
"""
GROUPED = "cross_val_score(KNN(1), X, y, groups=v.patient_id, cv=GroupShuffleSplit(40, test_size=0.25, random_state=0)).mean()"
HOLDOUT = "a, b, c, d = train_test_split(X, y, random_state=0)\n"
OVERLAPS = {
    "holdout": HOLDOUT + "KNN(1).fit(a, c).score(b, d)",
    "scaled": HOLDOUT + "s = StandardScaler()\nm = KNN(1).fit(s.fit_transform(a), c)\naccuracy_score(d, m.predict(s.transform(b)))",
    "cross-validation": "cross_val_score(KNN(1), X, y, cv=KFold(4, shuffle=True))",
    "pooled": "accuracy_score(y, cross_val_predict(KNN(1), X, y, cv=KFold(4, shuffle=True)))",
    "SMOTE on the training side": HOLDOUT + "from imblearn.over_sampling import SMOTE\na, c = SMOTE().fit_resample(a, c)\nKNN(1).fit(a, c).score(b, d)",
    "undersampling on the training side": HOLDOUT + "from imblearn.under_sampling import RandomUnderSampler as R\nKNN(1).fit(*R().fit_resample(a, c)).score(b, d)",
    "target encoding on the training side": "t, d = train_test_split(v, random_state=0)\nrates = t.groupby('patient_id').outcome.mean()\ndef inputs(x):\n    return x.filter(like='lab').assign(e=x.patient_id.map(rates).fillna(0.5))\nA, B = inputs(t), inputs(d)\nKNN(1).fit(A, t.outcome).score(B, d.outcome)",
    "native booster": HOLDOUT + "import xgboost as xgb\nm = xgb.train({'nthread': 1}, xgb.DMatrix(a, c), 15)\naccuracy_score(d, m.predict(xgb.DMatrix(b)) > 0.5)",
    "two files": "v[::4].to_csv('b.csv'); v.drop(v.index[::4]).to_csv('a.csv')\nt, d = pd.read_csv('a.csv'), pd.read_csv('b.csv')\nKNN(1).fit(t.filter(like='lab'), t.outcome).score(d.filter(like='lab'), d.outcome)",
}  # fmt: skip


@pytest.mark.parametrize("name", OVERLAPS)
def test_shared_patients_are_kept_together(study, name):
    pytest.importorskip("xgboost" if "booster" in name else "imblearn")
    study.run(VISITS, OVERLAPS[name])
    size = size_of(study, "group-overlap")
    assert size.honest == approx(by_hand(study, GROUPED), abs=0.05)
    assert size.real


def test_labels_on_another_scale_are_not_pooled(study):
    study.run(VISITS, "y = v.lab0 + 9\nX = X.drop(columns='lab0')", HOLDOUT)
    study.run("r2_score(d, np.exp(Ridge().fit(a, np.log(c)).predict(b)))")
    assert "not of one kind" in finding_of(study, "group-overlap").not_measured


def test_copies_are_kept_together(study):
    score = "cross_val_score(KNN(1), {0}[COLUMNS], {0}.stroke, cv=ShuffleSplit(20, test_size=0.25, random_state=0)).mean()"
    study.run(
        VISITS, "pd.concat([df, df]).drop(columns='patient_id').to_csv('twice.csv', index=False)"
    )
    study.run("twice = pd.read_csv('twice.csv')", score.format("twice"))
    expect(study, score.format("df"), "duplicate-rows", share=0.15)


NOISE = """
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as inside
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from sklearn.neighbors import KNeighborsClassifier as KNN
from sklearn.utils import resample
rng = np.random.default_rng(0)
pd.DataFrame(rng.normal(size=(800, 10))).assign(y=np.arange(800) % 6 // 5).to_csv("noise.csv", index=False)
noise = pd.read_csv("noise.csv")
X, y = noise.drop(columns="y"), noise.y
forest = ExtraTreesClassifier(20, random_state=0)
"""
AUC = "roc_auc_score(d, forest.fit(a, c).predict_proba(b)[:, 1])"
BY_HAND = "big = pd.concat([noise[noise.y == 0], resample(noise[noise.y == 1], n_samples=660)])\nX, y = big.drop(columns='y'), big.y\n"
RESAMPLINGS = {
    "SMOTE": f"X, y = SMOTE().fit_resample(X, y)\n{HOLDOUT}{AUC}",
    "SMOTE, then scaled": f"X, y = SMOTE().fit_resample(X, y)\n{HOLDOUT}s = StandardScaler()\na, b = s.fit_transform(a), s.transform(b)\n{AUC}",
    "SMOTE, pooled": "X, y = SMOTE().fit_resample(X, y)\nroc_auc_score(y, cross_val_predict(forest, X, y, method='predict_proba')[:, 1])",
    "SMOTE and cleaning": f"X, y = SMOTEENN().fit_resample(X, y)\n{HOLDOUT}{AUC}",
    "copies": "X, y = RandomOverSampler().fit_resample(X.values, y.values)\ncross_val_score(forest, X, y, scoring='roc_auc')",
    "by hand": f"{BY_HAND}{HOLDOUT}{AUC}",
}  # fmt: skip


@pytest.mark.parametrize("name", RESAMPLINGS)
def test_oversampled_noise_is_corrected_to_chance(study, name):
    pytest.importorskip("imblearn")
    study.run(NOISE, RESAMPLINGS[name])
    size = size_of(study, "resample-before-split")
    assert size.reported > 0.9
    assert size.honest == approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    "thinning",
    [
        "X, y = RandomUnderSampler().fit_resample(X, y)",
        "X, y = NearMiss().fit_resample(X, y)",
        "few = pd.concat([noise[noise.y == 0].sample(133), noise[noise.y == 1]])\nX, y = few.drop(columns='y'), few.y",
    ],
)
def test_undersampled_precision_falls_to_the_real_prevalence(study, thinning):
    pytest.importorskip("imblearn")
    study.run(NOISE, thinning, f"{HOLDOUT}precision_score(d, forest.fit(a, c).predict(b))")
    size = size_of(study, "resample-before-split")
    assert size.reported > 0.35
    assert size.honest == approx(1 / 6, abs=0.05)


COINS = "X, y = genes.iloc[:, :20].values, genes.responder.values\na, b, c, d = X[:50], X[50:], y[:50], y[50:]\n"


def test_the_best_of_many_seeds_is_corrected_towards_their_mean(study):
    fit = "ExtraTreesClassifier(1, random_state=s).fit(a, c)"
    study.run(
        COINS,
        f"scores = []\nfor s in range(30):\n    scores.append({fit}.score(b, d))\nnp.argmax(scores)",
    )
    size = size_of(study, "test-reuse")
    assert size.reported == max(study["scores"])
    assert size.honest == approx(sum(study["scores"]) / 30, abs=0.6 * size.leak)


@pytest.mark.parametrize(
    "choice",
    [
        "p = model().fit(a, c).predict_proba(b)[:, 1]\nfpr, tpr, cut = roc_curve(d, p)\nbalanced_accuracy_score(d, p >= cut[np.argmax(tpr - fpr)])",
        "from sklearn import calibration as cal\nm = model().fit(a, c)\nm, how = (cal.FrozenEstimator(m), {}) if hasattr(cal, 'FrozenEstimator') else (m, {'cv': 'prefit'})\nm = cal.CalibratedClassifierCV(m, method='isotonic', **how).fit(b, d)\nbrier_score_loss(d, m.predict_proba(b)[:, 1])",
        "from xgboost import XGBClassifier as G\nm = G(early_stopping_rounds=40, eval_metric='error', n_jobs=1).fit(a, c, eval_set=[(b, d)], verbose=False)\nm.score(b, d)",
    ],
    ids=["threshold", "calibration", "early stopping"],
)  # fmt: skip
def test_a_setting_is_chosen_on_other_rows_than_it_is_scored_on(study, choice):
    pytest.importorskip("xgboost")
    study.run(COINS, choice)
    assert size_of(study, "test-reuse").leak > 0.005


SEARCH = "GridSearchCV(make_pipeline(SelectKBest(), Ridge()), {'selectkbest__k': [1, 2, 4, 8, 16]}, cv=KFold(3))"


def test_a_search_is_nested(study):
    study.run(COINS, f"{SEARCH}.fit(X, y).best_score_")
    expect(study, f"cross_val_score({SEARCH}, X, y, cv=KFold(3)).mean()", "tuned-score")


def test_inner_folds_are_grouped(study):
    search = "GridSearchCV(KNN(), {{'n_neighbors': [1, 60]}}, cv={}).fit(X[:700], y[:700]{}).score(X[720:], y[720:])"
    study.run(VISITS, search.format("KFold(3, shuffle=True)", ""))
    expect(study, search.format("GroupKFold(3)", ", groups=v.patient_id[:700]"), "inner-split")


def test_inner_folds_run_forward(study):
    search = "GridSearchCV(KNN(), {{'n_neighbors': [1, 120]}}, cv={}).fit(X[:600], y[:600]).score(X[600:], y[600:])"
    study.run(
        "import leaklint; leaklint.declare(claim='future', time='date')",
        "from sklearn.model_selection import TimeSeriesSplit\nfrom sklearn.neighbors import KNeighborsRegressor as KNN",
        "s = pd.read_csv('daily.csv', parse_dates=['date'])\nX, y = s.date.dt.dayofyear.to_frame() + 365 * s.date.dt.year.to_frame(), np.sin(s.temperature.cumsum() / 300)",
        search.format("KFold(3, shuffle=True, random_state=0)"),
    )
    expect(study, search.format("TimeSeriesSplit(3)"), "inner-split")


def test_a_shuffled_series_is_split_forward(study):
    study.run(
        "import leaklint; leaklint.declare(claim='future', time='date')",
        "from sklearn.neighbors import KNeighborsRegressor as KNN",
        "s = pd.read_csv('daily.csv', parse_dates=['date'])\nX, y = s[['temperature']], s.admissions",
        f"{HOLDOUT}mean_absolute_error(d, KNN().fit(a, c).predict(b))",
    )
    sound = "mean_absolute_error(y[547:], KNN().fit(X[:547], y[:547]).predict(X[547:]))"
    expect(study, sound, "temporal-order", share=0.05)


def test_an_input_that_gives_the_label_away_is_dropped(study):
    study.run("df['treated'] = df.stroke * 2\nX = df[[*COLUMNS, 'treated']]", SCORE)
    expect(study, "by_hand(lambda t, d: d[COLUMNS])", "target-proxy")


def test_labels_that_came_too_late_are_left_out(study):
    score = "log_loss(d.stroke, model().fit({0}[COLUMNS], {0}.stroke).predict_proba(d[COLUMNS]))"
    study.run(
        "import leaklint; leaklint.declare(claim='future', time='seen', label_time='known')",
        "days = pd.date_range('2020-01-01', periods=240)",
        "df.assign(seen=days, known=days + pd.Timedelta(hours=60 * 24 - 12)).to_csv('late.csv')",
        "df = pd.read_csv('late.csv', parse_dates=['seen', 'known'])\nt, d = df[:180], df[180:]",
        score.format("t"),
    )
    expect(study, score.format("t[t.known < d.seen.min()]"), "label-availability")


def test_only_rows_with_an_independent_reference_are_scored(study):
    study.run(
        SPLIT,
        "p = ExtraTreesClassifier(1, random_state=0).fit(t[COLUMNS], t.stroke).predict(d[COLUMNS])",
        "accuracy_score(np.where(d.glucose.isna(), p, d.stroke), p)",
    )
    expect(study, "(p == d.stroke)[d.glucose.notna()].mean()", "circular-reference")
