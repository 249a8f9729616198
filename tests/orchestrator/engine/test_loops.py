from crewline.client import State
from harness.stacks import ended, step, undoable, unique, waiting


def rounds(until, most=5):
    return {"until": "${{ " + until + " }}", "max": most}


async def test_each_round_gets_the_last_ones_result_and_files(stack, client):
    draft = step(
        ["write", "log", "${{ index }},"],
        ["note", "round"],
        ["sign", "r${{ index }}"],
        value="${{ previous }}",
        repeat=rounds("starts_with(steps.draft.result, 'r2')"),
    )
    run = await client.run(stack.job({"draft": draft, "after": step(["read"], needs="draft")}))
    assert (run.step("draft").result, run.step("after").result) == ("r2(r1(r0(None)))", {"log": "0,1,2,"})
    assert [x["step"] for x in stack.effects(run.run_id)] == ["draft[0]", "draft[1]", "draft[2]"]
    assert len({x["key"] for x in stack.effects(run.run_id)}) == 3


async def test_a_loop_that_reaches_its_bound_fails_and_undoes_each_round(stack, client):
    undo = step(["note", "undo ${{ steps.try.result }}"])
    run = await client.run(
        stack.job({"try": step(value="${{ index }}", undo=undo, repeat=rounds("index > `5`", 2))})
    )
    assert (run.state, run.error.code) == (State.FAILED, "REPEAT_EXHAUSTED")
    assert stack.labels(run.run_id) == ["undo 1", "undo 0"]


async def test_an_optional_loop_that_reaches_its_bound_is_a_gap(stack, client):
    run = await client.run(stack.job({"try": step(value=1, optional=True, repeat=rounds("index > `5`", 2))}))
    assert (run.state, run.step("try").result) == (State.COMPLETED, None)
    assert ["REPEAT_EXHAUSTED" in gap for gap in run.gaps] == [True]


async def test_a_retry_gives_a_loop_that_reached_its_bound_as_many_rounds_again(stack, client):
    run = await client.run(
        stack.job({"try": step(["note", "${{ index }}."], repeat=rounds("index == `4`", 2))})
    )
    await client.retry(run.run_id)
    assert "after 4 rounds" in (await ended(client, run.run_id)).error.message
    await client.retry(run.run_id)
    assert (await ended(client, run.run_id)).state is State.COMPLETED
    assert stack.labels(run.run_id) == ["0.", "1.", "2.", "3.", "4."]


async def test_previous_is_only_a_key_within_for_each(stack, client):
    steps = {"s": step(value="${{ inputs.rows[?previous] }}", for_each=[1])}
    run = await client.run(stack.job(steps, {"rows": [{"other": 1}]}, inputs={"rows": {}}))
    assert run.step("s").result == [[]]


async def test_a_retry_goes_on_from_the_round_that_failed(stack, client):
    gate = unique("gate")
    stack.open(f"{gate}-0")
    script = [
        ["unless_open", gate + "-${{ index }}", [["fail"]]],
        ["write", "log", "x"],
        ["note", "${{ index }}."],
    ]
    steps = {"try": step(*script, repeat=rounds("index == `1`")), "after": step(["read"], needs="try")}
    run = await client.run(stack.job(steps))
    assert run.error.code == "BROKEN"
    stack.open(f"{gate}-1")
    await client.retry(run.run_id)
    assert (await ended(client, run.run_id)).step("after").result == {"log": "xx"}
    assert stack.labels(run.run_id) == ["0.", "1."]


async def test_a_child_workflow_repeats_until_a_person_is_content(stack, client):
    review = stack.child(
        {"verdict": {"ask": "Better than ${{ inputs.last }}?"}},
        inputs={"last": {}},
        output="${{ steps.verdict.result }}",
    )
    loop = {"workflow": review, "with": {"last": "${{ previous || 'nothing' }}"}}
    run = await client.start(stack.job({"loop": loop | {"repeat": rounds("steps.loop.result == 'good'")}}))
    for name, last, verdict in [("loop[0]", "nothing", "poor"), ("loop[1]", "poor", "good")]:
        assert f"Better than {last}?" in (await waiting(client, run.run_id, "answer", name)).wait.message
        await client.answer(run.run_id, name, verdict)
    assert (await ended(client, run.run_id)).step("loop").result == "good"


async def test_keep_going_lists_the_failed_items_and_a_retry_runs_only_those(stack, client):
    gates = [unique("gate") for _ in range(3)]
    stack.open(gates[1])
    script = [
        ["unless_open", "${{ item }}", [["fail"]]],
        ["note", "sent ${{ index }}"],
        ["write", "${{ index }}.", "x"],
    ]
    steps = {
        "book": undoable("book"),
        "send": step(
            *script, value="${{ index }}", for_each=gates, keep_going=True, undo=step(["note", "undo"])
        ),
        "report": step(["note", "report"], ["read"], needs="send"),
    }
    output = ["${{ steps.send.result }}", "${{ steps.send.failures[*].[index, item, error.code] }}"]
    run = await client.run(stack.job(steps, output=output, concurrency=1))
    assert run.result == [[None, 1, None], [[0, gates[0], "BROKEN"], [2, gates[2], "BROKEN"]]]
    assert (run.state, run.step("send").state, bool(run.gaps)) == (State.COMPLETED, State.COMPLETED, True)

    for gate in gates:
        stack.open(gate)
    await client.retry(run.run_id)
    run = await ended(client, run.run_id)
    assert (run.result, run.gaps) == ([[0, 1, 2], []], [])
    assert list(run.step("report").result) == ["0.", "1.", "2."]
    assert sorted(stack.labels(run.run_id)) == ["book", "report", "report", "sent 0", "sent 1", "sent 2"]


async def test_cancelling_the_retry_of_a_completed_run_undoes_nothing_that_had_completed(stack, client):
    gate = unique("gate")
    script = [["unless_open", gate, [["fail"]]], ["nap", 86_400]]
    steps = {"book": undoable("book"), "send": step(*script, for_each=[1], keep_going=True)}
    run = await client.run(stack.job(steps))
    stack.open(gate)
    await client.retry(run.run_id)
    await waiting(client, run.run_id, "timer")
    await client.cancel(run.run_id)
    await ended(client, run.run_id)
    assert stack.labels(run.run_id) == ["book"]
