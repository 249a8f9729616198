"""A step's page, and the downloads of whole values."""

import re

from harness.pages import link, part, words
from harness.stacks import step, unique, until, waiting

TWICE = {"attempts": 2, "delay": "1ms"}


async def show(http, run, step_id, **query):
    return await http.get(f"/runs/{run.run_id}/step", params={"id": step_id, **query})


async def test_it_shows_what_the_step_was_given_did_and_gave(stack, client, http):
    script = [
        ["before_attempt", 2, [["fail", "FLAKY", True]]],
        ["log", "packing"],
        ["spend", 1200],
        ["write", "out/label.txt", "Berlin"],
        ["call", "b/do", [], "parcel 7"],
    ]
    steps = {"first": step(), "pack": step(*script, value="given", needs="first", retry=TWICE)}
    run = await client.run(stack.job(steps))

    page = await show(http, run, "pack")

    assert re.search("Attempts 2 Tokens 1,200 Needs first", words(part(page, "step")))
    assert "value given" in words(part(page, "parameters"))
    assert "parcel 7" in words(part(page, "result"))
    assert re.search("#1 Failed .* FLAKY: FLAKY on purpose .* #2 Completed", words(part(page, "attempts")))
    assert "info packing" in words(part(page, "log"))
    assert "out/label.txt Added" in words(part(page, "changes"))
    assert not part(page, "error")
    assert "Made by pack" in words(part(await http.get(link(page, "pack/do")), "step"))


async def test_a_failure_has_its_place_and_traceback_and_secrets_stay_hidden(stack, client, http):
    login = {"skill": "a/login", "with": {"password": "open-sesame", "script": [["crash", "no open-sesame"]]}}
    run = await client.run(stack.job({"login": login, "never": step(needs="login")}))

    page = await show(http, run, "login")

    assert re.search(r"Raised at \S+puppet.py:\d+ Traceback .*RuntimeError", words(part(page, "error")))
    assert "open-sesame" not in page.text + (await http.get(link(page, "Download the parameters"))).text
    assert "The run ended before this step's turn" in words((await show(http, run, "never")).text)
    missing = await show(http, run, "nothing")
    assert missing.status_code == 404 and "has no step 'nothing'" in words(missing.text)


async def test_only_the_text_that_counts_is_shown_as_the_output(stack, client, http):
    first = [["stream", "Plan", "stale plan"], ["stream", "Draft", "half a draft", [["fail", "FLAKY", True]]]]
    script = [["before_attempt", 2, first], ["stream", "Draft", "the draft"]]
    run = await client.run(stack.job({"write": step(*script, retry=TWICE)}))

    output = part(await show(http, run, "write"), "output")

    set_aside = re.findall('<details class="void">.*?</details>', output, re.DOTALL)
    assert [words(x) for x in set_aside] == [
        "From an earlier or failed attempt: Plan stale plan",
        "Discarded: Draft half a draft",
    ]
    assert (
        words(re.sub("<details.*?</details>", "", output, flags=re.DOTALL))
        == "Streamed output Draft the draft"
    )


async def test_a_working_step_shows_its_progress_and_a_cancel_cuts_its_text_off(stack, client, http):
    script = [
        ["partial", "early bird"],
        ["progress", 40, "sorting"],
        ["stream", "Draft", "so far", [["sleep", 60]]],
    ]
    run = await client.start(stack.job({"work": step(*script)}))
    await until(client, run.run_id, "text_written")

    page = await show(http, run, "work")
    version = re.search(r'data-version="(\d+)"', page.text)[1]

    assert "40% · sorting" in words(part(page, "step"))
    assert "early bird" in part(page, "partials")
    assert "Draft Writing so far" in words(part(page, "output"))
    assert (await http.get(page.url, headers={"crewline-version": version})).status_code == 204
    await client.cancel(run.run_id)
    await client.wait(run.run_id)
    page = await http.get(page.url, headers={"crewline-version": version})
    assert re.search("(Cut off|Discarded): Draft", words(part(page, "output")))


async def test_partial_results_that_are_sent_again_are_shown_once(stack, client, http):
    script = [["partial", "one"], ["before_attempt", 2, [["partial", "old"], ["fail", "FLAKY", True]]]]
    run = await client.run(stack.job({"work": step(*script, ["partial", "two"], retry=TWICE)}))
    assert words(part(await show(http, run, "work"), "partials")) == "Partial results one two"


async def test_it_says_what_it_waits_for_and_then_who_answered(stack, client, http):
    child = stack.child({"inner": step()})
    run = await client.start(stack.job({"ship": {"workflow": child, "approval": "Ship it?"}}))
    await waiting(client, run.run_id, "approval")
    assert words(part(await show(http, run, "ship"), "wait")) == "Ship it? Answer"

    await client.approve(run.run_id, "ship", comment := unique("fine"))
    run = await client.wait(run.run_id, until_paused=False)

    page = await show(http, run, "ship")
    assert f"Approved by admin: Ship it? ({comment})" in words(part(page, "answers"))
    assert link(page, "Open its run") == f"/runs/{run.step('ship').child_run_id}"


async def test_a_long_log_opens_at_its_newest_lines_and_pages_back(stack, client, http):
    run = await client.run(stack.job({"talk": step(["count_aloud", 450]), "other": step(["log", "line 0"])}))

    pages = [await show(http, run, "talk")]
    while "Older lines" in pages[-1].text:
        pages.append(await http.get(link(pages[-1], "Older lines")))

    numbers = [[int(x) for x in re.findall(r"line (\d+)", words(part(page, "log")))] for page in pages]
    assert numbers == [list(range(251, 451)), list(range(51, 251)), list(range(1, 51))]
    assert (await show(http, run, "talk", before="soon")).status_code == 400


async def test_a_large_value_is_cut_on_the_page_and_whole_in_its_download(stack, client, http):
    steps = {"big": step(["produce", 3_000_000])}
    job = stack.job(steps, {"n": 2**70}, inputs={"n": {}}, output="${{ steps.big.result }}")
    run = await client.run(job)

    page = await show(http, run, "big")

    assert len(page.content) < 20_000 and "the start of 2.9 MiB" in page.text
    for address in (link(page, "Download the result"), f"/runs/{run.run_id}/result.json"):
        download = await http.get(address)
        assert download.json() == "x" * 3_000_000
        assert download.headers["content-disposition"].startswith("attachment")
    assert (await http.get(f"/runs/{run.run_id}/inputs.json")).json() == {"n": 2**70}
