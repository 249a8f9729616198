"""Searches in a store that holds runs with every mix of states, workflows, sessions, parents and labels."""

import random

import pytest
import sqlalchemy as sa

from crewline.config.settings import Settings
from crewline.orchestrator.store import finding, tables
from crewline.orchestrator.store.finding import RunFilter
from crewline.orchestrator.store.indexing import index_earlier_runs
from crewline.protocol.states import State
from harness.records import record, stored

ODD = "50% \0 'or' \"1\"=1 --"


def random_runs(dice, count):
    def pick(*values):
        return dice.choices(values, [20, 5, 1][: len(values)])[0]

    return [
        record(
            f"{number:016x}",
            workflow=pick("order", "ship", ODD * 500),
            state=pick(State.COMPLETED, State.PAUSED, State.FAILED),
            session_id=pick("", "one", "two"),
            parent_run_id=pick("", "p"),
            labels=pick({"team": "a"}, {"team": "b", "note": ODD}, {}),
            started_at=float(dice.randrange(100)),
        )
        for number in range(count)
    ]


def passes(run, wanted):
    same = ("workflow", "session_id", "parent_run_id", "request_id")
    return (
        all(getattr(wanted, name) in ("", getattr(run, name)) for name in same)
        and (not wanted.states or run.state in wanted.states)
        and wanted.labels.items() <= run.labels.items()
        and (wanted.since or 0) <= run.started_at < (wanted.before or 100)
    )


async def all_pages(database, wanted, size):
    found, more = await finding.page(database, wanted, size, None)
    while more:
        page, more = await finding.page(database, wanted, size, (found[-1].started_at, found[-1].id))
        found += page
    return [run.id for run in found]


async def test_every_combination_of_filters_gives_what_a_plain_scan_gives(settings):
    dice, matches = random.Random(1), 0
    runs = sorted(random_runs(dice, 300), key=lambda x: (x.started_at, x.id), reverse=True)
    async with stored(settings, runs) as store:
        for _ in range(80):
            like = dice.choice(runs)
            parts = {
                name: getattr(like, name) for name in ("workflow", "session_id", "parent_run_id", "labels")
            }
            parts |= {"states": [like.state, State.FAILED], "since": 20.0, "before": 80.0}
            parts |= {"request_id": like.request_id} if dice.random() < 0.2 else {}
            wanted = RunFilter(**dict(dice.sample(sorted(parts.items()), dice.randrange(6))))
            expected = [run.id for run in runs if passes(run, wanted)]
            assert await all_pages(store.database, wanted, dice.choice([7, 50])) == expected, wanted
            matches += bool(expected)
    assert matches > 60


async def test_a_rare_filter_beside_common_ones_takes_one_batch(settings):
    runs = [record(f"{x:016x}", started_at=x, labels={"team": "a", "order": str(x)}) for x in range(300)]
    wanted = RunFilter(workflow="test", states=[State.COMPLETED], labels={"team": "a", "order": "0"})
    async with stored(settings, runs) as store:
        transactions = []
        sa.event.listen(store.database.engine, "begin", transactions.append)
        assert await finding.find_ids(store.database, wanted, 5) == [runs[0].id]
        assert len(transactions) == 1


async def test_a_request_is_found_only_in_a_run_with_the_labels(settings):
    async with stored(settings, [record(x, labels={"order": x}) for x in "ab"]) as store:
        row = {"run_id": "a", "request_id": "paid", "digest": ""}
        await store.database.run(lambda x: x.execute(sa.insert(tables.requests), row))
        found = [await finding.run_with_request(store.database, {"order": x}, "paid") for x in "ab"]
        assert found == ["a", None]


@pytest.mark.wide
async def test_a_run_that_a_replica_of_format_2_changes_is_indexed_again(postgres_url, tmp_path):
    run = record("a", state=State.RUNNING)
    paused = run.model_copy(update={"state": State.PAUSED, "paused": True, "token_budget_needed": 5})
    async with stored(Settings(home=tmp_path, database_url=postgres_url), [run]) as store:
        for written, waits in ((paused, 1), (run, 0)):
            change = sa.update(tables.runs).values(format=2, body=written.model_dump_json())
            await store.database.run(lambda connection, change=change: connection.execute(change))
            await index_earlier_runs(store.database)
            rows = await store.database.run(lambda x: x.execute(sa.select(tables.open_waits)).all())
            assert len(rows) == waits
            assert await finding.find_ids(store.database, RunFilter(workflow="test"), 5) == ["a"]
