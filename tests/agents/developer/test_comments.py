"""What the API holds for comments: each is on a record, and has the name of whoever wrote it."""

import pytest

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import parse_spec
from harness.apps import api_of, succeed

pytestmark = pytest.mark.wide

PASSWORD = "only for this test"
SPEC = """
name: Talk
entities:
  ticket:
    fields:
      subject: {required: true}
      status: {choices: [open, closed], required: true, default: open, transitions: {open: [closed]}}
      said: {type: integer, compute: count(remark)}
  task:
    fields: {title: {required: true}}
  comment:
    fields:
      ticket: {to: ticket, on_delete: cascade}
      task: {to: task, on_delete: cascade}
      written_by: string
      body: {type: text, required: true}
      approved: boolean
  remark:
    part_of: ticket
    fields:
      author: {required: true}
      ticket: {to: ticket, required: true, on_delete: cascade}
      text: {required: true}
      rating: {type: integer, required: true}
  note:
    fields: {title: {required: true}, task: {to: task}, body: text}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talk")
    write_project(parse_spec(SPEC, "spec.yaml"), folder)
    return folder


@pytest.fixture(scope="module")
def api(app_python, folder):
    with api_of(app_python, folder) as api:
        yield api


@pytest.fixture(scope="module")
def users(api):
    """The headers of two editors."""
    found = []
    for name in ("ann", "bob"):
        login = {"username": name, "password": PASSWORD}
        api.post("/auth/users", json=login | {"role": "editor"}).raise_for_status()
        found.append(
            {"Authorization": f"Bearer {api.post('/auth/login', data=login).json()['access_token']}"}
        )
    return found


@pytest.fixture
def ticket(api):
    return api.post("/tickets", json={"subject": "Help"}).json()["id"]


def test_the_author_cannot_be_forged(api, users, ticket):
    (ann, bob), body = users, {"ticket_id": ticket, "body": "Hello"}
    for forged in ({"written_by": "bob"}, {"_created_by": "bob"}):
        assert api.post("/comments", json=body | forged, headers=ann).status_code == 422
    assert api.post("/comments", json=body | {"written_by": "bob"}).status_code == 422
    file = f"ticket_id,body,written_by\n{ticket},Hello,bob"
    assert api.post("/comments/import", content=file, headers=ann).status_code == 422
    line = {"author": "bob", "text": "Hello", "rating": 1}
    assert api.patch(f"/tickets/{ticket}", json={"remarks": [line]}, headers=ann).status_code == 422

    comment = api.post("/comments", json=body, headers=ann).json()
    assert (comment["written_by"], comment["_created_by"]) == ("ann", "ann")
    url, other = f"/comments/{comment['_key']}", api.post("/tickets", json={"subject": "Other"}).json()["id"]
    for headers in (ann, bob, {}):
        assert api.patch(url, json={"written_by": "bob"}, headers=headers).status_code == 422
    for change in ({"body": "I resign"}, {"ticket_id": other}):
        assert api.patch(url, json=change, headers=bob).status_code == 403
        bulk = {"records": [{"_key": comment["_key"]}], "set": change}
        assert api.post("/comments/bulk", json=bulk, headers=bob).status_code == 403
    assert api.patch(url, json={"approved": True}, headers=bob).status_code == 200
    assert api.patch(url, json={"body": "Hello!"}, headers=ann).json()["body"] == "Hello!"


def test_an_admins_import_keeps_the_authors(api, ticket):
    api.post("/comments/import", content=f"ticket_id,body,written_by\n{ticket},Hello,Zoe").raise_for_status()
    assert [x["written_by"] for x in api.get(f"/comments?ticket_id={ticket}").json()["items"]] == ["Zoe"]


def test_a_comment_is_on_a_record_and_a_note_need_not_be(api, ticket):
    (problem,) = api.post("/comments", json={"body": "Hello"}).json()["detail"]
    assert problem["msg"] == "Choose the ticket or task that this is about"
    comment = api.post("/comments", json={"ticket_id": ticket, "body": "Hello"}).json()
    assert api.patch(f"/comments/{comment['_key']}", json={"ticket_id": None}).status_code == 422
    assert api.post("/notes", json={"title": "Alone"}).status_code == 201


def test_a_final_record_still_takes_comments(api, users, ticket):
    api.patch(f"/tickets/{ticket}", json={"status": "closed"}).raise_for_status()
    remark = {"ticket_id": ticket, "text": "Hello", "rating": 1}
    assert api.post("/remarks", json=remark, headers=users[0]).json()["author"] == "ann"
    assert api.post("/comments", json={"ticket_id": ticket, "body": "Hello"}).status_code == 201


def test_the_app_passes_its_own_tests(app_python, folder):
    succeed(app_python, folder, "-m", "pytest", "-q", "--tb=short")
