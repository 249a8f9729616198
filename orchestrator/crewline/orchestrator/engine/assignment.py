"""What an attempt is given, and the request that tells its agent."""

from __future__ import annotations

from dataclasses import dataclass

from crewline.orchestrator.engine.calls import former_calls
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.engine.working import WorkingFiles
from crewline.orchestrator.records import Step
from crewline.orchestrator.service.system_skills import SystemSkills
from crewline.protocol import messages, payloads
from crewline.protocol.payloads import JsonObject
from crewline.v1 import agent_pb2, values_pb2
from crewline.v1.agent_pb2 import AgentMessage


@dataclass(frozen=True)
class Assignment:
    live: LiveRun
    step: Step
    context: JsonObject
    working: WorkingFiles
    deadline: float
    """On the monotonic clock."""
    system_skills: SystemSkills

    def request(self) -> AgentMessage:
        run, step, context = self.live.run, self.step, self.context
        listing, named = messages.listing(self.working.files), step.named_checkpoints or {}
        return AgentMessage(
            context=agent_pb2.MessageContext(
                session_id=run.session_id,
                values=payloads.encode(context, "the context"),
                **{key: context[key] for key in ("user", "project") if isinstance(context.get(key), str)},
            ),
            request=agent_pb2.SkillRequest(
                skill_name=step.skill.partition("/")[2],
                parameters=payloads.wrap(step.parameters),
                unset_fields=payloads.wrap(step.unset_fields) if step.unset_fields else None,
                idempotency_key=f"{run.id}/{step.id}" + (f"@{step.generation}" if step.generation else ""),
                attempt=step.attempts,
                checkpoint=None if step.checkpoint is None else payloads.wrap(step.checkpoint),
                named_checkpoints={name: payloads.wrap(state) for name, state in named.items()},
                has_former_calls=bool(former_calls(self.live, step)),
                workspace=values_pb2.Snapshot(id=self.working.snapshot, files=listing),
                token_allowance=max(run.token_budget - run.tokens_used, 0),
            ),
        )
