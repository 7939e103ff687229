"""`[tool.leaklint]`, as it is read and as the extension uses it."""

from pathlib import Path

import pytest
from command import DATA, SCORE, SPLIT

from leaklint import InputError, config


def table(folder, lines):
    (Path(folder) / "pyproject.toml").write_text(f"[tool.leaklint]\n{lines}\n", "utf-8-sig")


def test_the_nearest_file_with_the_table_counts(tmp_path):
    table(tmp_path, 'fail-on = "Error"\nlabel_time = "confirmed"\nselect = "a, b"')
    (tmp_path / "package/notebooks").mkdir(parents=True)
    (tmp_path / "package/pyproject.toml").write_text("[tool.ruff]")
    settings = config.read(tmp_path / "package/notebooks")
    assert (settings.fail_on, settings.select) == ("error", ("a", "b"))
    assert settings.declaration.label_time == "confirmed"


def test_what_the_kernel_is_handed_gives_the_same_settings():
    first = config.Settings().updated({"available": {"crp": "2 days"}, "patient": ["a", "b"]})
    settings = first.updated({"available": {"ct": "read_at"}, "measure": False})
    assert dict(settings.declaration.available) == {"crp": 2.0, "ct": "read_at"}
    assert config.Settings().updated(settings.table) == settings


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('patients = "mrn"', "unknown setting 'patients'; did you mean 'patient'?"),
        ("zzz = 1", "unknown setting 'zzz'; choose from allow-errors, available"),
        ('measure = "no"', "measure takes true or false"),
        ("select = []", "select takes a list of rules"),
        ("jobs = 1.5", "jobs takes a whole number"),
        ('claim = "people"', "unknown claim 'people'"),
        ("claim = future", "is not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, lines, cause):
    table(tmp_path, lines)
    with pytest.raises(InputError) as raised:
        config.read(tmp_path)
    assert cause in str(raised.value) and "pyproject.toml" in str(raised.value)


def study(bare, lines, *cells):
    table(".", lines)
    bare.run("%load_ext leaklint", *cells, DATA, SPLIT, SCORE)
    return bare


def test_the_extension_takes_the_claim(bare):
    assert study(bare, 'claim = "new-frames"').rules() == set()
    bare.run("import leaklint; leaklint.declare(claim='new-patients')")
    assert bare.rules() == {"group-overlap"}


@pytest.mark.parametrize("lines", ['ignore = ["group-overlap"]', 'select = ["near-duplicates"]'])
def test_a_hidden_cause_does_not_return_under_another_rule(bare, lines):
    assert study(bare, lines).rules() == set()
    checks = {check.rule: check.outcome for check in bare.report().evaluations[-1].checks}
    assert checks["group-overlap"] == "not checked"


def test_measuring_can_be_turned_off(bare):
    assert study(bare, "measure = false").report().findings[0].measurement == "waiting"


def test_config_overrides_the_table(bare):
    study(bare, "measure = false", "%config LeakLint.measure = True")
    assert bare.report().findings[0].measurement in ("running", "done")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [('clam = "future"', "unknown setting 'clam'"), ('ignore = ["x"]', "unknown rule 'x'")],
)
def test_a_mistake_is_shown_once_and_checking_goes_on(bare, lines, cause):
    assert study(bare, lines).rules() == {"group-overlap"}
    assert bare.shown.count(cause) == 1
    assert any(cause in gap.reason for gap in bare.report().not_checked)
