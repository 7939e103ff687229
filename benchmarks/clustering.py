"""How often the intervals for a score on repeated patients hold the truth, by simulation."""

import numpy as np
from scipy.special import ndtr

from leaklint.stats.clustering import clustering_of
from leaklint.stats.metrics import Metric
from leaklint.study.evaluation import Scored

STUDIES = 1000


def coverage(name: str, patients: int, rows_each: int, correlation: float) -> str:
    """Half of the patients are cases, and their risk scores are one deviation higher."""
    rng, metric = np.random.default_rng(0), Metric.named(name)
    rows = np.arange(patients * rows_each)
    patient = rows // rows_each
    is_auc = name == "roc_auc_score"
    truth = ndtr(0.5**0.5 if is_auc else 0.5)
    covered = []
    for _ in range(STUDIES):
        level = rng.normal(0, correlation**0.5, patients)[patient]
        risk = patient % 2 + rng.normal(level, (1 - correlation) ** 0.5)
        scored = Scored(rows, patient % 2, risk if is_auc else risk > 0.5)
        found = clustering_of(metric, [scored], patient)
        intervals = found.patient_interval, found.naive_interval
        covered.append([bool(pair and pair[0] <= truth <= pair[1]) for pair in intervals])
    by_patient, by_row = np.mean(covered, 0)
    return f"{by_patient:.1%} by patient, {by_row:.1%} by row"


def run() -> list[tuple[str, str]]:
    return [
        (
            f"Coverage of the 95% interval for {Metric.named(name).label}: {patients} patients, "
            f"{rows_each} rows each, correlation {correlation}",
            coverage(name, patients, rows_each, correlation),
        )
        for name in ("roc_auc_score", "accuracy_score")
        for patients, rows_each, correlation in [(40, 10, 0.7), (20, 5, 0.25)]
    ]


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
