"""A real Jupyter server and a real Chromium, with every request to the outside refused."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import pytest

PATIENCE = 90  # seconds


def missing(reason):
    if os.environ.get("LEAKLINT_REQUIRE_BROWSER"):
        pytest.fail(f"{reason}, and LEAKLINT_REQUIRE_BROWSER is set", pytrace=False)
    pytest.skip(f"browser tests: {reason}")


@pytest.fixture(scope="module")
def browser():
    """It ends with each module, since no other event loop can run beside Playwright's."""
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        missing("Playwright is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        names = (
            "chromium",
            "chromium-browser",
            "google-chrome",
            playwright.chromium.executable_path,
        )
        executable = next(filter(None, map(shutil.which, names)), None)
        if executable is None:
            missing("no Chromium is on PATH, and `playwright install chromium` has not been run")
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture(scope="module")
def expect(browser):
    from playwright.sync_api import expect

    return expect


class Server:
    """JupyterLab and Notebook 7, with settings, kernels and trust of their own."""

    def __init__(self, home):
        self.folder = home / "notebooks"
        self.folder.mkdir()
        self.token = secrets.token_hex()
        self.environment = os.environ | {
            f"{name}_DIR": str(home / name.lower())
            for name in ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME")
        }
        self.environment |= {
            "IPYTHONDIR": str(home / "ipython"),
            "JUPYTER_TOKEN": self.token,
            "PYTHONPATH": str(Path(__file__).parents[1] / "display"),  # for its sample reports
        }
        options = [
            *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.extension_manager=readonly",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        settings = home / "jupyter_config/lab/user-settings/@jupyterlab/apputils-extension"
        settings.mkdir(parents=True)
        (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        log = home / "server.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *options],
                cwd=self.folder,
                env=self.environment,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + PATIENCE
        while not list(home.glob("jupyter_runtime/jpserver-*.html")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                pytest.fail(f"JupyterLab did not start:\n{log.read_text()}")
            time.sleep(0.1)
        info = next(home.glob("jupyter_runtime/jpserver-*.json"))
        self.url = json.loads(info.read_text())["url"]

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    for package in ("jupyterlab", "notebook"):
        if not find_spec(package):
            missing(f"{package} is not installed")
    running = Server(tmp_path_factory.mktemp("jupyter"))
    yield running
    running.stop()


class Tab:
    """A browser tab that reaches only this machine, and notes what it tried and what broke."""

    def __init__(self, browser, width=1200, height=2400):
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(PATIENCE * 1000)
        self.refused, self.alerts = [], []
        self.page.route(
            lambda url: url.startswith("http") and urlsplit(url).hostname != "127.0.0.1",
            lambda route: (self.refused.append(route.request.url), route.abort()),
        )
        self.page.on("dialog", lambda dialog: (self.alerts.append(dialog.message), dialog.accept()))

    def close(self):
        self.page.context.close()


class Notebook(Tab):
    """A notebook open in JupyterLab ("lab") or in Notebook 7 ("notebook")."""

    def __init__(self, browser, server, front_end, path, **size):
        super().__init__(browser, **size)
        self.server, self.path = server, path
        route = {"lab": f"lab/workspaces/{secrets.token_hex(4)}/tree", "notebook": "notebooks"}
        self.page.goto(f"{server.url}{route[front_end]}/{path.name}?token={server.token}")
        self.wait()

    def wait(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
        )

    def evaluate(self, code, argument=None):
        """JavaScript, in which `panel` is the notebook's widget and `it` the argument."""
        return self.page.evaluate(
            f"async (it) => {{ const panel = jupyterapp.shell.currentWidget; {code} }}", argument
        )

    def command(self, name, **arguments):
        self.evaluate("await jupyterapp.commands.execute(...it)", [name, arguments])

    def cell(self, index):
        return self.page.locator(f".jp-Notebook .jp-Cell[data-windowed-list-index='{index}']")

    def run(self, *indices):
        for index in indices:
            self.evaluate("panel.content.deselectAll(); panel.content.activeCellIndex = it", index)
            self.command("notebook:run-cell")
            outputs = self.cells()[index].get("outputs", ())
            errors = [output for output in outputs if output["output_type"] == "error"]
            assert not errors, "\n".join(errors[0]["traceback"])

    def edit(self, index, source):
        self.evaluate("panel.model.cells.get(it[0]).sharedModel.setSource(it[1])", [index, source])

    def cells(self):
        return self.evaluate("return panel.model.toJSON().cells")

    def save(self):
        self.evaluate("await panel.context.save()")
        return nbformat.read(self.path, 4)

    def close(self):
        self.evaluate("await panel.sessionContext.shutdown()")
        super().close()


@pytest.fixture(params=["lab", "notebook"])
def front_end(request):
    return request.param


@pytest.fixture
def open_notebook(browser, server):
    """Opens a new notebook of these cells, or the one at this path."""
    with ExitStack() as stack:

        def opened(cells, front_end="lab"):
            path = cells if isinstance(cells, Path) else written(server.folder, cells)
            return stack.enter_context(closing(Notebook(browser, server, front_end, path)))

        yield opened


@pytest.fixture
def tab(browser):
    with closing(Tab(browser)) as opened:
        yield opened


def written(folder, cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    path = folder / f"study-{secrets.token_hex(4)}.ipynb"
    nbformat.write(notebook, path)
    return path
