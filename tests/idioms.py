"""What the tests of idioms have in common: imports, data and a few helpers in the notebook."""

import pytest

SETUP = """
import numpy as np, pandas as pd, scipy.sparse, scipy.stats
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import *
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import *
from sklearn.metrics import *
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, StratifiedKFold
from sklearn.model_selection import cross_val_predict, cross_val_score, cross_validate
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import *
from sklearn.utils import resample, shuffle
df = pd.read_csv("patients.csv")
visits = pd.read_csv("visits.csv")
labs = [f"lab{i}" for i in range(8)]
full = ["age", "sbp", "ldl"]
X, y = df[full].copy(), df.stroke
def holdout(X, y):
    a, b, ya, yb = train_test_split(X, y, random_state=0)
    return GaussianNB().fit(a, ya).score(b, yb)
def apart(train, test):
    return GaussianNB().fit(train[labs], train.outcome).score(test[labs], test.outcome)
train, test = (part.copy() for part in train_test_split(df, random_state=0))
def trial(columns):
    return GaussianNB().fit(train[columns], train.stroke).score(test[columns], test.stroke)
"""


def each(table):
    return [
        pytest.param(rule, code, id=f"{rule or 'sound'}-{number}")
        for rule, codes in table.items()
        for number, code in enumerate(codes)
    ]


def judged(notebook, *cells):
    notebook.run("%config LeakLint.measure = False", SETUP, *cells)
    report = notebook.report()
    assert any(evaluation.reported is not None for evaluation in report.evaluations), report
    return notebook.rules()
