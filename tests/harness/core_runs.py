"""Drives the engine's core by hand, one input at a time."""

from crewline.orchestrator.core import effects, family, inputs, machine
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure, Plan, Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.workflow.definition import Workflow

UNDO = {"skill": "agent/undo"}

_ACTIONS = {"workflow", "wait_for", "ask", "sleep"}


class CoreRun:
    """Computations are done at once. A test plays the part of the agents and the people."""

    def __init__(self, steps, *, settings=None, order=None, **given):
        """`settings` are further keys of the workflow. With an `order`, the run is a child."""
        nodes = {
            name: x if _ACTIONS & x.keys() else {"skill": "agent/work", **x} for name, x in steps.items()
        }
        plan = Plan(
            workflow=Workflow.model_validate({"name": "test", "steps": nodes, **(settings or {})}),
            inputs=given,
            context={},
        )
        self.record = Run(id="run", workflow="test", request_id="", request_digest="", started_at=1)
        if order:
            told = family.Report(order.number)
            self.record.parent = family.ParentLink(step_id="step", depth=1, order=order, told=told)
        self.run = RunState(self.record, plan)
        self.now = 1
        self.jobs = {}
        """The last job of each step that is no computation. A test ends it with `finish`."""
        self.effects = []
        """Those of the last input."""
        self.feed(inputs.Create())

    @property
    def questions(self):
        return {step_id: self.run.steps[step_id].wait.question for step_id in self.run.asking}

    def feed(self, given):
        self.effects, waiting = [], [given]
        while waiting:
            new, refusal = machine.handle(self.run, waiting.pop(0), self.now)
            assert refusal is None
            self.effects += new
            for job in (x for x in new if isinstance(x, effects.StartJob)):
                if isinstance(job.work, effects.Compute):
                    waiting.append(inputs.Done(job.step_id, job.ticket, job.work.work()))
                else:
                    self.jobs[job.step_id] = job

    def finish(self, step_id, value=None):
        """Returns the job's work."""
        job = self.jobs.pop(step_id)
        self.feed(inputs.Done(step_id, job.ticket, value))
        return job.work

    def start(self, step_id):
        if not self.run.attempts[step_id].started:
            self.feed(inputs.AgentReached(step_id))

    def end(self, step_id, outcome, **more):
        self.start(step_id)
        self.feed(inputs.Ended(step_id, outcome, **more))

    def succeed(self, step_id, result=None):
        self.end(step_id, inputs.Succeeded(Payload.of(result)))

    def fail(self, step_id, code="BROKEN", **more):
        self.end(step_id, inputs.Failed(Failure(code=code, message="", **more)))

    def call(self, step_id, request_id="call", key=""):
        self.start(step_id)
        self.feed(inputs.Called(step_id, request_id, "agent/call", Payload.of({}), "digest", key=key))

    def answer(self, step_id, approved=True):
        self.feed(inputs.Answer(step_id, approved, "person"))

    def retry(self, **given):
        plan = self.run.plan.with_inputs(self.run.plan.inputs | given)
        self.feed(inputs.Retry(plan, "", shown=given))

    def crash(self, fault=None):
        """Everything has been stored, and the open attempts are lost."""
        self.run = RunState(self.record, self.run.plan, self.run.steps.values())
        self.feed(fault or inputs.Load())
