"""A run's files, and what each step changed."""

import html
import random
import re

from hypothesis import given
from hypothesis import strategies as st

from crewline.gateway.console import line_diff
from harness.pages import link, part, words
from harness.stacks import step


async def run_on(stack, client, folder, files, steps):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return await client.run(stack.job(steps, job={"files": (await client.upload(folder)).snapshot_id}))


def names(page):
    return [html.unescape(x) for x in re.findall(r'class="(?:folder|file)" href="[^"]+">([^<]+)<', page.text)]


def changes(page):
    found = re.findall(r'<section class="card flush change">(.*?)</section>', page.text, re.DOTALL)
    return [re.sub(" ?(View the file|Download the old file)", "", words(x)) for x in found]


async def test_files_are_listed_by_folder_in_pages_and_shown_as_text(stack, client, http, tmp_path):
    files = {f"many/{number:03}.txt": b"" for number in range(201)}
    files |= {"a #1?.html": "<b>café</b>\r\n\fsecond\n".encode(), "src/app/logo.png": b"\x89PNG\0"}
    files["big.log"] = b"x" * (2**20 + 1)
    run = await run_on(stack, client, tmp_path, files, {"idle": step()})

    top = await http.get(f"/runs/{run.run_id}/files")
    assert names(top) == ["many/", "src/", "a #1?.html", "big.log"]
    assert "many/ 201 files" in words(top.text) and words(part(top, "writers")).endswith("None.")
    many = await http.get(link(top, "many/"))
    assert (len(names(many)), names(await http.get(link(many, "Next page")))) == (200, ["200.txt"])

    text = await http.get(link(top, "a #1?.html"))
    assert words(part(text, "file")).endswith("1 <b>café</b> 2 second")
    assert (await http.get(link(text, "Download"))).content == files["a #1?.html"]
    assert "too large to show" in (await http.get(link(top, "big.log"))).text
    view = f"/runs/{run.run_id}/files/view"
    assert "a binary file" in (await http.get(view, params={"path": "src/app/logo.png"})).text
    for path in ("src", "big", "../big.log", ""):
        assert (await http.get(view, params={"path": path})).status_code == 404


async def test_a_failed_run_shows_its_files_before_the_rollback_and_each_change(
    stack, client, http, tmp_path
):
    files = {"notes": b"one\ntwo\n", "old": b"gone\r\n", "data.bin": b"\0", "same": b"same"}
    edits = [
        ["write", "notes", "three"],
        ["delete", "old"],
        ["write", "data.bin", "12"],
        ["write", "new", "hi\n"],
    ]
    steps = {"edit": step(*edits), "idle": step(), "break": step(["fail"], needs=["edit", "idle"])}
    run = await run_on(stack, client, tmp_path, files, steps)

    now = await http.get(f"/runs/{run.run_id}/files")
    assert names(now) == ["data.bin", "notes", "old", "same"]
    before = await http.get(link(now, "Before the rollback"))
    assert names(before) == ["data.bin", "new", "notes", "same"]
    assert "3 three" in words((await http.get(link(before, "notes"))).text)
    assert words(part(now, "writers")) == "Steps that changed files edit Completed"
    assert changes(await http.get(link(now, "edit"))) == [
        "data.bin Changed A binary file. Before: 1 B. After: 3 B.",
        "new Added +1 1 + hi",
        "notes Changed +1 1 1 one 2 2 two 3 + three (no line end)",
        "old Removed −1 1 − gone",
    ]
    assert "changed no files" in (await http.get(f"/runs/{run.run_id}/files/changes?step=idle")).text


async def test_a_long_change_is_cut_and_has_a_page_of_its_own(stack, client, http):
    edits = [["write", "a", "line\n" * 300], *(["write", f"b{number:02}", ""] for number in range(15))]
    run = await client.run(stack.job({"edit": step(*edits)}))

    first = await http.get(f"/runs/{run.run_id}/files/changes?step=edit")

    assert (len(changes(first)), changes(first)[0].count("+ line")) == (15, 200)
    assert changes(await http.get(link(first, "More files"))) == ["b14 Added An empty file."]
    [whole] = changes(await http.get(link(first, "Show more of this change")))
    assert whole.count("+ line") == 300


def apply(old, diff):
    lines = line_diff.split_lines(old)
    removed = {x.old_number for x in diff.lines if x.kind == "removed"}
    kept = [text for number, text in enumerate(lines, 1) if number not in removed]
    for line in diff.lines:
        if line.kind == "added":
            kept.insert(line.new_number - 1, line.text)
    return "".join(kept)


@given(st.text("ab\r\n\n"), st.text("ab\r\n\n"))
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    assert apply(old, line_diff.compare(old, new, 1000)) == new


def test_a_diff_of_texts_that_repeat_themselves_is_still_true():
    pick = random.Random(1).randrange
    old, new = ("".join(f"{pick(150)}\n" for _ in range(20_000)) for _ in range(2))
    assert apply(old, line_diff.compare(old, new, 50_000)) == new


def test_a_few_edits_in_a_long_file_give_a_short_diff():
    old = [f"line {number}\n" for number in range(20_000)]
    new = [f"edited {x}" if number % 4000 == 7 else x for number, x in enumerate(old)]
    diff = line_diff.compare("".join(old), "".join(new), 200)
    assert (diff.added, diff.removed, diff.is_whole) == (5, 5, True)
