import base64
import json
import re

import pytest

from crewline.adapters._skill_names import skill_names
from crewline.protocol.names import NAME
from crewline.sdk import SkillError
from crewline.sdk.testing import run_skill
from harness.mcp_servers import NEW, OLD, OLDEST, Project, step

OBJECT = {"type": "object"}


@pytest.mark.parametrize("revision", [OLDEST, OLD, NEW])
async def test_a_call_passes_arguments_progress_and_logs(revision, tmp_path):
    script = [
        ["print", "Welcome!"],
        ["progress", {"progress": 1, "total": 4, "message": "a"}],
        ["log", "error", {"n": 1}],
    ]
    given = {"script": script, "none": None, "large": 2**63 + 1, "text": "Да\n"}
    outcome = await run_skill(Project(tmp_path, revision).agent(), "do", given)
    assert outcome.result["data"]["arguments"] == given == json.loads(outcome.result["text"])["arguments"]
    assert outcome.progress == [(25, "a")]
    assert outcome.logs == ["on standard output, which is only for MCP: Welcome!", '{"n":1}']


def test_every_tool_gets_a_name_of_its_own_whatever_the_order():
    tools = ["getUser", "a.b", "a/b", "a_b", "admin.list", "поиск", "-x", "x" * 99, "x" * 98, "\u200b"]
    names = skill_names(tools)
    assert names == skill_names(tools[::-1]) and len(set(names.values())) == len(tools)
    assert all(re.fullmatch(NAME, name) for name in names.values())
    assert [names[x] for x in ("getUser", "a_b", "admin.list", "поиск", "a.b")] == [
        *("getUser", "a_b", "admin_list", "poisk", "a_b-2e7336dc")
    ]


async def test_tools_with_broken_schemas_work_and_leave_the_others_alone(tmp_path):
    deep = OBJECT
    for _ in range(70):
        deep = {"not": deep}
    broken = [
        {"type": "str"},
        {"$ref": "#/$defs/Gone"},
        {"pattern": "("},
        {"items": [{}]},
        {"required": True},
        deep,
    ]
    properties = {f"p{n}": x for n, x in enumerate(broken)} | {"n": {"type": "integer"}}
    tools = [
        {"name": "odd.one", "inputSchema": {**OBJECT, "properties": properties, "required": ["n"]}},
        {"name": "bare", "description": 7, "annotations": [], "outputSchema": {"type": "thing"}},
        {"name": "bare", "inputSchema": {"required": ["never"]}},
        {"description": "It has no name."},
        None,
    ]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    steps = {
        "a": {"skill": "t/odd_one", "with": {"n": 1} | {f"p{n}": "x" for n in range(6)}},
        "b": {"skill": "t/bare", "needs": ["a"]},
        "c": {"skill": "t/odd_one", "needs": ["b"], "with": {"n": "${{ steps.b.result.data.name }}"}},
    }
    outcome = await Project(tmp_path, NEW).run(steps)
    assert [outcome.steps[x].result["data"]["name"] for x in "ab"] == ["odd.one", "bare"]
    assert "n: must be of type integer" in outcome.error.message


async def test_structured_content_is_the_result_of_a_tool_with_an_output_schema(tmp_path):
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA"}
    steps = {
        "a": step(["return", {"content": [image], "structuredContent": {"sum": 3}}], tool="add"),
        "b": step(["note", "${{ steps.a.result.sum }}"], needs=["a"]),
        "c": step(
            ["return", {"content": [], "structuredContent": {"sum": "x"}}],
            tool="add",
            needs=["b"],
            undo=step(["note", "undo c"]),
        ),
    }
    project = Project(tmp_path)
    outcome = await project.run(steps)
    assert outcome.steps["a"].result == {"sum": 3, "files": ["mcp-files/t/image-709e80c88487.png"]}
    assert (outcome.error.code, project.effects) == ("RESULT_INVALID", ["3", "undo c"])


@pytest.mark.wide
async def test_a_result_that_is_too_large_is_refused_and_undone(tmp_path):
    project = Project(tmp_path)
    outcome = await project.run({"a": step(["note", "pay"], ["large"], undo=step(["note", "refund"]))})
    assert (outcome.error.code, project.effects) == ("LIMIT_EXCEEDED", ["pay", "refund"])


async def test_images_audio_and_resources_become_files_under_safe_names(tmp_path):
    encoded = base64.b64encode(b"\xff\x00").decode()
    content = [
        {"type": "image", "mimeType": "image/png", "data": encoded},
        {"type": "audio", "mimeType": "audio/mpeg", "data": encoded},
        {"type": "resource", "resource": {"uri": "file:///a/..%2F..%2F.bash%20rc", "text": "Да"}},
        {"type": "resource", "resource": {"uri": "x://" + "я" * 900 + "/..", "blob": encoded}},
        {"type": "resource_link", "name": "r", "uri": "notes://a/report.csv"},
        {"type": "resource_link", "name": "g", "uri": "notes://gone"},
        {"type": "image", "mimeType": "image/png", "data": "A"},
    ]
    (files := tmp_path / "files").mkdir()
    outcome = await Project(tmp_path).call(["return", {"content": content}], workspace=files)
    found = {re.sub("-[0-9a-f]{12}", "", x): (files / x).read_bytes() for x in outcome.result["files"]}
    assert found == {
        "mcp-files/t/image.png": b"\xff\x00",
        "mcp-files/t/audio.mp3": b"\xff\x00",
        "mcp-files/t/bash_rc.txt": "Да".encode(),
        "mcp-files/t/resource": b"\xff\x00",
        "mcp-files/t/report.csv": b"a,b",
    }
    assert outcome.result["links"] == ["notes://a/report.csv", "notes://gone"]
    assert len(outcome.gaps) == 2 and "base64" in outcome.gaps[0] and "notes://gone" in outcome.gaps[1]


async def test_an_error_of_the_protocol_is_typed(tmp_path):
    with pytest.raises(SkillError, match="no such order") as caught:
        await Project(tmp_path).call(["refuse", {"code": -32000, "message": "no such order", "data": [1]}])
    error = caught.value
    assert (error.code, error.details, error.retryable) == (
        "TOOL_REFUSED",
        {"code": -32000, "data": [1]},
        False,
    )


async def test_a_text_that_ends_in_half_an_emoji_is_kept(tmp_path):
    assert (await Project(tmp_path).call(["half an emoji"])).result["text"] == "\U0001f600 \\ud83d \ufffd"
