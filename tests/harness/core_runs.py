"""Drives the engine's core by hand, one input at a time."""

from crewline.orchestrator.core import effects, inputs, machine
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure, Plan, Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.workflow.definition import Workflow

UNDO = {"skill": "agent/undo"}


class CoreRun:
    """Computations are done at once. A test plays the part of the agents and the people."""

    def __init__(self, steps, **given):
        nodes = {name: {"skill": "agent/work", **node} for name, node in steps.items()}
        plan = Plan(
            workflow=Workflow.model_validate({"name": "test", "steps": nodes}), inputs=given, context={}
        )
        self.record = Run(id="run", workflow="test", request_id="", request_digest="", started_at=1)
        self.run = RunState(self.record, plan)
        self.effects = []
        """Those of the last input."""
        self.feed(inputs.Create())

    @property
    def questions(self):
        return {step_id: self.run.steps[step_id].wait.question for step_id in self.run.asking}

    def feed(self, given):
        self.effects, waiting = [], [given]
        while waiting:
            new, refusal = machine.handle(self.run, waiting.pop(0), 1)
            assert refusal is None
            self.effects += new
            jobs = (x for x in new if isinstance(x, effects.StartJob))
            waiting += [inputs.Done(job.step_id, job.ticket, job.work.work()) for job in jobs]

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
