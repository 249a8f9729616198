"""Deployer: tests, builds, releases and verifies a project, and takes a bad release back.

Each target has a process that outlives the agent. For the local target it is the keeper (`_keeper`), which
supervises one app. For the command target it is the runner (`_runner`), which runs the user's commands once.
An attempt holds a claim, which is a file lock, while it waits for either. A claim that is gone means that the
attempt was cancelled or has crashed, and the release is taken back.
"""

from ._skills import agent

__all__ = ["agent"]
