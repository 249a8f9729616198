from crewline.agents.deployer import _data
from crewline.agents.deployer._app import App
from harness.folders import texts
from pyenv.wheelhouse import write_files


def release(app, number, files):
    write_files(app.release(number) / "files", files)
    shadowed = _data.lay_out(app, number, number - 1)
    _data.settle(app, number)
    return shadowed


def test_data_stays_data_after_a_release_has_shipped_a_copy_of_it(tmp_path):
    """As when someone copies the live files into the project to debug with, and removes them later."""
    app, data = App(tmp_path), {"uploads/a.png": "photo", "shop.db": "orders"}
    release(app, 1, {"main.py": "1"})
    write_files(app.live / "app", data)
    assert release(app, 2, {"main.py": "2", **data}) == []
    assert release(app, 3, {"main.py": "3", **data}) == []
    assert release(app, 4, {"main.py": "4", "shop.db": "empty"}) == ["shop.db"]
    assert texts(app.live / "app") == {"main.py": "4", **data}
