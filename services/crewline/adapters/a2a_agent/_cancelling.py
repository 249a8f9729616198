"""The skill that cancels a remote task. It is the undo of a step that was cut off with its task still open."""

from __future__ import annotations

import asyncio

from a2a.types import a2a_pb2 as a2a

from crewline.protocol.errors import SkillError

from ._remote import Remote

CANCEL_SKILL = "cancel-task"

_UNDONE = (a2a.TASK_STATE_CANCELED, a2a.TASK_STATE_FAILED, a2a.TASK_STATE_REJECTED)
_CHECK_DELAYS = (0.1, 0.5, 1, 3)


async def cancel_task(remote: Remote, task_id: str) -> None:
    """A task that has completed is an error, so that the run has a gap and a retry takes that task's result."""
    task = await remote.cancel(task_id)
    for delay in _CHECK_DELAYS:
        if task.status.state in (*_UNDONE, a2a.TASK_STATE_COMPLETED):
            break
        await asyncio.sleep(delay)
        task = await remote.get(task_id)
    if task.status.state not in _UNDONE:
        why = "had already completed" if task.status.state == a2a.TASK_STATE_COMPLETED else "has not stopped"
        raise SkillError("A2A_NOT_CANCELLED", f"the task {task_id} of {remote.name} {why}")
