"""`crewline`, with a planted fault: a run that is recovered has forgotten which of its steps completed."""

from crewline.cli import main
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Phase
from crewline.protocol.states import State

load = RunState.__init__


def forget(self, record, *more, **options):
    load(self, record, *more, **options)
    for step in self.steps.values():
        if record.state is State.RUNNING and step.phase is Phase.COMPLETED:
            self.update(step, phase=Phase.NEW, parameters=None)


RunState.__init__ = forget
main()
