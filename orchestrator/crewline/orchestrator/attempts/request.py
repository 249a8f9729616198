"""The first message of an attempt."""

from __future__ import annotations

from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.attempts.working_files import WorkingFiles
from crewline.orchestrator.core import calls
from crewline.orchestrator.core.payload import value_of
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol import messages, payloads
from crewline.v1 import agent_pb2, values_pb2
from crewline.v1.agent_pb2 import AgentMessage


async def prepare(host: Host, step: Step, skill: SkillInfo) -> tuple[AgentMessage, WorkingFiles]:
    """Raises if the step's parameters or the run's context do not fit the skill."""
    run, record = host.run, host.run.record
    writers, former = run.context_writers, calls.with_former_keys(run, step)
    written = (key for key in skill.all_context_keys if key in writers)
    updates = {key: (writers[key].context_updates or {})[key] for key in written}
    parameters = filter(None, [x.parameters for x in (step, *former)])
    await host.load([*parameters, *updates.values(), *step.saved.states.values()])
    working = await WorkingFiles.of(step, host.listings)
    await host.compute(lambda: skill.check_parameters(value_of(step.parameters) or {}))
    context = skill.select_context(run.plan.context | {key: x.value for key, x in updates.items()})
    states = {name: payloads.wrap(state.value) for name, state in step.saved.states.items()}
    unnamed = states.pop("", None)
    message = AgentMessage(
        context=agent_pb2.MessageContext(
            session_id=record.session_id,
            values=payloads.encode(context, "the context"),
            **{key: context[key] for key in ("user", "project") if isinstance(context.get(key), str)},
        ),
        request=agent_pb2.SkillRequest(
            skill_name=step.skill.partition("/")[2],
            parameters=payloads.wrap(value_of(step.parameters)),
            unset_fields=payloads.wrap(step.unset_fields) if step.unset_fields else None,
            idempotency_key=step.idempotency_key(record.id),
            attempt=step.attempts,
            checkpoint=None if unnamed and unnamed.json == "null" else unnamed,
            named_checkpoints=states,
            has_former_calls=bool(former),
            workspace=values_pb2.Snapshot(id=working.snapshot, files=messages.listing(working.files)),
            token_allowance=max(record.token_budget - record.tokens_used, 0),
            can_cancel_calls=True,
        ),
    )
    return message, working
