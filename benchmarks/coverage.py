"""Bias and interval coverage of leak sizes, in simulated studies that run through the extension.

Labels are coin flips, so the honest accuracy or AUC is exactly one half, and the true leak of a
design is its mean reported score less one half. Where nothing can leak, it is zero.
"""

import sys

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import leaklint
from leaklint.results import Size

STUDIES = 60
SETUP = """
%load_ext leaklint
import numpy as np, pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import ExtraTreeClassifier
import leaklint
leaklint.declare(claim="new-patients")
"""
NOISE = "X, y = rng.normal(size=(150, {})), rng.integers(0, 2, 150)\n"
VISITS = """
patient = np.arange(240) // 4
visits = pd.DataFrame(rng.normal(size=(60, 5))[patient] + rng.normal(0, 0.3, (240, 5)))
visits = visits.add_prefix("lab").assign(patient_id=patient, outcome={})
X, y = visits.filter(like="lab"), visits.outcome
"""
OF_PATIENT, OF_ROW = "rng.integers(0, 2, 60)[patient]", "rng.integers(0, 2, 240)"
SPLIT = "a, b, c, d = train_test_split(X, y, test_size=0.4, random_state=seed)\n"
HOLDOUT = SPLIT + "{}.fit(a, c).score(b, d)"
FOLDS = "cross_val_score({}, X, y, cv=KFold(5, shuffle=True, random_state=seed))"
NEAREST, BAYES = "KNeighborsClassifier(1)", "GaussianNB()"
SELECTED = NOISE.format(100) + "X = SelectKBest(k=8).fit_transform(X, y)\n"
SCALED = NOISE.format(8) + "X = MinMaxScaler().fit_transform(X)\n"
ON_TEST = f"""{NOISE.format(8)}{SPLIT}
a, b = MinMaxScaler().fit_transform(a), MinMaxScaler().fit_transform(b)
{NEAREST}.fit(a, c).score(b, d)
"""
OVERSAMPLED = f"""
X, y = rng.normal(size=(240, 8)), (rng.random(240) < 0.2).astype(int)
X, y = SMOTE(random_state=seed).fit_resample(X, y)
{SPLIT}roc_auc_score(d, {NEAREST}.fit(a, c).predict_proba(b)[:, 1])
"""
SEEDS = f"""{NOISE.format(8)}{SPLIT}
scores = []
for state in range(10):
    scores.append((ExtraTreeClassifier(random_state=state).fit(a, c).predict(b) == d).mean())
np.argmax(scores)
"""
THRESHOLD = f"""{NOISE.format(8)}{SPLIT}
risk = {BAYES}.fit(a, c).predict_proba(b)[:, 1]
false, true, cutoffs = roc_curve(d, risk)
balanced_accuracy_score(d, risk >= cutoffs[np.argmax(true - false)])
"""
SEARCH = f"""{NOISE.format(8)}
GridSearchCV(ExtraTreeClassifier(), dict(random_state=range(6)), cv=KFold(3)).fit(X, y).best_score_
"""
# What is measured, the rule that reports it, whether it truly leaks, and the study.
DESIGNS = [
    ("Refit, holdout", "label-informed-fit", True, SELECTED + HOLDOUT.format(BAYES)),
    ("Refit, holdout", "full-data-fit", False, SCALED + HOLDOUT.format(NEAREST)),
    ("Refit, folds", "label-informed-fit", True, SELECTED + FOLDS.format(BAYES)),
    ("Refit, folds", "full-data-fit", False, SCALED + FOLDS.format(NEAREST)),
    ("Training fit applied", "fit-on-test", False, ON_TEST),
    (
        "New split, holdout",
        "group-overlap",
        True,
        VISITS.format(OF_PATIENT) + HOLDOUT.format(NEAREST),
    ),
    ("New split, holdout", "group-overlap", False, VISITS.format(OF_ROW) + HOLDOUT.format(NEAREST)),
    ("New split, folds", "group-overlap", True, VISITS.format(OF_PATIENT) + FOLDS.format(NEAREST)),
    ("New split, folds", "group-overlap", False, VISITS.format(OF_ROW) + FOLDS.format(NEAREST)),
    ("Resampling inside", "resample-before-split", True, OVERSAMPLED),
    ("Corrected choice", "test-reuse", True, SEEDS),
    ("Threshold from other rows", "test-reuse", True, THRESHOLD),
    ("Nested search", "tuned-score", True, SEARCH),
]


def sizes_of(shell: InteractiveShell, rule: str, code: str, studies: int) -> list[Size]:
    sizes = []
    for seed in range(studies):
        cell = f"seed = {seed}\nrng = np.random.default_rng(seed)\n{code}"
        with capture_output():
            shell.run_cell(cell, store_history=True, cell_id="study").raise_error()
            findings = leaklint.report(measure=True).findings
        sizes += [finding.size for finding in findings if finding.rule == rule and finding.size]
    return sizes


def summary(sizes: list[Size], leaks: bool, studies: int) -> str:
    if not sizes:
        return f"none of {studies} studies got a size"
    truth = np.mean([size.reported for size in sizes]) - 0.5 if leaks else 0.0
    errors = np.array([size.leak - truth for size in sizes])
    covered = np.mean([size.low <= truth <= size.high for size in sizes])
    real = np.mean([size.real for size in sizes])
    noise = errors.std() / len(sizes) ** 0.5
    return (
        f"true leak {truth:.3f}, bias {errors.mean():+.3f} ± {noise:.3f}, "
        f"covered {covered:.0%}, called real {real:.0%} ({len(sizes)} of {studies} studies)"
    )


def run(studies: int = STUDIES, only: str = "") -> list[tuple[str, str]]:
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_cell(SETUP).raise_error()
    try:
        return [
            (f"{method} ({rule})", summary(sizes_of(shell, rule, code, studies), leaks, studies))
            for method, rule, leaks, code in DESIGNS
            if only in method
        ]
    finally:
        shell.extension_manager.unload_extension("leaklint")


if __name__ == "__main__":
    count, method = [*sys.argv[1:], "", ""][:2]
    for what, figure in run(int(count or STUDIES), method):
        print(f"{what}: {figure}")
