"""Reading the lines with which a started process reports to its parent."""

import io
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import uvloop

from crewline.transport import spawning


async def report_of(output):
    reading, writing = os.pipe()
    os.write(writing, output)
    os.close(writing)
    with os.fdopen(reading, "rb") as stdout:
        return await spawning.read_report(SimpleNamespace(stdout=stdout))


async def test_other_lines_are_passed_over_and_half_a_report_is_none():
    assert await report_of(b'Welcome\n{"port": 1}\n') == {"port": 1}
    assert await report_of(b'Welcome\n{"port": 1') is None
    assert await report_of(b"") is None


def test_no_file_that_another_thread_opens_meanwhile_is_closed():
    done = threading.Event()

    def use_files():
        while not done.is_set():
            os.close(os.open(os.devnull, os.O_RDONLY))

    async def read_reports():
        return [await report_of(b'{"port": 1}\n') for _ in range(5000)]

    with ThreadPoolExecutor() as threads:
        users = [threads.submit(use_files) for _ in range(2)]
        try:
            assert uvloop.run(read_reports()) == [{"port": 1}] * 5000
        finally:
            done.set()
    assert [x.exception() for x in users] == [None, None]


def test_an_error_goes_to_the_parent_until_the_server_is_ready_and_is_raised_after_that():
    pipe = io.StringIO()
    with pytest.raises(SystemExit, match="1"), spawning.reporting_errors(pipe):
        raise OSError("the port is taken")
    assert json.loads(pipe.getvalue())["error"] == "the port is taken"

    pipe.close()
    with pytest.raises(OSError, match="the log is gone"), spawning.reporting_errors(pipe):
        raise OSError("the log is gone")
