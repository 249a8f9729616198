import pytest

from crewline.client import State, errors
from harness.series import Series
from harness.stacks import history, step, unique


def budgeted(stack, steps, tokens):
    return stack.job(steps, job={"token_budget": tokens})


async def test_three_parallel_children_that_want_600_spend_no_more_than_1000_until_given_more(stack, client):
    children = [[["call", "b/do", [["spend", 600], ["note", name]]]] for name in "xyz"]
    run = await client.run(budgeted(stack, {"parent": step(["together", *children])}, 1000))
    assert (run.state, run.tokens_used, run.token_budget_needed) == (State.PAUSED, 600, 1200)
    with pytest.raises(errors.IllegalTransition, match="at least 1,200"):
        await client.resume(run.run_id, token_budget=1199)

    run = await client.wait(
        run.run_id, after=(await client.resume(run.run_id, token_budget=1800)).last_sequence
    )
    assert (run.state, run.tokens_used, sorted(stack.labels(run.run_id))) == (
        State.COMPLETED,
        1800,
        list("xyz"),
    )
    assert [(x.tokens_used, x.attempts) for x in run.steps] == [(0, 1), *[(600, 1)] * 3]


async def test_a_request_waits_for_an_open_reservation_that_may_give_tokens_back(stack, client):
    gate = unique("gate")
    steps = {
        "first": step(["reserve", 900, 100, [["wait", gate]]]),
        "second": step(["wait", gate + "2"], ["note", "asking"], ["reserve", 900, 50]),
    }
    run = await client.start(budgeted(stack, steps, 1000))
    await stack.reached(run.run_id, gate)
    stack.open(gate + "2")
    await stack.reached(run.run_id, "asking")
    assert (await client.get(run.run_id)).tokens_used == 900
    stack.open(gate)
    run = await client.wait(run.run_id)
    assert (run.state, run.tokens_used) == (State.COMPLETED, 150)
    used = [
        (x.step_id, x.data["input_tokens"], x.data["model"])
        for x in await history(client, run.run_id, "tokens_used")
    ]
    assert used == [("first", 99, "scripted"), ("second", 49, "scripted")]


async def test_failed_attempts_and_unsettled_reservations_count(stack, client):
    script = [["spend", 10], ["before_attempt", 2, [["reserve", 100, 1, [["fail", "FLAKY", True]]]]]]
    run = await client.run(stack.job({"one": step(*script, retry={"delay": "1ms"})}))
    used = [(x.data["attempt"], x.data["tokens"]) for x in await history(client, run.run_id, "tokens_used")]
    assert (used, run.tokens_used, run.token_budget) == ([(1, 10), (1, 100), (2, 10)], 120, 1_000_000)


async def test_a_run_that_is_undoing_cannot_pause_so_its_undo_fails_and_is_reported(stack, client):
    steps = {"one": step(undo=step(["spend", 5])), "two": step(["fail"], needs="one")}
    run = await client.run(budgeted(stack, steps, 4))
    assert (run.state, run.tokens_used) == (State.FAILED, 0)
    assert "one was not undone: TOKEN_BUDGET_EXHAUSTED" in run.gaps[0]


async def test_a_checkpoint_without_files_keeps_the_state_alone(stack, client):
    script = [
        ["unless_saved", [["write", "f", "x"], ["call", "b/do"], ["remember", 1], ["fail", "FLAKY", True]]],
        ["read"],
    ]
    run = await client.run(stack.job({"one": step(*script, retry={"delay": "1ms"})}))
    assert (run.step("one").attempts, run.step("one").result) == (2, {})


@pytest.mark.parametrize(("asked", "state"), [(0.2, State.COMPLETED), (86400, State.FAILED)])
async def test_a_retry_waits_as_long_as_the_error_asks_within_reason(stack, client, asked, state):
    one = step(["before_attempt", 2, [["throttle", asked]]], retry={"delay": "1ms"})
    run = await client.run(stack.job({"one": one}))
    (failed,) = await history(client, run.run_id, "skill_failed")
    assert (run.state, failed.data.get("retry_in", asked) >= asked) == (state, True)


@pytest.mark.wide
def test_the_budget_survives_a_crash_and_the_command_line_says_how_to_go_on(own_stack):
    stack = own_stack()
    script = 'script=[["unless_saved", [["spend", 70], ["remember", 1]]], ["spend", 70]]'
    paused = stack.cli("call", "a/do", "-p", script, "--token-budget", 100, code=5).stderr
    command = paused.splitlines()[-1].split()
    assert command[-2:] == ["--token-budget", "200"]
    assert Series(stack.info["metrics_url"]).total("tokens_total", agent="a") == 70
    stack.kill()
    assert stack.json(*command[1:])["tokens_used"] == 140


async def test_counts_stop_at_what_the_database_can_hold(stack, client):
    run = await client.run(stack.job({"one": step(["reserve", 1, 2**64 - 1])}))
    assert (run.state, run.tokens_used) == (State.COMPLETED, 2**63 - 1)
