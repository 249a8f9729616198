import pytest

from crewline.client import Job, errors
from harness.stacks import unique

FIRST = """\
name: pay
inputs:
  to: {type: object, properties: {description: {type: string}}, default: {description: Ann}}
steps:
  pay: {skill: a/do, timeout: 60, for_each: [2.10], with: {value: "${{ inputs.to.description || 'a b' }} ${{ item }}"}}
"""
REWORDED = """\
# Pays people.
description: Pay someone.
examples: [Pay them]
name: "pay"
steps:
    pay:
        with:
            value: ${{inputs.to.description||'a b'}} ${{item}}
        for_each:
        - 2.10
        timeout: 1m
        optional: false
        skill: a/do
inputs:
  to:
    description: Who gets it.
    type: object
    properties: {description: {type: string, title: Name}}
    default: {description: Ann}
"""


async def test_a_reworded_or_moved_file_gives_the_first_run(flow, client, tmp_path):
    request_id = unique("pay")
    first = await client.start(flow.job(FIRST), request_id=request_id)
    (tmp_path / "moved.yaml").write_bytes(REWORDED.replace("\n", "\r\n").encode())
    assert (await client.start(Job(tmp_path / "moved.yaml"), request_id=request_id)).run_id == first.run_id


async def test_a_job_that_does_something_else_is_refused(flow, client):
    request_id = unique("pay")
    await client.start(flow.job(FIRST), request_id=request_id)
    edits = [
        ("Ann", "Bob"),
        ("2.10", "2.1"),
        ("'a b'", "'ab'"),
        ("}} $", "}}$"),
        ("60", "61"),
        ("{skill", "["),
    ]
    for old, new in edits:
        with pytest.raises(errors.RequestConflict):
            await client.start(flow.job(FIRST.replace(old, new)), request_id=request_id)
    with pytest.raises(errors.RequestConflict):
        await client.start(flow.job(REWORDED, {"to": {}}), request_id=request_id)
