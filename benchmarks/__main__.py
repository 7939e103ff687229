"""`python benchmarks [NAME...]` runs the benchmarks, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

SPEED = "tracing memory cells check_split near_duplicates leak_size panel scale".split()
ACCURACY = ["clustering", "coverage"]

names = sys.argv[1:] or SPEED + ACCURACY
if unknown := set(names) - {*SPEED, *ACCURACY}:
    sys.exit(f"unknown benchmark {min(unknown)!r}; choose from {', '.join(SPEED + ACCURACY)}")
for name in names:
    print(f"\n{name}", flush=True)
    # Without -P, `coverage.py` here would stand in for the library of that name.
    subprocess.run([sys.executable, "-P", Path(__file__).with_name(f"{name}.py")], check=True)
