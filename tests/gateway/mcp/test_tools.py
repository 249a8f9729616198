"""What is listed, and what a call gives."""

import json

import pytest
from mcp.shared.exceptions import MCPError

from crewline.gateway.catalogue import Offer
from crewline.gateway.mcp.offers import suits_any_model
from harness.assistants import over_http
from harness.stacks import step, unique

GENERAL = ["find_skills", "run_skill", "get_run", "list_runs", "cancel_run"]


async def test_skills_and_workflows_are_tools_with_their_schemas(gateway, add_workflow, revision):
    inputs = {"name": {"type": "string", "description": "Whom to greet."}}
    name = add_workflow(
        {"greet": step(value="Hello, ${{ inputs.name }}")},
        description="Greet someone.",
        inputs=inputs,
        output="${{ steps.greet.result }}",
    )
    async with over_http(gateway, revision) as assistant:
        tools = await assistant.tools()
        assert (tools[name].description, tools[name].input_schema["properties"]) == ("Greet someone.", inputs)
        assert tools["a_code-review"].input_schema["required"] == ["file"]
        assert list(tools)[-5:] == GENERAL and "folder" not in tools["run_skill"].input_schema["properties"]

        reply = await assistant.call(name, name="Ада")
        assert (reply["state"], reply["result"]) == ("COMPLETED", "Hello, Ада")
        failed = await assistant.call("a_do", script=[["fail"]])
        assert failed["error"] == {
            "code": "BROKEN",
            "message": "BROKEN on purpose",
            "suggested_fix": "Try less.",
        }
        refused = await assistant.call("a_code-review", depth="deep")
        assert "run_id" not in refused and "depth" in refused["error"]["message"]
        assert "run_id" in (await assistant.call("get_run", runid="1"))["error"]["message"]
        assert "list_runs" in (await assistant.call("get_run", run_id="1"))["error"]["suggested_fix"]
        with pytest.raises(MCPError, match="no tool 'a_undo'"):
            await assistant.call("a_undo")


async def test_only_hides_the_rest_from_every_tool(gateway, client):
    async with over_http(gateway) as assistant:
        other = (await assistant.call("b_do"))["run_id"]
    async with over_http(gateway, only=["a/do", "solo_code*"]) as assistant:
        assert list(await assistant.tools()) == ["a_do", "solo_code-review", *GENERAL]
        assert (await assistant.call("find_skills"))["names"] == ["a/do", "solo/code-review"]
        own = (await assistant.call("a_do"))["run_id"]
        listed = [x["run_id"] for x in (await assistant.call("list_runs"))["runs"]]
        assert own in listed and other not in listed
        for tool, arguments in [
            ("run_skill", {"name": "b/do"}),
            ("get_run", {"run_id": other}),
            ("get_run", {"run_id": other, "result_offset": 0}),
            ("cancel_run", {"run_id": other}),
        ]:
            assert (await assistant.call(tool, **arguments))["error"]["code"] == "PERMISSION_DENIED"
        with pytest.raises(MCPError):
            await assistant.call("b_do")


async def test_what_is_not_listed_is_found_and_run(gateway, add_workflow):
    """A tool with a large schema is left out, and so are those past 30."""
    odd = add_workflow(
        {"x": step(value="${{ inputs }}")},
        description="Refund the orders of a customer.",
        inputs={"customer": {"enum": ["Ada", *map(str, range(1000))]}},
        output="${{ steps.x.result }}",
    )
    for _ in range(30):
        add_workflow({"x": step()}, description="List the orders of a customer.")
    async with over_http(gateway) as assistant:
        tools = await assistant.tools()
        assert len(tools) == 30 + len(GENERAL) and odd not in tools and "a_do" not in tools
        best = (await assistant.call("find_skills", query="refunds for an order"))["found"][0]
        assert (best["name"], list(best["input_schema"]["properties"])) == (odd, ["customer"])
        assert (await assistant.call("run_skill", name=odd, parameters={"customer": "Ada"}))["result"] == {
            "customer": "Ada"
        }
        assert (await assistant.call("a_do", value=1))["result"] == 1
        sloppy = await assistant.call("run_skill", name="a/do", parameters='{"value": 2}', snapshot_id=None)
        assert sloppy["result"] == 2
        assert "mean 'a/do'" in (await assistant.call("run_skill", name="a/doo"))["error"]["message"]


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"клиент": {"type": "string"}}},
        {"properties": {"anything": True}},
        {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"type": "array"},
    ],
)
def test_a_schema_that_would_cost_a_client_its_whole_list_is_not_listed(schema):
    recursive = {
        "$ref": "#/$defs/Node",
        "$defs": {"Node": {"properties": {"next": {"$ref": "#/$defs/Node"}}}},
    }
    assert [suits_any_model(Offer("a/b", "", x)) for x in (schema, recursive, {})] == [False, True, True]


async def test_names_that_would_clash_or_are_too_long_stay_apart(gateway, stack):
    names = ["get_run", "b_recall", "x" * 60 + "1", "x" * 60 + "2"]
    files = [stack.home / "workflows" / f"{name}.yaml" for name in names]
    try:
        for name, file in zip(names, files, strict=True):
            file.write_text(json.dumps({"name": name, "steps": {"x": step()}}))
        async with over_http(gateway) as assistant:
            tools = await assistant.tools()
            by_title = {tool.title: name for name, tool in tools.items()}
            assert "b/recall" in by_title and max(map(len, tools)) <= 48
            assert [(await assistant.call(by_title[x]))["workflow"] for x in names] == names
    finally:
        for file in files:
            file.unlink()


async def test_a_large_result_is_outlined_and_can_be_read_in_parts(gateway):
    value = {"rows": [{"n": n, "text": '字"\\' * 20} for n in range(400)], "total": 400}
    async with over_http(gateway) as assistant:
        reply = await assistant.call("a_do", value=value)
        assert "result" not in reply and reply["result_in_short"]["total"] == 400
        assert reply["result_in_short"]["rows"][-1].endswith(" more")
        text, part = "", {"next": ""}
        while "next" in part:
            part = await assistant.call("get_run", run_id=reply["run_id"], result_offset=len(text))
            text += part["result_json"]
        assert json.loads(text) == value
        assert assistant.largest_reply < 21_000


async def test_long_summaries_gaps_and_errors_are_cut_and_the_outcome_is_kept(gateway, add_workflow):
    gaps = [["gap", f"{n} " + "unchecked " * 100] for n in range(60)]
    summary = [
        *(f"line {n} " * 30 for n in range(300)),
        {"if": False, "then": "hidden"},
        {"hint": "crewline runs files"},
        {"status": "failed", "text": "3 are late"},
    ]
    name = add_workflow({"x": step(*gaps, ["crash", "boom " * 5000])}, summary=summary)
    async with over_http(gateway) as assistant:
        reply = await assistant.call(name)
        assert reply["summary"][0] == {"status": "failed", "text": "3 are late"}
        assert reply["summary"][-1].endswith(" more") and "boom" in reply["error"]["message"]
        completed = await assistant.call("a_do", script=gaps)
        assert completed["gaps"][0].startswith("0 unchecked") and completed["gaps"][-1].endswith(" more")
        assert assistant.largest_reply < 32_000


async def test_files_come_and_go_as_snapshots(gateway, http):
    text = unique("note")
    uploaded = (await http.post("/snapshots", files={"file": ("a.txt", text)})).json()["snapshotId"]
    async with over_http(gateway) as assistant:
        parameters = {"script": [["write", "a.txt", "!"]]}
        reply = await assistant.call("run_skill", name="a/do", parameters=parameters, snapshot_id=uploaded)
        refused = await assistant.call("run_skill", name="a/do", folder=str(gateway.stack.folder))
    assert (await http.get(f"/snapshots/{reply['snapshot_id']}/files/a.txt")).text == text + "!"
    assert (await http.get(reply["files"])).content.startswith(b"PK")
    assert "folder: unknown key" in refused["error"]["message"]
