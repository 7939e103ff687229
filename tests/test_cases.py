"""Small notebooks, one for each kind of leak and of sound code that resembles one.

`# %%` starts a cell, and `# %% rerun` edits the one before. `# expect: RULE` marks a line that a
finding must point at, and `# allow: RULE` a rule that may fire too; any other finding is a false
alarm. `# %% check` works out the right sizes and evidence by hand. The header may have
`# needs: LIBRARY` and `# python: 3.N`.
"""

import json
import re
import sys
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "cases").rglob("*.case"))
PATIENT_ID = re.compile(r"\bP7\d{4}\b|rec_S\d{3}")
LOAD = "%load_ext leaklint"


@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_case(path, bare):
    header, *parts = re.split(r"(?m)^# %%(.*)\n", path.read_text())
    for library in re.findall(r"# needs: (\S+)", header):
        pytest.importorskip(library)
    for minor in re.findall(r"# python: 3\.(\d+)", header):
        if sys.version_info < (3, int(minor)):
            pytest.skip(f"its syntax needs Python 3.{minor}")
    if LOAD not in "".join(parts):
        parts = ["", LOAD, *parts]
    expected, check, cell = [], "", 0
    for count, (tag, source) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        if tag.strip() == "check":
            check = source
            continue
        for line, text in enumerate(source.splitlines(), 1):
            for rules in re.findall(r"# expect: (.*)", text):
                expected += [(rule, count, line) for rule in rules.split()]
        cell += tag.strip() != "rerun"
        code = re.sub(r" *# expect: .*", "", source).rstrip()
        bare.run(code, cell=f"case-{cell}", fails=tag.strip() == "fails")

    report = bare.report(measure="expect_size" in check)
    found = {(f.rule, at.cell, at.line) for f in report.findings for at in f.locations}
    assert set(expected) <= found, report
    asked = {rule for rule, *_ in expected} | set(re.findall(r'expect_\w+\("([\w-]+)"', check))
    allowed = set(" ".join(re.findall(r"# allow: (.*)", header)).split())
    assert bare.rules() <= asked | allowed, report
    assert all(rule in bare.shown for rule in asked - {"training-score-only"}), bare.shown
    assert not PATIENT_ID.search(bare.sent + json.dumps(report.to_dict()))

    def expect_size(rule, reported, honest, within=1e-6):
        sizes = [
            (f.size.reported, f.size.honest) for f in report.findings if f.rule == rule and f.size
        ]
        assert (pytest.approx(reported), pytest.approx(honest, abs=within)) in sizes, report

    def expect_evidence(rule, within=1e-6, **values):
        for key, value in values.items():
            given = [f.evidence.get(key) for f in report.findings if f.rule == rule]
            assert pytest.approx(value, abs=within) in given, report

    exec(
        check, bare.shell.user_ns | {"expect_size": expect_size, "expect_evidence": expect_evidence}
    )
