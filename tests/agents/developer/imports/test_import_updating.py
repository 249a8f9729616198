"""Export, edit, import."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from crewline.agents.developer.project import write_project
from harness.apps import api_of
from harness.spreadsheets import SHOP, apply, as_file, edits, export, preview, problems

pytestmark = pytest.mark.wide

PATH = "/customers"


def add(api, path, /, **body):
    return api.post(path, json=body).raise_for_status().json()


def now(api, record, path=PATH):
    return api.get(f"{path}/{record['_key']}").json()


def change(api, record, /, **body):
    api.patch(f"{PATH}/{record['_key']}", json=body).raise_for_status()


@pytest.fixture
def ann(api):
    return add(api, PATH, name="Ann", email="ann@lee.example", phone="030 1", credit="5.00")


@pytest.fixture
def bob(api, ann):
    return add(api, PATH, name="Bob", email="bob@ray.example", phone="030 2", boss_id=ann["id"])


def test_the_preview_saves_nothing_and_the_import_does_what_it_showed(api, ann, bob):
    first, second = export(api, PATH)
    new = dict.fromkeys(first, "") | {"Name": "Cy", "State": "On hold"}
    file = as_file([first | {"Phone": "", "Credit": "7,5", "Boss": "cy"}, second, new])
    shown = preview(api, PATH, file)
    assert (shown["added"], shown["changed"], shown["unchanged"]) == (1, 1, 1)
    assert edits(shown) == [(2, "Phone", "030 1", ""), (2, "Credit", "5.00", "7.50"), (2, "Boss", "", "Cy")]
    assert shown["additions"] == [{"line": 4, "values": {"Name": "Cy", "State": "on_hold"}}]
    assert export(api, PATH) == [first, second]
    apply(api, PATH, file)
    saved = now(api, ann)
    assert (saved["phone"], saved["credit"], saved["boss"]["display_name"]) == (None, "7.50", "Cy")
    assert saved["boss_id"] == bob["id"] + 1, "a preview uses up no numbers"
    assert now(api, bob)["_version"] == bob["_version"]


def test_without_a_preview_nothing_is_overwritten(api, ann):
    (row,) = export(api, PATH)
    for file in (as_file([row | {"Name": "Anna"}]), "name,email\nAnna,ANN@lee.example"):
        assert api.post(f"{PATH}/import", content=file).status_code == 422
    assert now(api, ann) == ann


def test_one_bad_row_keeps_every_change_out(api, ann, bob):
    first, second = export(api, PATH)
    token = preview(api, PATH, as_file([first | {"Phone": "1 1"}]))["confirm"]
    file = as_file([first | {"Phone": "1 1"}, second | {"Name": ""}])
    assert problems(preview(api, PATH, file)) == [(3, "Name")]
    assert api.post(f"{PATH}/import", content=file, params={"confirm": token}).status_code == 422
    assert now(api, ann) == ann


def test_rows_sorted_without_their_stamps_overwrite_nothing(api, ann, bob):
    first, second = export(api, PATH)
    change(api, ann, phone="030 9")
    file = as_file([second | {"_stamp": first["_stamp"]}, first | {"_stamp": second["_stamp"]}])
    assert problems(preview(api, PATH, file)) == [(2, "_stamp"), (3, "_stamp")]


def test_a_change_since_the_export_is_not_reverted(api, ann, bob):
    first, second = export(api, PATH)
    change(api, ann, name="Anna", credit="6.00")
    shown = apply(api, PATH, as_file([first | {"Phone": "030 9", "Credit": "5"}, second]))
    assert edits(shown) == [(2, "Phone", "030 1", "030 9")]
    assert shown["notes"] == ["Line 2: Changed in the app since the export. The newer values stay."]
    assert [now(api, ann)[x] for x in ("name", "credit", "phone")] == ["Anna", "6.00", "030 9"]


def test_a_cell_that_both_sides_changed_needs_a_choice(api, ann):
    file = as_file([export(api, PATH)[0] | {"Phone": "030 8", "Postcode": "N1"}])
    change(api, ann, phone="030 9")
    (problem,) = preview(api, PATH, file)["problems"]
    assert "“030 9” in the app" in problem["message"]
    assert edits(preview(api, PATH, file, conflicts="app")) == [(2, "Postcode", "", "N1")]
    apply(api, PATH, file, conflicts="file")
    assert now(api, ann)["phone"] == "030 8"


def test_a_record_deleted_since_the_export_comes_back_only_on_request(api, ann):
    file = as_file(export(api, PATH))
    api.delete(f"{PATH}/{ann['_key']}")
    assert preview(api, PATH, file)["questions"] == ["conflicts"]
    assert preview(api, PATH, file, conflicts="app")["added"] == 0
    apply(api, PATH, file, conflicts="file")
    assert now(api, ann)["name"] == "Ann"


def test_a_change_since_the_preview_refuses_the_import(api, ann):
    file = "email,phone\nann@lee.example,030 8"
    token = preview(api, PATH, file)["confirm"]
    change(api, ann, phone="030 9")
    assert api.post(f"{PATH}/import", content=file, params={"confirm": token}).status_code == 409
    assert now(api, ann)["phone"] == "030 9"


def test_a_row_without_a_key_is_matched_by_a_unique_field(api, ann, bob):
    shown = apply(api, PATH, "Email,Postcode,pin\nANN@lee.example,N1,1234\nbob@ray.example,,")
    assert edits(shown) == [(2, "Postcode", "", "N1"), (2, "Pin", "(secret)", "(secret)")]
    assert "1234" not in str(shown["changes"])
    assert [now(api, ann)[x] for x in ("email", "phone", "postcode")] == ["ann@lee.example", "030 1", "N1"]
    assert problems(preview(api, PATH, "email,phone\nann@lee.example,1 1\nAnn@lee.example,2 2")) == [(3, "")]


def test_a_copied_row_is_a_new_record_once_its_key_is_emptied(api, ann):
    (row,) = export(api, PATH)
    copy = row | {"Name": "Cy", "Email": ""}
    assert problems(preview(api, PATH, as_file([row, copy]))) == [(3, "")]
    shown = apply(api, PATH, as_file([row, copy | {"Id": ""}]))
    assert (shown["added"], shown["unchanged"]) == (1, 1)


def test_a_row_with_an_emptied_key_and_the_same_address_still_reverts_nothing(api, ann):
    (row,) = export(api, PATH)
    change(api, ann, phone="030 9")
    assert edits(preview(api, PATH, as_file([row | {"Id": "", "Postcode": "N1"}]))) == [
        (2, "Postcode", "", "N1")
    ]


def test_what_excel_makes_of_an_export_is_no_edit(api):
    for day in ("2030-01-02", "2030-03-04"):
        add(api, PATH, name=day, phone="4917012345678", postcode="01067", joined=day, credit="1234.50")
    first, second = export(api, PATH)
    altered = {"Phone": "4.91701E+12", "Postcode": "1067", "Credit": "1234.5"}
    rows = [
        first | altered | {"Name": "1/2/2030", "Joined": "1/2/2030"},
        second | altered | {"Joined": "3/4/30"},
    ]
    assert preview(api, PATH, as_file(rows))["unchanged"] == 2
    shown = preview(api, PATH, as_file([first | {"Postcode": "1067"}]), verbatim=True)
    assert edits(shown) == [(2, "Postcode", "01067", "1067")]


def test_a_reference_is_changed_by_its_name_or_by_its_key(api, ann, bob):
    cy = add(api, PATH, name="Cy")
    row = export(api, PATH)[1]
    for cells, new in [({"Boss": "Cy"}, "Cy"), ({"boss_id": cy["id"]}, "Cy"), ({"Boss": ""}, "")]:
        assert edits(preview(api, PATH, as_file([row | cells]))) == [(2, "Boss", "Ann", new)]


def test_the_preview_shows_what_rules_do_and_refuse(api, ann):
    tea, _ = add(api, "/products", name="Tea", price="4.00"), add(api, "/products", name="Pot", price="9.00")
    sale = add(api, "/sales", customer_id=ann["id"], product_id=tea["id"])
    (row,) = export(api, "/sales")
    shown = preview(api, "/sales", as_file([row | {"Product": "Pot", "Tax": "1"}]))
    assert edits(shown) == [(2, "Product", "Tea", "Pot"), (2, "Price", "4.00", "9.00")]
    assert "Tax is calculated" in shown["notes"][0]
    api.patch(f"/sales/{sale['_key']}", json={"state": "done"}).raise_for_status()
    assert preview(api, "/sales", as_file([row]))["unchanged"] == 1
    file = as_file([row | {"Price": "3"}])
    assert preview(api, "/sales", file)["questions"] == ["override"]
    apply(api, "/sales", file, override=True)
    assert now(api, sale, "/sales")["price"] == "3.00"


def test_an_import_that_is_sent_twice_at_once_happens_once(api):
    file = "name\nAnn\nBob"
    with ThreadPoolExecutor(3) as pool:
        for turn in range(1, 4):
            confirm = {"params": {"confirm": preview(api, PATH, file)["confirm"]}}
            how = confirm if turn > 1 else {"headers": {"Idempotency-Key": confirm["params"]["confirm"]}}
            sent = [pool.submit(api.post, f"{PATH}/import", content=file, **how) for _ in range(3)]
            assert [x.result().json()["imported"] for x in sent] == [2, 2, 2]
            assert api.get(PATH).json()["total"] == 2 * turn


@pytest.fixture(scope="session")
def other(app_python, tmp_path_factory):
    write_project(SHOP, folder := tmp_path_factory.mktemp("other"))
    with api_of(app_python, folder) as client:
        yield client


def test_another_database_s_file_overwrites_nothing(api, ann, other):
    name = f"Zoe {ann['id']} {api.base_url.port}"
    other.delete(f"{PATH}/{ann['id']}")
    other.post(f"{PATH}/import", content=f"id,name,phone\n{ann['id']},{name},040 1").raise_for_status()
    (row,) = [x for x in export(other, PATH) if x["Name"] == name]
    unstamped = {x: y for x, y in row.items() if x != "_stamp"}
    for file in (as_file([row]), as_file([row | {"Postcode": "N1"}]), as_file([unstamped])):
        assert problems(preview(api, PATH, file)) == [(2, "Id")]
    assert apply(api, PATH, as_file([row]), skip="Id")["added"] == 1
    assert now(api, ann) == ann
