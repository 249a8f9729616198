"""The example programs of the Go, TypeScript and Java clients, against a real stack."""

import asyncio
import json
import random
import re
import signal
from contextlib import asynccontextmanager

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from crewline.protocol.states import State
from harness.certificates import Volume, issue, trusting
from harness.stacks import Stack, eventually, free_port, history, unique

pytestmark = pytest.mark.wide

EXACT = {
    "id": 9007199254740993,
    "least": -(2**63),
    "most": 2**64 - 1,
    "round": 10**22,
    "half": 0.5,
    "имя": "Софья 🙂",
}


@asynccontextmanager
async def orchestrator(stack, address, **variables):
    with stack.command("serve", "orchestrator", "--listen", address, **variables) as process:
        assert "listening" in await asyncio.to_thread(process.stdout.readline)
        yield {"CREWLINE_ADDRESS": address, "CREWLINE_TOKEN": stack.token}


@pytest.fixture
async def reach(stack, client):
    await client.workflows()
    return {"CREWLINE_ADDRESS": stack.info["address"], "CREWLINE_TOKEN": f"{stack.token}\r\n"}


def script(*actions, value=None):
    return {"script": list(actions), "value": value}


async def test_a_run_gives_its_events_exact_values_and_files(example, reach, client):
    make = """
import os, random
os.makedirs("bin/глубоко")
open("bin/глубоко/большой.bin", "wb").write(random.Random(8).randbytes(5 * 2**20 + 1))
open("bin/run", "w").write("#!/bin/sh")
os.chmod("bin/run", 0o755)
os.chmod("bin/глубоко", 0o700), os.chmod("bin/глубоко/большой.bin", 0o600)
os.close(os.open("bin/mine", os.O_CREAT, 0o700))
open("empty", "w"), open(".crewline-git-describe", "w")
os.symlink("../run", "bin/глубоко/link")
"""
    actions = ["progress", 50, "полпути"], ["together", [["python", make]]], ["call", "b/do", [], EXACT]
    done = await example(reach, script(*actions))
    assert repr(sorted(done.result.items())) == repr(sorted(EXACT.items()))
    assert done.sequences == [event.sequence for event in await history(client, done.run_id)]
    assert any("skill_progress" in line and "полпути" in line for line in done.lines("event"))
    files = example.files
    assert sorted(x.name for x in files.iterdir()) == ["bin", "empty"]
    assert (files / "bin/глубоко/большой.bin").read_bytes() == random.Random(8).randbytes(5 * 2**20 + 1)
    assert [bool((files / x).stat().st_mode & 0o100) for x in ("bin/run", "empty")] == [True, False]
    private = ("bin/глубоко", "bin/глубоко/большой.bin", "bin/mine")
    assert [(files / x).stat().st_mode & 0o777 for x in private] == [0o700, 0o600, 0o700]
    assert str((files / "bin/глубоко/link").readlink()) == "../run"

    again = await example(reach, script(["write", "empty", "overwritten"]))
    assert (again.code, "is not empty" in again.err, (files / "empty").read_text()) == (1, True, "")


async def test_a_result_of_16_mib_arrives(example, reach):
    size = 16 * 2**20 - 2
    result = (await example(reach, script(["produce", size]))).result
    assert (len(result), set(result)) == (size, {"x"})


async def test_a_request_id_gives_one_run_and_fits_one_job(example, reach, stack):
    request_id, job = unique("запрос"), script(["note", "once"], value=1)
    first, second = [await example(reach, job, request_id=request_id) for _ in range(2)]
    assert (second.run_id, second.result, stack.labels(first.run_id)) == (first.run_id, 1, ["once"])
    other = await example(reach, script(value=2), request_id=request_id)
    assert (other.code, other.err.split(":")[0]) == (1, "status 6 REQUEST_CONFLICT")


@pytest.mark.parametrize(
    ("typed", "state", "said"),
    [
        ("y\ny\n", State.COMPLETED, ""),
        ("y\nn\n", State.FAILED, "STATE_FAILED APPROVAL_REJECTED"),
        ("y\ncancel\n", State.CANCELLED, "STATE_CANCELLED"),
    ],
)
async def test_a_question_is_approved_rejected_or_cancelled(example, reach, client, typed, state, said):
    done = await example(reach, script(["approve", "Первый?"], ["approve", "Второй?"]), typed=typed)
    assert [line.split()[0] for line in done.lines("question")] == ['"Первый?"', '"Второй?"']
    assert ((await client.get(done.run_id)).state, done.code) == (state, int(bool(said))), done.err
    assert done.err.startswith(said)
    assert done.sequences == [event.sequence for event in await history(client, done.run_id)]


async def test_a_labelled_run_is_listed_signalled_and_answered(example, reach, stack, client):
    name, label = unique("order"), f"order={unique('заказ')}=1"
    steps = {
        "first": {"wait_for": "paid", "schema": {"type": "object"}},
        "second": {"needs": "first", "wait_for": "sent"},
        "count": {"needs": "second", "ask": "Сколько?"},
    }
    output = [f"${{{{ steps.{x}.result }}}}" for x in steps]
    (stack.home / "workflows").mkdir(exist_ok=True)
    file = stack.home / f"workflows/{name}.yaml"
    file.write_text(json.dumps({"name": name, "steps": steps, "output": output}))
    try:
        async with example.running(reach, {}, name, label=label, typed='{"n": 2}\n') as (_, printed, outcome):
            await eventually(lambda: "skill_waiting" in printed())
            listed = await example.with_arguments(reach, "--list", label)
            run_id = printed().split()[1]
            assert listed.lines("run") == [f"{run_id} STATE_RUNNING"]
            refused = await example.with_arguments(reach, "--signal", run_id, "paid", "1")
            assert refused.err.startswith("status 3 PARAMETER_INVALID")
            for given in ((label, "paid", json.dumps(EXACT)), (run_id, "sent", '"again"')):
                assert (await example.with_arguments(reach, "--signal", *given)).run_id == run_id
            done = await outcome()
    finally:
        file.unlink()
    assert (done.result, done.lines("question")) == ([EXACT, "again", {"n": 2}], ['"Сколько?" [JSON]'])


@pytest.mark.parametrize("example", ["go", "node"], indirect=True)
async def test_a_watch_ends_with_its_context_or_signal(example, reach, stack):
    gate = unique("gate")
    async with example.running(reach, script(["wait", gate])) as (process, printed, outcome):
        await stack.reached(None, gate)
        await eventually(lambda: "skill_started" in printed())
        process.send_signal(signal.SIGINT)
        done = await outcome()
    assert (done.code, done.err.split()[0]) == (1, "STATE_CANCELLED")
    await stack.reached(done.run_id, f"{gate} cut")


async def test_errors_are_typed(example, reach):
    refused, failed, stranger = await asyncio.gather(
        example(reach, {"strict": "maybe"}, "a/code-review"),
        example(reach, script(["fail", "OUT_OF_INK"])),
        example(reach | {"CREWLINE_TOKEN": "wrong"}, script()),
    )
    assert (refused.code, failed.code, stranger.code) == (1, 1, 1)
    assert re.match(r"status 3 PARAMETER_\w+: ", refused.err)
    assert {x.split(".")[-1] for x in re.findall(r'^field "(.*?)"', refused.err, re.M)} == {"file", "strict"}
    assert failed.err == 'STATE_FAILED OUT_OF_INK: "OUT_OF_INK on purpose"\nfix "Try less."\n'
    assert stranger.err.startswith("status 16 UNAUTHENTICATED: ")
    assert re.search(r'^fix ".*token.*"$', stranger.err, re.M | re.I)


async def test_a_watch_outlives_a_killed_orchestrator_over_mutual_tls(example, tmp_path):
    stack, authority, address = Stack(tmp_path / "stack"), trustme.CA(), f"127.0.0.1:{free_port()}"
    served = Volume(tmp_path, issue(authority) | trusting(authority)).variables(mutual=True)
    pair = issue(authority, "client")
    pair["key"] = serialization.load_pem_private_key(pair["key"], None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    as_notepad_saves = {x: b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n") for x, pem in pair.items()}
    tls = Volume(tmp_path, as_notepad_saves | trusting(authority)).variables()
    hasty = {"PATIENCE_SECONDS": "1"}
    job = script(["progress", 1, "before"], ["wait", "gate"], ["progress", 2, "after"], value=EXACT)

    async with orchestrator(stack, address, **served) as reach:
        other = Volume(tmp_path, pair | trusting(trustme.CA())).variables()
        for shut_out in await asyncio.gather(
            example(reach | hasty | {"CREWLINE_TLS_CA": tls["CREWLINE_TLS_CA"]}, script()),
            example(reach | hasty | other, script()),
        ):
            assert (shut_out.code, shut_out.out, shut_out.err[:10]) == (1, "", "status 14 "), shut_out.err

        async with example.running(reach | tls | {"PATIENCE_SECONDS": "100"}, job) as (_, printed, outcome):
            await eventually(lambda: "before" in printed())
            stack.kill()
            stack.open("gate")
            async with orchestrator(stack, address, **served):
                done = await outcome()
    assert done.result == EXACT
    assert done.sequences == list(range(1, len(done.sequences) + 1))
    assert '"after"' in done.out
    stack.close()
