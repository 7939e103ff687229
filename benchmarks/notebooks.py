"""`python benchmarks/notebooks.py NOTEBOOK...`: whole notebooks, with and without leaklint.

It executes them, each in its own folder. A plain and a loaded run alternate in fresh kernels, and
each cell counts with its best time. Loading the extension counts too.
"""

import statistics
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

REPEATS = 3


def cell_times(path: Path, first: str) -> list[float]:
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    notebook.cells = [nbformat.v4.new_code_cell(first), *code]
    started, ended = [], []
    NotebookClient(
        notebook,
        kernel_name="python3",
        allow_errors=True,
        resources={"metadata": {"path": path.parent}},
        on_cell_execute=lambda **_: started.append(time.perf_counter()),
        on_cell_executed=lambda **_: ended.append(time.perf_counter()),
    ).execute()
    return [end - start for start, end in zip(started, ended, strict=True)]


def seconds(path: Path) -> list[float]:
    """The plain time and the loaded time."""
    runs = [[cell_times(path, f) for f in ("pass", "%load_ext leaklint")] for _ in range(REPEATS)]
    return [sum(map(min, zip(*side, strict=True))) for side in zip(*runs, strict=True)]


if __name__ == "__main__":
    ratios = []
    for path in map(Path, sys.argv[1:]):
        plain, loaded = seconds(path)
        ratios.append(loaded / plain)
        print(f"{path.name}: {ratios[-1]:.2f} times ({plain:.1f} s plain)", flush=True)
    print(f"median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")
