"""Reads what a message asks to have run."""

from __future__ import annotations

import io
import mimetypes
from collections.abc import Iterator, Sequence
from typing import Any

from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import ContentTypeNotSupportedError

from crewline.gateway import catalogue
from crewline.gateway.a2a import values
from crewline.gateway.callers import Caller
from crewline.gateway.http.unzipping import chunks_of
from crewline.protocol import payloads, snapshots
from crewline.protocol.errors import ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1.values_pb2 import FileChunk

ANY_SKILL = "crewline.request"
"""The skill on the public card: the text says what to run. No workflow's name has a dot."""

_MAX_SENTENCE_CHARACTERS = 2000
_HOW_TO_CHOOSE = (
    "Put a skill's id from the extended card in the message's metadata as \"skill\", and its parameters in a "
    "data part."
)


async def read_job(caller: Caller, request: a2a.SendMessageRequest) -> pb.Job:
    """The job, with its files uploaded."""
    parts = request.message.parts
    files = _files(parts)
    text = "\n".join(x.text for x in parts if x.HasField("text") and not values.holds_value(x))
    skill, given = metadata_text(request, "skill"), _parameters(parts)
    if skill in ("", ANY_SKILL) and given and "skill" in given and given.keys() <= {"skill", "parameters"}:
        skill, given = given["skill"], given.get("parameters")
        if not isinstance(skill, str) or not isinstance(given, dict | None):
            raise ParameterInvalid('"skill" must be text, and "parameters" an object')
    if skill in ("", ANY_SKILL):
        job = await _job_of_sentence(caller, text.strip())
        if twice := sorted(job.text_parameters.keys() & (given or {}).keys()):
            raise ParameterInvalid(f"the parameter {twice[0]} is in both the text and a data part")
    else:
        job = pb.Job(skill=skill) if "/" in skill else pb.Job(workflow=skill)
        if text.strip():
            given = await _with_text(caller, job, given, text)
    job.parameters.CopyFrom(payloads.encode(given or {}, "parameters"))
    if files:
        job.snapshot_id = await caller.connection.upload(lambda: _chunks(files))
    return job


def metadata_text(request: a2a.SendMessageRequest, key: str) -> str:
    """From the message's metadata, or else the request's. Empty if neither has the key."""
    for metadata in (request.message.metadata, request.metadata):
        if key in metadata.fields:
            if not metadata.fields[key].string_value:
                raise ParameterInvalid(f'"{key}" in the metadata must be text that is not empty')
            return str(metadata.fields[key].string_value)
    return ""


def _parameters(parts: Sequence[a2a.Part]) -> dict[str, Any] | None:
    """The objects of all the data parts as one. None if there is no such part."""
    objects = [values.read_part(x, "parameters") for x in parts if values.holds_value(x)]
    merged: dict[str, Any] = {}
    for found in objects:
        if not isinstance(found, dict):
            raise ParameterInvalid("a data part must hold an object, with the parameters by name")
        if twice := [name for name in found if name in merged]:
            raise ParameterInvalid(f"two data parts give the parameter {twice[0][:100]}")
        merged |= found
    return merged if objects else None


async def _job_of_sentence(caller: Caller, sentence: str) -> pb.Job:
    if not 0 < len(sentence) <= _MAX_SENTENCE_CHARACTERS:
        raise ParameterInvalid("nothing was run: the message names no skill", suggested_fix=_HOW_TO_CHOOSE)
    request = pb.MatchRequestRequest(sentence=sentence)
    found = await caller.connection.call(lambda x: x.runs.MatchRequest, request)
    if found.certain:
        job: pb.Job = found.candidates[0].job
        return job
    close = ", ".join(dict.fromkeys(x.job.workflow or x.job.skill for x in found.candidates))
    problem = (
        f"it is not clear what the text asks for. Closest: {close}" if close else "nothing fits the text"
    )
    raise ParameterInvalid(f"nothing was run: {problem}", suggested_fix=_HOW_TO_CHOOSE)


async def _with_text(
    caller: Caller, job: pb.Job, given: dict[str, Any] | None, text: str
) -> dict[str, Any] | None:
    """The parameters, with the text as the one that it must be meant for. Text that is left over is a gap."""
    name = job.workflow or job.skill
    if (offer := await catalogue.find(caller, name)) is None:
        # The orchestrator refuses this job with a better message, unless the skill's agent is only down.
        await caller.connection.call(lambda x: x.runs.PlanRun, pb.PlanRunRequest(job=job))
        fix = "Send the parameters in a data part, with no text."
        raise ParameterInvalid(f"the parameters of {name} are not known now", suggested_fix=fix)
    schema = offer.input_schema
    unset = {key: x for key, x in schema.get("properties", {}).items() if key not in (given or {})}
    missing = [key for key in schema.get("required", ()) if key in unset]
    match missing or ["text"]:
        case [key] if key in unset and values.takes_text(unset[key], schema):
            return {**(given or {}), key: text}
    if given is None and unset:
        raise ParameterInvalid(
            f"nothing was run: it is not clear which parameter of {name} the text is for",
            suggested_fix=f"Send its parameters in a data part: {', '.join(unset)}.",
        )
    job.gaps.append(f"The message's text was not used, since no parameter of {name} takes it.")
    return given


def _files(parts: Sequence[a2a.Part]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for number, part in enumerate(parts, 1):
        match part.WhichOneof("content"):
            case None:
                raise ParameterInvalid(f"part {number} has no text, data or raw bytes")
            case "url":
                raise ContentTypeNotSupportedError(
                    f"part {number} is a URL, which Crewline does not fetch. Send the file's bytes as `raw`."
                )
            case "raw":
                path = part.filename or f"part-{number}{mimetypes.guess_extension(part.media_type) or ''}"
                snapshots.check_path(path)
                if path in files:
                    raise ParameterInvalid(f"two files are named {path!r}")
                files[path] = part.raw
    return files


def _chunks(files: dict[str, bytes]) -> Iterator[FileChunk]:
    for path, content in files.items():
        yield from chunks_of(path, snapshots.Entry(), io.BytesIO(content))
