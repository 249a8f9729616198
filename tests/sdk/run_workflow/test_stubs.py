"""Which skills a workflow's test runs for real, and what stands in for the others."""

import asyncio
import os
import sys
import traceback

import pytest

from crewline.protocol import errors
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import ScriptedModel, run_workflow

BANK = """
import os

from crewline.sdk import Agent, SkillContext

agent = Agent("bank")
FEE = 1


@agent.skill()
def pay(amount: int) -> int:
    return amount + FEE


@agent.skill()
def pid() -> int:
    return os.getpid()


@agent.skill()
async def notify(ctx: SkillContext) -> str:
    return await ctx.call("mail/send", {"to": "Ada"})
"""
PAY = """name: pay
steps:
  pay: {skill: bank/pay, with: {amount: 5}}
  tell: {needs: [pay], skill: mail/send, with: {text: "${{ steps.pay.result }}"}}
output: ["${{ steps.pay.result }}", "${{ steps.tell.result }}"]
"""
MAIL = {"mail/send": "sent"}


def one(skill, more=""):
    return f"name: one\nsteps:\n  it: {{skill: {skill}, {more}}}\noutput: ${{{{ steps.it.result }}}}\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "workflows").mkdir()
    (tmp_path / "workflows/pay.yaml").write_text(PAY)
    (tmp_path / "bank.py").write_text(BANK)
    (tmp_path / "crewline.toml").write_text('[agents.bank]\nmodule = "bank.py:agent"\n')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


def configure(home, lines):
    with (home / "crewline.toml").open("a") as file:
        file.write(lines)


async def test_real_skills_and_stubs_work_together_and_nothing_is_left_in_the_home(home, monkeypatch):
    before = sorted(home.rglob("*"))
    by_name = await run_workflow("pay", calls=MAIL)
    monkeypatch.chdir("/")
    by_file = await run_workflow(
        home / "workflows/pay.yaml", calls={"mail/send": lambda given: given["text"]}
    )
    assert (by_name.state, by_name.result, by_file.result) == ("COMPLETED", [6, "sent"], [6, 6])
    assert by_name.calls == [("bank/pay", {"amount": 5}), ("mail/send", {"text": 6})]
    assert sorted(home.rglob("*")) == before


async def test_what_the_test_has_patched_in_an_agents_module_counts(home, monkeypatch):
    monkeypatch.syspath_prepend(home)
    monkeypatch.setattr("bank.FEE", 100)
    try:
        assert (await run_workflow("pay", calls=MAIL)).result == [105, "sent"]
    finally:
        del sys.modules["bank"]


async def test_a_faulty_file_is_refused_with_its_line_even_if_the_skill_is_stubbed(home):
    (home / "workflows/pay.yaml").write_text(PAY.replace("amount", "amout"))
    with pytest.raises(errors.FileInvalid, match=r"workflows/pay\.yaml:3: .*amout.*did you mean"):
        await run_workflow("workflows/pay.yaml", calls=MAIL | {"bank/pay": 1})


@pytest.mark.parametrize(
    ("calls", "error", "message"),
    [
        ({"bank/pay": "six"}, errors.ParameterInvalid, "result for bank/pay does not fit the real skill"),
        ({"bank/pya": 1}, errors.ConfigurationError, "unknown skill 'bank/pya'.*bank/pay"),
        ({"bnak/pay": 1}, errors.ConfigurationError, "unknown agent 'bnak'.*bank"),
        ({"pay": 1}, errors.ConfigurationError, "agent/skill"),
        ({"bank/pay": iter([])}, errors.SkillNotFound, "more often"),
        ({"bank/pay": lambda given: given["sum"]}, KeyError, "sum"),
        ({"bank/pay": lambda _: pytest.fail("not now")}, pytest.fail.Exception, "not now"),
    ],
)
async def test_a_faulty_stub_fails_the_test_and_not_the_run(home, calls, error, message):
    with pytest.raises(error, match=message):
        await run_workflow("pay", calls=MAIL | calls)


async def test_an_agent_at_an_address_is_never_called(home):
    configure(home, '[agents.mail]\naddress = "127.0.0.1:1"\nneeds_approval = ["send", "purge"]\n')
    with pytest.raises(
        errors.FileInvalid, match=r"pay\.yaml:4: .*no answer for mail/send; add it to `calls`"
    ):
        await run_workflow("pay")
    outcome = await run_workflow("pay", calls=MAIL)
    assert (outcome.result, outcome.approvals) == ([6, "sent"], ['May mail/send run with {"text": 6}?'])
    assert [skill for skill, _ in outcome.calls] == ["bank/pay", "mail/send"]
    assert (await run_workflow("pay", calls=MAIL, approve=False)).error.code == "APPROVAL_REJECTED"


async def test_may_call_holds_for_stubs(home):
    assert (await run_workflow(one("bank/notify"), calls=MAIL)).error.code == "PERMISSION_DENIED"
    configure(home, 'may_call = ["mail/*"]\n')
    outcome = await run_workflow(one("bank/notify"), calls=MAIL)
    assert (outcome.result, outcome.calls) == ("sent", [("bank/notify", {}), ("mail/send", {"to": "Ada"})])


async def test_a_misspelt_stub_of_a_nested_call_is_refused_and_an_unused_one_is_not(home):
    configure(home, 'may_call = ["mail/*"]\n')
    with pytest.raises(errors.ConfigurationError, match=r"unknown agent 'mial'.*'mail'"):
        await run_workflow(one("bank/notify"), agents=[Agent("mail")], calls={"mial/send": 1})
    assert (await run_workflow(one("bank/notify"), calls=MAIL | {"post/send": 1})).result == "sent"


async def test_an_agent_object_takes_the_place_of_the_configured_one(home):
    other = Agent("bank")

    @other.skill()
    def pay(amount: int) -> int:
        return -amount

    assert (await run_workflow("pay", agents=[other], calls=MAIL)).result == [-5, "sent"]


async def test_the_error_of_a_skill_that_raised_shows_its_line(home):
    (home / "bank.py").write_text(BANK.replace("FEE = 1", "FEE = None"))
    outcome = await run_workflow("pay", calls=MAIL)
    assert "return amount + FEE" in "".join(traceback.format_exception(outcome.error))


async def test_an_agent_that_cannot_be_loaded_fails_the_test_with_its_line(home):
    (home / "bank.py").write_text("import os\nimport nothing_like_it\n")
    with pytest.raises(errors.ConfigurationError, match=r"nothing_like_it.*bank\.py:2"):
        await run_workflow("pay", calls=MAIL)


@pytest.mark.parametrize(
    ("stub", "code"),
    [
        (SkillError("DECLINED", "no"), "DECLINED"),
        (errors.SkillTimeout, "SKILL_TIMEOUT"),
        (ConnectionError("down"), "SKILL_EXECUTION_FAILED"),
        (lambda _: asyncio.Event().wait(), "SKILL_TIMEOUT"),
    ],
)
async def test_a_stub_can_fail_and_the_result_of_a_failed_run_raises_its_error(home, stub, code):
    outcome = await run_workflow(
        one("mail/send", "timeout: 200ms" if code == "SKILL_TIMEOUT" else ""), calls={"mail/send": stub}
    )
    assert (outcome.state, outcome.error.code, outcome.steps["it"].error.code) == ("FAILED", code, code)
    with pytest.raises(SkillError) as raised:
        _ = outcome.result
    assert raised.value is outcome.error


async def test_a_child_workflow_can_be_stubbed_with_or_without_its_file(home):
    parent = home / "parent.yaml"
    parent.write_text(
        "name: parent\nsteps:\n  it: {workflow: ship, with: {item: rug}}\noutput: ${{ steps.it.result.id }}"
    )
    stub = {"ship": lambda given: {"id": given["item"]}}
    outcome = await run_workflow(parent, workflows=stub)
    assert (outcome.result, outcome.calls) == ("rug", [("workflows/ship", {"item": "rug"})])
    failed = await run_workflow(parent, workflows={"ship": SkillError("LOST", "gone", retryable=True)})
    assert (failed.error.code, len(failed.calls)) == ("LOST", 1)

    (home / "ship.yaml").write_text(
        "name: ship\ninputs: {item: {type: string}}\nsteps: {x: {skill: no/such}}"
    )
    assert (await run_workflow(parent, workflows=stub)).result == "rug"
    with pytest.raises(errors.ConfigurationError, match=r"unknown workflow 'shipp'.*'ship'"):
        await run_workflow(parent, workflows={"shipp": 1}, calls={"no/such": 1})
    (home / "ship.yaml").write_text(
        "name: ship\ninputs: {item: {type: number}}\nsteps: {x: {skill: no/such}}"
    )
    with pytest.raises(errors.FileInvalid, match=r"parent\.yaml:3: .*number"):
        await run_workflow(parent, workflows=stub)


async def test_a_skill_that_hangs_is_named_and_cleans_up():
    agent, cleaned = Agent("slow"), []

    @agent.skill()
    async def hang(ctx: SkillContext) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            cleaned.append(ctx.step_id)

    with pytest.raises(errors.SkillTimeout, match=r"at work: it \(slow/hang\)"):
        await run_workflow(one("slow/hang"), agents=[agent], timeout=1)
    assert cleaned == ["it"]


async def test_an_agent_with_its_own_python_runs_as_a_process_that_ends_with_the_test(home):
    configure(home, f'python = "{sys.executable}"\n')
    pid = (await run_workflow(one("bank/pid"))).result
    assert pid != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.wide
async def test_a_command_runs_in_the_project_and_one_that_cannot_start_fails_the_test(home, capsys):
    serve = "echo starting; exec $0 -m crewline.sdk bank --module bank.py:agent"
    command = f'[agents.bank]\ncommand = ["sh", "-c", "{serve}", "{sys.executable}"]\n'
    (home / "crewline.toml").write_text(command)
    assert (await run_workflow("pay", calls=MAIL)).result == [6, "sent"]
    assert "agent-bank.log:\nstarting" in capsys.readouterr().err
    (home / "crewline.toml").write_text(command.replace("exec", "exit 3;"))
    with pytest.raises(errors.ConfigurationError, match="exited with status 3"):
        await run_workflow("pay", calls=MAIL)


async def test_an_agent_with_no_code_uses_a_scripted_model_and_stubs_as_its_tools(home):
    configure(home, '[agents.help]\ninstructions = "Pay."\nmay_call = ["bank/pay"]\n')
    with ScriptedModel() as model:
        model.call("bank/pay", amount=2)
        model.say("Paid.")
        outcome = await run_workflow(one("help/ask", "with: {text: Pay 2}"), calls={"bank/pay": 99})
    assert (outcome.calls[1:], model.requests[-1].last) == ([("bank/pay", {"amount": 2})], "99")
    assert "Paid." in str(outcome.result)
