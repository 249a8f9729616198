from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crewline.orchestrator.workflow.cron import fault, next_tick
from crewline.orchestrator.workflow.definition import Schedule


def ticks(line, zone, start, count, late=0):
    """Each tick is worked out `late` seconds after the one before, as it is once a run has started."""
    time, found = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp(), []
    for _ in range(count):
        time = next_tick(line, zone, time + late)
        found.append(datetime.fromtimestamp(time, ZoneInfo(zone)).strftime("%d %H:%M%z"))
    return found


@pytest.mark.parametrize("late", [0, 0.3, 1700, 2000, 4000])
def test_a_daily_time_ticks_once_on_the_nights_when_the_clocks_change(late):
    spring = ticks("30 2 * * *", "Europe/Berlin", "2027-03-27", 3, late)
    assert spring == ["27 02:30+0100", "28 03:00+0200", "29 02:30+0200"]
    autumn = ticks("30 2 * * *", "Europe/Berlin", "2027-10-30", 3, late)
    assert autumn == ["30 02:30+0200", "31 02:30+0200", "01 02:30+0100"]


def test_a_time_outside_the_changed_hour_keeps_to_the_local_clock():
    assert ticks("0 9 * * *", "America/New_York", "2027-03-13", 2) == ["13 09:00-0500", "14 09:00-0400"]
    assert ticks("0 0 * * *", "America/New_York", "2027-11-06T12:00", 2) == ["07 00:00-0400", "08 00:00-0500"]


def test_an_hourly_line_ticks_in_both_of_the_repeated_hours():
    found = ticks("30 * * * *", "Europe/Berlin", "2027-10-31T02:00", 3)
    assert found == ["31 02:30+0200", "31 02:30+0100", "31 03:30+0100"]


@pytest.mark.parametrize(
    "line", ["0 2 * * *", "*/5 9-17 * mar mon-fri", "@daily", "0 0 29 2 *", "* * * * * *"]
)
def test_a_good_line_has_no_fault(line):
    assert fault(Schedule(cron=line, timezone="Asia/Kolkata")) == []


@pytest.mark.parametrize(
    "line",
    [
        "",
        "daily",
        "61 * * * *",
        "* * * *",
        "0 0 30 2 *",
        "R * * * *",
        "H * * * *",
        "*/0 * * * *",
        "0 0 0 1 1 * 2030",
    ],
)
def test_a_bad_line_is_a_fault(line):
    [(key, text)] = fault(Schedule(cron=line))
    assert key == "cron" and repr(line) in text


@pytest.mark.parametrize("zone", ["", "Europe", "Europe/Berlim", "../x", "a\0", "x" * 5000])
def test_a_bad_zone_is_a_fault(zone):
    assert [key for key, _ in fault(Schedule(cron="0 2 * * *", timezone=zone))] == ["timezone"]
