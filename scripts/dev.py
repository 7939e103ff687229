"""Sets up .venv in the clone, then opens the tour or runs the tests. It needs only Python.

python scripts/dev.py tour [options of JupyterLab]
python scripts/dev.py test [options of pytest]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")
# Jupyter refuses to start as root, which is the usual user in a container.
AS_ROOT = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
# For each command, the extra that it needs and the module that it runs.
COMMANDS = {
    "tour": ("lab", ["jupyterlab", "notebooks/tour.ipynb", "--ServerApp.root_dir=.", *AS_ROOT]),
    "test": ("test", ["pytest"]),
}


def install(extra: str) -> None:
    """Install once, and again when pyproject.toml has changed."""
    wanted = (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / f"installed-{extra}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing leaklint into {ENVIRONMENT}. This takes a few minutes, once.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "-e", f".[{extra}]"], cwd=ROOT):
        sys.exit("The installation failed; pip's reason is above.")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can say so
        sys.exit("leaklint needs Python 3.11 or later.")
    if not arguments or arguments[0] not in COMMANDS:
        sys.exit(__doc__)
    extra, module = COMMANDS[arguments[0]]
    install(extra)
    os.chdir(ROOT)
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    command = [PYTHON, "-m", *module, *arguments[1:]]
    if os.name == "nt":  # there, exec would hand the terminal back while the command still runs
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
