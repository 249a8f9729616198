import hashlib
import json
import os

import pytest

from crewline.client import Job
from crewline.files.writing import FolderWriter
from crewline.v1.values_pb2 import FileChunk

MODES = {
    "key": 0o600,
    "tool": 0o700,
    "open": 0o644,
    "script": 0o755,
    "keys": 0o700,
    "keys/a": 0o644,
    "docs": 0o755,
    "docs/drafts": 0o700,
    "docs/drafts/b": 0o600,
}


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def project(tmp_path):
    for path, mode in MODES.items():
        file = tmp_path / "project" / path
        if any(other.startswith(f"{path}/") for other in MODES):
            file.mkdir(parents=True)
        else:
            file.parent.mkdir(exist_ok=True)
            file.write_text(path)
        file.chmod(mode)
    return tmp_path / "project"


def modes_in(root):
    return {str(x.relative_to(root)): x.stat().st_mode & 0o777 for x in root.rglob("*")}


async def test_modes_survive_an_upload_two_workspaces_and_a_download(project, impatient, tmp_path):
    upload = await impatient.upload(project)
    run = await impatient.run(Job("impatient/modes_through_call", files=upload.snapshot_id))
    assert run.result == [MODES, [0o600, 0o700, 0o600]]
    await impatient.download(run.snapshot_id, tmp_path / "out")
    assert modes_in(tmp_path / "out") == MODES | {"keys/new": 0o644, "made": 0o700, "made/key": 0o600}


async def test_an_agent_with_a_strict_umask_changes_no_file_by_copying_it(project, new_stack):
    os.umask(0o077)
    async with new_stack().client() as client:
        upload = await client.upload(project)
        assert (await client.run(Job("a/do", files=upload.snapshot_id))).snapshot_id == upload.snapshot_id


async def test_a_file_that_only_its_group_may_read_is_not_opened_to_all(project, client, tmp_path):
    (project / "open").chmod(0o640)
    await client.download((await client.upload(project)).snapshot_id, tmp_path / "out")
    assert modes_in(tmp_path / "out")["open"] == 0o600


async def test_files_that_are_not_private_have_the_snapshot_id_that_they_always_had(client, tmp_path):
    (tmp_path / "a").write_bytes(b"x")
    listing = json.dumps({"a": [hashlib.sha256(b"x").hexdigest(), 1, False, ""]}, separators=(",", ":"))
    assert (await client.upload(tmp_path)).snapshot_id == hashlib.sha256(listing.encode()).hexdigest()


def test_a_file_is_private_from_its_first_byte(tmp_path):
    FolderWriter(tmp_path).write(
        FileChunk(path="a/b", data=b"x", more=True, private=True, private_folders=[1])
    )
    assert modes_in(tmp_path) == {"a": 0o700, "a/b": 0o600}
