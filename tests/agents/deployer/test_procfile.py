import pytest

from crewline import pyenv
from crewline.agents.deployer import agent
from crewline.agents.deployer._recipe import Recipe, read_recipe
from crewline.protocol.errors import CrewlineError
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import write_files

PLAIN = "release: migrate\nweb: serve --port $PORT\n"


def read(folder, procfile, files=None, **parameters):
    write_files(folder, {"requirements.txt": "", **(files or {})})
    (folder / "Procfile").write_bytes(procfile if isinstance(procfile, bytes) else procfile.encode())
    return read_recipe(pyenv.read_project(folder, folder), Recipe(**parameters), "shop")


@pytest.mark.parametrize(
    ("written", "run"),
    [
        ("gunicorn a:b -b 0.0.0.0:$PORT -w 3", "gunicorn a:b -b 127.0.0.1:$PORT -w 3"),
        ("gunicorn --bind :8000 a:b", "gunicorn --bind 127.0.0.1:$PORT a:b"),
        ('gunicorn --bind="[::]:${PORT:-80}" a:b', 'gunicorn --bind="127.0.0.1:${PORT:-80}" a:b'),
        ("uv run uvicorn a:b --host=0.0.0.0 --port 8000", "uvicorn a:b --host=127.0.0.1 --port $PORT"),
        ("uvicorn a:b --host :: --port $PORT", "uvicorn a:b --host 127.0.0.1 --port $PORT"),
        ("waitress-serve --port=$PORT a:b", "waitress-serve --host=127.0.0.1 --port=$PORT a:b"),
        ("waitress-serve --listen=*:$PORT a:b", "waitress-serve --listen=127.0.0.1:$PORT a:b"),
        ("wait --port 5432 && serve --trust 0.0.0.0/0,10.0.0.0", None),
    ],
)
def test_a_server_is_kept_to_this_machine_and_its_given_port(tmp_path, written, run):
    recipe, _ = read(tmp_path, f"web: {written}")
    assert recipe.start.endswith(f'--bind=$HOST:$PORT"; {run or written}')


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        "# web: old\n\n  Web :serve \\\n    --port\xa0$PORT \nrelease:\tmigrate",
    ],
)
def test_a_procfile_means_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, PLAIN)


@pytest.mark.parametrize(
    ("procfile", "message"),
    [
        ("worker: work", "Its Procfile has no line `web: COMMAND`"),
        ("web: one\nweb: two", "Procfile:2: `web` has a second command"),
        ("web: one \x1b[2K two", "web: has a control or invisible character"),
    ],
)
def test_a_procfile_that_gives_no_one_start_is_refused(tmp_path, procfile, message):
    with pytest.raises(CrewlineError, match=message):
        read(tmp_path, procfile)


def test_settings_win_over_the_procfile(tmp_path):
    recipe, used = read(tmp_path, PLAIN, start="mine")
    assert (recipe.start, recipe.release, used) == ("mine", "", None)
    assert read(tmp_path, PLAIN, release="")[0].release == ""
    assert read(tmp_path, PLAIN, command="ship")[0].start == ""


def test_djangos_static_files_are_collected_once(tmp_path):
    django = {"manage.py": "", "site/settings.py": "STATIC_ROOT = 'static'"}
    assert read(tmp_path, PLAIN, django)[0].release == "python manage.py collectstatic --noinput && migrate"
    assert read(tmp_path, "web: ./manage.py collectstatic; serve", django)[0].release == ""


def test_what_is_not_run_and_a_development_server_are_pointed_out(tmp_path):
    _, procfile = read(tmp_path, "web: python manage.py runserver 0:$PORT\nrelease migrate\nclock: tick")
    unread, idle = procfile.gaps()
    assert unread.startswith("Line 2 of") and idle.startswith("Not started from the Procfile: clock.")
    assert "development server" in procfile.notes("")[-1]


@pytest.mark.wide
async def test_release_runs_once_for_each_release_and_its_failure_is_taken_back(
    deploy, project, ask, failure, home
):
    def version(number, release):
        procfile = f"release: echo {number} >> ran; {release}\nweb: python notes.py\nworker: touch worked"
        return project(number, "health = '/health'", {"Procfile": procfile})

    first = await deploy(version("1", "true"))
    assert "Started from the Procfile: python notes.py" in first.result["run_summary"]
    assert len(first.gaps) == 1 and "worker" in first.gaps[0]
    error = await failure(deploy(version("2", "echo no such table; exit 7")))
    assert "its `release` command did not succeed: it exited with code 7" in error.message
    assert "no such table" in error.message
    await run_skill(agent, "start", {"name": "notes"})
    assert ask(first.result["urls"]["PORT"])["version"] == "1"
    assert (home / "apps/notes/live/app/ran").read_text() == "1\n"
    assert not (home / "apps/notes/live/app/worked").exists()
