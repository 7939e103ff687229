"""A step learned from the labels of held-out rows."""

from collections.abc import Iterator

from leaklint.rules import fitting
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.remedies import Refit


def check(case: Case) -> Iterator[Hit | Skipped]:
    if skipped := fitting.unseen(case):
        yield skipped
        return
    for cause in fitting.causes(case, "labels"):
        yield Hit(
            "error",
            f"{cause.name} learned from the labels of {cause.seen}",
            "learn it from the training rows alone, for example as a step of a Pipeline",
            cause.locations,
            cause.evidence,
            Refit(cause.keys),
        )


RULE = Rule(
    name="label-informed-fit",
    summary="A step learned from the labels of held-out rows.",
    what=(
        "Feature selection, target encoding, filling by class or another step that reads the "
        "labels was computed on rows that are later scored, and its result reaches the model."
    ),
    why=(
        "The inputs then carry the answers to the test. With many candidate features or many "
        "categories, pure noise can score far above chance."
    ),
    bad="""\
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

rng = np.random.default_rng(0)
X, y = rng.normal(size=(100, 1000)), np.arange(100) % 2
best = SelectKBest(k=20).fit_transform(X, y)
cross_val_score(LogisticRegression(), best, y).mean()
""",
    good="""\
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

rng = np.random.default_rng(0)
X, y = rng.normal(size=(100, 1000)), np.arange(100) % 2
cross_val_score(make_pipeline(SelectKBest(k=20), LogisticRegression()), X, y).mean()
""",
    leakage_type="L1.3",
    check=check,
    needs_trail=True,
)
