"""Accepting a diff in which files, folders and links take each other's places."""

from types import SimpleNamespace

import pytest

from crewline.cli.crew import applying
from crewline.client import errors
from harness.folders import texts
from pyenv.wheelhouse import write_files

FILE = {"kept": "1", "app/models": "one file"}
FOLDER = {"kept": "1", "app/models/deep/order.py": "2", "app/models/__init__.py": ""}


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "mine"


@pytest.fixture
def accept(client, mine, tmp_path):
    async def accept(after, meanwhile=None):
        uploaded = await client.upload(mine)
        write_files(mine, meanwhile or {})
        run = await client.upload(write_files(tmp_path / "theirs", after))
        return await applying.offer(
            client, mine, uploaded.snapshot_id, SimpleNamespace(snapshot_id=run.snapshot_id), yes=True
        )

    return accept


@pytest.mark.parametrize(("before", "after"), [(FILE, FOLDER), (FOLDER, FILE)])
async def test_a_file_becomes_a_folder_and_back(accept, mine, before, after):
    write_files(mine, before)
    assert await accept(after) == 0
    assert texts(mine) == after


async def test_a_folder_that_the_diff_empties_goes_and_one_with_other_files_stays(accept, mine):
    write_files(mine, FOLDER | {"data/seed.csv": ""})
    (mine / "empty").mkdir()
    assert await accept({"kept": "1"}, meanwhile={"data/mine.db": "rows"}) == 0
    assert sorted(x.name for x in mine.rglob("*")) == ["data", "empty", "kept", "mine.db"]


async def test_a_folder_with_a_file_that_the_run_did_not_see_is_not_replaced(accept, mine):
    write_files(mine, FOLDER)
    with pytest.raises(errors.FileConflict, match=r"notes\.txt"):
        await accept(FILE, meanwhile={"app/models/notes.txt": "mine"})
    assert texts(mine) == FOLDER | {"app/models/notes.txt": "mine"}


async def test_a_link_becomes_a_folder_and_nothing_is_written_through_it(accept, mine):
    write_files(mine, {"real/a": "1"})
    (mine / "alias").symlink_to("real")
    assert await accept({"real/a": "1", "alias/a": "2"}) == 0
    assert texts(mine) == {"real/a": "1", "alias/a": "2"} and not (mine / "alias").is_symlink()


async def test_a_private_file_that_becomes_a_program_stays_private(accept, mine, tmp_path):
    (write_files(mine, {"run": "1"}) / "run").chmod(0o600)
    (write_files(tmp_path / "theirs", {"run": "2"}) / "run").chmod(0o755)
    assert await accept({}) == 0
    assert (mine / "run").stat().st_mode & 0o777 == 0o700


async def test_a_new_private_file_and_its_folder_are_private(accept, mine, tmp_path):
    write_files(mine, {"run": "1"})
    theirs = write_files(tmp_path / "theirs", {"run": "1", "keys/key": "2"})
    (theirs / "keys/key").chmod(0o600)
    (theirs / "keys").chmod(0o700)
    assert await accept({}) == 0
    assert [(mine / x).stat().st_mode & 0o777 for x in ("keys", "keys/key")] == [0o700, 0o600]


async def test_a_failure_half_way_puts_the_file_back_with_its_mode(accept, mine, monkeypatch):
    (write_files(mine, FILE) / "app/models").chmod(0o640)
    write = applying._write

    def fill_the_disk(source, target, mode):
        if target.name == "order.py":
            target.parent.mkdir()
            raise OSError("No space left on device")
        write(source, target, mode)

    monkeypatch.setattr(applying, "_write", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        await accept(FOLDER)
    assert texts(mine) == FILE
    assert (mine / "app/models").stat().st_mode & 0o777 == 0o640
