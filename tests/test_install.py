"""Installed in a new environment, away from the clone and without node, leaklint runs the tour.

These take minutes and a package index, so they run only with `-m install`.
"""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from browser.conftest import Notebook, Server, browser, expect  # noqa: F401 - fixtures

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(command, text=True, stdout=subprocess.PIPE, **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are known to be complete."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, check=True)
    [built] = folder.glob("*.whl")
    return built


def test_the_wheel_carries_the_bundle_its_licences_and_its_types(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    static = "leaklint/display/static"
    assert {"leaklint/py.typed", f"{static}/runtime.js", f"{static}/loader.js"} <= set(names)
    licences = {Path(name).name for name in names if ".dist-info/licenses/" in name}
    assert licences == {"LICENSE", "THIRD-PARTY-LICENSES.txt"}
    assert all(name.startswith(("leaklint/", "jupyter_leaklint-")) for name in names)


@pytest.fixture(params=["wheel", "git"])
def programs(request, tmp_path, monkeypatch):
    """The programs of a new environment. They and git are all that is left on PATH."""
    is_wheel = request.param == "wheel"
    source = request.getfixturevalue("wheel") if is_wheel else f"git+{ROOT.as_uri()}"
    venv.create(tmp_path / "environment", with_pip=True, symlinks=True)
    programs = tmp_path / "environment/bin"
    for needed in ("git", "sh", "uname"):
        (programs / needed).symlink_to(shutil.which(needed))
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    run(programs / "pip", "install", "--quiet", source, "jupyterlab", check=True)
    return programs


def test_the_tour_runs_with_its_widget(browser, expect, programs, tmp_path, monkeypatch):  # noqa: F811
    assert shutil.which("node") is None
    where = run(programs / "python", "-c", "import leaklint; print(leaklint.__file__)").stdout
    assert where.startswith(os.fspath(tmp_path))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(programs / "python"))
        server = Server(tmp_path)
    try:
        tour = Path(shutil.copy(ROOT / "notebooks/tour.ipynb", server.folder))
        with closing(Notebook(browser, server, "lab", tour)) as notebook:
            sources = [cell["source"] for cell in notebook.cells()]
            notebook.run(*range(sources.index("%leaklint") + 1))
            leaks = notebook.page.locator("leaklint-panel[live] [data-chart=leaks]")
            expect(leaks).to_contain_text("group-overlap")
    finally:
        server.stop()

    checked = run(programs / "leaklint", "check", tour, "--output", "audit.html")
    assert checked.returncode == 0
    assert "<svg" in (tmp_path / "audit.html").read_text("utf-8")
