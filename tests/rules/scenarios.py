"""Evaluations built straight from a table, for the rules that rest on statistics."""

import numpy as np
import pandas as pd

from leaklint.declaration import Declaration
from leaklint.rules.judge import judge
from leaklint.study.evaluation import Cohort, Evaluation, Fold, Scored

COPY_RULES = ("duplicate-rows", "near-duplicates", "hidden-groups")


def cohort_of(table, **more):
    return Cohort(pd.DataFrame(table).rename(columns=str).reset_index(drop=True), **more)


def holdout(table, test=None, label=None, **more):
    """A random quarter is held out, unless `test` names the rows. All other columns are inputs."""
    cohort = table if isinstance(table, Cohort) else cohort_of(table)
    rows = np.arange(len(cohort))
    test = np.random.default_rng(0).permutation(rows)[: len(rows) // 4] if test is None else test
    fold = Fold(np.setdiff1d(rows, test), np.sort(test))
    if label is not None:
        more = {
            "labels": cohort.column(label),
            "label_columns": frozenset([label]),
            "inputs": frozenset(cohort.names) - {label},
            **more,
        }
    return Evaluation("holdout", cohort, (fold,), **more)


def scored(patients, truth, predicted, metric):
    """These rows are held out, and one row of another patient is trained on."""
    rows = np.arange(len(patients))
    cohort = cohort_of({"patient_id": [*patients, max(patients) + 1]})
    fold = Fold(np.array([len(rows)]), rows, Scored(rows, np.asarray(truth), np.asarray(predicted)))
    return Evaluation("holdout", cohort, (fold,), metric=metric)


def verdict(rule, evaluation, **declared):
    """The rule's hits and its check, with every rule that it reads run before it."""
    judgement = judge(evaluation, Declaration(**declared))
    check = next(check for check in judgement.checks if check.rule == rule)
    assert "a fault" not in (check.reason or "")
    return judgement.hits[rule], check


def hits(rule, evaluation, **declared):
    return verdict(rule, evaluation, **declared)[0]


def crossed(originals, evaluation):
    """The held-out rows whose original also has a row in training."""
    [fold] = evaluation.folds
    return fold.test[np.isin(originals[fold.test], originals[fold.train])]


def visits(seed=0, noise=0.3, patients=150):
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), rng.integers(2, 10, patients))
    labs = rng.normal(rng.normal(size=(patients, 8))[patient], noise)
    return pd.DataFrame(labs).add_prefix("lab").assign(patient_id=patient + 7000)


def sound_tables():
    """Tables of independent rows, many of which are equal, dense or in clusters."""
    from sklearn import datasets

    rng = np.random.default_rng(0)
    trait = rng.normal(size=(3000, 1))
    height = rng.normal(170, 9, 3000).round()
    weight = rng.normal(height - 95, 10).round()
    body = {"height": height, "weight": weight, "bmi": weight / height**2}
    rarely = rng.choice([0, 2174, 5178, 7688], (2, 9000), p=[0.94, 0.02, 0.02, 0.02])
    hospitals = rng.normal(size=(60, 6))[rng.integers(60, size=900)]
    bundled = ("iris", "wine", "digits", "diabetes", "breast_cancer")
    return {
        **{name: getattr(datasets, f"load_{name}")(as_frame=True).frame for name in bundled},
        "census": np.c_[rng.integers(17, 80, 9000), *rarely, rng.poisson(40, 9000) // 5],
        "answers": rng.integers(0, 2, (900, 5)),
        "symptoms": 2 * trait + rng.normal(size=(3000, 20)) > 1,
        "ratings": (2 * trait + rng.normal(0, 0.7, (3000, 12))).round().clip(-2, 2),
        "derived": pd.DataFrame({**body, "age": rng.integers(20, 80, 3000)}),
        "one-hot": pd.get_dummies(pd.DataFrame(rng.integers(0, 6, (2000, 6))).astype(str)),
        "sparse": rng.random((2000, 50)) < 0.03,
        "mostly zero": rng.gamma(2, size=(2000, 10)) * (rng.random((2000, 10)) < 0.2),
        "mostly missing": pd.DataFrame(rng.normal(size=(2000, 8))).mask(lambda t: t.abs() < 0.8),
        "merged": np.c_[hospitals, rng.integers(0, 2, 900)],
        "dense": rng.random((5000, 3)),
        "flat": rng.normal(size=(1000, 2)) @ rng.normal(size=(2, 10)),
        "skewed": rng.lognormal(0, 2, (1000, 5)),
        "prices": rng.standard_t(3, (1500, 5)).cumsum(0),
        "blobs": datasets.make_blobs(400, 6, centers=8, random_state=0)[0],
        "classification": datasets.make_classification(600, random_state=0)[0],
    }
