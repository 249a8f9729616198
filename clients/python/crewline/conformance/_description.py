"""Health, and what Describe says."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from crewline.conformance._report import Finding, failed, not_checked, passed
from crewline.conformance._target import Target, ended_with
from crewline.orchestrator.attempts.registry import read_schema
from crewline.orchestrator.workflow.schemas import Schema
from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol.errors import ConfigurationError, CrewlineError
from crewline.protocol.names import NAME, NAME_RULE
from crewline.v1.agent_pb2 import DescribeResponse
from crewline.v1.values_pb2 import Json, Skill


async def check_health(target: Target) -> Finding:
    stub: Any = health_pb2_grpc.HealthStub(target.channel)
    try:
        answer = await stub.Check(health_pb2.HealthCheckRequest(), timeout=target.patience)
    except grpc.aio.AioRpcError as error:
        return failed("health", f"a health check with no token {ended_with(error)}")
    if answer.status != health_pb2.HealthCheckResponse.SERVING:
        return failed("health", f"its status is not SERVING ({str(answer).strip() or 'UNKNOWN'})")
    return passed("health", "SERVING, with no token needed")


def check_names(answer: DescribeResponse, configured: str) -> Finding:
    skills = Counter(skill.name for skill in answer.skills)
    faults = [
        f"the name {name!r} is not {NAME_RULE}"
        for name in (answer.name, *skills)
        if not re.fullmatch(NAME, name)
    ]
    faults += [f"{count} skills are named {name!r}" for name, count in skills.items() if count > 1]
    if configured and answer.name != configured:
        faults.append(f"it is {answer.name!r}, and crewline.toml has {configured!r} at this address")
    if faults:
        return failed("describe", "; ".join(faults))
    return passed("describe", f"{answer.name}, with {', '.join(skills) or 'no skill'}")


def check_schemas(answer: DescribeResponse) -> Finding:
    faults = []
    for skill in answer.skills:
        try:
            read_skill(answer.name, skill)
        except CrewlineError as error:
            faults.append(error.message)
    if faults:
        return failed("schemas", "; ".join(faults))
    if not answer.skills:
        return not_checked("schemas", "it has no skill")
    return passed("schemas", "the orchestrator can use every one")


def read_skill(agent: str, skill: Skill) -> SkillInfo:
    reference = f"{agent}/{skill.name}"
    takes = _usable(skill.input_schema, f"the input schema of {reference}")
    types = takes.document.get("type", "object")
    if "object" not in ([types] if isinstance(types, str) else types):
        raise ConfigurationError(f"the input schema of {reference} accepts no object, so no call can fit it")
    gives = _usable(skill.output_schema, f"the output schema of {reference}")
    keys = tuple(skill.context_keys), tuple(skill.optional_context_keys)
    return SkillInfo(reference, skill.description, takes, gives, *keys)


def _usable(message: Json, subject: str) -> Schema:
    schema = read_schema(message, subject)
    try:
        schema.check_references()
        # Far enough to meet a loop at the root or in a parameter.
        schema.problems(dict.fromkeys(schema.properties))
    except ConfigurationError as error:
        raise ConfigurationError(f"{subject}: {error.message}") from None
    return schema
