"""What a change writes and refuses, short of running it."""

import json

import pytest

from crewline.agents.shared.spec.record import RECORD_PATH, read_record
from crewline.protocol.errors import FileInvalid

SPEC = """\
name: Marina
entities:
  boat:
    fields:
      name: {required: true}
      fee: money
      state: {choices: [free, out, sunk], required: true, default: free}
      notes: text
"""


@pytest.mark.wide
def test_labels_need_no_migration_and_the_same_spec_changes_nothing(project):
    app = project(SPEC)
    record = app.folder / RECORD_PATH
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n"))
    assert not app.change(f"# A comment\n{SPEC}").changed
    build = app.change(SPEC.replace("notes: text", "notes: {type: text, label: Remarks}"))
    assert build.changed and build.migration is None and not (app.app / "migrations/steps").exists()


def test_each_loss_is_named_and_a_likely_rename_is_pointed_out(project):
    narrower = (
        SPEC.replace("true}", "true, max_length: 9}", 1).replace("money", "integer").replace(", sunk", "")
    )
    build = project(SPEC).change(narrower.replace("notes:", "remarks:"))
    assert build.losses == [
        "the column boats.notes, with all its values",
        "in boats.name, whatever follows the first 9 characters of a value",
        "in boats.fee, the fraction of each number",
        "in boats.state, the value sunk, which becomes free",
    ]
    assert build.advice == ["If remarks in boat is notes renamed, give it `was: notes` to keep the values."]


@pytest.mark.wide
def test_what_cannot_work_is_refused_with_its_line(project):
    app = project(SPEC)
    for text, message in {
        f"{SPEC}      code: {{required: true}}\n": r"spec.yaml:9: boat.code: .* give it a `default`",
        f"{SPEC}    primary_key: [name]\n": r"spec.yaml:9: .*primary key cannot change",
        SPEC.replace("notes: text", "log: {was: note}"): r"spec.yaml:8: log was 'note', .*'notes'",
    }.items():
        with pytest.raises(FileInvalid, match=message):
            app.change(text)


def test_a_migration_follows_the_real_head_and_a_spent_was_is_not_used_again(project):
    app = project(SPEC)
    versions = app.app / "migrations/versions"
    (versions / "mine.py").write_text("revision: str = 'a1'\ndown_revision: str | None = '0001'\n")
    (versions / "other.py").write_text("revision = 'b2'\ndown_revision = '0001'\n")
    renamed = SPEC.replace("notes: text", "log: {type: text, was: notes}")
    with pytest.raises(FileInvalid, match=r"2 heads.*mine\.py.*other\.py"):
        app.change(renamed)
    (versions / "join.py").write_text("revision = 'c3'\ndown_revision = ('a1', 'b2')\n")
    before = {x: x.read_bytes() for x in versions.iterdir()}
    assert 'down_revision = "c3"' in (app.folder / app.change(renamed).migration).read_text()
    assert {x: x.read_bytes() for x in before} == before
    assert app.change(f"{renamed}      notes: text\n").database == ["add boats.notes"]


def test_a_record_that_is_newer_or_damaged_is_refused(project):
    folder = project(SPEC).folder
    data = json.loads((folder / RECORD_PATH).read_text())
    for text, message in {
        json.dumps(data | {"format": 2}): "has format 2",
        json.dumps(data | {"files": {"../x": []}}): "outside the project",
        "{\n<<<<<<< HEAD\n": "json:2: not valid JSON",
        "[]": "not as Crewline wrote it",
    }.items():
        (folder / RECORD_PATH).write_text(text)
        with pytest.raises(FileInvalid, match=message):
            read_record(folder)
