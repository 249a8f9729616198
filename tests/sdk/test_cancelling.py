"""Any await in a skill can be cancelled, and nothing is corrupted or half applied."""

import hashlib
import random

import grpc
import pytest

from crewline.client import Job, State
from crewline.protocol.limits import MIB
from crewline.v1 import workspace_pb2, workspace_pb2_grpc
from crewline.v1.values_pb2 import FileChunk
from harness.stacks import history


def digest(data):
    return hashlib.sha256(data).hexdigest()


async def stored(client, run, folder):
    assert (run.state, run.error) == (State.COMPLETED, None)
    await client.download(run.snapshot_id, folder)
    return {x.name: digest(x.read_bytes()) for x in folder.iterdir()}


def check_files(files, seen):
    """The run has what the skill saw, and besides that only the whole work of calls that it gave up on."""
    assert {path: files.get(path) for path in seen} == seen
    for stem in {path.partition(".")[0] for path in files.keys() - seen.keys()}:
        whole = digest(random.Random(int(stem.removeprefix("p"))).randbytes(MIB + 1))
        assert files[f"{stem}.left"] == files[f"{stem}.right"] == whole


@pytest.mark.parametrize(
    "what", ["call", "fetch", "checkpoint", "run", "tokens", "log", "partial", "approval"]
)
async def test_an_await_is_cancelled_at_every_point(what, impatient, tmp_path):
    run = await impatient.run(Job("impatient/cancel_everywhere", {"what": what}))
    if what == "approval":
        await impatient.approve(run.run_id, "cancel_everywhere")
        run = await impatient.wait(run.run_id)
    check_files(await stored(impatient, run, tmp_path), run.result["files"])
    assert run.result["cancels"] >= 2
    assert run.tokens_used == 0
    events = [event.type for event in await history(impatient, run.run_id)]
    assert events.count("tool_called") == events.count("tool_completed") + events.count("tool_failed")


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(x, marks=pytest.mark.wide) for x in range(2, 12))]
)
async def test_time_outs_in_a_task_group_beside_a_thread_that_writes(seed, impatient, tmp_path):
    run = await impatient.run(Job("impatient/hurry", {"seed": seed}))
    check_files(await stored(impatient, run, tmp_path), run.result)


async def test_a_large_file_is_exact_after_a_call_timed_out(impatient, tmp_path):
    run = await impatient.run(Job("impatient/time_out", {"size": 40 * MIB}))
    assert await stored(impatient, run, tmp_path) == {"big": digest(random.Random(0).randbytes(40 * MIB))}


async def test_a_file_that_is_rewritten_while_it_is_sent_arrives_as_one_version(impatient):
    seen = await impatient.call("impatient/rewrite")
    assert set(seen) == {digest(byte * (MIB + 5)) for byte in (b"a", b"b")}


async def test_a_file_that_never_holds_still_is_refused_by_name(impatient):
    run = await impatient.run(Job("impatient/rewrite", {"what": "always", "size": 3 * MIB}))
    assert (run.error.code, run.error.message) == ("FILE_CONFLICT", "big changed while it was being sent")


async def test_a_call_that_is_repeated_after_giving_up_brings_its_files(impatient):
    assert await impatient.call("impatient/repeat_after_giving_up") == ["p.left", "p.right"]


async def test_a_call_whose_files_clash_with_the_skills_changes_none_of_them(impatient):
    assert await impatient.call("impatient/clash") == ["FILE_CONFLICT", {"p.right": "mine"}]


@pytest.mark.parametrize(
    ("offsets", "refused"),
    [((0, 3), False), ((None, None), False), ((0, 0), True), ((0, 4), True), ((3, 6), True)],
)
async def test_a_chunk_that_does_not_follow_on_is_refused(offsets, refused, stack, client, tmp_path):
    await client.agents()
    chunks = [FileChunk(path="f", data=b"abc", offset=x, more=not n) for n, x in enumerate(offsets)]
    async with grpc.aio.insecure_channel(stack.info["address"]) as channel:
        upload = workspace_pb2_grpc.WorkspaceServiceStub(channel).Upload(
            [workspace_pb2.UploadRequest(chunk=x) for x in chunks],
            metadata=[("authorization", f"Bearer {stack.token.strip()}")],
        )
        if refused:
            with pytest.raises(grpc.aio.AioRpcError, match="a chunk of f has the offset"):
                await upload
        else:
            await client.download((await upload).snapshot_id, tmp_path)
            assert (tmp_path / "f").read_bytes() == b"abcabc"
