"""Runs the `leaklint` command in this process, on notebooks that the tests write."""

import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from leaklint.cli import main

DATA = """\
import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier

rng = np.random.default_rng(0)
person = np.repeat(np.arange(60), 6)
X = pd.DataFrame(rng.normal(size=(60, 5))[person] + rng.normal(size=(360, 5)) * 0.3)
df = X.add_prefix("x").assign(patient_id=[f"P{7000 + each}" for each in person])
df["y"] = rng.integers(0, 2, 60)[person]
X, y = df.drop(columns=["patient_id", "y"]), df["y"]
"""
SPLIT = (
    "# rows at random\nX_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)"
)
SCORE = "KNeighborsClassifier().fit(X_train, y_train).score(X_test, y_test)"
SOUND = 'cross_val_score(KNeighborsClassifier(), X, y, groups=df["patient_id"], cv=GroupKFold())'
# The split is in the file's fifth cell, and is the second one that runs.
LEAKY = ["## A study", DATA, "", "## The split", SPLIT, SCORE]
PATIENT = "P7003"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def files(self):
        """With --format json, each file's entry by its path."""
        return {file["path"]: file for file in json.loads(self.out)["files"]}

    @property
    def refusal(self):
        assert self.code == 2
        [line] = self.err.splitlines()
        return line


def leaklint(folder, *arguments):
    out, err = io.StringIO(), io.StringIO()
    with chdir(folder), redirect_stdout(out), redirect_stderr(err):
        code = main(list(map(str, arguments)))
    return Result(code, out.getvalue(), err.getvalue())


def write(path, cells, **metadata):
    """A cell that starts with ## is Markdown."""
    made = [(new_markdown_cell if c.startswith("##") else new_code_cell)(c) for c in cells]
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=made, metadata=metadata), path)
    return path


def rules(file):
    """The rules with a finding, less the advice on certainty."""
    return {found["rule"] for found in file["findings"]} - {"clustered-test", "weighting-mismatch"}
