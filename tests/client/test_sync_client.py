import asyncio
import inspect
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from crewline.client import Client, SyncClient, errors
from harness.stacks import eventually, step, unique


@pytest.fixture
def sync(stack):
    with SyncClient() as client:
        yield client


def program(text):
    return [sys.executable, "-W", "error", "-c", f"{PRELUDE}{textwrap.dedent(text)}"]


PRELUDE = """
import os, sys, threading
from crewline.client import Job, SyncClient, errors
client = SyncClient()
def echo(value):
    return client.call("a/do", {"value": value})
"""


def output_of(text):
    done = subprocess.run(program(text), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def compare(asynchronous, blocking):
    def public(thing):
        return {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}

    wanted, found = public(asynchronous), public(blocking)
    assert found.keys() == wanted.keys()
    for name, member in wanted.items():
        if not callable(member):
            compare(member, found[name])
            continue
        assert inspect.signature(found[name]) == inspect.signature(member), name
        assert not inspect.iscoroutinefunction(found[name]), name
        assert inspect.isgeneratorfunction(found[name]) == inspect.isasyncgenfunction(member), name
        assert getattr(found[name], "__wrapped__", member.__func__) is member.__func__, name


def test_it_has_every_method_of_the_async_client():
    assert inspect.signature(SyncClient) == inspect.signature(Client)
    compare(Client(), SyncClient())


def test_calls_iterators_sessions_and_files(stack, sync, tmp_path):
    session = sync.sessions.create(unique("sync"), {"colour": "red"})
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text("да")
    options = {"session": session.session_id, "files": sync.upload(tmp_path / "in").snapshot_id}
    run = sync.run(stack.job({"one": step(value=1), "two": step(value=2)}, job=options))
    assert [x.result for x in sync.steps(run.run_id, page_size=1)] == [1, 2]
    assert [x.run_id for x in sync.runs(session=session.session_id)] == [run.run_id]
    assert [x.sequence for x in sync.events(run.run_id)] == list(range(1, run.last_sequence + 1))
    assert session.session_id in [x.session_id for x in sync.sessions.list()]
    sync.download(run.snapshot_id, tmp_path / "out")
    assert (tmp_path / "out/a.txt").read_text() == "да"
    with pytest.raises(errors.NotFound):
        sync.schedules.pause("none")
    with pytest.raises(errors.NotFound):
        list(sync.events("none"))


def test_a_slow_reader_gets_every_event_of_a_long_stream(stack, sync):
    run = sync.run(stack.job({"each": step(for_each=list(range(40)))}))
    events = sync.events(run.run_id)
    first = next(events)
    assert len(list(sync.events(run.run_id))) == run.last_sequence > 64
    assert [x.sequence for x in (first, *events)] == list(range(1, run.last_sequence + 1))


def test_threads_share_one_client(sync):
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda n: sync.call("a/do", {"value": n}), range(24))) == list(range(24))


def test_the_users_code_runs_in_the_calling_thread_with_no_event_loop(stack, sync):
    """Django refuses a query on an event loop, and gives each thread its own connection and transaction."""
    places = []

    def note_place():
        places.append((threading.current_thread(), asyncio._get_running_loop()))
        return 1

    def approve(event):
        note_place()
        sync.approve(event.run_id, event.step_id)

    assert sync.call("a/do", {"value": (note_place() for _ in "x")}) == [1]
    sync.on("approval_requested", approve)
    run = sync.start(stack.job({"gate": {"approval": "Sure?"}}))
    assert sync.wait(run.run_id, until_paused=False).state == "COMPLETED"
    assert places == [(threading.current_thread(), None)] * 2


def test_a_callbacks_error_reaches_the_caller_and_an_async_callback_is_refused(sync):
    with pytest.raises(TypeError, match="plain function"):
        sync.on("*", asyncio.sleep)
    sync.on("*", lambda event: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sync.call("a/do")


async def test_it_works_inside_a_running_event_loop(stack, sync, tmp_path):
    assert sync.call("a/do", {"value": 1}) == 1
    assert sync.upload(tmp_path).snapshot_id is not None
    async with stack.client() as other:
        assert await other.call("a/do", {"value": 2}) == 2
        assert next(sync.runs()).state


async def test_a_client_that_is_dropped_hangs_up(stack, sync):
    list(sync.waits())
    port = int(stack.info["address"].rpartition(":")[2])

    def connections():
        return {x.laddr for x in psutil.Process().net_connections() if x.raddr and x.raddr.port == port}

    before, sessions = connections(), SyncClient().sessions
    list(sessions.list())
    (own,) = connections() - before
    del sessions
    await eventually(lambda: own not in connections(), 20)


def test_closing_ends_another_threads_call_with_an_error(stack, sync):
    run, watching = sync.start(stack.job({"nap": {"sleep": "1h"}})), threading.Event()
    sync.on("*", lambda event: watching.set())
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(sync.wait, run.run_id)
        assert watching.wait(60)
        sync.close()
        with pytest.raises(errors.Unreachable, match="closed"):
            waiting.result(60)
    sync.cancel(run.run_id)


def test_a_forked_child_works_before_and_after_the_parents_first_call(stack):
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def in_child(work):
            sys.stdout.flush()
            if not (pid := os.fork()):
                try:
                    print(work())
                except errors.CrewlineError as error:
                    print("refused" if "forked" in error.message else error)
                sys.stdout.flush()
                os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0
        in_child(lambda: echo("first"))
        print(echo("parent"))
        try:
            client.get("none")
        except errors.NotFound:
            in_child(lambda: echo("second"))
        run = client.run(Job("a/do"))
        for step in client.steps(run.run_id, page_size=1):
            in_child(lambda: echo("third"))
        for event in client.events(run.run_id):
            in_child(lambda: echo("never"))
            break
        print(echo("parent"))
    """
    # With an open stream, gRPC's own fork handlers may crash the child before it can be told.
    variables = os.environ | {"GRPC_ENABLE_FORK_SUPPORT": "0"}
    done = subprocess.run(program(script), capture_output=True, text=True, timeout=120, env=variables)
    assert done.stdout.split() == ["first", "parent", "second", "third", "refused", "parent"], done.stderr


@pytest.mark.wide
def test_a_program_exits_cleanly_without_closing_and_its_threads_may_outlive_the_main_one(stack):
    script = """
        def late():
            threading.main_thread().join()
            print(SyncClient().call("a/do", {"value": "late"}))
        threading.Thread(target=late).start()
        unfinished = client.events(client.run(Job("a/do")).run_id)
        print(next(unfinished).sequence)
    """
    assert output_of(script) == ["1", "late"]


@pytest.mark.wide
def test_ctrl_c_ends_a_wait_and_the_client_works_on(stack, sync):
    run = sync.start(stack.job({"nap": {"sleep": "1h"}}))
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            for event in client.events({run.run_id!r}):
                if event.sequence == 1:
                    print("watching", flush=True)
        except KeyboardInterrupt:
            print(client.cancel({run.run_id!r}).run_id)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(program(script), **pipes) as process:
        assert process.stdout.readline() == "watching\n"
        process.send_signal(signal.SIGINT)
        output, complaints = process.communicate(timeout=60)
        # If it comes just as a coroutine is made, Python warns that this was never awaited.
        assert (output, process.returncode, "Traceback" in complaints) == (f"{run.run_id}\n", 0, False)
