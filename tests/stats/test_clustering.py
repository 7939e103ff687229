import numpy as np
import pytest

from leaklint.stats.clustering import clustering_of
from leaklint.stats.metrics import Metric
from leaklint.study.evaluation import Scored

ERROR = Metric.named("mean_absolute_error")


def of_losses(losses, patients):
    rows = np.arange(len(losses))
    return clustering_of(ERROR, [Scored(rows, np.zeros(len(rows)), losses)], patients)


@pytest.mark.parametrize(
    ("correlation", "effect", "size"), [(0.25, 2, 50), (0, 1, 100), (1, 5, 20)]
)
def test_twenty_patients_with_five_rows(correlation, effect, size):
    # Centred, orthonormal columns have exactly the correlation that they are mixed to.
    noise = np.random.default_rng(0).normal(size=(20, 6))
    columns = np.linalg.qr(noise - noise.mean(0))[0]
    losses = 5 + correlation**0.5 * columns[:, :1] + (1 - correlation) ** 0.5 * columns[:, 1:]
    found = of_losses(losses.ravel(), np.repeat(np.arange(20), 5))
    assert (found.design_effect, found.effective_rows) == pytest.approx((effect, size))
    assert found.correlation == pytest.approx(correlation)


def test_the_weighting_identity_is_exact():
    rng = np.random.default_rng(0)
    patients = rng.integers(30, size=100)
    losses = rng.random(100)
    found = of_losses(losses, patients)
    assert found.group_weighted == pytest.approx(
        np.mean([losses[patients == one].mean() for one in set(patients)])
    )
    assert found.row_weighted - found.group_weighted == pytest.approx(
        found.covariance / (found.rows / found.patients), abs=1e-14
    )


def test_rows_without_an_id_stand_alone():
    assert of_losses(np.arange(4.0), np.array([0, 0, -1, -1])).rows_per_patient == ((1, 2), (2, 1))


def test_only_the_patient_level_interval_covers_the_auc():
    rng, rows, auc = np.random.default_rng(0), np.arange(400), Metric.named("roc_auc_score")
    patients, true_auc = rows // 10, 0.76025  # of two unit normals that are one apart
    covered = []
    for _ in range(200):
        risk = patients % 2 + rng.normal(rng.normal(0, 0.7**0.5, 40)[patients], 0.3**0.5)
        found = clustering_of(auc, [Scored(rows, patients % 2, risk)], patients)
        intervals = found.patient_interval, found.naive_interval
        covered.append([low <= true_auc <= high for low, high in intervals])
    by_patient, by_row = np.mean(covered, 0)
    assert by_patient >= 0.92
    assert by_row == pytest.approx(0.54, abs=0.1)
