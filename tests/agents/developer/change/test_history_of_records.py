"""The records' history follows what a change renames, hides and removes."""

import pytest

from harness.apps import api_of

pytestmark = pytest.mark.wide

BEFORE = """
name: Marina
entities:
  boat: {fields: {name: {required: true}, code: string, notes: text}}
  oar: {part_of: boat, fields: {boat: {to: boat, required: true}, wood: string}}
  buoy: {fields: {name: string}}
"""
AFTER = """
name: Marina
entities:
  ship: {was: boat, fields: {title: {required: true, was: name}, pin: {was: code, secret: true}}}
  paddle: {was: oar, part_of: ship, fields: {ship: {to: ship, required: true, was: boat}, timber: {was: wood}}}
"""


def test_history_follows_renames_and_forgets_what_is_removed(project, database, app_python):
    app = project(BEFORE)
    with api_of(app_python, app.app, DATABASE_URL=database.url) as api:
        boat = {"name": "Ада", "code": "4711", "notes": "Leaks", "oars": [{"wood": "Ash"}]}
        api.post("/boats", json=boat).raise_for_status()
        api.post("/buoys", json={"name": "Bobbing"}).raise_for_status()
    app.change(AFTER)
    with api_of(app_python, app.app, DATABASE_URL=database.url) as api:
        (entry,) = api.get("/_history/ships/1").json()["items"]
        assert api.get("/paddles/1").json()["_created_by"] == "admin"
    assert [(x["field"], x["after"]) for x in entry["changes"]] == [
        ("title", "Ада"),
        ("pin", "changed"),
        ("paddles", "Timber: Ash"),
    ]
    stored = str(database.run("SELECT * FROM _crewline_history"))
    assert "Ash" in stored and "Leaks" not in stored and "Bobbing" not in stored
