"""Every member of a library's family of samplers or encoders, fitted before a cross-validation."""

import pytest

START = """
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
df = pd.read_csv("patients.csv").head(300)
y = df.stroke
"""
SCORE = "cross_val_score(LogisticRegression(max_iter=500), X, y, cv=3)"
SAMPLERS = {
    "over_sampling": "RandomOverSampler SMOTE SMOTEN SMOTENC([0]) ADASYN BorderlineSMOTE SVMSMOTE "
    "KMeansSMOTE(cluster_balance_threshold=0.1)",
    "under_sampling": "RandomUnderSampler ClusterCentroids NearMiss TomekLinks AllKNN "
    "EditedNearestNeighbours RepeatedEditedNearestNeighbours CondensedNearestNeighbour "
    "OneSidedSelection NeighbourhoodCleaningRule InstanceHardnessThreshold",
    "combine": "SMOTEENN SMOTETomek",
}


@pytest.mark.parametrize(
    "sampler", [f"{module}.{name}" for module, names in SAMPLERS.items() for name in names.split()]
)
def test_a_sampler_resamples(notebook, sampler):
    pytest.importorskip("imblearn")
    built = sampler if sampler.endswith(")") else f"{sampler}()"
    resample = f'X, y = imblearn.{built}.fit_resample(df[["age", "sbp", "ldl"]], y)'
    notebook.run("import imblearn" + START, resample, SCORE)
    assert notebook.rules() == {"resample-before-split"}


@pytest.mark.parametrize(
    ("encoder", "rules"),
    [
        *(
            (name, {"label-informed-fit"})
            for name in ["Target", "CatBoost", "LeaveOneOut", "WOE", "JamesStein", "MEstimate"]
        ),
        ("Count", {"full-data-fit"}),
        *((name, set()) for name in ["OneHot", "Ordinal", "Binary", "Sum", "Helmert", "Gray"]),
    ],
)
def test_an_encoder_leaks_what_it_learns(notebook, encoder, rules):
    pytest.importorskip("category_encoders")
    encode = f'X = ce.{encoder}Encoder().fit_transform(df[["postcode", "ldl"]], y)'
    notebook.run("import category_encoders as ce" + START, encode, SCORE)
    assert notebook.rules() == rules
