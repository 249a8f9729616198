import asyncio

from crewline.client import Job
from crewline.gateway.mcp.progress import Progress
from harness.assistants import over_http
from harness.stacks import ended, eventually, step, undoable, unique


async def test_a_run_reports_progress_and_outlives_its_call_and_its_connection(gateway, stack, revision):
    gate = unique("gate")
    script = [["progress", 40, "Weighing"], ["wait", gate]]
    async with over_http(gateway, revision) as assistant:
        call = asyncio.create_task(assistant.call("a_do", script=script, value=7))
        await eventually(lambda: any("(40%): Weighing" in text for _, text in assistant.progress))
        call.cancel()
        await asyncio.wait([call])
    numbers = [number for number, _ in assistant.progress]
    assert numbers == sorted(set(numbers))

    async with over_http(gateway, revision) as assistant:
        newest = (await assistant.call("list_runs", workflow="a/do"))["runs"][0]
        run_id = newest["run_id"]
        going = await assistant.call("get_run", run_id=run_id, wait_seconds=0.05)
        assert (newest["state"], going["state"]) == ("RUNNING", "RUNNING") and "get_run" in going["next"]
        stack.open(gate)
        assert (await assistant.call("get_run", run_id=run_id))["result"] == 7
    assert stack.labels(run_id) == [gate]


async def test_a_cancel_undoes_what_was_done(gateway, stack, client, add_workflow):
    gate = unique("gate")
    name = add_workflow({"book": undoable("book"), "hold": step(["wait", gate], needs=["book"])})
    run_id = (await client.start(Job(name))).run_id
    await stack.reached(run_id, gate)
    async with over_http(gateway) as assistant:
        assert (await assistant.call("cancel_run", run_id=run_id))["state"] == "CANCELLED"
        assert (await assistant.call("cancel_run", run_id=run_id))["state"] == "CANCELLED"
    assert stack.labels(run_id).count("undo book") == 1 and (await ended(client, run_id)).state == "CANCELLED"


async def test_a_flood_of_progress_is_thinned_and_its_last_message_is_sent():
    class Session:
        def __init__(self):
            self.sent = []

        async def report_progress(self, progress, message):
            self.sent.append(message)

    progress = Progress(session := Session())
    for number in range(1000):
        await progress.report(str(number))
    sending = asyncio.create_task(progress.send_held())
    await eventually(lambda: "999" in session.sent)
    sending.cancel()
    assert session.sent == [*map(str, range(20)), "999"]
