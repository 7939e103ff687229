"""With and without the extension, a notebook gives the same. Leaks are found where code hides."""

import warnings

import pytest

SETUP = """
import pickle, random, warnings
import numpy as np, pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
np.random.seed(0); random.seed(0); rng = np.random.default_rng(0); legacy = np.random.RandomState(0)
df = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
df["patient_id"] = np.arange(120) // 2
df["y"] = (df.a + rng.normal(size=120) > 0).astype(int)
X, y = df[["a", "b", "c"]], df["y"]
"""
STATE = "print(np.random.rand(), random.random(), rng.random(), legacy.rand(), warnings.filters)"
SAME = {
    "random state": """
part = df.sample(frac=0.9).sample(frac=1, random_state=legacy).sample(100, random_state=rng)
part = part.iloc[rng.permutation(100)]
a, b, p, q = train_test_split(StandardScaler().fit_transform(part[["a", "b"]]), part.y)
print(RandomForestClassifier(3).fit(a, p).score(b, q))
folds = KFold(3, shuffle=True, random_state=legacy)
print(cross_val_score(RandomForestClassifier(3), X, y, cv=folds))
print(cross_val_score(LogisticRegression(), X, y, cv=ShuffleSplit(2).split(X)))
""",
    "pickles": """
df["z"] = (df.a - df.a.mean()) / df.a.std()
df["w"] = df.b * 2
df.fillna(df.median(), inplace=True)
train, test = train_test_split(df)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(train[["z", "b"]], train.y)
model.score(test[["z", "b"]], test.y)
settle()
for thing in (df, train, test, X, y, model):
    print(pickle.dumps(thing).hex())
""",
    "chained assignment": """
df["a"][0] = 5.0
df["b"].fillna(0, inplace=True)
df[df.a > 0]["c"] = 1.0
df["a"].iloc[3] += 1
df["a"].update(df["b"])
part = df[df.a > 0]
part["d"] = 1
column = df["c"]
column[2] = 9.0
df = df[df.b > 0]
df["e"] = 2
print(df.sum(), column.sum())
""",
    "views": """
values = X.to_numpy(copy=True)
frame = pd.DataFrame(values, copy=False)
frame.mean()
frame.iloc[0, 0] = 7.0
print(values[0, 0], np.shares_memory(values, frame.to_numpy()))
""",
    "frames are inspected": """
def above(limit):
    return df.query("a > @limit").eval("b + @limit").sum()
for bound in (0, 1):
    print(above(bound), len(df.query("a > @bound")))
""",
    "user code runs once": """
class Loud(TransformerMixin, BaseEstimator):
    def __init__(self, k=1):
        print("init", np.random.rand()); self.k = k
    def fit(self, X, y=None):
        print("fit"); self.mean_ = X.mean(axis=0); return self
    def transform(self, X):
        print("transform"); return X - self.mean_
class Guarded(Loud):
    def __deepcopy__(self, memo): print("deepcopy"); return self
    def __getstate__(self): print("getstate"); return vars(self)
    def __len__(self): print("len"); return 1
    @property
    def classes_(self): print("property"); return [0]
def positive(frame):
    print("key"); return frame.a > -1
a, b, p, q = train_test_split(X.loc[positive].sort_values("b", key=lambda c: print("sort") or c),
                              y[X.a > -1])
for step in (Loud(), Guarded()):
    model = make_pipeline(step, LogisticRegression())
    model.fit(a, p).fit(a, p).score(b, q)
    cross_val_score(LogisticRegression(), step.fit_transform(X), y, cv=2)
print(df.groupby(lambda label: print("group") or label % 2)["a"].transform("mean").sum())
report = settle()
""",
    "threads": """
from concurrent.futures import ThreadPoolExecutor
def score(seed):
    a, b, p, q = train_test_split(X, y, random_state=seed)
    return LogisticRegression().fit(a, p).score(b, q)
with ThreadPoolExecutor(2) as pool:
    print(score(0), list(pool.map(score, range(3))))
""",
    "cloudpickle": """
import cloudpickle
def make(n):
    def add(x): return x + n
    return add
made = pickle.loads(cloudpickle.dumps(make(1)))
print(made(2), make.__code__.co_names, made.__code__.co_code)
""",
    "numba": """
import numba
def total(values):
    found = 0.0
    for value in values: found += value
    return found
print(total(X.a.values), numba.njit(total)(X.a.values))
""",
    "statsmodels": """
import statsmodels.formula.api as smf
def fit():
    def double(x): return 2 * x
    for shift in (1, 2):
        print(smf.ols("a ~ double(b) + I(c + shift)", df).fit().params)
fit()
""",
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_with_and_without(bare, capsys, name):
    if name in ("numba", "statsmodels"):
        pytest.importorskip(name)
    records = []
    for loaded in (False, False, True):  # the first run does the imports
        bare.shell.reset()
        bare.shell.user_ns["settle"] = bare.report if loaded else list
        bare.run("%load_ext leaklint" if loaded else "", SETUP)
        capsys.readouterr()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            bare.run(SAME[name], STATE)
        shown = capsys.readouterr().out.splitlines()
        records.append((shown, [(str(w.message), w.lineno) for w in caught]))
    assert records[2] == records[1]
    bare.report()


LEAK = "Z = StandardScaler().fit_transform(X)"
SCORE = "cross_val_score(LogisticRegression(), Z, y, cv=2)"
HIDDEN = {
    "%%time": f"%%time\n\nn = 1\n{LEAK}",
    "%time": f"n = 1\n%time {LEAK}",
    "%%capture": f"\n%%capture\n%%time\nn = 1\n{LEAK}",
    "after %timeit": f"%timeit -n1 -r1 X.mean()\n{LEAK}",
    "before an error": f"{LEAK}\nfor i in range(3): [1 / 0 for j in X]",
    "form feed": f"text = '\x0c\u2028'\n{LEAK}",
    "__init__": f"class Study:\n def __init__(self, X):\n  self.{LEAK}\nZ = Study(X).Z",
    "super": f"class A:\n def __run(self, X):\n  {LEAK}\n  return Z\n"
    " def run(self, X): return self.__run(X)\n"
    "class B(A):\n def __call__(self, X): return super().run(X)\nZ = B()(X)",
    "pipe": f"def scale(X):\n {LEAK}\n return Z\nZ = X.pipe(scale)",
}


def cause(notebook):
    (finding,) = [f for f in notebook.report().findings if f.rule == "full-data-fit"]
    return finding.locations[0]


@pytest.mark.parametrize("name", HIDDEN)
def test_a_leak_is_found_on_its_line(notebook, name):
    notebook.run("%config LeakLint.measure = False", SETUP)
    notebook.run("x = (", HIDDEN[name], fails=True)
    notebook.run(SCORE)
    lines = HIDDEN[name].split("\n")
    assert LEAK in cause(notebook).code
    assert LEAK in lines[cause(notebook).line - 1]


def test_a_module_is_followed_after_autoreload(notebook, tmp_path):
    module = tmp_path / "steps.py"
    start = "import sklearn.preprocessing as pre\n\ndef prepare(X):\n"
    module.write_text(start + "    return X\n")
    notebook.run("%load_ext autoreload", "%autoreload 2", "%config LeakLint.measure = False")
    notebook.run(SETUP, "from steps import prepare", f"Z = prepare(X)\n{SCORE}")
    assert "full-data-fit" not in notebook.rules()
    module.write_text(start + "    n = 1\n    return pre.StandardScaler().fit_transform(X)\n")
    notebook.run(f"Z = prepare(X)\n{SCORE}")
    assert (cause(notebook).file, cause(notebook).line) == ("steps.py", 5)


def test_variables_from_a_script_are_inspected(notebook, tmp_path):
    (tmp_path / "study.py").write_text(SETUP + "train, test = train_test_split(df)")
    notebook.run("%run study.py")
    assert "group-overlap" in notebook.rules()
