"""Times, answers and JSON as people type them."""

from datetime import UTC, datetime, timedelta

import pytest

from crewline.cli._answers import read_answer
from crewline.cli._inputs import json_value
from crewline.cli._times import read_time
from crewline.protocol.errors import ParameterInvalid

NOW = datetime(2030, 1, 31, 12).astimezone()


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("1h30m", NOW - timedelta(minutes=90)),
        ("7d ago", NOW - timedelta(days=7)),
        ("Yesterday", datetime(2030, 1, 30).astimezone()),
        ("9:05", datetime(2030, 1, 31, 9, 5).astimezone()),
        ("2030-01-02", datetime(2030, 1, 2).astimezone()),
        ("2030-01-02\u00a010:00:30", datetime(2030, 1, 2, 10, 0, 30).astimezone()),
        ("2030-01-02t10:00+01:00", datetime(2030, 1, 2, 9, tzinfo=UTC)),
        ("2030-01-02 10:00 UTC", datetime(2030, 1, 2, 10, tzinfo=UTC)),
    ],
)
def test_a_time(text, time):
    assert read_time(text, "--since", NOW) == time


@pytest.mark.parametrize("text", ["", ":", "5", "02/01/2030", "2030-02-30", "25:00", "0001-01-01"])
def test_what_is_no_time_is_refused_with_examples(text):
    with pytest.raises(ParameterInvalid, match=r"--since: .* is not a time") as refusal:
        read_time(text, "--since", NOW)
    assert "90m" in refusal.value.suggested_fix


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        ("007", {"type": "string"}, "007"),
        ("1.10", {"type": ["string", "null"]}, "1.10"),
        ('"quoted"', {"type": "string"}, "quoted"),
        ("null", {"anyOf": [{"type": "string"}, {"type": "null"}]}, None),
        ("air", {"enum": ["air", "sea"]}, "air"),
        ("12", {"type": ["string", "integer"]}, 12),
        ("No", {"type": "boolean"}, False),
        (str(2**70), {"type": "integer"}, 2**70),
    ],
)
def test_an_answer_is_read_by_its_schema(text, schema, value):
    assert repr(read_answer(text, schema, "--value")) == repr(value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{“paid”: true}", "curly quote"),
        ("{paid: true}", "double quotes"),
        ("paid", "Text takes double quotes"),
    ],
)
def test_bad_json_names_its_cause(text, said):
    with pytest.raises(ParameterInvalid) as refusal:
        json_value(text, "--value")
    assert said in refusal.value.message + refusal.value.suggested_fix
