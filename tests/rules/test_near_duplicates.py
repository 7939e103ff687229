import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageOps
from rules.scenarios import cohort_of, crossed, hits, holdout, verdict, visits
from sklearn.datasets import load_breast_cancer, load_digits

from leaklint.stats import images

RULE = "near-duplicates"


@pytest.mark.parametrize(("copies", "times"), [(20, 1), (569, 1), (100, 8)])
@pytest.mark.parametrize("jitter", [0.001, 0.05])
def test_jittered_copies(copies, times, jitter):
    X = load_breast_cancer().data
    originals = np.r_[np.arange(569), np.repeat(np.arange(copies), times)]
    table = X[originals]
    table[569:] += np.random.default_rng(0).normal(0, jitter * X.std(0), (copies * times, 30))
    evaluation = holdout(pd.DataFrame(table).assign(row_id=range(len(table))))
    [hit] = hits(RULE, evaluation)
    assert len(np.setxor1d(hit.rows, crossed(originals, evaluation))) <= len(hit.rows) // 50
    assert not hits("hidden-groups", evaluation)


@pytest.mark.parametrize(("jitter", "recall"), [(0.01, 0.99), (0.1, 0.95)])
def test_recall_in_a_long_table(jitter, recall):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(30_000, 30))
    table[-500:] = rng.normal(table[:500], jitter)
    [hit] = hits(RULE, holdout(table, np.arange(25_000, 30_000)))
    assert hit.rows.min() >= 29_500
    assert len(hit.rows) >= 500 * recall


def test_a_wide_table():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(100, 600))
    table[-10:] = rng.normal(table[:10], 0.1)
    [hit] = hits(RULE, holdout(table, np.arange(70, 100)))
    assert hit.rows.tolist() == list(range(90, 100))


def test_a_copy_with_another_label():
    table = load_breast_cancer(as_frame=True).frame
    table = pd.concat([table, table[:30].assign(target=lambda t: 1 - t.target)])
    [hit] = hits(RULE, holdout(table, np.arange(500, 599)))
    assert hit.rows.tolist() == list(range(569, 599))


def test_exact_copies_are_not_reported_twice():
    assert not hits(RULE, holdout(np.tile(load_breast_cancer().data, (2, 1))))


@pytest.mark.parametrize("seed", range(5))
def test_similar_visits_are_no_copies(seed):
    assert not hits(RULE, holdout(visits(seed).drop(columns="patient_id")))


@pytest.mark.parametrize("claim", ["new-patients", "known-patients"])
def test_a_known_patient_may_have_very_similar_visits(claim):
    assert not hits(RULE, holdout(visits(noise=0.05)), claim=claim)


@pytest.mark.parametrize("stride", [1, 7, 20])
def test_overlapping_windows_in_any_order(stride):
    rng = np.random.default_rng(0)
    windows = sliding_window_view(rng.normal(size=400 * stride + 39), 40)[::stride]
    order = rng.permutation(400)
    evaluation = holdout(np.c_[windows, np.arange(400) // 50 % 2][order])
    [hit] = hits(RULE, evaluation)
    [fold] = evaluation.folds
    apart = abs(order[fold.test, None] - order[fold.train]).min(1) * stride
    assert hit.rows.tolist() == fold.test[apart < 40].tolist()
    assert np.count_nonzero(np.diff(hit.remedy.groups[order.argsort()])) < 30


@pytest.mark.parametrize("channels", [3, 16])
def test_windows_of_several_channels(channels):
    signal = np.random.default_rng(0).normal(size=(600, channels))
    windows = np.array([signal[start : start + 20] for start in range(0, 580, 2)])
    assert hits(RULE, holdout(cohort_of(pd.DataFrame(index=range(290)), images=windows)))


def test_windows_that_are_cut_in_time_or_do_not_overlap_are_sound():
    windows = sliding_window_view(np.random.default_rng(0).normal(size=8000).cumsum(), 40)
    assert not hits(RULE, holdout(windows[:400], np.arange(300, 400)))
    assert not hits(RULE, holdout(windows[::40]))


def picture(seed):
    coarse = np.random.default_rng(seed).integers(0, 255, (7, 7), dtype=np.uint8)
    return Image.fromarray(coarse).resize((100, 100), Image.Resampling.BICUBIC)


ALTERATIONS = [
    lambda image: image,
    lambda image: image.resize((61, 47)).convert("RGB"),
    lambda image: image.crop((4, 4, 96, 96)),
    lambda image: image.crop((6, 0, 100, 95)),
    lambda image: image.point(lambda grey: 30 + 0.7 * grey),
    ImageOps.mirror,
    lambda image: image.rotate(90).crop((2, 2, 98, 98)),
]


@pytest.fixture
def scans(tmp_path):
    pictures = [picture(seed) for seed in range(60)]
    pictures += [alter(pictures[index]) for index, alter in enumerate(ALTERATIONS * 2)]
    for index, image in enumerate(pictures):
        image.save(tmp_path / f"{index}.jpg", quality=60 if index >= 60 else 90)
    return cohort_of({"path": [f"{n}.jpg" for n in range(74)]}, folder=str(tmp_path))


def test_altered_image_files(scans, tmp_path):
    [hit] = hits(RULE, holdout(scans, np.arange(40, 74)))
    assert hit.rows.tolist() == list(range(60, 74))
    assert len(list(tmp_path.iterdir())) == 74


def test_a_clean_image_check_does_not_claim_independence(scans):
    evaluation = holdout(scans, np.arange(20, 40))
    assert verdict(RULE, evaluation)[1].outcome == "clean"
    assert "does not prove independence" in verdict("hidden-groups", evaluation)[1].reason


def test_unreadable_files_are_counted_and_not_named(scans, tmp_path):
    (tmp_path / "20.jpg").unlink()
    (tmp_path / "21.jpg").write_text("no image")
    Image.new("1", (9000, 9000)).save(tmp_path / "22.jpg", "PNG")
    _, check = verdict(RULE, holdout(scans, np.arange(20, 40)))
    assert check.outcome == "not checked"
    assert check.reason == "3 image files are missing, unreadable or too large"


def test_a_file_is_read_again_only_when_it_changes(tmp_path):
    path = str(tmp_path / "scan.png")
    picture(0).save(path)
    first = images.read_thumbnail(path)
    assert images.read_thumbnail(path) is first
    picture(1).save(path)
    assert (images.read_thumbnail(path) != first).any()


def test_an_array_of_images_that_look_alike():
    anatomy = 3.0 * np.asarray(picture(999))
    array = np.array([anatomy + np.asarray(picture(seed)) for seed in range(80)])
    array = np.concatenate([array, array[:5, :, ::-1], np.zeros((2, 100, 100))])
    cohort = cohort_of(pd.DataFrame(index=range(87)), images=array[..., None])
    [hit] = hits(RULE, holdout(cohort, np.arange(50, 86)))
    assert hit.rows.tolist() == list(range(80, 85))


def test_digits_as_images_are_no_copies():
    digits = load_digits()
    assert not hits(RULE, holdout(cohort_of({"digit": digits.target}, images=digits.images)))
