"""The workflows' pages, and starting a run from one."""

import asyncio
import io
import json
import zipfile

import pytest
from playwright.async_api import expect

from harness.browser import PHONE
from harness.gateways import HOSTILE, hidden_fields, text_of
from harness.stacks import ended, step

ECHO = {"echo": step(value="${{ inputs }}")}
COUNT = {"count": {"type": "integer", "minimum": 1}}


def run_id_of(response):
    assert response.url.path.startswith("/runs/"), text_of(response)
    return response.url.path.rpartition("/")[2]


async def test_a_broken_file_is_listed_with_its_error_and_has_no_form(add_workflow, http):
    good, broken = add_workflow(ECHO, description="Says it back."), add_workflow({"x": {"skil": "a/do"}})

    listed, page = text_of(await http.get("/workflows")), await http.get(f"/workflows/{broken}")

    assert f"{good} Says it back." in listed and f"{broken} Cannot start" in listed
    assert "did you mean 'skill'?" in text_of(page) and "Start a run" not in page.text
    assert (await http.get("/workflows/nothing")).status_code == 404


async def test_a_form_that_is_sent_twice_starts_one_run_with_its_options(gateway, add_workflow, client):
    inputs = COUNT | {"version": {"type": "number"}, "note": {"type": "string", "default": None}}
    name = add_workflow(ECHO, inputs=inputs, labels={"v": "v${{ inputs.version }}"})
    session = (await client.sessions.create()).session_id
    typed = {"v.count": "9007199254740993", "v.version": "2.10", "v.note": "", "option.labels": "by=the desk"}
    typed |= {"option.session": f"{session} ", "option.priority": "high", "option.token_budget": "70"}
    async with gateway.signed_in(gateway.token("run")) as http:
        form = hidden_fields((await http.get(f"/workflows/{name}")).text) | typed
        replies = await asyncio.gather(*(http.post(f"/workflows/{name}", data=form) for _ in range(2)))

    [run_id] = set(map(run_id_of, replies))
    run = await ended(client, run_id)
    assert run.inputs == {"count": 9007199254740993, "version": 2.1, "note": None}
    assert run.labels == {"by": "the desk", "v": "v2.10"}
    assert (run.session_id, run.priority, run.token_budget, run.started_by) == (session, "high", 70, "run")


@pytest.mark.parametrize(
    ("role", "typed", "status", "said"),
    [
        ("run", {"v.count": "0"}, 400, "Must be at least 1."),
        ("run", {"v.count": ""}, 400, "This is required."),
        ("run", {"option.labels": "urgent"}, 400, "Write a label as KEY=VALUE"),
        ("run", {"option.token_budget": "-1"}, 400, "Must be from 0 to"),
        ("run", {"option.session": "unknown"}, 404, "unknown"),
        ("run", {"action": "check"}, 200, "It is ready to start."),
        ("approve", {}, 403, "takes the role run"),
    ],
)
async def test_a_form_that_starts_nothing_says_why(gateway, add_workflow, client, role, typed, status, said):
    name = add_workflow(ECHO, inputs=COUNT)
    async with gateway.http(gateway.token(role)) as http:
        reply = await http.post(f"/workflows/{name}", data={"v.count": "3"} | typed)

    assert reply.status_code == status and said in text_of(reply)
    assert [run async for run in client.runs(workflow=name)] == []


async def test_what_the_preview_refuses_is_not_started(add_workflow, client, http):
    name = add_workflow(ECHO, preview=step(["fail"]))

    assert "BROKEN on purpose. Try less." in text_of(await http.post(f"/workflows/{name}"))
    assert [run async for run in client.runs(workflow=name)] == []


async def test_uploaded_files_outlast_a_refusal(gateway, add_workflow, client):
    name = add_workflow({"x": step(["note_file", "src/a.txt"])}, inputs=COUNT)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("shop/src/a.txt", "hello")
        file.writestr("shop/README", "")
    async with gateway.http(follow_redirects=True) as http:
        files = {"files": ("shop.zip", archive.getvalue())}
        refused = await http.post(f"/workflows/{name}", data={"v.count": "0"}, files=files)
        snapshot = refused.text.partition('name="snapshot" value="')[2].partition('"')[0]
        run_id = run_id_of(await http.post(f"/workflows/{name}", data={"v.count": "1", "snapshot": snapshot}))

    assert (await gateway.stack.reached(run_id, "src/a.txt"))["saw"] == "hello"


@pytest.mark.wide
async def test_defaults_pass_through_a_browser_unchanged(gateway, add_workflow, client, browser, tmp_path):
    texts, text = {"type": "array", "items": {"type": "string"}}, {"type": "string"}
    defaults = [
        (text, HOSTILE),
        (text, "\n a\r\nb\r\n"),
        (text, "a\0b"),
        (text | {"maxLength": 20}, "two\nlines"),
        (text | {"format": "date-time"}, "2030-01-31T09:00:00.123456-03:30"),
        (text | {"format": "date-time"}, "2030-01-31T09:00:00Z"),
        (text | {"format": "time"}, "09:30:00+01:00"),
        (text | {"format": "time"}, "09:30:00"),
        ({"type": "number"}, 1e-7),
        ({"type": "boolean"}, False),
        ({"enum": list(range(9))}, 0),
        ({"enum": [" a", "b\nc", ""]}, "b\nc"),
        (texts, [" padded ", ""]),
        (texts, ["a", "b"]),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, ["b", "a"]),
        ({"type": "object", "properties": {"a": text}}, {"a": "", "other": None}),
        ({}, "12"),
    ]
    inputs = {f"x{n}": schema | {"default": value} for n, (schema, value) in enumerate(defaults)}
    name = add_workflow({"x": step(["note_file", "a.txt"])}, inputs=inputs, description=HOSTILE)
    add_workflow({"x": {HOSTILE: 1}})
    (tmp_path / "a.txt").write_text("hello")
    page = await browser.open(gateway, "/workflows", viewport=PHONE)
    await expect(page.get_by_role("listitem").filter(has_text=name)).to_contain_text(HOSTILE)
    await browser.check(page)

    await page.get_by_role("link", name=name).click()
    await expect(page.get_by_role("group", name="Graph of the steps")).to_contain_text("a/do")
    for summary in await page.locator("summary").all():
        await summary.click()
    await page.get_by_label("Files, or one zip").set_input_files(tmp_path / "a.txt")
    await browser.check(page)
    await page.get_by_role("button", name="Check first").click()
    await expect(page.get_by_text("It is ready to start.")).to_be_visible()
    await page.get_by_role("button", name="Start").click()
    await page.wait_for_url("**/runs/*")

    run = await ended(client, page.url.rpartition("/")[2])
    assert json.dumps(run.inputs) == json.dumps({key: x["default"] for key, x in inputs.items()})
    assert (await gateway.stack.reached(run.run_id, "a.txt"))["saw"] == "hello"
