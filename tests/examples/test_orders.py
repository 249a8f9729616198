import shutil
import sys

import pytest

from crewline.client import Job, State
from crewline.sdk.testing import run_workflow
from harness.agreement import assert_agree
from harness.stacks import ROOT, Stack, ended, history, waiting

ORDERS = ROOT / "examples/orders"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("orders"))
    shutil.copytree(ORDERS, stack.home, dirs_exist_ok=True)
    yield stack
    stack.close()


def order(number, customer, *items):
    return Job("order", {"order": number, "customer": customer, "items": items, "cooling_off": "10ms"})


def test_the_process_and_its_child_take_under_50_lines():
    assert sum(len(file.read_text().splitlines()) for file in ORDERS.glob("workflows/*.yaml")) < 50


@pytest.mark.wide
async def test_a_large_order_is_paid_given_a_voucher_and_delivered(stack, client):
    run = await client.start(order("1", "Grace", "kettle", "rug"))
    await client.signal("", "payment", {"amount": 120}, labels={"order": "1"})
    question = await waiting(client, run.run_id, "answer")
    assert question.wait.message == "Grace paid 120. What voucher do they get?"
    await client.answer(run.run_id, "voucher", 10)
    run = await ended(client, run.run_id)
    parcels = run.result["parcels"]
    assert ([x.split("-")[0] for x in parcels], run.result["not_told_by"]) == (["kettle", "rug"], ["sms"])
    stack.cli("runs", "files", run.run_id, "--out", "sent")
    assert {file.name: file.read_text() for file in (stack.folder / "sent").iterdir()} == {
        f"{parcels[0]}.txt": "One kettle\n",
        f"{parcels[1]}.txt": "One rug\n",
        "mail.txt": "Your order has arrived. Here is a voucher for 10.\n",
    }


@pytest.mark.wide
async def test_a_customers_next_order_waits_until_a_faulty_one_is_repaired_and_given_up(client):
    faulty = await client.run(order("2", "Ada", "sofa"))
    behind = await client.start(order("3", "Ada", "lamp"))
    assert (faulty.state, faulty.error.code) == (State.PAUSED, "OUT_OF_STOCK")
    await client.signal(behind.run_id, "payment", {"amount": 20})
    await client.retry(faulty.run_id, {"items": ["rug"]})
    await waiting(client, faulty.run_id, "signal")
    assert (await client.get(behind.run_id)).wait.kind == "limit"
    await client.cancel(faulty.run_id)
    behind = await ended(client, behind.run_id)
    assert (behind.state, behind.step("voucher").skipped, behind.gaps) == (State.COMPLETED, True, [])
    assert [x.message for x in await history(client, faulty.run_id, "log")] == [
        "reserved: rug",
        "released: rug",
    ]


@pytest.mark.parametrize(("item", "state"), [("rug", State.COMPLETED), ("sofa", State.PAUSED)])
async def test_a_test_of_the_process_agrees_with_the_stack(client, monkeypatch, item, state):
    monkeypatch.setattr(sys, "path", [*sys.path])
    job = order(f"4 {item}", f"Lin {item}", "kettle", item)
    script = {"signals": {"payment": {"amount": 120}}, "answers": {"voucher": 10}}
    outcome = await run_workflow("order", job.parameters, home=ORDERS, **script)
    assert outcome.state is state
    await assert_agree(outcome, client, job, **script)
