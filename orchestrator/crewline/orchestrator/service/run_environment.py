"""How a run keeps to the environment of the command that started it, and when it takes another."""

from __future__ import annotations

from crewline.orchestrator.attempts.environments import (
    Environment,
    Environments,
    current_environment,
    listed,
    way_out,
)
from crewline.orchestrator.core.inputs import EnvironmentChange
from crewline.orchestrator.core.records import Run
from crewline.protocol.errors import IllegalTransition

_SWITCHED = "the run now has this command's environment"


def for_resuming(run: Run, known: Environments, command: str, *, switch: bool) -> EnvironmentChange | None:
    """The command is refused if the run would pause again for its environment."""
    if switch:
        return EnvironmentChange(known.save(current_environment.get()), [_SWITCHED])
    _own(run, known, command)
    return None


def for_retrying(run: Run, known: Environments, *, switch: bool) -> EnvironmentChange | None:
    """A retry is how a person corrects one of Crewline's settings, such as a model's key."""
    offered = current_environment.get()
    if switch:
        return EnvironmentChange(known.save(offered), [_SWITCHED])
    correctable = known.settings_in(offered) if offered else frozenset()
    if not ((own := _own(run, known, "retry", correctable)) and offered):
        return None
    differing = own.differences(offered)
    settings = {name: offered.values[name] for name in differing & correctable}
    notes = [f"the run now has this command's {listed(settings)}"] if settings else []
    if kept := differing - settings.keys():
        notes.append(f"the run keeps its own {listed(kept)}; add --this-environment to use this command's")
    return EnvironmentChange(known.save(Environment({**own.values, **settings})), notes)


def _own(
    run: Run, known: Environments, command: str, replaceable: frozenset[str] = frozenset()
) -> Environment | None:
    try:
        return known.load(run.environment, replaceable) if run.environment else None
    except IllegalTransition as error:
        raise IllegalTransition(error.message, suggested_fix=way_out(command, run.id)) from None
