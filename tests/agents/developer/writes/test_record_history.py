"""Who did what to a record, and when."""

import datetime as dt

import pytest

pytestmark = pytest.mark.wide


def test_each_write_is_recorded_with_its_author_and_names(shop):
    url, order = shop.order(notes="First")
    other, tag = shop.add("/customers", name="Bo")[1], shop.add("/tags", name="Red")[1]
    tea = order["items"][0]
    items = [{"_key": tea["_key"], "price": 3}, {"what": "Rye"}]
    shop.clerk.patch(
        url, json={"customer_id": other["id"], "notes": None, "items": items, "tags": [tag["_key"]]}
    )
    shop.api.patch(url, json={"notes": None})
    assert shop.api.patch(url, json={"notes": "Refused", "items": [{"_key": "0"}]}).status_code == 422
    assert shop.past(url) == [
        (
            "changed",
            [
                ("Customer", "Ann", "Bo"),
                ("Notes", "First", None),
                ("Items", "What: Jam", None),
                (f"{tea['display_name']}: Price", "2.50", "3.00"),
                ("Items", None, "What: Rye"),
                ("Stickers", None, "Red"),
            ],
        ),
        (
            "created",
            [
                ("Customer", None, "Ann"),
                ("Status", None, "new"),
                ("Notes", None, "First"),
                ("Items", None, "What: Tea, Price: 2.50"),
                ("Items", None, "What: Jam"),
            ],
        ),
    ]
    assert shop.past(f"/tags/{tag['_key']}")[0] == (
        "changed",
        [("Orders", None, shop.read(url)["display_name"])],
    )
    assert shop.past(f"/items/{tea['_key']}")[0] == ("changed", [("Price", "2.50", "3.00")])
    assert shop.read(f"/_history{url}?limit=1")["items"][0]["by"] == "clerk"
    page = shop.read(f"/_history{url}?offset=1")
    assert (page["total"], [(x["at"], x["by"]) for x in page["items"]]) == (
        2,
        [(order["_created_at"], "admin")],
    )
    assert (
        abs(dt.datetime.fromisoformat(order["_created_at"]) - dt.datetime.now(dt.UTC)).total_seconds() < 600
    )
    assert order["_created_by"] == "admin"
    assert shop.api.get(f"/_history{url}", headers={"Authorization": ""}).status_code == 401


def test_a_line_that_moves_is_in_both_parents_histories(shop):
    (first, order), (second, other) = shop.order(), shop.order()
    shop.api.patch(f"/items/{order['items'][1]['_key']}", json={"order_id": other["id"]})
    assert shop.past(first)[0] == ("changed", [("Items", "What: Jam", None)])
    assert shop.past(second)[0] == ("changed", [("Items", None, "What: Jam")])


def test_a_secret_is_only_ever_changed(shop):
    url, _ = shop.add("/customers", name="Kim", pin="first-secret")
    shop.api.patch(url, json={"pin": "second-secret"})
    shop.api.delete(url)
    assert shop.past(url) == [
        ("deleted", [("Name", "Kim", None)]),
        ("changed", [("PIN", None, "changed")]),
        ("created", [("Name", None, "Kim"), ("PIN", None, "changed")]),
    ]
    assert "-secret" not in str(shop.sql("SELECT * FROM _crewline_history"))


def test_what_a_deletion_takes_along_or_empties_is_recorded(shop):
    courier_url, courier = shop.add("/couriers", name="Swift")
    url, order = shop.order(courier_id=courier["id"])
    shop.api.delete(courier_url).raise_for_status()
    assert shop.past(url)[0] == ("changed", [("Courier", "Swift", None)])
    shop.api.delete(f"/customers/{order['customer_id']}").raise_for_status()
    action, changes = shop.past(url)[0]
    assert action == "deleted" and {("Customer", "Ann", None), ("Items", "What: Jam", None)} < set(changes)
    assert shop.past(f"/items/{order['items'][0]['_key']}")[0][0] == "deleted"


def test_a_reused_key_has_no_past(shop):
    url, old = shop.add("/couriers", name="Old")
    shop.api.delete(url)
    shop.sql(f"INSERT INTO couriers (id, name) VALUES ({old['id']}, 'Outside')")
    assert (shop.past(url), shop.read(url)["_created_at"], shop.read(url)["_created_by"]) == ([], None, None)
    shop.api.patch(url, json={"name": "Inside"})
    assert shop.past(url) == [("changed", [("Name", "Outside", "Inside")])]
    shop.sql(f"DELETE FROM couriers WHERE id = {old['id']}")
    shop.clerk.post("/couriers/import", content=f"id,name\n{old['id']},New").raise_for_status()
    assert (
        shop.past(url) == [("created", [("Name", None, "New")])] and shop.read(url)["_created_by"] == "clerk"
    )
    for nowhere in ("/couriers/999999", "/couriers/a%00", "/nothing/1"):
        assert shop.api.get(f"/_history{nowhere}").status_code == 404


def test_an_import_of_several_batches_is_recorded_whole_or_not_at_all(shop):
    rows = "name\n" + "".join(f"Batch {x}\n" for x in range(2100))
    count = "SELECT count(*) FROM _crewline_history"
    [(before,)] = shop.sql(count)
    assert (
        shop.api.post("/customers/import", content=rows + "Batch with far too long a name").status_code == 422
    )
    assert shop.sql(count) == [(before,)]
    shop.api.post("/customers/import", content=rows).raise_for_status()
    assert shop.sql(count) == [(before + 2100,)]
    assert {x["_created_by"] for x in shop.read("/customers?q=Batch&limit=1000")["items"]} == {"admin"}


def test_a_table_can_be_named_like_the_apps_own(shop):
    url, _ = shop.add("/history-entries", sign_out_id=shop.add("/sign-outs", name="Drill")[1]["id"])
    assert shop.past(url) == [("created", [("Sign out", None, "Drill")])]
