"""The checks in their order. One that another's failure makes unsafe or meaningless is not run."""

from __future__ import annotations

import grpc

from crewline.config.addresses import split_address
from crewline.config.settings import Settings
from crewline.conformance import _description, _probes, _trials
from crewline.conformance._attempt import Example, StandIn
from crewline.conformance._report import FIXES, Finding, Report, Verdict, failed, not_checked, passed
from crewline.conformance._stream import exchange
from crewline.conformance._target import Target, connect, ended_with, identity
from crewline.conformance._transcript import Transcript
from crewline.orchestrator.attempts.registry import DESCRIBE_SECONDS
from crewline.protocol import errors
from crewline.transport import channels
from crewline.v1.agent_pb2 import DescribeResponse


async def check_agent(address: str, settings: Settings, example: Example | None = None) -> Report:
    """Raises a CrewlineError for a fault of the caller's: no token, a refused one, or an example that does not fit."""
    split_address(address)
    name, token = identity(address, settings)
    async with connect(address, settings) as channel:
        suite = _Suite(Target(channel, token, DESCRIBE_SECONDS, name), address, settings)
        reason = await suite.run(example)
    return suite.report(reason)


class _Suite:
    def __init__(self, target: Target, address: str, settings: Settings) -> None:
        self._target, self._address, self._settings = target, address, settings
        self._found: dict[str, Finding] = {}
        self._heard: list[Transcript] = []

    async def run(self, example: Example | None) -> str:
        """Returns why the checks that were not reached were not."""
        if (answer := await self._describe()) is None:
            return "needs an answer to Describe"
        stand_in = self._stand_in(example, answer) if example else None
        self._note(await _probes.check_describe_token(self._target))
        if reason := await self._probe():
            return reason
        if stand_in is None:
            return "needs the example's schemas" if example else "needs --example"
        return await self._try(stand_in)

    def report(self, reason: str) -> Report:
        self._judge_messages()
        checks = [self._found.get(check) or not_checked(check, reason) for check in FIXES]
        return Report(self._address, self._target.name, checks)

    async def _describe(self) -> DescribeResponse | None:
        target = self._target
        answer = await target.describe(target.credential)
        if isinstance(answer, grpc.aio.AioRpcError):
            if answer.code() is grpc.StatusCode.UNAUTHENTICATED:
                raise errors.Unauthenticated(
                    f"the agent at {self._address} refused the token",
                    suggested_fix='Set CREWLINE_AGENT_TOKEN to what it expects after "authorization: Bearer ".',
                )
            if target.channel.get_state() is not grpc.ChannelConnectivity.READY:
                cause = channels.explain(answer.details() or "", self._address, self._settings)
                silent = answer.code() is grpc.StatusCode.DEADLINE_EXCEEDED
                self._note(failed("connection", f"none within {target.patience:g} s" if silent else cause))
                return None
        self._note(passed("connection", "it answers"))
        self._note(await _description.check_health(target))
        if isinstance(answer, grpc.aio.AioRpcError):
            self._note(failed("describe", f"Describe {ended_with(answer)}"))
            return None
        self._note(_description.check_names(answer, target.name))
        self._note(_description.check_schemas(answer))
        target.name = answer.name
        return answer

    def _stand_in(self, example: Example, answer: DescribeResponse) -> StandIn | None:
        skills = {skill.name: skill for skill in answer.skills}
        name = example.skill.removeprefix(f"{answer.name}/")
        if name not in skills:
            raise errors.SkillNotFound(f"the agent has no skill {name!r}{errors.suggest(name, skills)}")
        try:
            skill = _description.read_skill(answer.name, skills[name])
        except errors.CrewlineError:
            return None
        return StandIn(example, skill, self._settings.token_budget)

    async def _probe(self) -> str:
        target = self._target
        usual = await _probes.send_inert(target)
        self._heard.append(usual)
        # Whatever it did with that request, it would do again.
        if not self._note(_probes.judge_unknown_skill(usual, readable=False)):
            return "needs an agent that refuses an unknown skill"
        self._note(await _probes.check_execute_token(target))
        self._note(await _probes.check_message_size(target, usual))
        return (
            ""
            if self._note(await _probes.check_empty_streams(target, usual))
            else "needs an agent that serves on"
        )

    async def _try(self, stand_in: StandIn) -> str:
        target = self._target
        if self._found["unknown-skill"].verdict is Verdict.NOT_CHECKED:
            heard = await exchange(target, stand_in.request(skill=_probes.unknown_name()), target.patience)
            self._heard.append(heard)
            self._note(_probes.judge_unknown_skill(heard, readable=True))
        whole = await _trials.run_example(target, stand_in)
        self._heard.append(whole)
        self._note(_trials.judge_result(whole, stand_in))
        if not (whole.answer or whole.unanswered):
            return "needs an example that ends with a response or an error"
        finding, refusal = await _trials.check_bad_parameters(target, stand_in, whole)
        self._heard.extend(filter(None, [refusal]))
        if not self._note(finding) and await target.absence():
            return "needs an agent that serves on"
        # An attempt that did not stop would be blamed on the next check too.
        if self._note(await _trials.check_eof(target, stand_in, whole)):
            for check in ("cancel", "deadline"):
                if not self._note(await _trials.check_interruption(check, target, stand_in, whole)):
                    break
        return "needs an agent whose attempts stop"

    def _judge_messages(self) -> None:
        count = sum(heard.count for heard in self._heard)
        answers = sum(heard.answer is not None for heard in self._heard)
        for check, seen, what in (("correlation", answers, "answer"), ("messages", count, "message")):
            if faults := [heard.faults[check] for heard in self._heard if check in heard.faults]:
                self._note(failed(check, faults[0]))
            elif seen:
                self._note(passed(check, f"no fault in {seen} {what}{'s' * (seen > 1)}"))

    def _note(self, finding: Finding) -> bool:
        """Returns whether it did not fail."""
        self._found[finding.check] = finding
        return finding.verdict is not Verdict.FAILED
