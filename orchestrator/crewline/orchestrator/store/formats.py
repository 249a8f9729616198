"""A step's record as JSON, in the current format and in the earlier ones."""

from __future__ import annotations

import json
from typing import Any

from pydantic import TypeAdapter

from crewline.orchestrator.core import waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.orchestrator.store.tables import FORMAT
from crewline.orchestrator.workflow.definition import Workflow
from crewline.protocol.payloads import JsonObject

_STEP = TypeAdapter(Step)

_UNCHANGED = (
    *("id", "skill", "parent_id", "needs", "index", "item_count", "call_key", "caller_attempt"),
    *("owner_generation", "progress", "started_at", "ended_at", "generation", "parameters_digest"),
    *("corrections", "answered_by", "context_keys", "base_snapshot", "repaired_snapshot", "attempts"),
    *("failures", "recoveries", "queued_at", "resuming", "tokens_used", "error", "skipped", "gaps"),
    "failed_snapshot",
)
_RENAMED = {"earlier_base": "previous_base", "under_way": "unfinished", "exhausted": "fell_back"}


def write_step(step: Step) -> str:
    return _STEP.dump_json(step, exclude_defaults=True).decode()


def read_step(body: str, position: int, run_format: int, workflow: Workflow | None) -> Step:
    """`workflow` is the run's, and is needed only for an earlier format."""
    if run_format == FORMAT:
        step = _STEP.validate_json(body)
    else:
        try:
            step = _STEP.validate_python(_upgrade(json.loads(body), workflow))
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"it is no step: {error}") from None
    object.__setattr__(step, "position", position)
    return step


def _upgrade(old: JsonObject, workflow: Workflow | None) -> JsonObject:
    """Formats 1 and 2 had flags in place of a phase and a wait, and held every value in the record."""
    new = {name: old[name] for name in _UNCHANGED if name in old}
    new |= {name: old[earlier] for earlier, name in _RENAMED.items() if earlier in old}
    new |= {name: Payload.of(old[name]) for name in ("item", "parameters", "result") if name in old}
    new["kind"] = kind = _kind(old, workflow)
    new["has_former_key"] = kind is Kind.CALL
    new["phase"], new["wait"] = _phase_and_wait(old, kind)
    new["approvals"] = [_approval(old, x, f"0.{at}") for at, x in enumerate(old.get("approved", ()))]
    if kind is Kind.FOR_EACH:
        new.pop("parameters", None)
    if old.get("state") == "COMPLETED" or old.get("answered"):
        new["succeeded_at"] = old.get("completed_at_sequence") or 1
    if updates := old.get("context_updates"):
        new["context_updates"] = {key: Payload.of(value) for key, value in updates.items()}
    if old.get("state") == "COMPLETED":
        return new | {"snapshot": old.get("snapshot")}
    if old.get("rejection") and new["phase"] not in (Phase.FAILED, Phase.CANCELLED):
        new["phase"], new["error"] = (
            Phase.STOPPING,
            {"code": "APPROVAL_REJECTED", "message": old["rejection"]},
        )
    # These formats did not note when a step read the context, so its updates clash with none.
    return new | {"saved": _saved(old), "context_read_at": 2**62 if old.get("attempts") else 0}


def _kind(old: JsonObject, workflow: Workflow | None) -> Kind:
    if "kind" in old:
        return Kind(old["kind"])
    node = workflow.steps[old["id"]] if workflow else None
    return Kind.FOR_EACH if "item_count" in old or (node and node.for_each is not None) else Kind.SKILL


def _phase_and_wait(old: JsonObject, kind: Kind) -> tuple[Phase, waits.Wait | None]:
    state = old.get("state", "PENDING")
    if state in ("COMPLETED", "FAILED", "CANCELLED"):
        return Phase[state], None
    paused = state == "PAUSED"
    if "item_count" in old:
        return Phase.EXPANDED, waits.Children("children", paused=paused)
    if old.get("recovering"):
        return Phase.RECOVERING, waits.Children("children", old["recovering"], paused)
    if old.get("exhausted"):
        return Phase.FALLING_BACK, waits.Children("children", f"{old['id']}:{Kind.FALLBACK}", paused)
    phase = Phase.READY if "queued_at" in old or kind is Kind.CALL else Phase.PREPARING
    if "question" in old:
        return phase, _approval(old, old["question"], "0")
    if "parameters" not in old:
        return Phase.NEW, None
    if state == "RUNNING":
        return Phase.RUNNING, None
    if old.get("waiting"):
        return phase, waits.Children("children", paused=True)
    if paused:
        return phase, waits.RESUME
    return phase, waits.Timer("timer", old["retry_at"]) if old.get("retry_at") else None


def _approval(old: JsonObject, question: str, approval_id: str) -> waits.Approval:
    return waits.Approval(
        "approval", approval_id, question, "" if "queued_at" in old else old["id"].partition("[")[0]
    )


def _saved(old: JsonObject) -> JsonObject:
    states = {}
    if (checkpoint := old.get("checkpoint")) is not None:
        # `crewline.model` kept its responses in the step's only checkpoint.
        states["crewline.model" if _is_model_journal(checkpoint) else ""] = Payload.of(checkpoint)
    return {"states": states, "snapshot": old.get("snapshot"), "merged_calls": old.get("merged_calls", ())}


def _is_model_journal(state: Any) -> bool:
    match state:
        case {"model": str(), "responses": dict(responses), **others} if not others:
            return all("#" in label and isinstance(texts, list) for label, texts in responses.items())
    return False
