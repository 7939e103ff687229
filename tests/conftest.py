import shutil
import sys
import warnings

import numpy as np
import pytest
from case_data import write_all
from harness import Notebook


@pytest.fixture(scope="session")
def data_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_all(folder)
    return folder


@pytest.fixture
def bare(data_files, tmp_path, monkeypatch):
    """A notebook without leaklint, in a folder with the synthetic files."""
    shutil.copytree(data_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setattr(warnings, "warn", warnings.warn)  # some notebooks replace it
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    np.random.seed(0)
    notebook = Notebook()
    yield notebook
    notebook.close()
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def notebook(bare):
    bare.run("%load_ext leaklint")
    return bare
