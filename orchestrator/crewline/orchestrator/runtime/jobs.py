"""The work that the core has done for it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.attempts.working_files import Listings
from crewline.orchestrator.core import effects, inputs, parent, rerun
from crewline.orchestrator.runtime.other_runs import OtherRuns
from crewline.protocol import snapshots
from crewline.protocol.snapshots import Entry

if TYPE_CHECKING:
    from crewline.orchestrator.store.sessions import SessionStore


async def perform(
    work: effects.Work, host: Host, sessions: SessionStore | None, others: OtherRuns | None
) -> Any:
    match work:
        case effects.Compute():
            await host.load(work.payloads)
            return await host.compute(work.work)
        case effects.MergeFiles():
            return await merge_files(host.listings, work.onto, work.changes)
        case effects.SaveContext():
            assert sessions
            await host.load(work.updates.values())
            # The session must never hold the context of a run that a crash could still make fail.
            await host.flush()
            return await sessions.write_back(
                host.run.record, {key: x.value for key, x in work.updates.items()}
            )
        case _:
            assert others
            return await others.perform(work, host)


async def with_files(host: Host, given: inputs.FromRun) -> inputs.FromRun:
    """Another run's message as the core takes it: a parent's order to retry comes with the files to go on from."""
    run = host.run
    if isinstance(given, inputs.FromParent) and parent.is_retry(run, given.order):
        kept = rerun.kept_changes(run, ())
        snapshot = await merge_files(host.listings, run.record.first_snapshot, kept, in_parallel=False)
        return replace(given, snapshot=snapshot)
    return given


async def merge_files(
    listings: Listings, onto: str, changes: Sequence[tuple[str, str]], *, in_parallel: bool = True
) -> str:
    """Changes that were made `in_parallel` must not clash. Others are applied in their order."""
    base = await listings.load(onto)
    merged: dict[str, Entry | None] = {}
    current = ChainMap[str, Entry | None](merged, dict(base))
    for before_id, after_id in changes:
        before, after = await listings.load(before_id), await listings.load(after_id)
        merged |= (
            snapshots.fitting_changes(before, after, current)
            if in_parallel
            else snapshots.diff(before, after)
        )
    return await listings.save(snapshots.apply(base, merged)) if merged else onto
