"""`leaklint check` on studies that run to their end."""

import json

import nbformat
import pytest
from command import DATA, LEAKY, PATIENT, SCORE, SOUND, SPLIT, leaklint, rules, write

CAPTURES = "import ipywidgets\nwith ipywidgets.Output():\n    print(1)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    write(folder / "leaky.ipynb", [*LEAKY, "df.head(30)"])
    return folder


@pytest.fixture(scope="module")
def as_text(folder):
    before = (folder / "leaky.ipynb").read_bytes()
    result = leaklint(folder, "check", "leaky.ipynb", "--output", "out/annotated.ipynb")
    assert (folder / "leaky.ipynb").read_bytes() == before
    return result


@pytest.fixture(scope="module")
def as_sarif(folder):
    return leaklint(folder, "check", "leaky.ipynb", "--format=sarif", "--output=audit.html")


def test_text_has_the_place_the_code_the_size_and_the_fix(as_text):
    head, code, size, fix = as_text.out.splitlines()[:4]
    assert head.startswith("leaky.ipynb:cell 5:2: error[group-overlap] ")
    assert code == f"  | {SPLIT.splitlines()[1]}"
    assert size.startswith("  accuracy ") and "leak +0." in size
    assert fix.startswith("  fix: ") and "%leaklint" not in fix
    assert as_text.out.endswith("\n1 file: 1 failed\n")
    assert (as_text.code, as_text.err) == (1, "")


def test_the_annotated_notebook_has_the_finding_under_its_cell(folder, as_text):
    notebook = nbformat.read(folder / "out/annotated.ipynb", 4)
    nbformat.validate(notebook)
    assert [cell.source for cell in notebook.cells[:6]] == LEAKY
    [warning] = notebook.cells[4].outputs
    assert "group-overlap" in warning.data["text/html"]
    assert "leak +0." in warning.data["text/plain"]
    assert notebook.cells[5].outputs[0].output_type == "execute_result"
    assert "1 error" in notebook.cells[-1].source


def test_sarif_points_at_the_line_of_the_file(folder, as_sarif):
    [run] = json.loads(as_sarif.out)["runs"]
    result = run["results"][0]
    assert (result["ruleId"], result["level"]) == ("group-overlap", "error")
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"] == {"uri": "leaky.ipynb"}
    lines = (folder / "leaky.ipynb").read_text().splitlines()
    assert "= train_test_split(X, y" in lines[place["region"]["startLine"] - 1]
    assert "group-overlap" in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert run["invocations"][0]["executionSuccessful"]


def test_the_page_stands_alone(folder, as_sarif):
    page = (folder / "audit.html").read_text("utf-8")
    assert "leaky.ipynb:cell 5:2" in page and "<svg" in page
    assert "<script" not in page and "src=" not in page


def test_no_patient_is_named_though_a_cell_shows_some(folder, as_text, as_sarif):
    assert PATIENT in (folder / "out/annotated.ipynb").read_text("utf-8")
    assert PATIENT not in as_text.out + as_sarif.out + (folder / "audit.html").read_text("utf-8")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One run over a folder of studies, some with settings of their own."""
    root = tmp_path_factory.mktemp("project")
    write(root / "sound.ipynb", ["%load_ext leaklint", DATA, SOUND, CAPTURES])
    write(root / "prose.ipynb", ["## Notes"])
    write(root / ".ipynb_checkpoints/old.ipynb", LEAKY)
    write(root / "waived.ipynb", [DATA, f"{SPLIT}  # leaklint: ignore[group-overlap] pilot", SCORE])
    write(root / "twice.ipynb", [DATA, SPLIT, SCORE, "X_train, y_train = X, y", SCORE])
    for name, table in {
        "frames": 'claim = "new-frames"',
        "ignored": 'ignore = ["group-overlap"]',
        "tolerant": "max-leak = 0.9",
        "unmeasured": "measure = false",
        "misspelt": 'patient = "patient_idd"',
    }.items():
        write(root / name / "study.ipynb", LEAKY)
        (root / name / "pyproject.toml").write_text(f"[tool.leaklint]\n{table}\n")
    (root / "code").mkdir()
    (root / "code/parting.py").write_text(
        "from sklearn.model_selection import train_test_split\n\n\n"
        "def part(X, y):\n    return train_test_split(X, y, random_state=0)\n"
    )
    (root / "code/train.py").write_text(
        f"{DATA}import argparse, parting\n"
        "argparse.ArgumentParser().parse_args()\n"
        "assert __file__.endswith('train.py') and __name__ == '__main__'\n"
        f"X_train, X_test, y_train, y_test = parting.part(X, y)\n{SCORE}\nexit(0)\n"
    )
    return leaklint(root, "check", ".", "code/train.py", "--format", "json", "--jobs", 2).files


def test_a_folder_gives_its_notebooks_but_no_checkpoint_or_module(project):
    assert len(project) == 10
    assert not [path for path in project if "old" in path or "parting" in path]


@pytest.mark.parametrize(
    ("path", "status", "found"),
    [
        ("prose.ipynb", "nothing checked", set()),
        ("waived.ipynb", "passed", set()),
        ("frames/study.ipynb", "passed", set()),
        ("ignored/study.ipynb", "passed", set()),
        ("tolerant/study.ipynb", "passed", {"group-overlap"}),
        ("unmeasured/study.ipynb", "failed", {"group-overlap"}),
        ("code/train.py", "failed", {"group-overlap"}),
        ("sound.ipynb", "passed", set()),
    ],
)
def test_each_file_is_judged_by_its_own_settings(project, path, status, found):
    file = project[path]
    assert (file["status"], rules(file), file["problems"]) == (status, found, [])


def test_without_measuring_a_finding_says_so(project):
    found = project["unmeasured/study.ipynb"]["findings"][0]
    assert (found["size"], found["not_measured"]) == (None, "measuring is turned off")


def test_a_declared_column_that_is_missing_does_not_pass(project):
    file = project["misspelt/study.ipynb"]
    assert file["status"] == "incomplete"
    assert "patient_idd" in file["problems"][0]


def test_two_cells_of_the_same_code_are_two_cells(project):
    scores = [each["location"]["cell"] for each in project["twice.ipynb"]["evaluations"]]
    assert {3, 5} <= set(scores)


def test_a_script_and_its_module_are_located_by_file_and_line(project):
    places = project["code/train.py"]["findings"][0]["locations"]
    assert [(p["file"], p["cell"], p["line"]) for p in places[:2]] == [
        ("code/parting.py", None, 5),
        ("code/train.py", None, DATA.count("\n") + 4),
    ]


def test_options_override_the_table_and_the_notebook(tmp_path):
    declares = "import leaklint\nleaklint.declare(claim='new-frames')"
    write(tmp_path / "study.ipynb", [declares, *LEAKY])
    (tmp_path / "pyproject.toml").write_text('[tool.leaklint]\nignore = ["group-overlap"]')
    options = ["--claim=new-patients", "--patient=Patient ID", "--select=group-overlap"]
    result = leaklint(tmp_path, "check", "study.ipynb", "--no-measure", "--format=json", *options)
    file = result.files["study.ipynb"]
    assert [(found["rule"], found["fails"]) for found in file["findings"]] == [
        ("group-overlap", True)
    ]
    assert (result.code, file["units"][0]["guessed"]) == (1, False)
