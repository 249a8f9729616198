"""The checks in their order. One that another's failure makes unsafe or meaningless is not run."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from functools import partial

import grpc

from crewline.config.configuration import find_agent, load_agents
from crewline.config.settings import Settings
from crewline.conformance import _description, _probes, _trials
from crewline.conformance._audit import Audit, run_attempt
from crewline.conformance._example import Example, ExampleStep
from crewline.conformance._report import FIXES, Finding, Report, Verdict, failed, not_checked, passed
from crewline.conformance._target import Target, connect, ended_with, identity
from crewline.orchestrator.attempts.registry import DESCRIBE_SECONDS
from crewline.orchestrator.launcher.pool import AgentProcesses
from crewline.protocol import errors
from crewline.protocol.names import NAME
from crewline.transport import channels
from crewline.v1.agent_pb2 import DescribeResponse


async def check_agent(agent: str, settings: Settings, example: Example | None = None) -> Report:
    """Check the agent at an address, or the one with this name in crewline.toml.

    Raises a CrewlineError for a fault of the caller's: no token, a refused one, or an example that does not fit.
    """
    if not re.fullmatch(NAME, agent):
        return await _check(agent, *identity(agent, settings), settings, example)
    entry = find_agent(agent, settings.project)
    if entry.address:
        return await check_agent(entry.address, settings, example)
    local = settings.for_local_stack().without_tls()
    async with (
        AgentProcesses(load_agents(settings.project), local) as processes,
        processes.use(agent) as process,
    ):
        return await _check(process.address, agent, entry.token(agent, settings), local, example)


async def _check(address: str, name: str, token: str, settings: Settings, example: Example | None) -> Report:
    async with connect(address, settings) as channel:
        suite = _Suite(Target(channel, token, name, DESCRIBE_SECONDS), address, settings)
        reason = await suite.run(example)
    return suite.report(reason)


class _Suite:
    """Runs the checks against one agent, and collects a finding for each."""

    def __init__(self, target: Target, address: str, settings: Settings) -> None:
        self._target, self._address, self._settings = target, address, settings
        self._found: dict[str, Finding] = {}
        self._audits: list[Audit] = []

    async def run(self, example: Example | None) -> str:
        """Run the checks in order. Returns the reason to give for those that were not reached."""
        if (answer := await self._describe()) is None:
            return "needs an answer to Describe"
        step = self._example_step(example, answer) if example else None
        self._note(await _probes.check_describe_token(self._target))
        if reason := await self._probe():
            return reason
        if step is None:
            return "needs the example's schemas" if example else "needs --example"
        return await self._try(step)

    def report(self, reason: str) -> Report:
        self._judge_messages()
        wanted = [check for check in FIXES if check != "stop" or self._target.confirms_stop]
        checks = [self._found.get(check) or not_checked(check, reason) for check in wanted]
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
        target.name, target.confirms_stop = answer.name, answer.confirms_stop
        return answer

    def _example_step(self, example: Example, answer: DescribeResponse) -> ExampleStep | None:
        skills = {skill.name: skill for skill in answer.skills}
        name = example.skill.removeprefix(f"{answer.name}/")
        if name not in skills:
            raise errors.SkillNotFound(f"the agent has no skill {name!r}{errors.suggest(name, skills)}")
        try:
            skill = _description.read_skill(answer.name, skills[name])
        except errors.CrewlineError:
            return None
        return ExampleStep(example, skill, self._settings.token_budget)

    async def _probe(self) -> str:
        target = self._target
        usual = await _probes.send_inert(target)
        self._audits.append(usual)
        # Later probes send the same request, so an agent that ran it would run it again.
        if not self._note(_probes.judge_unknown_skill(usual, readable=False)):
            return "needs an agent that refuses an unknown skill"
        self._note(await _probes.check_execute_token(target))
        self._note(await _probes.check_message_size(target, usual))
        return (
            ""
            if self._note(await _probes.check_empty_streams(target, usual))
            else "needs an agent that serves on"
        )

    async def _try(self, step: ExampleStep) -> str:
        target = self._target
        if self._found["unknown-skill"].verdict is Verdict.NOT_CHECKED:
            audit = await run_attempt(target, step.request(skill=_probes.unknown_name()), target.patience)
            self._audits.append(audit)
            self._note(_probes.judge_unknown_skill(audit, readable=True))
        whole = await _trials.run_example(target, step)
        self._audits.append(whole)
        self._note(_trials.judge_result(whole, step))
        if not (whole.answer or whole.unanswered):
            return "needs an example that ends with a response or an error"
        finding, refusal = await _trials.check_bad_parameters(target, step, whole)
        self._audits.extend(filter(None, [refusal]))
        if not self._note(finding) and await target.why_not_serving():
            return "needs an agent that serves on"
        # An attempt that did not stop would be blamed on the next check too.
        interruptions: list[Callable[[Target, ExampleStep, Audit], Awaitable[Finding]]] = [
            _trials.check_eof,
            partial(_trials.check_interruption, "cancel"),
            partial(_trials.check_interruption, "deadline"),
            *([_trials.check_stop] if target.confirms_stop else []),
        ]
        for interrupt in interruptions:
            if not self._note(await interrupt(target, step, whole)):
                break
        return "needs an agent whose attempts stop"

    def _judge_messages(self) -> None:
        count = sum(audit.count for audit in self._audits)
        answers = sum(audit.answer is not None for audit in self._audits)
        for check, seen, what in (("correlation", answers, "answer"), ("messages", count, "message")):
            if faults := [audit.faults[check] for audit in self._audits if check in audit.faults]:
                self._note(failed(check, faults[0]))
            elif seen:
                self._note(passed(check, f"no fault in {seen} {what}{'s' * (seen > 1)}"))

    def _note(self, finding: Finding) -> bool:
        """Record a finding. Returns False if the check failed."""
        self._found[finding.check] = finding
        return finding.verdict is not Verdict.FAILED
