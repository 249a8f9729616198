"""A run carries its format, and an orchestrator leaves a run of a later format alone."""

import pytest

from crewline.client import State, errors
from harness.databases import execute
from harness.stacks import step


@pytest.mark.wide
async def test_runs_of_a_later_format_are_left_for_the_version_that_wrote_them(own_stack):
    stack = own_stack()

    def stored():
        return [
            execute(stack, f"SELECT state, format, body FROM crewline_runs WHERE id IN {newer} ORDER BY id"),
            execute(stack, f"SELECT count(*) FROM crewline_events WHERE run_id IN {newer}"),
        ]

    async with stack.client() as client:
        asking = (await client.run(stack.job({"one": step(approval="Go?")}))).run_id
        working, usual = [
            (await client.start(stack.job({"one": step(["wait", "gate"])}))).run_id for _ in "12"
        ]
        for run_id in (working, usual):
            await stack.reached(run_id, "gate")
        stack.kill()
        newer = (asking, working)
        assert execute(stack, f"UPDATE crewline_runs SET format = format + 1 WHERE id IN {newer}") == 2
        before = stored()
        stack.open("gate")

        await client.workflows()
        assert (await client.wait(usual)).state is State.COMPLETED
        async with stack.client(patience=0) as impatient:
            for command in (impatient.approve(asking, "one"), impatient.cancel(working)):
                with pytest.raises(errors.CrewlineError, match="newer"):
                    await command
        assert {run.run_id async for run in client.runs()} == {*newer, usual}
        stack.kill()
        assert (stored(), stack.labels(working).count("gate")) == (before, 1)

        execute(stack, f"UPDATE crewline_runs SET format = format - 1 WHERE id IN {newer}")
        await client.approve(asking, "one")
        assert [(await client.wait(x)).state for x in newer] == [State.COMPLETED] * 2
