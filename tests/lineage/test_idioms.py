"""The same few leaks, and the same sound studies, as different people write them."""

import pytest
from idioms import each, judged

# Each changes `X`, which is then split and scored.
PREPARED = {
    "full-data-fit": [
        "X = (X - X.min()) / (X.max() - X.min())",
        "mu = X.mean()\nsd = X.std()\nX = (X - mu) / sd",
        "X -= X.mean()",
        "X = X.to_numpy(copy=True)\nX /= X.std(0)",
        "X = X.to_numpy(copy=True)\nfor j in range(3):\n    X[:, j] -= X[:, j].mean()",
        "for c in full:\n    X[c] = (X[c] - X[c].mean()) / X[c].std()",
        "X = X.apply(lambda c: (c - c.mean()) / c.std())",
        "X = X.apply(scipy.stats.zscore)",
        "X = scipy.stats.zscore(X)",
        "X = preprocessing.scale(X)",
        "X = X.rank(pct=True)",
        "X['age'] = pd.qcut(X.age, 4, labels=False)",
        "X['age'] = pd.cut(X.age, 5).cat.codes",
        "low, high = X.sbp.quantile([0.05, 0.95])\nX['sbp'] = X.sbp.clip(low, high)",
        "cap = np.percentile(X.sbp, 90)\nX.loc[X.sbp > cap, 'sbp'] = cap",
        "X['sbp'] = np.where(X.sbp > X.sbp.quantile(0.9), X.sbp.median(), X.sbp)",
        "X['old'] = (X.age > X.age.median()).astype(int)",
        "X = df[['age', 'bmi']].fillna(df.mean(numeric_only=True))",
        "X = df[['age', 'bmi']].fillna({'bmi': df.bmi.median()})",
        "df.fillna(df.median(numeric_only=True), inplace=True)\nX = df[['age', 'bmi']]",
        "X['bmi'] = df.bmi.fillna(df.bmi.mode()[0])",
        "X['bmi'] = df.bmi.replace(np.nan, round(df.bmi.mean(), 1))",
        "df.loc[df.bmi.isna(), 'bmi'] = df.bmi.mean()\nX = df[['bmi']]",
        "df.bmi = df.bmi.fillna(int(df.bmi.mean()))\nX = df[['bmi']]",
        "X['bmi'] = df.groupby('sex').bmi.transform(lambda s: s.fillna(s.median()))",
        "X['bmi'] = df.bmi.fillna(df.groupby('sex').bmi.transform('mean'))",
        "X['often'] = df.postcode.map(df.postcode.value_counts())",
        "X = X.assign(z=lambda d: (d.age - d.age.mean()) / d.age.std())",
        "X = X.pipe(lambda d: d / d.max())",
        "m = X.age.mean()\nX['age'] = X.age.apply(lambda v: v - m)",
        "m = X.age.mean()\nX['age'] = [v - m for v in X.age]",
        "means = {c: X[c].mean() for c in full}\nfor c, m in means.items():\n    X[c] -= m",
        "X = pd.DataFrame({c: X[c] / X[c].max() for c in full})",
        "X[full] = StandardScaler().fit_transform(X[full])",
        "X = pd.DataFrame(MinMaxScaler().fit_transform(X), columns=full)",
        "X = np.c_[X.age, StandardScaler().fit_transform(X[['sbp']])]",
        "X = pd.concat([X, pd.DataFrame(PCA(1).fit_transform(X), columns=['pc'])], axis=1)",
        "X = KNNImputer().fit_transform(df[['age', 'bmi']])",
        "X = np.array(StandardScaler().fit_transform(X).tolist())",
        "X = TfidfVectorizer().fit_transform(df.postcode).toarray()",
        "a = df[['age', 'bmi']].values\nX = np.where(np.isnan(a), np.nanmean(a, axis=0), a)",
        "a = df[['bmi']].to_numpy(copy=True)\na[np.isnan(a)] = np.nanmedian(a)\nX = a",
        "from sklearn.cluster import KMeans\nX['k'] = KMeans(3, n_init=1).fit_predict(X)",
        "X = X[X.std().nlargest(2).index]",
        "class Scale:\n    def fit(self, X):\n        self.m = X.mean()\n        return self\n"
        "    def transform(self, X):\n        return X - self.m\nX = Scale().fit(X).transform(X)",
    ],
    "label-informed-fit": [
        "X['r'] = df.postcode.map(df.groupby('postcode').stroke.mean())",
        "X['r'] = df.postcode.map(y.groupby(df.postcode).mean().to_dict())",
        "r = df.groupby('postcode', as_index=False).agg(r=('stroke', 'mean'))\n"
        "X = df.merge(r, on='postcode', how='left')[['age', 'r']]",
        "r = df.groupby('postcode').stroke.mean().rename('r')\n"
        "X = df.join(r, on='postcode')[['age', 'r']]",
        "r = pd.crosstab(df.postcode, y, normalize='index')[1]\nX['r'] = df.postcode.map(r)",
        "X['bmi'] = df.groupby('stroke').bmi.transform(lambda s: s.fillna(s.mean()))",
        "X['bmi'] = df.bmi.fillna(y.map(df.groupby('stroke').bmi.median()))",
        "c = df[[*full, 'stroke']].corr()['stroke'].abs()\nX = df[c[c > 0.1].index.drop('stroke')]",
        "X = X[[c for c in X if abs(X[c].corr(y)) > 0.1]]",
        "X = X.loc[:, X.corrwith(y).abs() > 0.1]",
        "r = [abs(np.corrcoef(X[c], y)[0, 1]) for c in X]\nX = X.iloc[:, np.argsort(r)[-2:]]",
        "p = {c: scipy.stats.mannwhitneyu(X[c][y == 0], X[c][y == 1])[1] for c in X}\n"
        "X = X[sorted(p, key=p.get)[:2]]",
        "_, p = scipy.stats.ttest_ind(X[y == 0], X[y == 1])\nX = X.values[:, p < 0.1]",
        "X = X[X.columns[SelectKBest(k=2).fit(X, y).get_support()]]",
        "X = X[SelectKBest(k=2).fit(X, y).get_feature_names_out()]",
        "X = X.iloc[:, np.argsort(f_classif(X, y)[0])[::-1][:2]]",
        "X = X.loc[:, RFE(LogisticRegression(), n_features_to_select=2).fit(X, y).support_]",
        "w = RandomForestClassifier(5).fit(X, y).feature_importances_\n"
        "X = X[pd.Series(w, X.columns).sort_values().tail(2).index]",
        "w = Lasso(0.001).fit(X, y).coef_\nX = X[[c for c, v in zip(full, w) if v != 0]]",
        "t = pd.DataFrame({'name': X.columns, 'mi': mutual_info_classif(X, y)})\n"
        "X = X[t.sort_values('mi').name.head(2).tolist()]",
        "weak = []\nfor c in full:\n    if abs(X[c].corr(y)) < 0.1:\n        weak.append(c)\n"
        "X = X.drop(columns=weak)",
        "for c in full:\n    if abs(X[c].corr(y)) < 0.1:\n        del X[c]",
        "d = (X[y == 1].mean() - X[y == 0].mean()).abs()\nX = X[[d.idxmax()]]",
    ],
    "resample-before-split": [
        "more = df[y == 1].sample(400, replace=True)\nd = pd.concat([df, more])\n"
        "X, y = d[full], d.stroke",
        "d = pd.concat([df[y == 0].sample(100), df[y == 1]])\nX, y = d[full], d.stroke",
        "d = df.groupby('stroke').sample(500, replace=True)\nX, y = d[full], d.stroke",
        "d = df.groupby('stroke').sample(90)\nX, y = d[full], d.stroke",
        "X = np.vstack([X, X + np.random.normal(size=X.shape)])\ny = np.r_[y, y]",
        "i = np.random.choice(np.where(y == 1)[0], 300)\n"
        "X, y = np.vstack([X, X.values[i]]), np.hstack([y, y.values[i]])",
    ],
    "target-proxy": ["X['leak'] = y * 2 + X.ldl"],
    None: [
        "X = np.log1p(X) / 10",
        "X = X.div(X.sum(axis=1), axis=0)",
        "X = X.values\nX = (X - X.mean(1, keepdims=True)) / X.std(axis=1)[:, None]",
        "X = Normalizer().fit_transform(PolynomialFeatures().fit_transform(X))",
        "X = X.fillna(X.mean())",
        "X = SimpleImputer().fit_transform(X)",
        "df = df.fillna(df.mean(numeric_only=True))\nX = df[full]",
        "X['z'] = X.age - X.age.mean()\nX = X.drop(columns='z')",
        "X['z'] = X.age - X.age.mean()\nX['z'] = X.age * 2",
        "X['z'] = X.age - X.age.mean()\nX = X.values[:, :3]",
        "df = df[(df.sbp - df.sbp.mean()).abs() < 2 * df.sbp.std()]\nX, y = df[full], df.stroke",
        "X['sex'] = df.sex.map({v: i for i, v in enumerate(df.sex.unique())})",
        "X['sex'] = df.sex.astype('category').cat.codes",
        "X['sex'] = pd.factorize(df.sex)[0]",
        "X = np.hstack([X, OneHotEncoder().fit_transform(df[['sex']]).toarray()])",
        "X['ratio'] = df.apply(lambda row: row['sbp'] / row.age, axis=1)",
        "X['ratio'] = df.eval('sbp / age')",
        "X = df.loc[:, df.isna().mean() < 0.1].select_dtypes('number').iloc[:, 1:-1]",
        "X = df[[c for c in full if df[c].nunique() > 5]]",
        "X = df.reset_index().dropna(axis=1)[['index', 'age']]",
        "d = pd.get_dummies(df[['sex', 'age', 'stroke']].astype({'stroke': str}))\n"
        "X, y = d[['age', 'sex_F']], d['stroke_1']",
        "a = df[[*full, 'stroke']].values\nX, y = a[:, :-1], a[:, -1]",
        "d = df[[*full, 'stroke']].copy()\ny = d.pop('stroke')\nX = d",
        "X, y = X.values.tolist(), list(y)",
        "X, y = shuffle(X.values, y.values)",
        "d = pd.concat([df[y == 0], df[y == 1]]).sample(frac=1)\nX, y = d[full], d.stroke",
        "d = df.groupby('stroke').sample(frac=0.5)\nX, y = d[full], d.stroke",
        "X = X / len(X) * X.shape[1]",
        "y = (df.bmi.fillna(27) > df.bmi.median()).astype(int)",
    ],
}

# Each is a whole study.
STUDIES = {
    "group-overlap": [
        "apart(visits.iloc[::2], visits.iloc[1::2])",
        "m = np.random.rand(len(visits)) < 0.8\napart(visits[m], visits[~m])",
        "v = visits.sort_values('visit_date', ignore_index=True)\napart(v[:600], v[600:])",
        "v = visits.set_index('patient_id')\napart(*train_test_split(v))",
        "v = visits.set_index('hospital').sample(frac=1)\napart(v.head(600), v.tail(200))",
        "a, b = train_test_split(visits.index)\napart(visits.loc[a], visits.loc[b])",
        "a, b = train_test_split(range(len(visits)))\napart(visits.iloc[a], visits.iloc[b])",
        "v = visits.rename(columns={'patient_id': 'k'}).drop(columns='k').dropna()\n"
        "holdout(scipy.sparse.csr_matrix(v[labs]).toarray(), v.outcome.tolist())",
        "a = visits[[*labs, 'outcome']].to_numpy(copy=True)\nnp.random.shuffle(a)\n"
        "p, q = np.split(a, [600])\nGaussianNB().fit(p[:, :8], p[:, 8]).score(q[:, :8], q[:, 8])",
        "p = cross_val_predict(GaussianNB(), visits[labs], visits.outcome, "
        "cv=KFold(shuffle=True))\n"
        "accuracy_score(visits.outcome, p)",
        "V, w = visits[labs].values, visits.outcome.values\np = np.zeros(len(w))\n"
        "for i, (a, b) in enumerate(StratifiedKFold(shuffle=True).split(V, w)):\n"
        "    p[b] = GaussianNB().fit(V[a], w[a]).predict_proba(V[b])[:, 1]\nroc_auc_score(w, p)",
        "cross_validate(GaussianNB(), visits[labs], visits.outcome, scoring=['f1', 'roc_auc'],\n"
        "    cv=list(KFold(shuffle=True).split(visits)))",
        "v = visits.query('lab0 > -1').drop_duplicates().reset_index(drop=True)\n"
        "holdout(v[labs].astype('float32'), v.outcome)",
    ],
    "full-data-fit": [
        "d = pd.concat([train, test], ignore_index=True)\nd['bmi'] = d.bmi.fillna(d.bmi.mean())\n"
        "train, test = d[: len(train)], d[len(train) :]\ntrial(['bmi'])",
        "s = StandardScaler().fit(X)\n"
        "m = GaussianNB().fit(s.transform(train[full]), train.stroke)\n"
        "classification_report(test.stroke, m.predict(s.transform(test[full])))",
        "for d in (train, test):\n    d['bmi'] = d.bmi.fillna(df.bmi.median())\ntrial(['bmi'])",
        "Z, truth, said = preprocessing.scale(X), [], []\nfor a, b in KFold().split(Z):\n"
        "    said.extend(GaussianNB().fit(Z[a], y[a]).predict(Z[b]))\n    truth.extend(y[b])\n"
        "accuracy_score(truth, said)",
        "Z = preprocessing.scale(X)\n"
        "p = Ridge().fit(Z[:500], df.bmi.fillna(0)[:500]).predict(Z[500:])\n"
        "np.sqrt(np.mean((p - df.bmi.fillna(0)[500:]) ** 2))",
        "Z, right = preprocessing.scale(X)[:40], []\nfor a, b in LeaveOneOut().split(Z):\n"
        "    right.append(GaussianNB().fit(Z[a], y[a]).predict(Z[b])[0])\n"
        "accuracy_score(y[:40], right)",
    ],
    "fit-on-test": [
        "for d in (train, test):\n    d['bmi'] = d.bmi.fillna(d.bmi.median())\ntrial(['bmi'])",
        "def clean(d):\n    return d.assign(age=(d.age - d.age.mean()) / d.age.std())\n"
        "train, test = clean(train), clean(test)\ntrial(['age'])",
        "train[full] = preprocessing.scale(train[full])\n"
        "test[full] = preprocessing.scale(test[full])\ntrial(full)",
    ],
    "test-in-train": [
        "train = df\ntrial(full)",
        "train = pd.concat([train, test.head(50)])\ntrial(full)",
        "train, test = df.sample(500), df.sample(200)\ntrial(full)",
        "GridSearchCV(GaussianNB(), {}).fit(X, y).score(test[full], test.stroke)",
    ],
    "test-reuse": [
        "best = 0\nfor k in (1, 3, 5):\n"
        "    s = KNeighborsClassifier(k).fit(train[full], train.stroke).score(test[full], "
        "test.stroke)\n"
        "    if s > best:\n        best = s",
        "rows = [{'c': c, 'score': trial([c])} for c in full]\n"
        "pd.DataFrame(rows).sort_values('score', ascending=False).iloc[0]",
        "p = GaussianNB().fit(train[full], train.stroke).predict_proba(test[full])[:, 1]\n"
        "cuts = np.linspace(0.1, 0.6, 6)\n"
        "cuts[np.argmax([f1_score(test.stroke, p > t) for t in cuts])]",
    ],
    "tuned-score": [
        "del train, test\n"
        "g = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, 9]}).fit(X, y)\n"
        "cross_val_score(g.best_estimator_, X, y)",
        "g = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, 9]}).fit(X, y)\n"
        "m = KNeighborsClassifier(**g.best_params_).fit(train[full], train.stroke)\n"
        "m.score(test[full], test.stroke)",
    ],
    "training-score-only": ["GaussianNB().fit(X, y).score(X, y)"],
    None: [
        "m = train.bmi.median()\nfor d in (train, test):\n    d['bmi'] = d.bmi.fillna(m)\n"
        "trial(['bmi'])",
        "r = train.groupby('postcode').stroke.mean()\n"
        "for d in (train, test):\n    d['r'] = d.postcode.map(r).fillna(train.stroke.mean())\n"
        "trial(['r'])",
        "trial(train[full].corrwith(train.stroke).abs().nlargest(2).index)",
        "s = StandardScaler().fit(X)\ncross_val_score(make_pipeline(s, GaussianNB()), X, y)",
        "s = StandardScaler()\ns.fit_transform(X)\ntrain[full] = s.fit_transform(train[full])\n"
        "test[full] = s.transform(test[full])\ntrial(full)",
        "m = GaussianNB().fit(X, y)\ncross_val_score(m, X, y)\nm.score(X, y)",
        "c = ColumnTransformer([('n', StandardScaler(), full)])\n"
        "cross_val_score(make_pipeline(c, GaussianNB()), df, y)",
        "g = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, 9]})\n"
        "g.fit(train[full], train.stroke).best_score_\n"
        "accuracy_score(test.stroke, g.best_estimator_.predict(test[full]))",
        "rows = {c: trial([c]) for c in full}\npd.Series(rows).sort_values()",
        "p = GaussianNB().fit(train[full], train.stroke).predict_proba(test[full])[:, 1]\n"
        "fpr, tpr, _ = roc_curve(test.stroke, p)\nauc(fpr, tpr)\nf1_score(test.stroke, p > 0.3)",
        "p = GaussianNB().fit(train[full], train.stroke).predict_proba(test[full])[:, 1]\n"
        "s = []\nfor _ in range(300):\n    i = np.random.randint(0, len(p), len(p))\n"
        "    s.append(roc_auc_score(test.stroke.values[i], p[i]))\nnp.percentile(s, [2.5, 97.5])",
        "train = pd.concat([train, train[train.stroke == 1]] * 2)\ntrial(full)",
        "v = visits.assign(c=visits.lab0 - visits.groupby('patient_id').lab0.transform('mean'))\n"
        "cross_val_score(GaussianNB(), v[['c']], v.outcome, groups=v.patient_id, cv=GroupKFold())",
        "v = visits.groupby(['patient_id', 'outcome'])[labs].agg(['mean', 'max']).reset_index()\n"
        "holdout(v.iloc[:, 2:].values, v.outcome)",
        "v = visits.sort_values('visit_date').drop_duplicates('patient_id', keep='last')\n"
        "holdout(v[labs], v.outcome)",
        "v = visits.groupby('patient_id').first()\nholdout(v[labs], v.outcome)",
        "for h, d in visits.groupby('hospital'):\n    apart(visits[visits.hospital != h], d)",
        "s = [GaussianNB().fit(X.iloc[a], y[a]).score(X.iloc[b], y[b]) for a, b in "
        "KFold().split(X)]\n"
        "print(min(s), max(s), np.mean(s), np.std(s))",
        "for _ in range(12):\n    b = df.sample(frac=1, replace=True)\n"
        "    train, test = b, df.drop(b.index)\n    trial(full)",
    ],
}


@pytest.mark.parametrize(("rule", "code"), each(PREPARED))
def test_preparation(notebook, rule, code):
    assert judged(notebook, code, "holdout(X, y)") == {rule} - {None}, notebook.report()


@pytest.mark.parametrize(("rule", "code"), each(STUDIES))
def test_study(notebook, rule, code):
    assert judged(notebook, code) == {rule} - {None}, notebook.report()
