from crewline.client import Job
from harness.stacks import unique, until

AWAITED = ["skill", "gather", "group", "thread", "own-loop", "executor"]
EXITS = [
    *(f"{where} {error}" for where in AWAITED for error in ("SystemExit", "KeyboardInterrupt", "Abort")),
    *(
        f"{where} {error}"
        for where in ("forgotten-task", "callback")
        for error in ("SystemExit", "KeyboardInterrupt")
    ),
]


async def test_an_exit_fails_its_own_attempt_with_the_cause_and_no_other(impatient_stack, impatient):
    bystander = await impatient.start(Job("impatient/stand_by", {"what": (gate := unique("gate"))}))
    await until(impatient, bystander.run_id, "skill_progress")
    for what in EXITS:
        run = await impatient.run(Job("impatient/leave", {"what": what}))
        cause = what.partition(" ")[2].replace("SystemExit", "SystemExit: 3")
        found = (run.error.code, run.error.message, run.step("leave").attempts)
        assert found == ("SKILL_EXECUTION_FAILED", cause, 1), what
    impatient_stack.open(gate)
    assert (await impatient.wait(bystander.run_id)).result == 1
