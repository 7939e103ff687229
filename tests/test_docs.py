"""The manual is current, and its examples do what it says."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from leaklint import config
from leaklint.cli.catalogue import manual
from leaklint.cli.options import parser
from leaklint.extension.magics import LeakLint
from leaklint.rules import all_rules

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in pages for block in pattern.findall(text_of(page))]


def found(notebook):
    return {finding.rule for finding in notebook.report().findings}


def test_the_rules_page_is_current():
    assert text_of("docs/rules.md") == manual(), "run: leaklint rules --markdown > docs/rules.md"


@pytest.mark.parametrize("name", all_rules())
def test_the_bad_example_has_the_finding(notebook, name):
    notebook.run("%config LeakLint.measure = False", all_rules()[name].bad)
    assert name in found(notebook)


@pytest.mark.parametrize("name", all_rules())
def test_the_good_example_is_checked_and_does_not(notebook, name):
    notebook.run("%config LeakLint.measure = False", all_rules()[name].good)
    assert notebook.report().evaluations
    assert name not in found(notebook)


def test_the_readme_example_has_a_measured_leak_that_its_fix_removes(bare):
    load, data, leaky, mended = blocks("python", ["README.md"])
    bare.run(load, data)
    bare.run(leaky, cell="score")
    finding = bare.report(measure=True).findings[0]
    assert finding.rule == "group-overlap" and finding.size.real
    assert finding.message in text_of("README.md")
    bare.run(mended, cell="score")
    bare.report(measure=True).raise_if_leaky()


def test_the_profile_shown_loads_it_by_default(tmp_path):
    (tmp_path / "profile_default").mkdir()
    [profile] = blocks("python", ["docs/loading.md"])
    (tmp_path / "profile_default/ipython_config.py").write_text(profile)
    ipython = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}"]
    shown = subprocess.check_output([*ipython, "-c", "%config LeakLint"], text=True)
    assert "Current: 30.0" in shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", text_of(file), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_readme_counts_every_rule_and_lists_every_page():
    assert f"{len(all_rules())} rules" in text_of("README.md")
    assert not [p.name for p in PAGES[1:] if f"{p.name})" not in text_of("README.md")]


def test_no_page_installs_by_a_name_that_is_not_ours():
    by_name = re.compile(r"pip install [\"']?(jupyter-)?leaklint")
    assert not [page.name for page in PAGES if by_name.search(text_of(page))]


def test_the_commands_and_settings_shown_are_valid():
    lines = "\n".join(blocks("sh") + blocks("yaml"))
    commands = re.findall(r"\bleaklint (check[^>#\n]*)", lines.replace(" --\n", " -- a.ipynb\n"))
    tables = [tomllib.loads(block)["tool"]["leaklint"] for block in blocks("toml")]
    assert commands and tables
    for command in commands:
        options = vars(parser().parse_args(shlex.split(command)))
        tables.append({k: v for k, v in options.items() if k not in ("command", "paths", "output")})
    for table in tables:
        config.Settings().updated(table)


def test_every_setting_is_documented():
    keys = [key.replace("_", "-") for key in vars(config.Settings())]
    names = {*keys, *LeakLint.class_trait_names(config=True)} - {"declaration", "table"}
    assert not [name for name in names if f"`{name}`" not in text_of("docs/settings.md")]
