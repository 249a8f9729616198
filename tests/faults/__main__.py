"""Strike a deployment with faults while it works, and check what came of its runs."""

import argparse
import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import uvloop

from faults.checker import check, count_stragglers
from faults.trial import run_trial


def main():
    parser = argparse.ArgumentParser("scripts/faults", description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--default-retries", action="store_true", help="give the steps no retry rule")
    options = parser.parse_args()
    if not 0 <= 2 * options.faults <= options.runs or not options.runs:
        parser.error("there must be at least one run, and two for each fault")
    # The trial must never reach a developer's own database or collector.
    for name in [name for name in os.environ if name.startswith(("CREWLINE_", "OTEL_"))]:
        del os.environ[name]
    folder = Path(tempfile.mkdtemp(prefix="crewline-faults-"))
    print(f"Logs and effects are in {folder}, which is kept if a rule is broken.", file=sys.stderr)
    try:
        record = uvloop.run(until_stopped(folder, options))
    except asyncio.CancelledError:
        return "Stopped, with nothing checked."
    violations = check(record)
    for name, figure in (figures(record) | {"violations": len(violations)}).items():
        print(f"{name:<36}{figure:>8,}")
    for violation in violations:
        print(*filter(None, violation), sep=": ")
    if not violations:
        shutil.rmtree(folder)
    return 1 if violations else 0


async def until_stopped(folder, options):
    """After one signal the open runs finish, and are checked. A second cancels the trial."""
    stop, trial = asyncio.Event(), asyncio.current_task()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: trial.cancel() if stop.is_set() else stop.set()
        )
    return await run_trial(folder, **vars(options), on_fault=show_fault, stopped=stop.is_set)


def show_fault(faults):
    fault = faults[-1]
    print(
        f"{len(faults):>4} {fault.kind} ({fault.target}), with {fault.open_runs} runs open", file=sys.stderr
    )


def figures(record):
    ends = Counter(x.final.state.lower() for x in record.requests if x.final)
    begun = [(x["run"], x["step"], x["attempt"]) for x in record.effects if x["label"] == "begin"]
    steps = {attempt[:2] for attempt in begun}
    watched = [event for x in record.requests for history in x.histories for event in history]
    return {
        "runs": len(record.requests),
        **{f"  {state}": count for state, count in sorted(ends.items())},
        "steps that began": len(steps),
        "  nested calls": sum("/" in step_id for _, step_id in steps),
        "  undos": sum(step_id.endswith(":undo") for _, step_id in steps),
        "  attempts that began again": len(set(begun)) - len(steps),
        "  stragglers": count_stragglers(record),
        "child runs": sum(len(x.children) for x in record.requests),
        "approvals and answers": sum(len(x.approved_at) for x in record.requests),
        **waits(record),
        "events watched": len(watched),
        "faults": len(record.faults),
        **{f"  {kind}": count for kind, count in sorted(Counter(x.kind for x in record.faults).items())},
        "replicas that woke evicted": record.evictions,
        "seconds": round(record.seconds),
    }


def waits(record):
    stored = [event for x in record.requests for event in x.stored_history]
    counts = Counter(f"waits: {x.data['kind']}" for x in stored if x.type == "skill_waiting")
    counts["signals"] = sum(x.type == "signal_received" for x in stored)
    for request in (x for x in record.requests if x.final):
        for step_id, race in request.script.races.items():
            is_first = (request.final.step(step_id).state == "COMPLETED") == (race.command == "signal")
            counts[f"races: {race.command} {'first' if is_first else 'second'}"] += 1
    return dict(sorted(counts.items()))


sys.exit(main())
