"""Final states, writes to several records, and the words of refusals."""

import pytest

pytestmark = pytest.mark.wide


def final(response):
    return response.status_code in (409, 422) and "is final" in response.text


def messages(response):
    return [x["msg"] for x in response.json()["detail"]]


def chosen(*records):
    return [{"_key": x["_key"], "_version": x["_version"]} for x in records]


def test_a_final_record_changes_by_no_route(shop):
    (courier_url, courier), (tag_url, tag) = (
        shop.add("/couriers", name="Swift"),
        shop.add("/tags", name="Red"),
    )
    url, order = shop.order(courier_id=courier["id"], tags=[tag["_key"]])
    order = shop.clerk.patch(url, json={"status": "done", "items": [{"what": "Last"}]}).json()
    assert order["_final"] and order["items"][0]["_final"] and not shop.read(tag_url)["_final"]
    line, other = f"/items/{order['items'][0]['_key']}", shop.order()[1]
    assert not other["_final"] and not other["items"][0]["_final"]
    new_line = {"order_id": order["id"], "what": "More"}
    for method, path, body in [
        ("PATCH", url, {"notes": "Late"}),
        ("PATCH", url, {"status": "new"}),
        ("PATCH", url, {"items": []}),
        ("PATCH", url, {"tags": []}),
        ("DELETE", url, None),
        ("PATCH", line, {"what": "Other"}),
        ("PATCH", line, {"order_id": other["id"]}),
        ("PATCH", f"/items/{other['items'][0]['_key']}", {"order_id": order["id"]}),
        ("DELETE", line, None),
        ("POST", "/items", new_line),
        ("POST", "/first-records", {"/items": new_line}),
        ("POST", "/items/bulk", {"records": chosen(*order["items"]), "delete": True}),
        ("PATCH", tag_url, {"orders": []}),
        ("DELETE", courier_url, None),
        ("DELETE", f"/customers/{order['customer_id']}", None),
    ]:
        assert final(shop.api.request(method, path, json=body)), (method, path, body)
    assert final(shop.api.post("/items/import", content=f"order_id,what\n{order['id']},More"))
    assert shop.api.patch(url, json={"status": "done", "items": chosen(*order["items"])}).json() == order
    assert shop.clerk.post("/remarks", json={"order_id": order["id"], "body": "Thanks"}).status_code == 201


def test_an_admins_override_is_recorded_and_can_reopen(shop):
    url, order = shop.order()
    mark = ("Final state", None, "overridden by an admin")
    shop.api.patch(f"{url}?override=true", json={"status": "paid"})
    assert shop.api.patch(f"{url}?override=true", json={"status": "new"}).status_code == 422
    assert shop.past(url)[0] == ("changed", [("Status", "new", "paid")])
    shop.api.patch(url, json={"status": "done"})
    assert shop.clerk.patch(f"{url}?override=true", json={"notes": "Late"}).status_code == 403
    shop.api.post(
        "/items/import?override=true", content=f"order_id,what\n{order['id']},More"
    ).raise_for_status()
    assert shop.past(url)[0] == ("changed", [("Items", None, "What: More"), mark])
    assert not shop.api.patch(f"{url}?override=true", json={"status": "new"}).json()["_final"]
    assert shop.past(url)[0] == ("changed", [("Status", "done", "new"), mark])
    shop.api.patch(url, json={"status": "done"})
    assert shop.api.delete(f"{url}?override=true").status_code == 204
    assert shop.past(url)[0][0] == "deleted" and mark in shop.past(url)[0][1]


def test_several_records_change_together_or_not_at_all(shop):
    (url, first), (_, second), (done_url, _) = shop.order(), shop.order(), shop.order()
    done = shop.api.patch(done_url, json={"status": "done"}).json()
    refusal = shop.api.post("/orders/bulk", json={"records": chosen(first, done), "set": {"status": "paid"}})
    assert refusal.json()["detail"][0]["loc"] == ["body", "records", 1, "status"]
    assert messages(refusal) == [f"“{done['display_name']}”: “done” is final"] and shop.read(url) == first

    body = {"records": chosen(first, second, first), "set": {"status": "paid"}}
    assert shop.clerk.post("/orders/bulk", json=body).json() == {"changed": 2}
    assert shop.past(url)[0] == ("changed", [("Status", "new", "paid")])
    for action in ({"set": {"status": "done"}}, {"delete": True}):
        refusal = shop.api.post("/orders/bulk", json={"records": chosen(first, second)} | action)
        assert [(x["loc"][2], x["type"]) for x in refusal.json()["detail"]] == [(0, "stale"), (1, "stale")]
        assert (refusal.status_code, refusal.json()["current"]) == (409, shop.read(url))
    gone = {"records": [{"_key": first["_key"]}, {"_key": "0"}], "delete": True}
    assert messages(shop.api.post("/orders/bulk", json=gone)) == ["“Order #0”: It has been deleted"]
    for action in ({}, {"set": {"notes": "A"}, "delete": True}, {"set": {"nonsense": 1}}):
        assert shop.api.post("/orders/bulk", json={"records": chosen(first)} | action).status_code == 422


def test_every_rule_holds_for_several_records(shop):
    boss = shop.add("/customers", name="Boss")[1]
    both = chosen(boss, shop.add("/customers", name="Aide", boss_id=boss["id"])[1])
    assert shop.clerk.post("/customers/bulk", json={"records": both, "set": {"pin": "1"}}).status_code == 403
    shared = shop.api.post("/customers/bulk", json={"records": both, "set": {"email": "a@b.example"}})
    assert shared.status_code == 409 and "Another record has this" in shared.text
    if shop.kind == "adopted":
        checked = shop.api.post("/customers/bulk", json={"records": both[:1], "set": {"name": "Nobody"}})
        assert messages(checked)[0].startswith("“Boss”: The database refused")
    assert (
        "“Boss” is in use"
        in shop.api.post("/customers/bulk", json={"records": both[:1], "delete": True}).text
    )
    assert shop.api.post("/customers/bulk", json={"records": both, "delete": True}).json() == {"deleted": 2}


def test_refusals_are_in_everyday_words(shop):
    url, order = shop.order()
    customer, line = f"/customers/{order['customer_id']}", f"/items/{order['items'][0]['_key']}"
    for path, body, message in [
        (customer, {"name": " "}, "This is required"),
        (customer, {"name": "x" * 21}, "Use at most 20 characters"),
        (customer, {"name": 5}, "Enter text"),
        (customer, {"name": "a\0"}, "This holds an invisible or broken character that cannot be stored"),
        (customer, {"email": "ann"}, "Enter an e-mail address, as in name@example.com"),
        (customer, {"boss_id": "x"}, "Enter a whole number"),
        (customer, {"colour": "red"}, "There is no such field"),
        (line, {"price": "-1"}, "Must be at least 0.00"),
        (line, {"price": "1.234"}, "Use at most 2 digits after the decimal point"),
        (line, {"price": "cheap"}, "Enter a number"),
        (url, {"status": "lost"}, "Choose “new”, “paid” or “done”"),
        (url, {"due": "2030-02-31"}, "Enter a date that exists, as in 2030-01-31"),
        (url, {"placed": "2030-02-02", "due": "2030-02-01"}, "Cannot be before Day of order"),
        (url, {"items": "none"}, "Give a list"),
        (url, {"items": [{"_key": "0"}]}, "This line has been removed, or is listed twice"),
    ]:
        assert messages(shop.api.patch(path, json=body)) == [message]
    assert shop.clerk.patch(customer, json={"pin": "1"}).json()["detail"] == "Only an admin can set PIN."
    user = shop.api.post("/auth/users", json={"username": "<b>", "password": "long enough"})
    assert user.status_code == 422 and "pattern" not in messages(user)[0]
    assert shop.api.get(url, headers={"Authorization": ""}).json()["detail"] == "Sign in first."
    for content in (b"x" * 33 * 2**20, iter([b"x" * 2**20] * 33)):
        large = shop.api.post("/customers/import", content=content)
        assert large.status_code == 413 and "at most 32 MB" in large.json()["detail"]
