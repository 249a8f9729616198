from datetime import UTC, datetime

from crewline.cli.output.texts import DISCARDED, Texts
from crewline.client import Event


def event(kind, **data):
    return Event(1, kind, "run", "step", datetime.now(UTC), "", data)


def piece(text, first=False, last=False):
    return event("text_written", id="a", text=text, first=first, last=last)


def printed(*events):
    texts = Texts()
    return [line for x in events for line in texts.lines(x)]


def test_pieces_become_whole_lines_that_cannot_steer_the_terminal():
    lines = printed(
        piece("Dear A", first=True), piece("da,\r\n\n  \x1b[2J" + "word " * 25), piece("end", last=True)
    )
    assert lines == ["| Dear Ada,", "|", "|   \\u001b[2J" + "word " * 17 + "word", "| " + "word " * 7 + "end"]


def test_a_text_that_is_lost_refused_or_replaced_gets_one_note():
    half, whole = piece("Dear", first=True), piece("Hi", first=True, last=True)
    assert printed(half, event("skill_started"), whole) == ["| Dear", DISCARDED, "| Hi"]
    assert printed(whole, event("text_discarded", id="a"), whole) == ["| Hi", DISCARDED, "| Hi"]
    assert printed(whole, event("skill_started"), whole, event("skill_completed")) == [
        "| Hi",
        DISCARDED,
        "| Hi",
    ]
