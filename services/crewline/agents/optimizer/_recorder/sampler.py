"""One py-spy process, which samples a process and its descendants from outside."""

from __future__ import annotations

import signal
import subprocess
import time
from pathlib import Path

from .order import RATE, Order

_ATTACH_SECONDS, _WRITE_SECONDS = 20, 30


class Sampler:
    """`attach` and `finish` return the reason why there will be no samples, or nothing."""

    def __init__(self, order: Order, pid: int, output: Path, *, idle: bool) -> None:
        assert order.sampler
        self._log = output.with_suffix(".log")
        options = [f"--pid={pid}", f"--rate={RATE}", f"--output={output}", "--format=speedscope"]
        options += ["--subprocesses", "--full-filenames"]
        options += ["--idle"] if idle else []
        options += ["--nonblocking"] if idle or not order.pause else []
        with self._log.open("wb") as log:
            self._process = subprocess.Popen([order.sampler, "record", *options], stdout=log, stderr=log)
        self.pid = self._process.pid

    def attach(self) -> str:
        deadline = time.monotonic() + _ATTACH_SECONDS
        while "Sampling process" not in self._said():
            if self._process.poll() is not None or time.monotonic() > deadline:
                return self._reason()
            time.sleep(0.005)
        return ""

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)

    def finish(self) -> str:
        try:
            self._process.wait(_WRITE_SECONDS)
        except subprocess.TimeoutExpired:
            return "py-spy did not finish writing its samples"
        return "" if "Wrote speedscope" in self._said() else self._reason()

    def _said(self) -> str:
        return self._log.read_text(errors="replace")

    def _reason(self) -> str:
        return " ".join(self._said().split())[-300:] or "py-spy gave no reason"
