"""`crewline`, with a planted fault: a run that is recovered has forgotten which of its steps completed."""

from crewline.cli import main
from crewline.orchestrator.engine.live import LiveRun
from crewline.protocol.states import State

load = LiveRun.__init__


def forget(self, run, plan, steps, *more):
    for step in steps:
        if run.state is State.RUNNING and step.state is State.COMPLETED:
            step.state = State.PENDING
    load(self, run, plan, steps, *more)


LiveRun.__init__ = forget
main()
