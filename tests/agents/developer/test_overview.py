"""What the overview's charts count, and what they say that they leave out."""

import datetime as dt

import pytest

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import parse_spec
from harness.apps import api_of

pytestmark = pytest.mark.wide

SPEC = """
name: Charts
entities:
  order:
    fields:
      day: date
      amount: money
      status: {choices: [paid, cancelled, Refunded, partly refunded, Closed Lost, VOID, returned, отменён]}
  rental:
    fields: {day: date, amount: money, status: {choices: [returned, rejected]}}
  sale:
    fields: {at: datetime, amount: money, state: string, is_voided: boolean, cancelled_at: date, stage: {to: stage}}
  stage:
    fields: {name: string}
  application:
    fields: {day: date, status: {choices: [rejected, withdrawn]}}
"""


def month(ago):
    today = dt.datetime.now().astimezone()
    year, index = divmod(today.year * 12 + today.month - 1 - ago, 12)
    return f"{year}-{index + 1:02}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("charts")
    write_project(parse_spec(SPEC, "spec.yaml"), folder)
    return folder


@pytest.fixture(params=["sqlite", "postgresql"])
def api(app_python, folder, tmp_path, request):
    url = (
        f"sqlite:///{tmp_path}/a.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )
    with api_of(app_python, folder, DATABASE_URL=url) as api:
        yield api


def chart(api, title, path, records):
    """The points and the note while the table holds just these records."""
    saved = [api.post(path, json=x).raise_for_status().json() for x in records]
    (found,) = [x for x in api.get("/overview").json()["charts"] if x["title"] == title]
    for record in saved:
        api.delete(f"{path}/{record['_key']}").raise_for_status()
    return {x["label"]: float(x["value"]) for x in found["points"]}, found["note"]


def test_only_what_was_sold_counts_and_the_real_months_stay(api):
    day = f"{month(0)}-01"

    def orders(*records):
        return chart(api, "Orders: amount by month", "/orders", [{"amount": 10} | x for x in records])

    states = [
        "paid",
        "cancelled",
        "cancelled",
        "Refunded",
        "partly refunded",
        "Closed Lost",
        "VOID",
        "returned",
    ]
    points, note = orders(*({"day": day, "status": x} for x in [*states, "отменён", None]))
    assert points == {month(0): 30}
    reasons = {"2 cancelled", "1 refunded", "1 closed lost", "1 void", "1 returned", "1 отменён"}
    assert set(note.removeprefix("Left out: ").removesuffix(".").split(", ")) == reasons

    rentals = [{"day": day, "amount": 5, "status": x} for x in ("returned", "rejected")]
    assert chart(api, "Rentals: amount by month", "/rentals", rentals) == (
        {month(0): 5},
        "Left out: 1 rejected.",
    )
    applications = [{"day": day, "status": x} for x in ("rejected", "withdrawn")]
    counted = chart(api, "Applications by month", "/applications", applications)
    assert counted == ({month(0): 1}, "Left out: 1 withdrawn.")

    stage = api.post("/stages", json={"name": "Canceled"}).json()["id"]
    ways = [
        {"state": "Shipped"},
        {"state": "CANCELLED"},
        {"is_voided": True},
        {"cancelled_at": day},
        {"stage_id": stage},
    ]
    sales = [{"at": f"{day}T12:00:00Z", "amount": 7} | x for x in ways]
    assert chart(api, "Sales: amount by month", "/sales", sales)[0] == {month(0): 7}

    real = [{"day": f"{month(3)}-05"}, {"day": f"{month(1)}-05"}]
    points, note = orders(*real, {"day": "2612-05-01"}, {"day": "1026-03-01"}, {"day": "1970-01-01"}, {})
    assert points == {month(3): 10, month(2): 0, month(1): 10, month(0): 0}
    assert note == "Left out: 1 with no day, 2 dated 1026-03 to 1970-01, 1 dated 2612-05."
    assert orders({"day": day}, *({"day": f"2612-0{n}-01"} for n in (1, 2, 3)))[0] == {month(0): 10}

    # Old books, and one order from today.
    points, note = orders(*({"day": f"2013-0{n}-01"} for n in (1, 2, 4)), {"day": day})
    assert points == {"2013-01": 10, "2013-02": 10, "2013-03": 0, "2013-04": 10}
    assert note == f"Left out: 1 dated {month(0)}."

    # A year that is mistyped by a little takes the place of no more than one real month.
    points, note = orders(*({"day": f"{month(n)}-01"} for n in (-20, *range(26))))
    assert all(points[month(n)] == 10 for n in range(23))
    assert note == f"Left out: 3 dated {month(25)} to {month(23)}."
    assert orders() == ({}, "")
