from leaklint.trace.twins import is_local


def test_a_package_that_pip_put_outside_site_packages_is_a_library(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "plots-1.0.dist-info").mkdir()
    assert not is_local(str(tmp_path / "plots" / "core" / "bars.py"))
    assert is_local(str(tmp_path / "study" / "prepare.py"))
    assert is_local(str(tmp_path / "helpers.py"))
