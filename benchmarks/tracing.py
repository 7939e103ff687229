"""What watching costs ordinary Python, and loading. Plain and loaded runs take turns."""

import subprocess
import sys
import time

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

ROUNDS = 4
SETUP = """
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
rng = np.random.default_rng(0)
df = pd.DataFrame(rng.normal(size=(10_000, 8))).add_prefix("x")
X, y = df.to_numpy(), rng.integers(0, 2, len(df))
"""
TRAINING = """
w = np.zeros(8)
for epoch in range(40):
    for start in range(0, len(X), {size}):
        batch, labels = X[start : start + {size}], y[start : start + {size}]
        w -= 0.01 * batch.T @ (1 / (1 + np.exp(-batch @ w)) - labels)
"""
CELLS = {
    "Scalar loop": "total = 0\nfor i in range(1_000_000):\n    total += i * i % 7",
    "Scalar loop in a function": """
def f(n):
    total = 0
    for i in range(n):
        total += i * i % 7
    return total
total = f(2_000_000)""",
    "Comprehension": "squares = [i * i % 7 for i in range(2_000_000)]",
    "iterrows": """
total = 0
for _, row in df.iterrows():
    total += row["x0"] * row["x1"]""",
    "apply": """
for name in ["x1", "x2"]:
    product = df.apply(lambda row: row["x0"] * row[name], axis=1)""",
    "Recursion": "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\nn = fib(30)",
    "NumPy training loop, 40 epochs of 313 steps": TRAINING.format(size=32),
    "NumPy training loop, 40 epochs of 2,500 steps": TRAINING.format(size=4),
}
SPLIT = "a, b, p, q = train_test_split(X[:200], y[:200], random_state={})\n"
SCORE = "score = LogisticRegression().fit(a, p).score(b, q)"
LOADING = """
import time
from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("pass")
start = time.process_time()
shell.run_cell("%load_ext leaklint").raise_error()
print(time.process_time() - start)
"""


def seconds(shell: InteractiveShell, cell: str) -> float:
    start = time.thread_time()
    shell.run_cell(cell, store_history=True).raise_error()
    return time.thread_time() - start


def switch(shell: InteractiveShell, loaded: bool) -> None:
    manager = shell.extension_manager
    (manager.load_extension if loaded else manager.unload_extension)("leaklint")


def ratio(shell: InteractiveShell, cell: str) -> str:
    times: dict[bool, list[float]] = {False: [], True: []}
    for loaded in [False, True] * ROUNDS:
        switch(shell, loaded)
        seconds(shell, SETUP)
        times[loaded].append(seconds(shell, cell))
    plain = min(times[False])
    return f"{min(times[True]) / plain:.2f} times {plain * 1000:.0f} ms"


def trivial_cell(shell: InteractiveShell) -> str:
    switch(shell, True)
    seconds(shell, SETUP + "\n".join(f"v{n} = X[:{n + 1}]" for n in range(500)))
    for seed in range(200):
        seconds(shell, SPLIT.format(seed) + SCORE)
    seconds(shell, "import leaklint\nassert len(leaklint.report().evaluations) == 200")
    best = []
    for loaded in (True, False):
        switch(shell, loaded)
        best.append(min(seconds(shell, f"n = {n} + 1") for n in range(50)))
    return f"{(best[0] - best[1]) * 1000:.2f} ms added"


def loading() -> str:
    command = [sys.executable, "-c", LOADING]
    return f"{min(float(subprocess.check_output(command)) for _ in range(3)) * 1000:.0f} ms"


def run() -> list[tuple[str, str]]:
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    figures = [(name, ratio(shell, cell)) for name, cell in CELLS.items()]
    figures += [
        ("Trivial cell, with 500 variables and 200 evaluations alive", trivial_cell(shell)),
        ("%load_ext leaklint", loading()),
    ]
    switch(shell, False)
    InteractiveShell.clear_instance()
    return figures


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
