"""Three orchestrators on one PostgreSQL. Each test starts them together on an empty database."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, closing
from itertools import pairwise
from urllib.parse import urlsplit

import grpc
import psycopg
import pytest

from crewline.client import Job, State, errors
from crewline.transport.channels import call_metadata
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness.collector import collecting
from harness.links import Link
from harness.postgres import new_database, running_postgres
from harness.replicas import TOKEN, Replicas
from harness.series import Series
from harness.stacks import eventually, history, step, undoable, until

pytestmark = pytest.mark.wide

LEASE = 3
ONCE = {"retry": {"attempts": 1}}


@asynccontextmanager
async def three(folder, url, **environment):
    async with AsyncExitStack() as stack:
        replicas = Replicas(folder, 3, CREWLINE_DATABASE_URL=url, **environment)
        await stack.enter_async_context(replicas)
        yield replicas, *[await stack.enter_async_context(x.client()) for x in replicas.orchestrators]


def metric(server, name):
    return Series(f"http://127.0.0.1:{server.metrics_port}/metrics").total(name)


def gated(gate):
    return {
        "one": step(["note", "one"], **ONCE),
        "two": step(["call", "b/do", [["note", "child"]]], ["wait", gate], needs="one", **ONCE),
        "three": step(["note", "three"], needs="two", **ONCE),
    }


async def assert_whole(client, run_id):
    run, events = await client.wait(run_id), await history(client, run_id)
    assert (run.state, run.error) == (State.COMPLETED, None)
    assert [event.sequence for event in events] == list(range(1, run.last_sequence + 1))
    return events


async def test_any_replica_serves_any_call_for_any_run(tmp_path, postgres_url):
    async with three(tmp_path, postgres_url) as (replicas, a, b, c):
        steps = {
            "first": undoable("first"),
            "busy": step(["wait", "busy"], needs="first"),
            "ask": step(["note", "approved"], needs="first", approval="Go?"),
        }
        run_id = (await a.start(replicas.job(steps))).run_id
        watching = asyncio.create_task(until(c, run_id, "skill_cancelled", "busy"))
        await until(b, run_id, "approval_requested")
        await replicas.reached(run_id, "busy")
        assert [metric(x, "runs_active") for x in replicas.orchestrators] == [1, 0, 0]
        assert [metric(x, "approvals_waiting") for x in replicas.orchestrators] == [1, 1, 1]

        assert (await b.pause(run_id)).state is State.PAUSED
        await c.resume(run_id)
        with pytest.raises(errors.NotFound, match="did you mean"):
            await b.approve(run_id, "asks")
        answers = await asyncio.gather(*(x.approve(run_id, "ask") for x in (a, b, c)), return_exceptions=True)
        assert sum(isinstance(answer, errors.IllegalTransition) for answer in answers) == 2
        assert (await until(b, run_id, "approval_resolved")).data["by"] == "admin"
        await until(b, run_id, "skill_completed", "ask")
        await b.cancel(run_id)
        await watching
        assert (await c.wait(run_id)).state is State.CANCELLED
        await replicas.reached(run_id, "busy cut")
        assert Counter(replicas.labels(run_id)) == Counter(
            ["first", "busy", "approved", "busy cut", "undo first"]
        )

        replicas.open("busy")
        await c.retry(run_id)
        await b.wait(run_id)
        await b.approve(run_id, "ask")
        assert await assert_whole(a, run_id) == await history(b, run_id)

        (tmp_path / "files").mkdir()
        (tmp_path / "files/note").write_text("from a")
        upload = await a.upload(tmp_path / "files")
        assert (await b.run(Job("a/do", {"script": [["read"]]}, files=upload.snapshot_id))).result == {
            "note": "from a"
        }

        for number in range(20):
            job = Job("a/do", {"script": [["note", "once"]]})
            runs = await asyncio.gather(*(x.run(job, request_id=f"same {number}") for x in (a, b, c)))
            (only,) = {run.run_id for run in runs}
            assert replicas.labels(only) == ["once"]
        with pytest.raises(errors.RequestConflict):
            await c.start(Job("a/do"), request_id="same 0")
        assert [x.logged_errors() for x in replicas.orchestrators] == [[], [], []]


async def test_a_dead_replicas_runs_are_taken_over_within_15_seconds(tmp_path, postgres_url):
    async with three(tmp_path, postgres_url) as (replicas, a, b, c):
        kept, cancelled = [(await a.start(replicas.job(gated(gate)))).run_id for gate in ("kept", "never")]
        watching = asyncio.create_task(history(c, kept))
        await replicas.reached(kept, "kept")
        await replicas.reached(cancelled, "never")
        died = time.time()
        await replicas.orchestrators[0].stop(signal.SIGKILL)
        await replicas.reached(kept, "kept cut")
        replicas.open("kept")
        # This is passed to the dead replica at first.
        await b.cancel(cancelled)

        assert await assert_whole(b, kept) == await watching
        assert replicas.labels(kept) == ["one", "child", "kept", "kept cut", "kept", "three"]
        assert replicas.effects(kept)[4]["time"] - died < 15
        assert (await c.wait(cancelled)).state is State.CANCELLED
        assert sum(metric(x, "runs_taken_over_total") for x in replicas.orchestrators[1:]) >= 1


async def test_a_run_that_changes_replica_stays_one_trace(tmp_path, postgres_url):
    with collecting() as (collector, exporting):
        async with three(tmp_path, postgres_url, CREWLINE_LEASE_SECONDS=str(LEASE), **exporting) as crew:
            replicas, a, b, _ = crew
            run_id = (await a.start(replicas.job(gated("gate")))).run_id
            await replicas.reached(run_id, "gate")
            await eventually(lambda: len(collector.of_run(run_id, "invoke_agent")) == 2)
            await replicas.orchestrators[0].stop(signal.SIGKILL)
            await replicas.reached(run_id, "gate cut")
            replicas.open("gate")
            await assert_whole(b, run_id)
            await eventually(lambda: collector.of_run(run_id, "invoke_workflow"))
    spans = [*collector.of_run(run_id, "invoke"), *collector.of_run(run_id, "skill")]
    assert len({span.trace_id for span in spans}) == 1
    last = collector.of_run(run_id, "invoke_agent")[-1]
    assert collector.lineage(last) == [
        "OrchestratorService/StartRun",
        "invoke_workflow test",
        "invoke_agent a",
    ]


async def test_a_long_step_runs_once_and_a_frozen_replica_is_fenced(tmp_path, postgres_url):
    async with three(tmp_path, postgres_url, CREWLINE_LEASE_SECONDS=str(LEASE)) as (replicas, a, b, _):
        long = await a.run(Job("a/do", {"script": [["note", "long"], ["sleep", 3 * LEASE]]}))
        assert (long.state, replicas.labels(long.run_id)) == (State.COMPLETED, ["long"])

        steps = gated("frozen") | {"three": step(["wait", "three"], needs="two", **ONCE)}
        run_id = (await a.start(replicas.job(steps))).run_id
        await replicas.reached(run_id, "frozen")
        frozen = replicas.orchestrators[0]
        frozen.freeze()
        # Its agent's answer is there for it to read as soon as it wakes, and would let it go on to `three`.
        replicas.open("frozen")
        await replicas.reached(run_id, "three")
        before = await b.get(run_id)
        frozen.process.send_signal(signal.SIGCONT)
        assert await frozen.ended() == 1
        assert "taken over" in frozen.logged_errors()[-1]
        assert (await b.get(run_id)).last_sequence == before.last_sequence

        replicas.open("three")
        events = await assert_whole(b, run_id)
        assert replicas.labels(run_id) == ["one", "child", "frozen", "frozen", "three"]
        assert [x.data["attempt"] for x in events if (x.type, x.step_id) == ("skill_completed", "two")] == [2]


async def test_a_replica_that_wakes_evicted_answers_nothing_from_its_old_memory(tmp_path, postgres_url):
    async with three(tmp_path, postgres_url, CREWLINE_LEASE_SECONDS=str(LEASE)) as (replicas, a, b, _):
        # Their first attempts never end, so the frozen replica has no write whose failure would stop it.
        hang = step(["before_attempt", 2, [["wait", "never"]]])
        asking = (await a.start(replicas.job({"one": hang, "two": step(needs="one", approval="Go?")}))).run_id
        paused = (
            await a.start(replicas.job({"one": hang, "two": step(["wait", "two"], needs="one")}))
        ).run_id
        await asyncio.gather(replicas.reached(asking, "never"), replicas.reached(paused, "never"))
        seen = (await a.pause(paused)).last_sequence
        frozen, metadata = replicas.orchestrators[0], call_metadata(TOKEN)
        async with grpc.aio.insecure_channel(frozen.address) as channel:
            await channel.channel_ready()
            frozen.freeze()
            await until(b, asking, "approval_requested")
            await b.resume(paused)
            stub = OrchestratorServiceStub(channel)
            answer = pb.ResolveApprovalRequest(run_id=asking, step_id="two", approved=True)
            watch = pb.WatchRunRequest(run_id=paused, after_sequence=seen, until_paused=True)
            calls = [stub.ResolveApproval(answer, metadata=metadata), stub.WatchRun(watch, metadata=metadata)]
            await replicas.reached(paused, "two")
            frozen.process.send_signal(signal.SIGCONT)
            assert [(await call.code()).name for call in calls] == ["UNAVAILABLE"] * 2
        await b.approve(asking, "two")
        assert (await b.wait(asking)).state is State.COMPLETED


async def test_a_replica_that_freezes_inside_a_transaction_holds_up_no_takeover(tmp_path, postgres_url):
    async with three(tmp_path, postgres_url, CREWLINE_LEASE_SECONDS=str(LEASE)) as (replicas, a, b, _):
        run_id = (await a.start(replicas.job(gated("gate")))).run_id
        await replicas.reached(run_id, "gate")
        with psycopg.connect(postgres_url) as blocker:
            blocker.execute("LOCK crewline_events IN SHARE MODE")
            replicas.open("gate")
            waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'crewline_events'::regclass"
            await eventually(lambda: blocker.execute(waiting).rowcount)
            replicas.orchestrators[0].freeze()
        await assert_whole(b, run_id)
        replicas.orchestrators[0].process.send_signal(signal.SIGCONT)
        assert await replicas.orchestrators[0].ended() == 1
        await assert_whole(b, run_id)
        assert replicas.labels(run_id) == ["one", "child", "gate", "gate", "three"]


@pytest.mark.parametrize("table", ["crewline_events", "crewline_replicas"])
async def test_a_transaction_left_open_by_a_dropped_connection_holds_up_no_run(tmp_path, postgres_url, table):
    address = urlsplit(postgres_url).netloc.partition("@")[2]
    async with AsyncExitStack() as stack:
        link = await stack.enter_async_context(Link(address))
        url = postgres_url.replace(address, link.address)
        replicas = Replicas(tmp_path, 1, CREWLINE_DATABASE_URL=url, CREWLINE_LEASE_SECONDS=str(LEASE))
        await stack.enter_async_context(replicas)
        client = await stack.enter_async_context(replicas.orchestrators[0].client())
        run_id = (await client.start(replicas.job(gated("gate")))).run_id
        await replicas.reached(run_id, "gate")
        with psycopg.connect(postgres_url) as blocker:
            blocker.execute(f"LOCK {table} IN SHARE MODE")
            if table == "crewline_events":
                replicas.open("gate")
            waiting = f"SELECT FROM pg_locks WHERE NOT granted AND relation = '{table}'::regclass"
            await eventually(lambda: blocker.execute(waiting).rowcount)
            link.strand()
        if table == "crewline_replicas":
            await asyncio.sleep(LEASE)
            replicas.open("gate")
        await replicas.reached(run_id, "three")
        await assert_whole(client, run_id)
        assert replicas.labels(run_id) == ["one", "child", "gate", "three"]


async def test_a_replica_that_freezes_while_it_evicts_another_is_evicted_too(tmp_path, postgres_url):
    """The rows of `dead` and `frozen` stand for replicas, and the connection for the second's."""
    replicas = Replicas(tmp_path, 1, CREWLINE_DATABASE_URL=postgres_url, CREWLINE_LEASE_SECONDS=str(LEASE))
    async with replicas:
        with (
            psycopg.connect(postgres_url, autocommit=True) as onlooker,
            closing(psycopg.connect(postgres_url, application_name="crewline frozen")) as frozen,
        ):
            onlooker.execute("INSERT INTO crewline_replicas VALUES ('dead', 0, 2), ('frozen', 0, 2)")
            frozen.execute("SELECT FROM crewline_replicas WHERE id = 'dead' FOR UPDATE")
            await eventually(lambda: onlooker.execute("SELECT FROM crewline_replicas").rowcount == 1)


async def test_a_rolling_restart_fails_no_run(tmp_path, postgres_url):
    async with three(tmp_path, postgres_url, CREWLINE_DRAIN_SECONDS="2") as (replicas, *clients):
        chain = {f"s{n}": step(["note", f"s{n}"], ["sleep", 0.2], **ONCE) for n in range(5)}
        for earlier, later in pairwise(chain):
            chain[later]["needs"] = earlier
        long = (await clients[0].start(replicas.job(gated("long")))).run_id
        await replicas.reached(long, "long")
        short = []
        for replica, client in zip(replicas.orchestrators, clients, strict=True):
            short += [(await client.start(replicas.job(chain))).run_id for _ in range(5)]
            assert await replica.stop(signal.SIGTERM) == 0
            await replica.start()
        replicas.open("long")
        for run_id in short:
            await assert_whole(clients[0], run_id)
            assert replicas.labels(run_id) == list(chain)
        await assert_whole(clients[0], long)
        assert [x for x in replicas.labels(long) if not x.startswith("long")] == ["one", "child", "three"]
        assert [x.logged_errors() for x in replicas.orchestrators] == [[], [], []]


async def test_a_draining_replica_hands_a_run_over_while_it_finishes_another(tmp_path, postgres_url):
    async with three(tmp_path, postgres_url, CREWLINE_DRAIN_SECONDS="200") as (replicas, a, b, _):
        slow, quick = [(await a.start(replicas.job(gated(gate)))).run_id for gate in ("slow", "quick")]
        await replicas.reached(slow, "slow")
        await replicas.reached(quick, "quick")
        draining = replicas.orchestrators[0]
        draining.process.terminate()
        async with draining.client(patience=0) as impatient:
            with pytest.raises(errors.Unreachable):
                await history(impatient, quick)
        replicas.open("quick")
        await assert_whole(b, quick)
        assert replicas.labels(quick) == ["one", "child", "quick", "three"]
        assert draining.process.poll() is None
        await b.cancel(slow)
        assert await draining.ended() == 0
        assert (await b.wait(slow)).state is State.CANCELLED


async def test_an_outage_longer_than_the_lease_stalls_runs_and_evicts_nobody(tmp_path):
    with running_postgres() as postgres:
        url = new_database(postgres.url)
        async with three(tmp_path, url, CREWLINE_LEASE_SECONDS=str(LEASE)) as (replicas, *clients):
            run_ids = [(await client.start(replicas.job(gated("gate")))).run_id for client in clients]
            watching = asyncio.create_task(history(clients[1], run_ids[0]))
            for run_id in run_ids:
                await replicas.reached(run_id, "gate")
            postgres.crash()
            replicas.open("gate")
            starting = asyncio.create_task(clients[0].start(replicas.job(gated("gate"))))
            await asyncio.sleep(2 * LEASE)
            assert "three" not in replicas.labels(None)
            assert metric(replicas.orchestrators[0], "database_failures_total") > 0
            postgres.start()

            for run_id in [*run_ids, (await starting).run_id]:
                await assert_whole(clients[2], run_id)
                assert replicas.labels(run_id) == ["one", "child", "gate", "three"]
            assert await watching == await history(clients[0], run_ids[0])
            with psycopg.connect(url) as connection:
                assert connection.execute("SELECT count(*) FROM crewline_replicas").fetchone() == (3,)
            assert [x.logged_errors() for x in replicas.orchestrators] == [[], [], []]


async def test_wake_ups_that_an_evicted_replica_took_are_queued_again(tmp_path, postgres_url):
    take = "UPDATE dbos.workflow_status SET status = %s, executor_id = 'evicted' WHERE workflow_uuid LIKE %s"
    queued = "SELECT FROM crewline_runs JOIN dbos.workflow_status ON workflow_uuid = wake_up AND status = 'DELAYED'"
    replicas = Replicas(tmp_path, 1, CREWLINE_DATABASE_URL=postgres_url)
    async with replicas, replicas.orchestrators[0].client() as client:
        with psycopg.connect(postgres_url, autocommit=True) as database:
            for status in ("PENDING", "ERROR"):
                run_id = (await client.start(replicas.job({"doze": {"sleep": "1h"}}))).run_id
                await eventually(lambda x=(status, f"{run_id}:%"): database.execute(take, x).rowcount)
            await eventually(lambda: database.execute(queued).rowcount == 2)
