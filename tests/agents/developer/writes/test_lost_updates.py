"""Stale writes, repeated requests and twin addresses, one after another and at the same moment."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness.apps import api_of

pytestmark = pytest.mark.wide

ROUNDS = 8


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def stale(response, status=409):
    assert response.status_code == status, response.text
    assert {x["type"] for x in response.json()["detail"]} == {"stale"}
    return [x["loc"][1:] for x in response.json()["detail"]]


def test_a_record_has_one_version_alone_in_a_list_and_as_a_line(shop):
    url, order = shop.order(tags=[shop.add("/tags", name="Red")[1]["_key"]])
    assert shop.api.get(url).headers["ETag"] == f'"{order["_version"]}"'
    assert shop.read(f"/orders?id={order['id']}")["items"][0]["_version"] == order["_version"]
    assert shop.read(f"/items?order_id={order['id']}")["items"] == order["items"]


def test_edits_to_different_fields_merge_and_to_one_field_do_not(shop):
    url, order = shop.order()
    seen = {"_version": order["_version"]}
    assert shop.clerk.patch(url, json=seen | {"notes": "First"}).status_code == 200
    merged = shop.api.patch(url, json=seen | {"due": "2030-01-01", "items": []}).json()
    assert (merged["notes"], merged["due"]) == ("First", "2030-01-01")
    assert shop.api.patch(url, json=seen | {"notes": "First"}).status_code == 200
    for notes in ("Second", None):
        refusal = shop.api.patch(url, json=seen | {"notes": notes, "status": "paid"})
        assert stale(refusal) == [["notes"]]
        assert refusal.json()["current"] == merged == shop.read(url)
    assert shop.api.patch(url, json={"notes": "No version"}).json()["notes"] == "No version"


def test_if_match_guards_a_change_and_a_deletion(shop):
    url, _ = shop.order()
    old = shop.api.get(url).headers["ETag"]
    new = shop.api.patch(url, json={"notes": "New"}, headers={"If-Match": f"W/{old}"}).headers["ETag"]
    assert stale(shop.api.patch(url, json={"notes": "X"}, headers={"If-Match": old}), 412) == [["notes"]]
    assert stale(shop.api.delete(url, headers={"If-Match": old}), 412) == [["notes"]]
    assert stale(shop.api.delete(url, headers={"If-Match": "nonsense"}), 412)
    assert shop.api.patch(url, json={}, headers={"If-Match": "*"}).status_code == 200
    assert shop.api.delete(url, headers={"If-Match": f"{old}, {new}"}).status_code == 204


def test_another_programs_write_is_noticed(shop):
    url, order = shop.order()
    shop.sql(f"UPDATE orders SET notes = 'Outside' WHERE id = {order['id']}")
    shop.sql(f"UPDATE items SET price = 9 WHERE order_id = {order['id']}")
    body = {"_version": order["_version"], "notes": "Mine", "items": [], "due": "2030-01-01"}
    assert stale(shop.api.patch(url, json=body)) == [["notes"], ["items"]]


@pytest.mark.parametrize("method", ["POST", "PATCH", "DELETE"])
def test_a_list_is_stale_after_a_write_to_a_line_by_its_own_route(shop, method):
    url, order = shop.order()
    path = "/items" if method == "POST" else f"/items/{order['items'][0]['_key']}"
    shop.api.request(method, path, json={"order_id": order["id"], "what": "Other"}).raise_for_status()
    kept = [{"_key": x["_key"]} for x in order["items"]]
    assert stale(shop.api.patch(url, json={"_version": order["_version"], "items": kept})) == [["items"]]
    assert stale(shop.api.delete(url, headers={"If-Match": order["_version"]}), 412) == [["items"]]


def test_a_lines_own_version_counts_within_its_parent(shop):
    url, order = shop.order()
    line = {name: order["items"][0][name] for name in ("_key", "_version")}
    shop.api.patch(f"/items/{line['_key']}", json={"what": "Other"})
    refusal = shop.api.patch(url, json={"notes": "Undone", "items": [line | {"what": "Mine"}]})
    assert stale(refusal) == [["items", 0, "what"]]
    assert refusal.json()["current"] == shop.read(url) and len(shop.read(url)["items"]) == 2


def test_links_are_stale_after_a_write_from_the_other_side(shop):
    (url, order), (tag, _) = shop.order(), shop.add("/tags", name="Blue")
    shop.api.patch(tag, json={"orders": [order["_key"]]}).raise_for_status()
    refusal = shop.api.patch(url, json={"_version": order["_version"], "tags": []})
    assert stale(refusal) == [["tags"]] and "Stickers" in refusal.text


def test_a_version_tells_nothing_of_a_secret(shop):
    url, first = shop.add("/customers", name="Kim", pin="1234")
    shop.sql(f"UPDATE customers SET pin = '0000' WHERE id = {first['id']}")
    assert shop.read(url)["_version"] == first["_version"]
    # If the right guess brought the first version back, an admin could find the secret.
    assert shop.api.patch(url, json={"pin": "1234"}).json()["_version"] != first["_version"]
    assert stale(shop.api.patch(url, json={"_version": first["_version"], "pin": "1234"})) == [["pin"]]


def test_of_several_writes_at_once_to_one_field_one_is_made(shop):
    for _ in range(ROUNDS):
        url, order = shop.order()
        bodies = [{"_version": order["_version"], "notes": x} for x in "abcd"]
        answers = at_once(*(partial(shop.api.patch, url, json=x) for x in bodies))
        assert sorted(x.status_code for x in answers) == [200, 409, 409, 409]
        assert [x.json()["notes"] for x in answers if x.is_success] == [shop.read(url)["notes"]]


def test_a_line_and_its_parent_written_at_once_lose_nothing(shop):
    for _ in range(ROUNDS):
        url, order = shop.order()
        first = order["items"][0]
        whole, own, added = at_once(
            partial(
                shop.api.patch,
                url,
                json={"_version": order["_version"], "items": [{"_key": first["_key"], "what": "A"}]},
            ),
            partial(
                shop.api.patch, f"/items/{first['_key']}", json={"_version": first["_version"], "what": "B"}
            ),
            partial(shop.api.post, "/items", json={"order_id": order["id"], "what": "C"}),
        )
        assert (sorted([whole.status_code, own.status_code]), added.status_code) == ([200, 409], 201)
        assert [x["what"] for x in shop.read(url)["items"]] == (
            ["A", "C"] if whole.is_success else ["B", "Jam", "C"]
        )


def test_links_written_at_once_from_both_sides_all_arrive(shop):
    for _ in range(3):
        (url, order), (tag_url, tag) = shop.order(), shop.add("/tags", name="Both")
        answers = at_once(
            partial(shop.api.patch, url, json={"tags": [tag["_key"]]}),
            partial(shop.api.patch, tag_url, json={"orders": [order["_key"]]}),
        )
        assert [x.status_code for x in answers] == [200, 200] and len(shop.read(url)["tags"]) == 1


def test_no_line_arrives_after_its_order_is_final(shop):
    for _ in range(ROUNDS):
        url, order = shop.order()
        done, _ = at_once(
            partial(shop.api.patch, url, json={"status": "done"}),
            partial(shop.api.post, "/items", json={"order_id": order["id"], "what": "Late"}),
        )
        assert shop.read(url) == done.json()


def test_a_repeated_post_adds_one_record(shop):
    customer = shop.add("/customers", name="Twice")[1]
    body = {"customer_id": customer["id"], "items": [{"what": "Tea", "price": "1"}]}
    for number in range(ROUNDS):
        key = {"Idempotency-Key": f"key {number}"}
        answers = at_once(*[partial(shop.api.post, "/orders", json=body, headers=key)] * 3)
        assert [(x.status_code, x.json()) for x in answers] == [(201, answers[0].json())] * 3
    assert shop.read(f"/orders?customer_id={customer['id']}")["total"] == ROUNDS
    first = answers[0].json()
    other = shop.api.post("/orders", json=body | {"items": [{"what": "Jam"}]}, headers=key)
    assert (other.status_code, other.json()["current"]) == (409, first)
    assert shop.clerk.post("/orders", json=body, headers=key).json()["id"] != first["id"]
    shop.api.delete(f"/orders/{first['_key']}")
    assert "deleted" in shop.api.post("/orders", json=body, headers=key).json()["detail"]


def test_a_refused_post_does_not_use_up_its_key(shop):
    key = {"Idempotency-Key": "refused"}
    assert shop.api.post("/customers", json={"name": "A", "boss_id": 10**6}, headers=key).status_code == 422
    assert shop.api.post("/customers", json={"name": "A"}, headers=key).status_code == 201


def test_keys_and_versions_outlast_a_restart(app_python, shop_folder, tmp_path):
    answers = []
    for _ in range(2):
        with api_of(app_python, shop_folder, DATABASE_URL=f"sqlite:///{tmp_path}/app.db") as api:
            answers.append(api.post("/tags", json={"name": "Once"}, headers={"Idempotency-Key": "1"}).json())
            assert api.get("/tags").json()["total"] == 1
    assert answers[0] == answers[1]


def test_an_address_is_unique_in_any_case(shop):
    for number in range(ROUNDS):
        names = ("ann", "Ann", "ANN") if number % 2 else ("юля", "Юля", "ЮЛЯ")
        bodies = [{"name": "Twin", "email": f"{x}{number}@lee.example"} for x in names]
        answers = at_once(*(partial(shop.api.post, "/customers", json=x) for x in bodies))
        assert sorted(x.status_code for x in answers) == [201, 409, 409]
    url, _ = shop.add("/customers", name="Other")
    refusal = shop.api.patch(url, json={"email": "aNN1@LEE.example"})
    assert refusal.json()["detail"][0]["msg"] == "Another record has this E-mail address"
    rows = "".join(f"Row,{x}@file.example\n" for x in "abcdefE")
    refusal = shop.api.post("/customers/import", content=f"name,email\n{rows}")
    assert [x["loc"] for x in refusal.json()["detail"]] == [["body", 8, "email"]]


def test_twins_that_exist_can_be_edited(shop):
    shop.add("/customers", name="Bo", email="bo@lee.example")
    url, twin = shop.add("/customers", name="Bo")
    shop.sql(f"UPDATE customers SET email = 'Bo@LEE.example' WHERE id = {twin['id']}")
    assert shop.api.patch(url, json={"name": "Bob", "email": "Bo@LEE.example"}).status_code == 200
    assert shop.api.patch(url, json={"email": "bo@lee.example"}).status_code == 409
