"""What a trial meant to happen, and what was seen to."""

from dataclasses import dataclass, field

ANSWER = 7
"""The value with which every question is answered."""


@dataclass(frozen=True)
class Race:
    """A command that is sent just as a step's time runs out."""

    command: str
    """Either "signal" or "cancel"."""
    seconds_late: float
    name: str = ""
    value: object = None


@dataclass(frozen=True)
class Script:
    """A run, and how it must go. Steps are named by their ids, nested calls and undos included."""

    name: str
    steps: dict
    ending: tuple
    """Its last state, and the code of its error."""
    results: dict
    """What each step returns, if it completes."""
    required: frozenset
    """The steps that must have completed by the end."""
    undoable: frozenset
    guarded: dict
    """For each step that asks, the effect that must wait for the approval."""
    answers: dict
    """For each step that asks, "approve", "reject" or "cancel"."""
    keys: dict = field(default_factory=dict)
    """The workflow's keys beside its steps."""
    waits: frozenset = frozenset()
    """The steps that complete with no agent."""
    sleeps: dict = field(default_factory=dict)
    """The seconds of each step that sleeps."""
    signals: tuple = ()
    """The names and values that are sent, in this order, as soon as the run is accepted."""
    listeners: tuple = ()
    """The step that must get each of those."""
    races: dict = field(default_factory=dict)
    """By the step whose time is raced."""
    child: "Script | None" = None
    child_steps: tuple = ()
    """The steps that each run the child."""


@dataclass
class Observed:
    """What the clients of one request saw."""

    script: Script
    run_ids: list = field(default_factory=list)
    """The answer to each StartRun."""
    histories: list = field(default_factory=list)
    """Each watcher's events, as they came."""
    approved_at: dict = field(default_factory=dict)
    """When an approval or an answer was first sent for each step."""
    followed: bool = False
    """Its watchers were all told that it had ended."""
    final: object = None
    """The run, as read after the last fault."""
    stored_history: list = field(default_factory=list)
    refusals: list = field(default_factory=list)
    """Why its answers were refused, as they rightly may be. They help to explain a run that is stuck."""
    accepted_at: dict = field(default_factory=dict)
    """When the command of each race was accepted, unless it was refused."""
    children: list = field(default_factory=list)
    """What was read of its child runs after the last fault."""


@dataclass
class Fault:
    kind: str
    target: str
    open_runs: int
    began: float
    ended: float = float("inf")


@dataclass
class Record:
    requests: list = field(default_factory=list)
    effects: list = field(default_factory=list)
    """The agents' own lines. Each attempt notes "begin", and then "end" if it gets that far."""
    stored_runs: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    surprises: list = field(default_factory=list)
    """Refusals and exits that no fault accounts for."""
    evictions: int = 0
    seconds: float = 0
