"""The list of runs."""

import html
import re
from datetime import UTC, timedelta

import pytest
from playwright.async_api import expect

from crewline.client import Job
from crewline.gateway.console.label_search import format_label, parse_labels
from harness.browser import PHONE
from harness.gateways import HOSTILE
from harness.stacks import step, unique


def listed(response):
    return re.findall(r'<tr id="run-(\w+)"', response.raise_for_status().text)


async def test_runs_are_found_by_label_workflow_state_and_time(stack, client, http):
    batch = unique("batch")
    good = await client.run(Job("a/do", labels={"batch": batch, "who": "Ann Lee"}))
    bad = await client.run(stack.job({"x": step(["fail"])}, job={"labels": {"batch": batch, "who": "Ann"}}))

    async def search(label="", **filters):
        return listed(await http.get("/runs", params={"label": f"batch={batch} {label}", **filters}))

    between = (bad.start_time - timedelta(microseconds=1)).astimezone(UTC).replace(tzinfo=None).isoformat()
    assert await search(period="1h") == [bad.run_id, good.run_id]
    assert await search("who = Ann Lee") == await search(workflow="a/do") == [good.run_id]
    assert await search(state="failed") == await search(since=between) == [bad.run_id]
    assert await search(before=between) == [good.run_id]
    assert await search("who=ann") == []


async def test_older_runs_are_on_further_pages(client, http):
    labels = {"batch": unique("batch")}
    started = [(await client.run(Job("a/do", labels=labels))).run_id for _ in range(51)]

    first = await http.get("/runs", params={"label": f"batch={labels['batch']}"})
    second = await http.get(html.unescape(re.search(r'href="([^"]+)" rel="next"', first.text)[1]))

    assert listed(first) + listed(second) == started[::-1]
    assert 'rel="next"' not in second.text


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("label=42", "KEY=VALUE"),
        ("label=a%3D1+a%3D2", "one at a time"),
        ("state=done", "not a state"),
        ("since=yesterday", "not a time"),
        ("before=0001-01-01T00:00%2B10:00", "not a time"),
        ("period=2y", "not one of the periods"),
        ("page=%00%ff", "page"),
    ],
)
async def test_a_bad_search_is_explained_beside_the_form(http, query, words):
    response = await http.get(f"/runs?{query}")

    assert response.status_code == 400 and 'role="search"' in response.text
    assert words in response.text.partition('role="alert"')[2].lower().replace("key=value", "KEY=VALUE")


@pytest.mark.parametrize("value", ["42", "a b", " a", "a, b=c", '"', '"a" b="c"', "", "a\nb", "x,", HOSTILE])
def test_a_labels_link_searches_for_exactly_that_label(value):
    assert parse_labels(format_label("k", value).strip()) == {"k": value}


@pytest.mark.wide
async def test_the_list_is_live_and_keeps_what_is_being_typed(gateway, client, browser):
    labels = {"batch": unique("batch")}
    page = await browser.open(gateway, f"/runs?label=batch={labels['batch']}", viewport=PHONE)
    await expect(page.get_by_text("No run matches")).to_be_visible()
    await page.get_by_label("Workflow").fill("half typed")

    first = await client.run(Job("a/do", labels=labels | {"note": HOSTILE[:50]}))
    await page.get_by_role("link", name=first.run_id).focus()
    second = await client.run(Job("a/do", {"script": [["crash", HOSTILE]]}, labels=labels))

    await expect(page.locator("tbody tr")).to_contain_text([second.run_id, first.run_id])
    await expect(page.get_by_role("link", name=first.run_id)).to_be_focused()
    await expect(page.get_by_label("Workflow")).to_have_value("half typed")
    await browser.check(page)
    await page.get_by_role("link", name=HOSTILE[:50]).click()
    await expect(page.get_by_label("Labels")).to_have_value(format_label("note", HOSTILE[:50]))
    await expect(page.get_by_role("link", name=first.run_id)).to_be_visible()
