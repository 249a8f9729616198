"""Every kind of app is a sound spec, and means its own things by the words that kinds share."""

import pytest

from crewline.agents.designer.interpretation import from_request
from crewline.agents.shared.spec import Spec, catalogue, checks, dump_spec, parse_spec

KINDS = catalogue.kinds()
# Nothing in these kinds has to refer to them.
STANDING_ALONE = {("shelter", "volunteer")}


def links(spec):
    return {
        key: {x.to or x.many for x in entity.fields.values()} - {None}
        for key, entity in spec.entities.items()
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_is_a_valid_spec_whose_tables_are_all_linked(kind):
    spec = catalogue.usual_spec(kind)
    assert list(checks.problems(spec)) == []
    assert set(KINDS[kind].entities + KINDS[kind].core) <= catalogue.entries([kind]).keys()
    groups = [{key, *targets} for key, targets in links(spec).items()]
    reached = groups[0]
    for _ in groups:
        reached = reached.union(*(group for group in groups if group & reached))
    assert {(kind, key) for key in spec.entities.keys() - reached} <= STANDING_ALONE


@pytest.mark.parametrize("kind", KINDS)
def test_a_kinds_own_tables_fit_in_one_spec(kind):
    entries = catalogue.entries([kind])
    keys = catalogue.complete([*KINDS[kind].entities, *KINDS[kind].tables, "invoice"], in_kinds=[kind])
    assert list(checks.problems(Spec(name="All", entities={x: entries[x].entity(keys) for x in keys}))) == []
    assert KINDS[kind].means.keys() <= entries.keys()


def test_the_shared_tables_fit_in_one_spec_that_survives_its_file():
    entries = catalogue.entries()
    spec = Spec(name="All", entities={key: entry.entity(entries) for key, entry in entries.items()})
    assert parse_spec(dump_spec(spec), "spec.yaml") == spec
    assert {x for entry in entries.values() for x in entry.needs} <= entries.keys()


def test_only_one_kind_shares_a_table():
    shared = [key for kind in KINDS.values() for key, entry in kind.tables.items() if entry.words]
    assert len(shared) == len(set(shared))


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (
            "a garage with cars and jobs",
            {"work_order": {"vehicle"}, "vehicle": {"customer"}, "customer": set()},
        ),
        ("a plumber with clients and jobs", {"job": {"customer"}, "customer": set()}),
        ("recruitment with jobs and applicants", {"vacancy": set(), "candidate": {"vacancy"}}),
        (
            "a gym with classes and bookings",
            {"class": set(), "booking": {"member", "class"}, "member": set()},
        ),
        ("a hotel with rooms and bookings", {"room": set(), "booking": {"guest", "room"}, "guest": set()}),
        ("a clinic with patients and invoices", {"patient": set(), "invoice": {"patient"}}),
        ("автосервис: машины и клиенты", {"vehicle": {"customer"}, "customer": set()}),
        ("appointments for my salon", {"appointment": {"client"}, "client": set()}),
    ],
)
def test_a_word_names_the_table_that_the_trade_means_by_it(request_, expected):
    assert links(from_request(request_)[0]) == expected


@pytest.mark.parametrize("request_", ["a CRM for my gym", "a gym CRM"])
def test_a_trade_that_only_says_who_the_app_is_for_changes_no_table(request_):
    assert from_request(request_)[0].entities == catalogue.usual_spec("crm").entities
