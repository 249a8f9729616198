"""One attempt's share of its run's token budget.

Tokens are charged when they are granted, and a reservation is corrected afterwards. So whatever dies in between,
the run has counted at least what was spent.
"""

from __future__ import annotations

import asyncio

from opentelemetry import trace

from crewline.orchestrator.engine import metrics
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors
from crewline.protocol.states import EventType, State
from crewline.transport import telemetry
from crewline.v1.agent_pb2 import TokenRequest, TokenUsage

MOST = 2**63 - 1


class Tokens:
    def __init__(self, live: LiveRun, step: Step) -> None:
        self.used = 0
        self._input = self._output = 0
        self._live = live
        self._step = step
        self._reserved: dict[str, tuple[int, asyncio.Future[None]]] = {}

    async def grant(self, request_id: str, request: TokenRequest) -> bool:
        """False if the run is paused, so that the attempt must stop."""
        live, run = self._live, self._live.run
        # A caller cannot settle while it waits for this step.
        callers = {step.id for step in live.ancestors(self._step)}
        while not live.is_paused and request.tokens and run.tokens_used + request.tokens > run.token_budget:
            if others := [settled for settled, owner in live.reservations.items() if owner not in callers]:
                await asyncio.wait([*others, live.signal], return_when=asyncio.FIRST_COMPLETED)
            else:
                self._run_out(request.tokens)
        if live.is_paused:
            return False
        self._charge(request.tokens)
        if request.reservation and request_id not in self._reserved:
            settled = asyncio.get_running_loop().create_future()
            self._reserved[request_id] = (request.tokens, settled)
            live.reservations[settled] = self._step.id
        else:
            self._report(request.tokens)
        await live.flush()
        return True

    def settle(self, usage: TokenUsage) -> None:
        if usage.reservation_id not in self._reserved:
            raise errors.SkillExecutionFailed(
                f"{self._step.skill} settled a reservation that it does not hold"
            )
        tokens = usage.input_tokens + usage.output_tokens
        self._input += usage.input_tokens
        self._output += usage.output_tokens
        self._charge(tokens - self._release(usage.reservation_id))
        self._report(
            tokens,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            model=usage.model[:200],
        )

    def total_is(self, tokens: int) -> None:
        """An agent that asks for nothing may still say what it used."""
        if (unasked := tokens - self.used) > 0:
            self._charge(unasked)
            self._report(unasked)

    def close(self) -> None:
        for request_id in list(self._reserved):
            self._report(self._release(request_id), "reserved, and never settled")
        counts = {
            telemetry.TOKENS: self.used,
            telemetry.INPUT_TOKENS: self._input,
            telemetry.OUTPUT_TOKENS: self._output,
        }
        trace.get_current_span().set_attributes({key: min(x, MOST) for key, x in counts.items() if x})

    def _run_out(self, tokens: int) -> None:
        live, run = self._live, self._live.run
        left = max(run.token_budget - run.tokens_used, 0)
        reason = f"{self._step.id} needs {tokens:,} tokens, and {left:,} of {run.token_budget:,} are left"
        if run.ending or not live.is_stored:
            raise errors.TokenBudgetExhausted(reason)
        run.paused, run.token_budget_needed = True, min(run.tokens_used + tokens, MOST)
        live.move_run(State.PAUSED, reason)
        live.notify()

    def _release(self, request_id: str) -> int:
        tokens, settled = self._reserved.pop(request_id)
        del self._live.reservations[settled]
        settled.set_result(None)
        return tokens

    def _charge(self, tokens: int) -> None:
        self.used += tokens
        for spender in (self._step, self._live.run):
            spender.tokens_used = min(spender.tokens_used + tokens, MOST)
        self._live.touch(self._step)

    def _report(self, tokens: int, remark: str = "", **data: object) -> None:
        metrics.of(agent_of(self._step.skill)).tokens.inc(tokens)
        message = f"{tokens:,} tokens {remark}".strip()
        self._live.emit(
            EventType.TOKENS_USED, self._step, message, tokens=tokens, attempt=self._step.attempts, **data
        )
