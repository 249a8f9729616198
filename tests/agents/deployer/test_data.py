import itertools
from pathlib import Path

import pytest

from crewline.agents.deployer import _data
from crewline.agents.deployer._app import App
from harness.folders import texts
from pyenv.wheelhouse import write_files


def running(folder, shipped, written):
    """An app whose first release has written some files."""
    app = App(folder)
    write_files(app.release(1) / "files", shipped)
    _data.lay_out(app, 1, None)
    _data.settle(app, 1)
    write_files(app.live, written)
    return app


def test_code_is_replaced_and_what_the_app_wrote_is_kept(tmp_path):
    shipped = {"main.py": "1", "old/gone.py": "1", "seed.db": "seed", "dev.db": "dev"}
    written = {"app/seed.db": "real", "app/dev.db-wal": "real", "app/up/a.png": "a", "home/.rc": "rc"}
    app = running(tmp_path, shipped, written)
    write_files(
        app.release(2) / "files", {"main.py": "2", "seed.db": "seed", "dev.db": "new", "dev.db-shm": "new"}
    )
    (app.live / "app/up").chmod(0o700)
    assert sorted(_data.lay_out(app, 2, 1)) == ["dev.db", "dev.db-shm"]
    assert texts(app.live) == {"app/main.py": "2", "app/dev.db": "dev", **written}
    assert not (app.live / "app/old").exists()
    assert (app.live / "app/up").stat().st_mode & 0o777 == 0o700


def test_a_link_that_the_app_made_is_never_followed(tmp_path):
    outside = write_files(tmp_path / "outside", {"secret": "s"})
    app = running(tmp_path / "app", {"main.py": "1"}, {})
    (app.live / "app/out").symlink_to(outside)
    (app.live / "app/main.py").unlink()
    (app.live / "app/main.py").symlink_to(outside / "secret")
    write_files(app.release(2) / "files", {"main.py": "2"})
    _data.lay_out(app, 2, 1)
    assert (app.live / "app/out").readlink() == outside
    assert texts(outside) == {"secret": "s"}


def test_a_release_that_clashes_with_data_changes_nothing(tmp_path):
    app = running(tmp_path, {"main.py": "1"}, {"app/store": "real"})
    write_files(app.release(2) / "files", {"store/__init__.py": ""})
    with pytest.raises(OSError, match="store is data"):
        _data.lay_out(app, 2, 1)
    assert not (tmp_path / "next").exists()
    assert texts(app.live) == {"app/main.py": "1", "app/store": "real"}


@pytest.mark.parametrize("cut_at", range(6))
def test_data_survives_a_trial_that_is_cut_off_around_any_rename(tmp_path, monkeypatch, cut_at):
    app = running(tmp_path, {"main.py": "1"}, {"app/a.db": "real"})
    write_files(app.release(2) / "files", {"main.py": "2"})
    moments, rename = itertools.count(), Path.rename

    def mortal(path, to):
        if next(moments) == cut_at:
            raise SystemExit
        rename(path, to)
        if next(moments) == cut_at:
            raise SystemExit

    monkeypatch.setattr(Path, "rename", mortal)
    with pytest.raises(SystemExit):
        _data.lay_out(app, 2, 1)
        (app.live / "app/a.db").write_text("damaged")
        _data.settle(app, 1)
    _data.settle(app, 1)
    assert texts(app.live) == {"app/main.py": "1", "app/a.db": "real"}
