"""Requests that take what the budget has left, and the budget that is offered for going on."""

from crewline.orchestrator.core import effects, inputs, machine
from crewline.orchestrator.core.family import Report
from harness.core_runs import CoreRun


def with_budget(tokens, steps):
    run = CoreRun(steps)
    run.record.token_budget = tokens
    return run


def ask(run, step_id, most, least, request_id="request"):
    run.start(step_id)
    run.feed(inputs.TokensAsked(step_id, request_id, most, True, most - least, True))


def granted(run):
    return [(x.step_id, x.tokens) for x in run.effects if isinstance(x, effects.Reply)]


def test_a_request_takes_what_is_left_only_once_no_more_can_come_back():
    run = with_budget(1500, {"one": {}, "two": {}})
    ask(run, "one", 1000, 100)
    ask(run, "two", 1000, 100)
    assert granted(run) == []
    run.feed(inputs.TokensSettled("one", "request", 600, 100))
    assert (granted(run), run.record.tokens_used) == ([("two", 800)], 1500)


def test_the_offer_covers_every_step_and_child_that_uses_a_model_and_less_is_accepted():
    run = with_budget(500, {"one": {}, "two": {}, "child": {"workflow": "child"}})
    started = run.finish("child")
    ask(run, "one", 1000, 100)
    ask(run, "two", 2000, 300)
    report = Report(started.order.number, wanted=4000, spare=3000, demand=8000)
    run.feed(inputs.FromChild("child", started.run_id, "child", 1, report))
    run.feed(inputs.TokensSettled("one", "request", 100, 400))
    assert (run.record.paused, run.record.token_budget_needed) == (True, 500 + 1000 + 2000 + 8000)
    refusals = [machine.handle(run.run, inputs.Resume(x), run.now)[1] for x in (799, 800)]
    assert "at least 800" in str(refusals[0]) and refusals[1] is None


def test_a_pause_lets_a_response_under_way_be_saved():
    run = with_budget(5000, {"one": {}})
    ask(run, "one", 1000, 100)
    run.feed(inputs.Pause())
    ask(run, "one", 1000, 100, "another")
    assert not run.run.attempts["one"].stop
    run.feed(inputs.TokensSettled("one", "request", 100, 20))
    assert run.run.attempts["one"].stop
