"""`crewline init`, and a new user's first hour with what it writes."""

import json
import os
import re
import subprocess
import tomllib

import pytest

from crewline.config.settings import Settings
from harness.manual import follow
from harness.stacks import CREWLINE


def init(folder, *arguments, code=0, **variables):
    done = subprocess.run(
        [CREWLINE, "init", *arguments], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == code, done.stderr
    return done


def contents(folder):
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def test_a_folder_keeps_its_own_files_and_git_never_gets_the_token(tmp_path):
    own = {".gitignore": b"*.o\n", "README.md": b"Mine\n", "token": b"not Crewline's"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    assert json.loads(init(tmp_path, "--json").stdout)["kept"] == [".gitignore", "README.md"]
    assert contents(tmp_path).items() >= own.items()

    settings = Settings(home=tmp_path)
    assert (settings.home, settings.project) == (tmp_path / ".crewline", tmp_path)
    assert settings.client_token() == (tmp_path / ".crewline/token").read_text()
    git = "git init -q && git ls-files --others --exclude-standard .crewline"
    assert subprocess.check_output(git, shell=True, cwd=tmp_path, text=True) == ".crewline/.gitignore\n"
    assert json.loads(init(tmp_path, "--json").stdout)["written"] == []


@pytest.mark.parametrize("name", ["crewline.toml", "workflows", ".crewline/crewline.toml"])
def test_nothing_is_written_where_the_project_would_not_work(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("# mine")
    assert re.search(f"{name}.*nothing was written", init(tmp_path, code=2).stderr)
    assert contents(tmp_path) == {name: b"# mine"}


def test_a_folder_that_is_a_home_already_keeps_its_runs(tmp_path):
    (tmp_path / "crewline.db").touch()
    assert 'export CREWLINE_HOME="$PWD"\n' in init(tmp_path).stdout
    (tmp_path / ".crewline").mkdir()
    assert Settings(home=tmp_path).home == tmp_path


def test_a_home_named_like_a_projects_keeps_its_own_configuration(tmp_path):
    home = tmp_path / ".crewline"
    home.mkdir()
    assert Settings(home=home).project == home
    for folder in (home, tmp_path):
        (folder / "crewline.toml").touch()
    assert Settings(home=home).project == home


@pytest.mark.parametrize(("folder", "name"), [('Мой "$sdk"', "moy-sdk"), ("___", "agents")])
def test_any_folder_gives_a_valid_package_name_and_no_package_is_taken_from_an_index(tmp_path, folder, name):
    init(tmp_path, f"new/{folder}")
    project = tomllib.loads((tmp_path / "new" / folder / "pyproject.toml").read_text())["project"]
    assert (project["name"], [x.partition(":")[0] for x in project["dependencies"]]) == (
        name,
        ["crewline-sdk @ file"],
    )


def test_programs_that_are_not_on_the_path_are_named_in_full(tmp_path):
    *_, run, test = json.loads(init(tmp_path, "--json", PATH="/usr/bin:/bin").stdout)["next"]
    assert run.startswith(f"{CREWLINE} run ")
    assert test.startswith(f"{CREWLINE.parent}/python")


@pytest.mark.wide
def test_from_init_to_a_passing_test_and_a_run_with_the_light_sdk_in_the_agents_own_environment(tmp_path):
    project = tmp_path / "-Ada's $first [try]"
    printed = init(tmp_path, "--", project.name, PATH=str(CREWLINE.parent)).stdout.partition("Next:\n")[2]
    use, own_packages = re.findall(r"```sh\n(.*?)```", (project / "README.md").read_text(), re.DOTALL)
    # The agent notes which environment loads it.
    with (project / "greeter.py").open("a") as agent:
        agent.write(
            f"\nimport sys\nwith open({str(tmp_path / 'loaded')!r}, 'a') as x: print(sys.prefix, file=x)\n"
        )
    commands = f"""
        {printed}
        git init -q && git add -A
        rm ../loaded
        {own_packages}
        sed -i.old 's/^# python =/python =/' crewline.toml && rm crewline.toml.old
        {use}
        crewline down
        git status --porcelain | grep -v '^A' > ../untracked
        CREWLINE_HOME=../unused crewline run welcome 2> ../elsewhere || CREWLINE_HOME=../unused crewline down
    """
    output = follow(commands, tmp_path, dict(os.environ))
    assert (output.count('"How is it going, Ada?"'), output.count(" 2 passed")) == (2, 2)
    assert (tmp_path / "loaded").read_text().splitlines() == [str(project / ".venv")] * 3
    (package,) = project.glob(".venv/lib/*/site-packages/crewline")
    assert (package / "sdk").exists() and not (package / "orchestrator").exists()
    assert (tmp_path / "untracked").read_text() == "?? uv.lock\n"
    assert 'export CREWLINE_HOME="$PWD/.crewline"' in (tmp_path / "elsewhere").read_text()
