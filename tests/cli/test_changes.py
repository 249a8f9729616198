from types import SimpleNamespace

import pytest

from crewline.cli.crew.applying import offer
from crewline.client import errors
from harness.folders import texts
from pyenv.wheelhouse import write_files


@pytest.fixture
async def accept(client, tmp_path):
    before = {"kept": "1", "edited": "1", "removed": "1", ".gitignore": "ignored"}
    uploaded = await client.upload(write_files(tmp_path / "mine", before))

    async def accept(files):
        after = await client.upload(write_files(tmp_path / "theirs", {"kept": "1", "edited": "2", **files}))
        run = SimpleNamespace(snapshot_id=after.snapshot_id)
        return await offer(client, tmp_path / "mine", uploaded.snapshot_id, run, yes=True)

    return accept


async def test_only_what_the_run_changed_is_written_and_modes_are_kept(accept, tmp_path):
    mine = write_files(tmp_path / "mine", {"kept": "meanwhile"})
    (mine / "edited").chmod(0o600)
    assert await accept({"new/file": "3"}) == 0
    assert texts(mine) == {"kept": "meanwhile", "edited": "2", "new/file": "3"}
    assert (mine / "edited").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["edited", "removed", "ignored"])
async def test_nothing_is_written_over_what_the_run_did_not_see(accept, tmp_path, name):
    before = texts(write_files(tmp_path / "mine", {name: "meanwhile"}))
    with pytest.raises(errors.FileConflict, match=name):
        await accept({"ignored": "theirs"})
    assert texts(tmp_path / "mine") == before
