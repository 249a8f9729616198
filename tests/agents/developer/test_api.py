"""What the apps' own tests leave out: requests at the same moment, and files as people save them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import parse_spec
from harness.apps import api_of
from harness.postgres import new_database

pytestmark = pytest.mark.wide

SPEC = """
name: Depot
entities:
  town: {fields: {name: {required: true}}}
  parcel:
    fields:
      name: {required: true, label: Имя}
      town: {to: town}
      inside: {to: parcel}
      sent: date
      price: {type: money, places: 3}
      half: {compute: price * 0.5}
      pin: {secret: true}
      state: {choices: [new, won, lost], required: true, default: new, transitions: {new: [won, lost]}}
"""


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def api(request, app_python, tmp_path_factory):
    """A worker may come back to this module, so each set-up has a database of its own."""
    write_project(parse_spec(SPEC, "spec.yaml"), folder := tmp_path_factory.mktemp("depot"))
    url = ""
    if request.param == "postgresql":
        url = new_database(request.getfixturevalue("postgres_server"), "LOCALE 'C' TEMPLATE template0")
    with api_of(app_python, folder, DATABASE_URL=url) as client:
        for name in ("Псков", "Twin", "twin"):
            client.post("/towns", json={"name": name})
        yield client


def test_of_two_moves_at_once_only_one_is_made(api):
    with ThreadPoolExecutor(2) as pool:
        for _ in range(15):
            url = "/parcels/" + api.post("/parcels", json={"name": "Race"}).json()["_key"]
            moves = [pool.submit(api.patch, url, json={"state": x}) for x in ("won", "lost")]
            assert sorted(x.result().status_code for x in moves) == [200, 422]


@pytest.mark.parametrize(
    ("price", "half"), [("2.010", "1.01"), ("-2.010", "-1.01"), ("-0.001", "0.00"), (None, "0.00")]
)
def test_a_computed_value_is_rounded_half_up(api, price, half):
    assert api.post("/parcels", json={"name": "Half", "price": price}).json()["half"] == half


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_spreadsheet_is_read(api, encoding):
    rows = [
        "Parcels;;;;",
        "",
        "ИМЯ;Town ;sent;price;Inside",
        f'"a;{encoding}";псков;01.02.2030;1 234,5;b {encoding}',
    ]
    text = "\r\n".join([*rows, f"b {encoding};;;;", ";;;;"])
    assert api.post("/parcels/import", content=text.encode(encoding)).json() == {"imported": 2}
    (found,) = api.get("/parcels", params={"q": f"пСКОВ {encoding}"}).json()["items"]
    assert (found["name"], found["sent"], found["price"]) == (f"a;{encoding}", "2030-02-01", "1234.500")
    assert found["inside"]["display_name"] == f"b {encoding}"


def test_each_unclear_cell_is_named_and_nothing_is_added(api):
    text = "name;sent;price;town\nFine;;;\nA;01/02/2030;;\nB;;1,234;\nC;;;twin\nD;;;Nowhere\n;;1;\n"
    faults = api.post("/parcels/import", content=text).json()["detail"]
    assert [x["loc"][1:] for x in faults] == [
        [3, "sent"],
        [4, "price"],
        [5, "town_id"],
        [6, "town_id"],
        [7, "name"],
    ]
    assert api.get("/parcels?name=Fine").json()["total"] == 0


@pytest.mark.parametrize("footer", ["Total,3.00", "Printed on Monday"])
def test_a_footer_does_not_become_a_record(api, footer):
    refusal = api.post("/parcels/import", content=f"name,price\nA,1\nB,2\n{footer}\n")
    assert refusal.json()["detail"][0]["loc"] == ["body", 4, ""]


def test_another_encoding_is_refused_until_it_is_named(api):
    data = "name\nКороб".encode("cp1251")
    assert "UTF-8" in api.post("/parcels/import", content=data).json()["detail"][0]["msg"]
    api.post("/parcels/import?encoding=cp1251", content=data)
    assert api.get("/parcels?q=КОРОБ").json()["total"] == 1


def test_an_editor_sets_no_secret_and_skips_no_state(api):
    user = {"username": "clerk", "password": "for this test", "role": "editor"}
    api.post("/auth/users", json=user)
    editor = {"Authorization": "Bearer " + api.post("/auth/login", data=user).json()["access_token"]}
    assert api.post("/parcels", json={"name": "P", "pin": "1"}, headers=editor).status_code == 403
    for text in ("name,pin\nP,1", "name,state\nP,won"):
        assert api.post("/parcels/import", content=text, headers=editor).status_code == 422
        assert api.post("/parcels/import", content=text).json() == {"imported": 1}
