from dataclasses import replace

from bs4 import BeautifulSoup
from display.sample_reports import HOSTILE, hostile, study

from leaklint.display import inline, text


def page(bundle):
    return BeautifulSoup(bundle["text/html"], "html.parser")


def test_nothing_to_say_shows_nothing():
    bundle = inline.bundle([])
    assert bundle["text/plain"] == page(bundle).text == ""
    assert bundle["text/html"], "an empty string would let front ends fall back to plain text"


def test_both_forms_say_the_same():
    retired, *findings = study().findings
    bundle = inline.bundle(findings, [retired, *findings], ["a fault"])
    assert bundle["text/plain"].startswith(text.findings(findings))
    html = "".join(page(bundle).text.replace("·", "").split())
    assert html == "".join(bundle["text/plain"].split())
    assert html.endswith("leaklint:afaultleaklint:nolongerreportedhere:group-overlap")


def test_a_leak_that_changed_nothing_is_said_plainly():
    found = study().findings[0]
    nil = replace(found.size, honest=found.size.reported, leak=0.0, low=0.0, high=0.0)
    for severity in ("note", "warning"):
        bundle = inline.bundle([replace(found, size=nil, severity=severity)])
        for shown in (bundle["text/plain"], page(bundle).text):
            assert "the same" in shown
            assert "error bar" not in shown


def test_the_users_text_stays_text():
    shown = page(inline.bundle(hostile().findings, notices=[HOSTILE]))
    assert {tag.name for tag in shown.find_all()} == {"div", "span", "b", "code"}
    assert shown.code.text == HOSTILE
    assert all(words.count("$") < 2 for words in shown.strings), "MathJax would typeset these"
