"""Which folder `crewline test` sends."""

import subprocess
from types import SimpleNamespace

import pytest

from crewline.cli.crew.test import upload_project
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.limits import SNAPSHOT_SIZE
from pyenv.wheelhouse import write_files


@pytest.fixture
def top(tmp_path):
    top = write_files(tmp_path / "top", {"apps/till/a.py": ""})
    for command in ("init -q", "add ."):
        subprocess.run(["git", *command.split()], cwd=top, check=True)
    return write_files(top, {"untracked/a.py": ""})


async def sent(path, root=None, too_large=None):
    async def upload(folder):
        if folder == too_large:
            raise SNAPSHOT_SIZE.exceeded("the folder")
        return SimpleNamespace(snapshot_id=folder.name, left_out=[])

    return await upload_project(SimpleNamespace(upload=upload), path, root)


async def test_a_tracked_folder_goes_with_its_repository(top):
    assert await sent(top / "apps/till") == ("top", "apps/till")
    assert await sent(top) == ("top", ".")
    assert await sent(top / "untracked") == ("untracked", ".")


async def test_a_repository_that_is_too_large_or_is_the_home_folder_stays(top, monkeypatch):
    assert await sent(top / "apps/till", too_large=top) == ("till", ".")
    monkeypatch.setenv("HOME", str(top))
    assert await sent(top / "apps/till") == ("till", ".")


async def test_root_names_the_folder_to_send(top):
    assert await sent(top / "apps/till", top / "apps") == ("apps", "till")
    with pytest.raises(ParameterInvalid, match="does not hold"):
        await sent(top / "apps/till", top / "untracked")
