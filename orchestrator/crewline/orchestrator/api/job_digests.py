"""Digests that tell whether a request id has come again with the same job."""

from __future__ import annotations

import hashlib

from crewline.orchestrator.api import fields
from crewline.protocol import payloads
from crewline.protocol.states import Priority
from crewline.v1 import orchestrator_pb2 as pb


def digest(job: pb.Job, meaning: str) -> str:
    """The same for the same job, however its JSON was spelt.

    Any `meaning` is a digest of what its workflow does, and takes the place of the file's name and text.
    """
    rest = pb.Job()
    rest.CopyFrom(job)
    if meaning:
        rest.workflow_file.CopyFrom(pb.WorkflowFile(text=meaning))
    rest.ClearField("parameters")
    rest.ClearField("context")
    rest.priority = Priority.from_wire(job.priority).wire
    values = [payloads.decode_object(job.parameters, "parameters"), fields.context(job.context)]
    return hashlib.sha256(payloads.canonical(values) + rest.SerializeToString(deterministic=True)).hexdigest()
