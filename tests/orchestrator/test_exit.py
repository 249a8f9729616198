import os
import signal
import sys

import pytest

from harness.replicas import TOKEN, Server

WITH_A_STUCK_THREAD = """
import threading
from crewline.cli import main

threading.Thread(target=threading.Event().wait, name="stuck").start()
main()
"""


@pytest.mark.wide
async def test_a_thread_that_never_ends_does_not_keep_a_stopped_orchestrator_alive(tmp_path):
    environment = os.environ | {"CREWLINE_HOME": str(tmp_path), "CREWLINE_TOKEN": TOKEN}
    server = Server(tmp_path / "log", ["orchestrator"], environment)
    server.program = [sys.executable, "-c", WITH_A_STUCK_THREAD]
    try:
        await server.start()
        assert await server.stop(signal.SIGTERM) == 0
    finally:
        server.process.kill()
        server.process.wait()
    assert "stuck" in server.log.read_text()
