"""A step that ignores labels learned from held-out rows."""

from collections.abc import Iterator

from leaklint.rules import fitting
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.remedies import Refit


def check(case: Case) -> Iterator[Hit | Skipped]:
    if skipped := fitting.unseen(case) or fitting.allowed(case):
        yield skipped
    else:
        for cause in fitting.causes(case, "all rows"):
            yield Hit(
                "note",
                f"{cause.name} learned from {cause.seen}",
                "learn it from the training rows alone, for example as a step of a Pipeline",
                cause.locations,
                cause.evidence,
                Refit(cause.keys),
            )


RULE = Rule(
    name="full-data-fit",
    summary="A step that ignores labels learned from held-out rows.",
    what=(
        "A scaler, an imputer, a projection or a hand-written statistic such as a median was "
        "computed on rows that are later scored, and its result reaches the model."
    ),
    why=(
        "In use, the model cannot have seen the cases that it is asked about. The effect is "
        "often too small to matter, so this is a note until its measured size says otherwise. "
        "Statistics that are only looked at, and encoders that learn only the list of "
        "categories, do not count."
    ),
    bad="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = load_breast_cancer(return_X_y=True)
scaled = StandardScaler().fit_transform(X)
cross_val_score(SVC(), scaled, y).mean()
""",
    good="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = load_breast_cancer(return_X_y=True)
cross_val_score(make_pipeline(StandardScaler(), SVC()), X, y).mean()
""",
    leakage_type="L1.2",
    check=check,
    needs_trail=True,
)
