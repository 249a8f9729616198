"""The checks that run the example."""

from __future__ import annotations

from typing import Any

from crewline.conformance._attempt import StandIn
from crewline.conformance._report import Finding, failed, not_checked, passed
from crewline.conformance._stream import Stream, exchange, no_answer
from crewline.conformance._target import Target
from crewline.conformance._transcript import Transcript
from crewline.protocol import messages, payloads, status, validation
from crewline.protocol.errors import CrewlineError
from crewline.protocol.payloads import JsonObject

# No lenient reader takes one of these for a number, a text or a flag.
_MISFITS: tuple[Any, ...] = ({"wrong": "type"}, [["wrong type"]])
_SHORTEST_TO_INTERRUPT = 0.05


async def run_example(target: Target, stand_in: StandIn) -> Transcript:
    return await exchange(target, stand_in.request(), stand_in.example.seconds, stand_in.answer)


def judge_result(heard: Transcript, stand_in: StandIn) -> Finding:
    if heard.unanswered:
        question = heard.unanswered.approval.question
        return not_checked("result", f"needs --approve, since the example asks {question!r}")
    if not heard.ended:
        return failed("result", f"the example {heard.ending}; if it needs longer, raise --timeout")
    if heard.code == "INVALID_ARGUMENT":
        return not_checked("result", f"the example {heard.ending}")
    if heard.answer is None:
        return failed("result", f"the example {heard.ending}")
    if not heard.succeeded:
        hint = f"needs --answer {stand_in.refused_call}=JSON: " if stand_in.refused_call else ""
        return not_checked("result", f"{hint}the example {heard.ending}")
    try:
        result = payloads.decode(heard.answer.response.result, "the result")
    except CrewlineError as error:
        return not_checked("result", error.message)
    if problems := stand_in.skill.output.problems(result):
        named = (f"{validation.field_name(('result', *place))}: {text}" for place, text in problems)
        return failed("result", "; ".join(named))
    return passed("result", "the example's result fits the output schema")


async def check_bad_parameters(
    target: Target, stand_in: StandIn, whole: Transcript
) -> tuple[Finding, Transcript | None]:
    if (spoilt := _spoil(stand_in)) is None:
        return not_checked("bad-parameters", "the example has no parameter whose type its schema fixes"), None
    key, parameters = spoilt
    request = stand_in.request(parameters=parameters)
    heard = await exchange(target, request, stand_in.example.seconds, stand_in.answer_reads)
    if heard.answer:
        refused = heard.code not in ("", "SKILL_EXECUTION_FAILED") and not heard.answer.error.retryable
    else:
        refused = heard.code == "INVALID_ARGUMENT"
    if refused and heard.code == whole.code:
        return not_checked("bad-parameters", f"good parameters end with {heard.code} too"), heard
    if refused:
        return passed("bad-parameters", f"`{key}` of the wrong type is refused with {heard.code}"), heard
    return failed("bad-parameters", f"the example with `{key}` of the wrong type {heard.ending}"), heard


def _spoil(stand_in: StandIn) -> tuple[str, JsonObject] | None:
    """The example with one value of the wrong type. None is left out, which might widen what the skill does."""
    schema, given = stand_in.skill.input, stand_in.parameters
    for key in (*given, *schema.properties):
        for misfit in _MISFITS:
            if any(place[:1] == (key,) for place, _ in schema.problems(given | {key: misfit})):
                return key, given | {key: misfit}
    return None


async def check_eof(target: Target, stand_in: StandIn, whole: Transcript) -> Finding:
    if whole.first_asked_at is None and not whole.read_files:
        return not_checked("eof", "the example waits for no answer")
    answerer = no_answer if whole.first_asked_at is None else stand_in.answer_reads
    async with Stream(target, stand_in.example.seconds + 2 * target.patience) as stream:
        stream.begin(stand_in.request())
        heard = await stream.listen(stand_in.example.seconds, answerer)
        if heard.unanswered is None:
            return not_checked("eof", "run again, the example waited for no answer")
        kind = messages.kind(heard.unanswered)
        if (await stream.listen(target.patience / 25)).ended:
            if kind == "approval" and heard.succeeded:
                return failed("eof", "the example succeeded without waiting for its approval")
            return not_checked("eof", f"the example does not wait for the answer to its `{kind}`")
        await stream.close_own_side()
        await stream.listen(target.patience)
    event = f"after EOF in place of the answer to its `{kind}`"
    if heard.succeeded or not heard.ended:
        deed = "went on and succeeded" if heard.succeeded else f"was still open {target.patience:g} s later"
        return failed("eof", f"{event}, the attempt {deed}")
    if fault := await target.absence():
        return failed("eof", f"{event}, {fault}")
    return passed("eof", f"it stops {event}")


async def check_interruption(check: str, target: Target, stand_in: StandIn, whole: Transcript) -> Finding:
    """Cut an attempt off by `cancel` or `deadline`. All that shows from outside is whether the next one works."""
    # An attempt that asks something is held there. Any other is caught half way.
    moment = (
        whole.seconds / 2 if whole.first_asked_at is None else whole.first_asked_at + target.patience / 25
    )
    too_quick = not_checked(check, "the example ends too soon to be interrupted")
    if whole.first_asked_at is None and moment < _SHORTEST_TO_INTERRUPT:
        return too_quick
    async with Stream(target, moment if check == "deadline" else moment + target.patience) as stream:
        stream.begin(stand_in.request())
        heard = stream.heard
        limit = moment + (target.patience if check == "deadline" else 0)
        while not heard.ended and heard.seconds < limit:
            await stream.listen(limit - heard.seconds, stand_in.answer_reads)
    cut_off = heard.refusal is not None and status.is_connection_failure(heard.refusal)
    # An agent may report its deadline a moment before the caller's clock does.
    if heard.succeeded or (heard.ended and not cut_off and heard.seconds < moment * 0.9):
        return too_quick
    if not (fault := await target.absence()):
        again = await run_example(target, stand_in)
        if not (again.answer or again.unanswered):
            fault = f"the next attempt {again.ending}"
    if fault:
        return failed(check, f"after a {check} in mid-attempt, {fault}")
    return passed(check, f"the next attempt works after a {check}; whether the work stopped cannot be seen")
