import asyncio
from functools import partial

import sqlalchemy as sa

from crewline.orchestrator.store.opening import open_database
from crewline.orchestrator.store.rates import take_turn
from crewline.orchestrator.store.tables import turns


def turn(database, holder, now, key="k"):
    return database.run(partial(take_turn, key=key, holder=holder, count=3, seconds=10, now=now))


async def test_the_window_slides_and_a_holder_keeps_its_turn(settings):
    with open_database(settings) as database:
        asked = [("a", 0), ("b", 9), ("c", 9), ("d", 9), ("e", 11), ("d", 12), ("f", 40)]
        assert [await turn(database, *x) for x in asked] == [0, 9, 9, 10, 19, 10, 40]
        assert await turn(database, "e", 11, key="another") == 11


async def test_turns_that_are_taken_at_once_keep_the_rate(settings):
    with open_database(settings) as database:
        times = await asyncio.gather(*(turn(database, str(number), 0) for number in range(30)))
    assert sorted(times) == [number // 3 * 10 for number in range(30)]


async def test_keys_that_are_no_longer_used_leave_nothing(settings):
    with open_database(settings) as database:
        for number in range(5):
            await turn(database, "a", 0, key=str(number))
        await turn(database, "a", 1000)
        assert await database.run(lambda x: x.scalars(sa.select(turns.c.key)).all()) == ["k"]
