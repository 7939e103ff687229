import json
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup
from display.sample_reports import HOSTILE, hostile, huge, study
from nbconvert.filters import markdown2html

from leaklint.display import audit, sheet
from leaklint.display.methods import methods
from leaklint.errors import InputError
from leaklint.results import CLAIMS, Report
from leaklint.rules import all_rules


def parsed(html):
    return BeautifulSoup(html, "html.parser")


@pytest.mark.parametrize("name", ["audit.md", "audit.HTML"])
def test_the_sheet_has_every_part(tmp_path, name):
    written = sheet.export(study(), tmp_path / name).read_text(encoding="utf-8")
    for part in (
        "people the model has not met",
        "patient_id",
        "SelectKBest",
        "1 candidate scored",
        "the dates could not be read",
        "Label provenance",
        "L3.2",
        methods(study()),
    ):
        assert part in written


def test_json_is_the_report_and_more(tmp_path):
    data = json.loads(sheet.export(study(), tmp_path / "audit.json").read_text(encoding="utf-8"))
    assert data.items() >= study().to_dict().items()
    outcomes = {row["type"]: row["outcome"] for row in data["leakage_types"]}
    assert outcomes["L3.2"] == "found: finding 1"
    assert outcomes["L3.1"] == "not checked"


@pytest.mark.parametrize("suffix", sheet.FORMATS)
def test_an_empty_report_claims_nothing(suffix):
    written = sheet.FORMATS[suffix](Report())
    assert "No held-out score was observed" in written
    assert {row[-1] for row in audit.leakage_types(Report()).rows} == {"not checked"}


def test_the_page_is_self_contained_and_bounded():
    page = parsed(sheet.html_page(huge()))
    assert not page.select("script, link, [src], [href]")
    assert 12 <= len(page.select("[role=img][aria-label] > svg")) <= 12 * sheet.MOST_DRAWN
    assert sum(heading.text.startswith("Evaluation") for heading in page.find_all("h2")) == 200


@pytest.mark.parametrize(
    "write", [sheet.html_page, lambda report: markdown2html(sheet.markdown(report))]
)
def test_the_users_text_stays_text(write):
    page = parsed(write(hostile()))
    assert not page.find("img")
    assert [cell.text for cell in page.find("table").find_all("td")][:2] == ["patient", HOSTILE]


def test_the_methods_do_not_hide_a_leak():
    report = study()
    written = methods(replace(report, evaluations=report.evaluations[:1]))
    assert "had up to 160 patients in common" in written
    assert "StandardScaler and SelectKBest learned from data that included held-out rows" in written
    assert "0.89 as first computed and 0.61 with every leak mended" in written
    assert "Not checked: temporal-order." in written


def test_every_claim_and_leakage_type_has_its_words():
    assert tuple(audit.CLAIMS) == CLAIMS
    assert {rule.leakage_type for rule in all_rules().values()} <= {None, *audit.LEAKAGE_TYPES}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("audit.pdf", "unknown export format '.pdf'; choose from .md, .html, .json"),
        ("absent/audit.md", "there is no folder .*absent"),
        ("folder.md", "cannot write .*folder.md: "),
    ],
)
def test_a_bad_path_gets_one_line(tmp_path, name, message):
    (tmp_path / "folder.md").mkdir()
    with pytest.raises(InputError, match=message):
        sheet.export(study(), tmp_path / name)
