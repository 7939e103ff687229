"""Rows were resampled before they were split."""

from collections.abc import Iterator

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.evaluation import Event
from leaklint.study.remedies import ResampleInside


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    if evaluation.kind == "training":
        yield Skipped("this is a training score", "not applicable")
    elif evaluation.statistics is None and (
        evaluation.basis == "inferred" or not evaluation.split_at
    ):
        yield Skipped("the code that made these rows was not seen")
    for event in evaluation.resamplings:
        counts = event.counts
        thins = not counts["crossing"]
        yield Hit(
            "warning" if thins else "error",
            f"{event.name} came before the split: {_effect(event)}",
            "resample the training rows alone, for example in an imblearn Pipeline",
            event.locations,
            {"test_rows_affected": counts["crossing"], "synthetic_test_rows": counts["synthetic"]},
            ResampleInside(event.key),
        )


def _effect(event: Event) -> str:
    counts = event.counts
    if counts["synthetic"]:
        return f"{counts['synthetic']:,} of {counts['test_rows']:,} test rows are synthetic"
    if counts["crossing"]:
        return (
            f"{counts['crossing']:,} of {counts['test_rows']:,} test rows have a copy in training"
        )
    return f"the test rows come from {counts['after']:,} of {counts['before']:,}, picked by label"


RULE = Rule(
    name="resample-before-split",
    summary="Over- or undersampling, or augmentation, came before a split.",
    what=(
        "Rows were repeated, invented or thinned out, and the result was then split or cross- "
        "validated."
    ),
    why=(
        "Copies and synthetic rows land on both sides, so the model has met the test cases. "
        "Even without copies, the test rows no longer have the mix of classes that will be met "
        "in use."
    ),
    bad="""\
import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import resample

rng = np.random.default_rng(0)
X, y = rng.normal(size=(400, 5)), (np.arange(400) < 40).astype(int)
more = resample(X[y == 1], n_samples=320, random_state=0)
X, y = np.vstack([X, more]), np.r_[y, np.ones(320, int)]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
DecisionTreeClassifier().fit(X_train, y_train).score(X_test, y_test)
""",
    good="""\
import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import resample

rng = np.random.default_rng(0)
X, y = rng.normal(size=(400, 5)), (np.arange(400) < 40).astype(int)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
more = resample(X_train[y_train == 1], n_samples=240, random_state=0)
X_train, y_train = np.vstack([X_train, more]), np.r_[y_train, np.ones(240, int)]
DecisionTreeClassifier().fit(X_train, y_train).score(X_test, y_test)
""",
    leakage_type="L1.2",
    check=check,
    needs_trail=True,
)
