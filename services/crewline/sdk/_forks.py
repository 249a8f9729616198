"""Lets skills use `multiprocessing` and process pools, whose workers are forks of the agent's process."""

from __future__ import annotations

import os
import signal

import grpc

_FORK_SUPPORT = "GRPC_ENABLE_FORK_SUPPORT"


def allow_forks() -> None:
    """Call this in an agent's own process, before it first uses gRPC."""
    # gRPC would try to carry its connections into the worker, which often aborts that.
    if _FORK_SUPPORT not in os.environ:
        os.environ[_FORK_SUPPORT] = "0"
        # gRPC reads its variables once, for its first channel, which connects to nothing until it is used.
        # The programs that skills start must not inherit the variable.
        grpc.insecure_channel("127.0.0.1:0").close()
        del os.environ[_FORK_SUPPORT]
    os.register_at_fork(after_in_child=_restore_signals)


def _restore_signals() -> None:
    """With the event loop's handlers, a signal that should end the worker would shut the agent down instead."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
