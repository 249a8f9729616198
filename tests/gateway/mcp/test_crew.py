"""An assistant with its own model uses the crew, which has none."""

import textwrap

import pytest
import yaml

from crewline.cli.crew.mcp_tools import create_project
from harness.assistants import APPROVE, Person, over_stdio
from harness.folders import texts

SPEC = "name: Marina\nentities:\n  boat:\n    fields:\n      name: {required: true}\n      berth: integer\n"


async def finished(assistant, tool, **arguments):
    """On a slow machine, a call returns before its run has ended or has asked a person."""
    reply = await assistant.call(tool, **arguments)
    while reply.get("state") in ("PENDING", "RUNNING") and "waiting_for_a_person" not in reply:
        reply = await assistant.call("get_run", run_id=reply["run_id"])
    return reply


@pytest.mark.wide
async def test_an_assistant_creates_changes_tests_and_reviews(new_stack, tmp_path):
    folder, person = tmp_path / "marina", Person("cancel", APPROVE)
    stack = new_stack("")
    async with over_stdio(stack, person=person) as assistant:
        tools = await assistant.tools()
        assert list(tools)[:5] == [
            "test_project",
            "review_code",
            "create_project",
            "change_project",
            "save_files",
        ]
        assert not tools.keys() & {"create", "change", "triage", "tester_test"}

        async def check(spec):
            return await assistant.call("create_project", folder=str(folder), spec=spec, check_only=True)

        description = create_project.definition.input_schema["properties"]["spec"]["description"]
        example = description.partition("Example:\n")[2].partition("\nTypes:")[0]
        assert "rental" in str((await check(example))["built"]).lower()
        assert "berth" in str((await check(yaml.safe_load(SPEC)))["built"])
        assert "spec.yaml:6" in (await check(SPEC.replace("integer", "integr")))["error"]["message"]
        created = await finished(assistant, "create_project", folder=str(folder), spec=SPEC)
        if "saved_in" not in created:
            created = await assistant.call("save_files", run_id=created["run_id"], folder=created["folder"])
        assert created["start_command"].startswith(f"cd {folder}/solution/mvp && ")

        spec = yaml.safe_load((file := folder / "design/spec.yaml").read_text())
        del spec["entities"]["boat"]["fields"]["berth"]
        file.write_text(yaml.safe_dump(spec, sort_keys=False))
        # A hand edit, which spares this test a second run of most of the app's own.
        (folder / "solution/mvp/conftest.py").write_text(
            'collect_ignore_glob = ["tests/[!u]*/*", "tests/test_*"]\n'
        )
        before = texts(folder)
        held = await finished(assistant, "change_project", folder=str(folder))
        run_id, (wait,) = held["run_id"], held["waiting_for_a_person"]
        assert "berth" in person.asked[0].message and wait["link"].startswith("http://127.0.0.1:")
        # A skill's question shows before the skill has stopped, and only then is the run PAUSED.
        async with stack.client() as client:
            await client.wait(run_id)
        refused = await assistant.call("save_files", run_id=run_id, folder=str(folder))
        assert "PAUSED" in refused["error"]["message"]
        assert "drop_column" in (await finished(assistant, "get_run", run_id=run_id))["diff"]
        assert (
            "is a change of"
            in (await assistant.call("save_files", run_id=run_id, folder=str(tmp_path)))["error"]["message"]
        )
        assert texts(folder) == before
        changed = (await assistant.call("save_files", run_id=run_id, folder=str(folder)))["changed"]
        assert any("migrations/versions" in x and "drop_column" in (folder / x).read_text() for x in changed)
        assert (await assistant.call("save_files", run_id=run_id, folder=str(folder)))["changed"] == []

        (other := tmp_path / "other").mkdir()
        (other / "test_sum.py").write_text(
            textwrap.dedent("""\
                def test_sum():
                    assert 1 + 1 == 3

                def unused():
                    return missing_name
                """)
        )
        tested = await finished(assistant, "test_project", folder=str(other))
        assert tested["error"]["code"] == "TESTS_FAILED" and "test_sum" in str(tested["summary"])
        reviewed = await finished(assistant, "review_code", path=str(other / "test_sum.py"))
        (findings,) = [x["findings"] for x in reviewed["summary"] if isinstance(x, dict) and "findings" in x]
        assert ("test_sum.py", 5) in [(x["file"], x["line"]) for x in findings] and reviewed["folder"] == str(
            other
        )

        waived = await assistant.call(
            "run_skill", name="tester/test", parameters={"trusted": True}, folder=str(other)
        )
        assert waived["error"]["message"] == "only a person may set trusted"
