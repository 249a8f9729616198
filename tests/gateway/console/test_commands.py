"""Pause, resume, cancel, undo, retry, fork and signal, through the console's forms."""

import asyncio
import re

import pytest

from harness.pages import Form, link, notice, part, words
from harness.stacks import ended, history, step, undoable, unique, waiting


@pytest.fixture
async def person(gateway):
    async with gateway.signed_in() as http:
        yield http


async def offered(person, run):
    page = await person.get(f"/runs/{run.run_id}/files")
    return words(re.search(r'<div class="actions">(.*?)</div>\s*</div>', page.text, re.DOTALL)[1])


async def form_of(person, run, page, **query):
    return Form(await person.get(f"/runs/{run.run_id}/{page}", params=query))


async def corrections(client, run):
    return [event.data for event in await history(client, run.run_id, "run_corrected")]


async def test_only_the_commands_that_fit_are_offered(stack, client, person):
    sleeping = await client.start(stack.job({"nap": {"sleep": "1h"}}))
    jobs = {
        "Pause Signal Cancel": stack.job({"gate": {"approval": "Go?"}}),
        "Retry Signal Cancel": stack.job({"one": step(["fail"])}, on_failure="pause"),
        "Raise the budget Signal Cancel": stack.job({"one": step(["spend", 9])}, job={"token_budget": 1}),
        "Retry Fork": stack.job({"one": step(["fail"])}),
        "Retry failed items Fork": stack.job({"one": step(["fail"], for_each=[1], keep_going=True)}),
        "Fork": stack.job({"one": step()}),
    }
    runs = await asyncio.gather(*map(client.run, jobs.values()))
    assert [await offered(person, run) for run in runs] == list(jobs)
    await client.pause(sleeping.run_id)
    assert await offered(person, sleeping) == "Resume Signal Cancel"
    parent = await client.run(stack.job({"ship": {"workflow": stack.child({"one": step(["fail"])})}}))
    assert await offered(person, await client.get(parent.step("ship").child_run_id)) == "Fork"
    await asyncio.gather(*(client.cancel(run.run_id) for run in (sleeping, *runs[:3])))


async def test_a_reader_is_offered_nothing_and_can_send_nothing(gateway, stack, client):
    run = await client.run(stack.job({"one": step(["fail"])}, on_failure="pause"))
    async with gateway.http(gateway.token("read")) as reader:
        assert await offered(reader, run) == ""
        assert "Correct and retry" not in (await reader.get(f"/runs/{run.run_id}/step?id=one")).text
        for command in ("pause", "resume", "cancel", "undo", "retry", "fork", "signal"):
            assert (await reader.post(f"/runs/{run.run_id}/{command}")).status_code == 403
    assert (await client.get(run.run_id)).last_sequence == run.last_sequence
    await client.cancel(run.run_id)


async def test_a_double_click_counts_once_and_an_old_page_gets_a_notice(stack, client, person):
    run = await client.run(stack.job({"gate": {"approval": "Go?"}}))
    pause, old_pause = await form_of(person, run, "files"), await form_of(person, run, "files")

    assert [notice(await pause.send(person))[:7] for _ in range(2)] == ["Paused.", "Paused."]
    assert (
        notice(await old_pause.send(person)) == "Nothing was done: this run is paused, and cannot be paused."
    )
    assert notice(await (await form_of(person, run, "files")).send(person)) == "Resumed."
    cancel = await form_of(person, run, "cancel")
    await client.approve(run.run_id, "gate")
    await ended(client, run.run_id)
    for answer in (await cancel.send(person), await person.get(cancel.url)):
        assert notice(answer) == "Nothing was done: this run has completed, and cannot be cancelled."


async def test_an_old_resume_button_does_not_retry_a_run_that_has_since_failed(stack, client, person):
    steps = {"gate": {"approval": "Go?"}, "one": step(["fail"], needs="gate")}
    run = await client.run(stack.job(steps, on_failure="pause"))
    await client.pause(run.run_id)
    resume = await form_of(person, run, "files")
    await client.resume(run.run_id)
    await client.approve(run.run_id, "gate")
    held = await client.wait(run.run_id)

    assert "is held for repair, and has no pause to lift" in notice(await resume.send(person))
    assert (await client.get(run.run_id)).last_sequence == held.last_sequence
    await client.cancel(run.run_id)


async def test_a_budget_is_raised_and_a_bad_one_stays_in_the_form(stack, client, person):
    run = await client.run(stack.job({"one": step(["spend", 5000])}, job={"token_budget": 10}))
    form, label = await form_of(person, run, "resume"), "New budget, in model tokens"
    assert form[label] == "5000"
    for typed, message in (
        ("20", "at least 5,000 tokens"),
        ("1,5", "a whole number"),
        ("", "a whole number"),
    ):
        form[label] = typed
        refused = await form.send(person)
        assert (refused.status_code, Form(refused)[label]) == (400, typed) and message in refused.text
    form[label] = " 12000 "
    assert notice(await form.send(person)) == "Resumed, with a budget of 12,000 tokens."
    form[label] = "6000"
    assert notice(await form.send(person)).startswith("The budget has been changed to 12,000 tokens.")
    assert (await ended(client, run.run_id)).state == "COMPLETED"


async def test_a_cancel_undoes_what_it_said_and_owed_undos_can_be_tried_again(stack, client, person):
    gate = unique("mended")
    steps = {
        "book": step(undo=step(["unless_open", gate, [["fail"]]], on="b")),
        "look": step(),
        "each": undoable("item", for_each=[1]),
        "skipped": undoable("skipped", **{"if": "${{ `false` }}"}),
        "ship": {"workflow": stack.child({"inner": step()})},
        "gate": {"approval": "Go?", "needs": ["book", "look", "each", "skipped", "ship"]},
    }
    run = await client.run(stack.job(steps))

    page = await person.get(f"/runs/{run.run_id}/cancel")
    assert words(part(page, "stopped")) == "Will be stopped gate"
    said = words(part(page, "undone"))
    assert said == "Will be undone book by b/do ship by its run's own undos each[0] by a/do"
    await Form(page).send(person)
    run = await ended(client, run.run_id)
    each = await person.get(f"/runs/{run.run_id}/step?id=each")
    assert "each[0] a/do Undone" in words(part(each, "made"))
    assert {x.parent_id for x in run.steps if x.kind == "undo"} == {"book", "ship", "each[0]"}

    page = await person.get(link(await person.get(f"/runs/{run.run_id}"), "Retry undos"))
    assert "book BROKEN on purpose" in words(page.text)
    stack.open(gate)
    await Form(page).send(person)
    assert (await ended(client, run.run_id)).owed_undos == []


async def test_a_retry_sends_only_the_inputs_that_were_changed(stack, client, person):
    inputs = {
        "action": "fail",
        "password": "open-sesame",
        "address": "postgres://app:hunter22@db/shop",
        "odd": "\n tab\t and space ",
        "windows": "a\r\nb\0",
        "big": "x" * 30_000,
        "digits": "007",
        "size": 1,
        "speed": "fast",
    }
    declared = {name: {} for name in inputs} | {"password": {"writeOnly": True}, "speed": {"default": "slow"}}
    steps = {"one": step(["${{ inputs.action }}", "CODE"])}
    run = await client.run(stack.job(steps, inputs, inputs=declared, output="${{ inputs }}"))

    page = await person.get(f"/runs/{run.run_id}/retry")
    assert not re.search("open-sesame|hunter22|xxxx", page.text)
    form = Form(page)
    form["action"], form["digits"], form["size"] = "note", "42", "12345678901234567890"
    form.read_as("speed", "remove")
    answers = [await form.send(person) for _ in range(2)]

    assert notice(answers[0]) == notice(answers[1])
    assert sorted(notice(answers[0])[:-1].split("changes to ")[1].split(", ")) == [
        "action",
        "digits",
        "size",
        "speed",
    ]
    changed = {"action": "note", "digits": "42", "size": 12345678901234567890, "speed": "slow"}
    assert (await ended(client, run.run_id)).result == inputs | changed
    assert len(await corrections(client, run)) == 1


async def test_correcting_a_step_leaves_its_other_expressions_and_secrets_alone(stack, client, person):
    given = {"script": [["fail"]], "password": "${{ inputs.key }}", "env": {"A": "secret-a", "B": "secret-b"}}
    steps = {"login": {"skill": "a/login", "with": given}}
    run = await client.run(stack.job(steps, {"key": "first-key"}, inputs={"key": {}}, on_failure="pause"))

    form = await form_of(person, run, "retry", step="login")
    env = form["env"]
    form["env"], form["script"] = env.replace('"A"', '"C"'), "[oops"
    refused = await form.send(person)
    assert refused.status_code == 400 and "stands for a hidden secret" in refused.text
    form = Form(refused)
    assert form["script"] == "[oops" and "not valid JSON" in refused.text

    form["env"], form["script"] = env, "7"
    refused = await form.send(person)
    assert refused.status_code == 400 and re.search('aria-invalid="true"[^>]*>\n7<', refused.text)

    form["script"] = '[["fail", "AGAIN"]]'
    assert notice(await form.send(person)) == "The run is being retried, with changes to script."
    assert (await client.wait(run.run_id)).error.code == "AGAIN"
    form = await form_of(person, run, "retry")
    form["key"] = "second-key"
    await form.send(person)
    await client.wait(run.run_id)

    seen = [(x["password"], x["env"]) for x in stack.effects(run.run_id)]
    assert seen == [(key, given["env"]) for key in ("first-key", "first-key", "second-key")]
    await client.cancel(run.run_id)


async def test_a_retry_can_add_a_parameter_and_change_the_context(stack, client, person):
    steps = {"one": {"skill": "a/recall", "with": {"script": [["fail"]]}}}
    run = await client.run(
        stack.job(steps, output="${{ steps.one.result }}", job={"context": {"project": "a"}})
    )
    form = await form_of(person, run, "retry", step="one")
    form.read_as("script", "remove")
    form.data |= {"name.1": " value ", "value.1": "added", "context": "[]"}
    assert "must be a JSON object" in (await form.send(person)).text

    form.data["context"] = '{"project": "b"}'
    await form.send(person)

    run = await ended(client, run.run_id)
    assert (run.result, run.step("one").parameters) == ({"project": "b"}, {"value": "added"})


async def test_a_fork_starts_one_new_run_from_the_chosen_step(stack, client, person):
    steps = {"read": step(["note", "read"]), "write": step(value="${{ inputs.tone }}", needs="read")}
    job = stack.job(steps, {"tone": "cold"}, inputs={"tone": {"enum": ["cold", "warm"]}})
    run = await client.run(job)
    form = Form(
        await person.get(link(await person.get(f"/runs/{run.run_id}/step?id=write"), "Fork from here"))
    )
    form["tone"] = "hot"
    refused = await form.send(person)
    assert (refused.status_code, Form(refused)["tone"], Form(refused)["Start from"]) == (400, "hot", "write")

    form["tone"] = "warm"
    [address] = {answer.url.path for answer in await asyncio.gather(form.send(person), form.send(person))}

    fork = await ended(client, address.rpartition("/")[2])
    assert (fork.forked_from, fork.step("write").result, stack.labels(fork.run_id)) == (
        run.run_id,
        "warm",
        [],
    )


async def test_an_awaited_signal_has_a_form_and_any_other_can_be_named(stack, client, person):
    schema = {"type": "object", "properties": {"amount": {"type": "integer", "minimum": 1}}}
    steps = {
        "paid": {"wait_for": "payment", "schema": schema},
        "again": {"wait_for": "payment", "schema": {"type": "string"}, "needs": "paid"},
    }
    run = await client.start(stack.job(steps))
    await waiting(client, run.run_id, "signal")

    page = await person.get(f"/runs/{run.run_id}/signal")
    form = Form(page)
    form.data["v.amount"] = "0"
    refused = await form.send(person)
    assert (refused.status_code, Form(refused).data["v.amount"]) == (400, "0")
    form.data["v.amount"] = "25"
    assert notice(await form.send(person)) == "The signal payment was sent."
    await waiting(client, run.run_id, "signal", "again")
    assert "Nothing more was sent" in notice(await form.send(person))

    form = Form(await person.get(link(page, "Another signal")))
    form["Name"], form["Value, as JSON"] = "payment ", "{oops"
    assert Form(await form.send(person))["Value, as JSON"] == "{oops"
    form["Value, as JSON"] = '"late"'
    await form.send(person)
    assert [x.result for x in (await ended(client, run.run_id)).steps] == [{"amount": 25}, "late"]
    form["Name"] = "more"
    assert notice(await form.send(person)) == "Nothing was done: this run has completed, and takes no signal."
