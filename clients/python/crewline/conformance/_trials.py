"""The checks that run the example."""

from __future__ import annotations

from typing import Any

from crewline.conformance._audit import Audit, run_attempt
from crewline.conformance._example import ExampleStep
from crewline.conformance._report import Finding, failed, not_checked, passed
from crewline.conformance._target import Target, ended_with
from crewline.protocol import limits, messages, payloads, status, validation
from crewline.protocol.errors import CrewlineError
from crewline.protocol.payloads import JsonObject
from crewline.sdk.stand_in import Stream, no_answer
from crewline.v1.agent_pb2 import AgentMessage

# No lenient reader takes one of these for a number, a text or a flag.
_WRONG_VALUES: tuple[Any, ...] = ({"wrong": "type"}, [["wrong type"]])
_MIN_SECONDS_TO_INTERRUPT = 0.05


async def run_example(target: Target, step: ExampleStep) -> Audit:
    return await run_attempt(target, step.request(), step.example.seconds, step.stand_in.answer)


def judge_result(audit: Audit, step: ExampleStep) -> Finding:
    if audit.unanswered:
        return not_checked("result", _missing_option(audit.unanswered))
    if not audit.ended:
        return failed("result", f"the example {audit.ending}; if it needs longer, raise --timeout")
    if audit.code == "INVALID_ARGUMENT":
        return not_checked("result", f"the example {audit.ending}")
    if audit.answer is None:
        return failed("result", f"the example {audit.ending}")
    if audit.answer.error.after_success:
        return failed("result", f"the example did its work, and then {audit.ending}")
    if not audit.succeeded:
        hint = f"needs --answer {step.refused_call}=JSON: " if step.refused_call else ""
        return not_checked("result", f"{hint}the example {audit.ending}")
    try:
        result = payloads.decode(audit.answer.response.result, "the result")
    except CrewlineError as error:
        return not_checked("result", error.message)
    if problems := step.skill.output.problems(result):
        named = (f"{validation.field_name(('result', *place))}: {text}" for place, text in problems)
        return failed("result", "; ".join(named))
    return passed("result", "the example's result fits the output schema")


def _missing_option(request: AgentMessage) -> str:
    if request.HasField("approval"):
        return f"needs --approve, since the example asks {request.approval.question!r}"
    if request.wait.HasField("question"):
        return f"needs --reply JSON, since the example asks {request.wait.question!r}"
    return f"needs --signal {request.wait.signal}=JSON, since the example waits for it"


async def check_bad_parameters(
    target: Target, step: ExampleStep, whole: Audit
) -> tuple[Finding, Audit | None]:
    if (changed := _with_wrong_type(step)) is None:
        return not_checked("bad-parameters", "the example has no parameter whose type its schema fixes"), None
    key, parameters = changed
    request = step.request(parameters=parameters)
    audit = await run_attempt(target, request, step.example.seconds, step.stand_in.answer_reads)
    if audit.answer:
        error = audit.answer.error
        refused = error.code not in ("", "SKILL_EXECUTION_FAILED") and not (
            error.retryable or error.after_success
        )
    else:
        refused = audit.code == "INVALID_ARGUMENT"
    if refused and audit.code == whole.code:
        return not_checked("bad-parameters", f"good parameters end with {audit.code} too"), audit
    if refused:
        return passed("bad-parameters", f"`{key}` of the wrong type is refused with {audit.code}"), audit
    return failed("bad-parameters", f"the example with `{key}` of the wrong type {audit.ending}"), audit


def _with_wrong_type(step: ExampleStep) -> tuple[str, JsonObject] | None:
    """The example's parameters with one value of the wrong type. No key is left out, as that might widen the work."""
    schema, given = step.skill.input, step.parameters
    for key in (*given, *schema.properties):
        for wrong in _WRONG_VALUES:
            if any(place[:1] == (key,) for place, _ in schema.problems(given | {key: wrong})):
                return key, given | {key: wrong}
    return None


async def check_eof(target: Target, step: ExampleStep, whole: Audit) -> Finding:
    if whole.first_asked_at is None and not whole.read_files:
        return not_checked("eof", "the example waits for no answer")
    answerer = no_answer if whole.first_asked_at is None else step.stand_in.answer_reads
    audit = Audit()
    async with Stream(target, step.example.seconds + 2 * target.patience, audit) as stream:
        stream.begin(step.request())
        await stream.listen(step.example.seconds, answerer)
        if audit.unanswered is None:
            return not_checked("eof", "run again, the example waited for no answer")
        kind = messages.kind(audit.unanswered)
        await stream.listen(target.patience / 25)
        if audit.ended:
            if kind == "approval" and audit.succeeded:
                return failed("eof", "the example succeeded without waiting for its approval")
            return not_checked("eof", f"the example does not wait for the answer to its `{kind}`")
        await stream.close_own_side()
        await stream.listen(target.patience)
    event = f"after EOF in place of the answer to its `{kind}`"
    if audit.succeeded or not audit.ended:
        deed = "went on and succeeded" if audit.succeeded else f"was still open {target.patience:g} s later"
        return failed("eof", f"{event}, the attempt {deed}")
    if fault := await target.why_not_serving():
        return failed("eof", f"{event}, {fault}")
    return passed("eof", f"it stops {event}")


async def check_interruption(check: str, target: Target, step: ExampleStep, whole: Audit) -> Finding:
    """Cut an attempt off by `cancel` or `deadline`. All that shows from outside is whether the next one works."""
    # An attempt that asks something is held there. Any other is caught half way.
    moment = (
        whole.seconds / 2 if whole.first_asked_at is None else whole.first_asked_at + target.patience / 25
    )
    too_quick = not_checked(check, "the example ends too soon to be interrupted")
    if whole.first_asked_at is None and moment < _MIN_SECONDS_TO_INTERRUPT:
        return too_quick
    audit = Audit()
    async with Stream(target, moment if check == "deadline" else moment + target.patience, audit) as stream:
        stream.begin(step.request())
        limit = moment + (target.patience if check == "deadline" else 0)
        while not audit.ended and audit.seconds < limit:
            await stream.listen(limit - audit.seconds, step.stand_in.answer_reads)
    cut_off = audit.refusal is not None and status.is_connection_failure(audit.refusal)
    # An agent may report its deadline a moment before the caller's clock does.
    if audit.succeeded or (audit.ended and not cut_off and audit.seconds < moment * 0.9):
        return too_quick
    if not (fault := await target.why_not_serving()):
        again = await run_example(target, step)
        if not (again.answer or again.unanswered):
            fault = f"the next attempt {again.ending}"
    if fault:
        return failed(check, f"after a {check} in mid-attempt, {fault}")
    return passed(check, f"the next attempt works after a {check}; whether the work stopped cannot be seen")


async def check_stop(target: Target, step: ExampleStep, whole: Audit) -> Finding:
    """For an agent that claims `confirms_stop`: send `stop` in mid-attempt, and leave the stream open."""
    too_quick = not_checked("stop", "the example ends too soon to be interrupted")
    # An attempt that asks something is held there. Any other is caught half way.
    moment = whole.seconds / 2 if whole.first_asked_at is None else step.example.seconds
    if moment < _MIN_SECONDS_TO_INTERRUPT:
        return too_quick
    audit = Audit()
    async with Stream(
        target, step.example.seconds + limits.CLEAN_UP_SECONDS + target.patience, audit
    ) as stream:
        stream.begin(step.request(), step.example.seconds)
        await stream.listen(moment, step.stand_in.answer_reads)
        if audit.ended:
            return too_quick
        after = await stream.stop()
    if after.refusal:
        return failed("stop", f"after `stop`, the RPC {ended_with(after.refusal)}")
    if not after.closed:
        return failed("stop", f"the RPC was still open {limits.CLEAN_UP_SECONDS} s after `stop`")
    if after.succeeded and audit.unanswered and audit.unanswered.HasField("approval"):
        return failed("stop", "after `stop` in place of its approval, the attempt went on and succeeded")
    if fault := await target.why_not_serving():
        return failed("stop", f"after `stop`, {fault}")
    if after.succeeded:
        return not_checked("stop", "the example succeeded all the same, so it may not have read `stop`")
    return passed("stop", "it ends the RPC with OK after `stop`")
