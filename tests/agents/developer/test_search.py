"""A generated API finds text whatever its case and accents, alike on SQLite and PostgreSQL."""

import unicodedata

import pytest

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import catalogue
from harness.apps import api_of
from harness.postgres import new_database

pytestmark = pytest.mark.wide

# Each name, and ways to type it that find no other.
FOUND_BY = {
    "Müller": ["muller", "MÜLLER", "mu\u0308ller"],
    unicodedata.normalize("NFD", "Crème brûlée"): ["creme brulee", "crème", "BRÛLÉE"],
    "Großstraße": ["grossstrasse", "GROẞSTRAẞE", "gros", "straße"],
    "Weiss": ["weiß"],
    "Фёдор": ["федор", "ФЁДОР"],
    "Семен": ["семён"],
    "Łukasz Søren Đặng": ["lukasz soren dang"],
    "Æther cœur": ["aether coeur"],
    "İzmir Işık": ["izmir isik"],
    "ΟΔΥΣΣΕΥΣ": ["οδυσσεύς"],
    "O’Brien": ["o'brien"],
    "ﬁnch ＡＢＣ": ["finch", "abc"],
    "東京 한국 😀": ["京", "한국", "😀"],
    "50% é.*[x]\\_": ["%", "_", ".*", "[x]\\", "e.*["],
}


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def api(request, app_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    write_project(catalogue.usual_spec("crm"), folder)
    url = f"sqlite:///{folder}/a.db"
    if request.param == "postgresql":
        # In this locale PostgreSQL itself knows the cases of ASCII letters only.
        url = new_database(request.getfixturevalue("postgres_server"), "LOCALE 'C' TEMPLATE template0")
    with api_of(app_python, folder, DATABASE_URL=url) as client:
        for name in FOUND_BY:
            customer = client.post("/customers", json={"name": name}).raise_for_status().json()
            client.post("/orders", json={"customer_id": customer["id"]}).raise_for_status()
        yield client


def found(api, path="/customers", **query):
    return [x["display_name"] for x in api.get(path, params=query).raise_for_status().json()["items"]]


def test_a_name_is_found_however_it_is_typed(api):
    for name, ways in FOUND_BY.items():
        for typed in (name, *ways):
            assert (typed, found(api, q=typed)) == (typed, [name])
            assert (typed, found(api, name__contains=typed)) == (typed, [name])


def test_a_record_is_found_by_the_name_that_it_is_shown_with(api):
    for typed in ("muller", "Order #1 (Müller)", "order #1"):
        assert found(api, "/orders", q=typed) == ["Order #1 (Müller)"]


def test_contains_takes_a_phrase_and_equals_stays_exact(api):
    assert found(api, name__contains="brulee creme") == []
    assert [found(api, name=x) for x in ("Müller", "Muller", "Müll")] == [["Müller"], [], []]
    for query in ({"id__contains": "1"}, {"name__contains": "a" * 201}, {"name__contains": "\0"}):
        assert api.get("/customers", params=query).status_code == 422


def test_relevance_puts_the_shortest_name_first(api):
    assert found(api, q="er", sort="_relevance")[:2] == ["Müller", "Æther cœur"]


def test_chosen_records_are_exported(api):
    def export(*keys):
        return api.post("/customers/export.csv?sort=-id", json={"keys": keys})

    assert [line.split(",")[1] for line in export("1", "4", "999").text.splitlines()[1:]] == [
        "Weiss",
        "Müller",
    ]
    assert len(export().text.splitlines()) == 1
    assert export("not a number").status_code == 422
