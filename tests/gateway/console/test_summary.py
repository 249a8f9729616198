"""How the console draws a summary."""

import re

from hypothesis import given
from hypothesis import strategies as st

from crewline.client import Job
from crewline.gateway.console.rendering import templates
from harness.pages import link, part, words
from harness.stacks import step

FINDING = {"file": "a.py", "line": 2, "severity": "high", "message": "Bad", "rule": "x/1", "fix": "Mend it"}
RUN = {"run_id": "1", "snapshot_id": "", "abandoned_snapshot_id": ""}
PAGE = templates.from_string('{% import "summary.html" as x %}{{ x.draw(summary, run) }}', {"run": RUN})


def rows(markup):
    found = re.findall("<tr>(.*?)</tr>", markup, re.DOTALL)
    return [[words(cell) for cell in re.findall("<t[dh]>(.*?)</t[dh]>", row, re.DOTALL)] for row in found]


async def test_a_failed_runs_findings_are_a_table_that_links_to_the_line(stack, client, http):
    summary = [{"findings": [FINDING]}, {"status": "failed", "text": "1 fault", "figures": {"High": 1}}]
    steps = {"write": step(["write", "a.py", "one\ntwo\n"]), "check": step(["fail"], needs="write")}
    run = await client.run(stack.job(steps, summary=summary))

    page = await http.get(f"/runs/{run.run_id}")

    shown = page.text[page.text.index('id="summary"') : page.text.index('id="graph"')]
    assert rows(shown) == [["Severity", "Where", "Finding", "Rule"], ["High", "a.py:2", "Bad Mend it", "x/1"]]
    assert "Failed High 1 Severity" in words(shown)
    assert link(page, "a.py:2").endswith("#L2")
    assert "2 two" in words(part(await http.get(link(page, "a.py:2")), "file"))


async def test_a_skills_own_summary_is_shown_for_its_run_and_its_step(client, http):
    failures = [{"name": "test_a", "message": "no", "traceback": "assert 0"}]
    run = await client.run(Job("a/do", {"value": {"run_summary": [{"failures": failures}]}}))
    for address in (f"/runs/{run.run_id}", f"/runs/{run.run_id}/step?id={run.steps[0].id}"):
        assert ["test_a", "no Traceback assert 0"] in rows((await http.get(address)).text)


def test_only_http_addresses_are_links():
    summary = [
        "Open http://127.0.0.1:8000/docs?a=1&b=2, or (https://shop.example).",
        {
            "rows": [
                ["javascript:alert(1)", "data:text/html,x", "//shop.example", 'https://a.example/"onclick="x']
            ]
        },
        {"quote": "https://unchecked.example"},
    ]
    assert re.findall('href="([^"]*)"', PAGE.render(summary=summary)) == [
        "http://127.0.0.1:8000/docs?a=1&amp;b=2",
        "https://shop.example",
        "https://a.example/",
    ]


def test_a_huge_summary_is_cut_and_keeps_its_outcome():
    wide = {"columns": list(range(50_000)), "rows": [{}] * 50_000}
    status = {"status": "failed", "title": "THE END"}
    for blocks in (
        [{"findings": [FINDING] * 50_000}],
        [wide],
        ["x" * 100_000] * 500,
        [{"a": "x" * 50_000}] * 500,
    ):
        page = PAGE.render(summary=[*blocks, status])
        assert len(page) < 400_000 and "THE END" in page and "do not fit on this page" in page


KEYS = [
    "title",
    "items",
    "rows",
    "columns",
    "findings",
    "failures",
    "figures",
    "code",
    "status",
    "text",
    "file",
]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "failed", "<script>"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=8,
)


@given(VALUES)
def test_any_value_can_be_drawn_and_none_is_markup(summary):
    assert "<script>" not in PAGE.render(summary=summary)
