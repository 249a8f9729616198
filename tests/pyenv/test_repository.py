"""Packages from the project's own repository, and from git. In the results, <name> is a folder."""

import pytest

from crewline import pyenv
from crewline.sdk import SkillError
from pyenv.wheelhouse import make_wheel, write_files


def package(name, *dependencies, more=""):
    return f"[build-system]\n[project]\nname = '{name}'\nversion = '1'\ndependencies = {list(dependencies)}\n{more}"


def poetry(detail):
    return f"[tool.poetry]\nname = 'till'\n[tool.poetry.dependencies]\nacme-prices = {detail}"


# Under `examples`, a package is found only where a list points at it.
PRICES = {
    "examples/prices/pyproject.toml": package(
        "acme-prices", "base", more="optional-dependencies.x = ['more']"
    )
}
PATH = "../examples/prices"
SPELLINGS = {
    "uv": {"till/pyproject.toml": package("till", "acme-prices") + f"[tool.uv.sources]\nAcme_Prices.path = '{PATH}'"},
    "Poetry": {"till/pyproject.toml": poetry(f"{{path = '{PATH}', develop = true}}")},
    "Pipenv": {"till/Pipfile": f"[packages]\nacme-prices = {{path = '{PATH}', editable = true}}"},
    "PDM": {"till/pyproject.toml": package("till", f"acme-prices @ file:///${{PROJECT_ROOT}}/{PATH}")},
    "Hatch": {"till/pyproject.toml": package("till", f"acme-prices @ {{root:uri}}/{PATH}")},
    "pip": {"till/requirements.txt": f"-e {PATH}  # ours\nacme-prices==1"},
    "pip, with a name": {"till/requirements.txt": f"-e file:{PATH}#egg=acme-prices"},
    "a list that is not installed": {"till/pyproject.toml": poetry("'*'"), "till/requirements.txt": f"-e {PATH}"},
}  # fmt: skip


@pytest.mark.parametrize("tool", SPELLINGS)
async def test_a_sibling_is_taken_from_its_folder_with_what_it_needs(find, tool):
    assert (await find(PRICES | SPELLINGS[tool], "till"))[1] == "base <prices>"


@pytest.mark.parametrize("tool", SPELLINGS)
async def test_a_sibling_that_was_not_sent_is_refused_and_not_looked_up(find, tool):
    alone = {name.removeprefix("till/"): text for name, text in SPELLINGS[tool].items()}
    with pytest.raises(SkillError, match="outside the files that were sent") as caught:
        await find(alone)
    assert caught.value.code == "UNSUPPORTED_PROJECT" and "--root" in caught.value.suggested_fix


@pytest.mark.parametrize("tool", SPELLINGS)
def test_a_release_refuses_a_sibling(tmp_path, tool):
    project = pyenv.read_project(write_files(tmp_path, PRICES | SPELLINGS[tool]) / "till", tmp_path)
    with pytest.raises(SkillError, match="local path"):
        project.package_request(project.named("runtime"))


async def test_extras_and_circles_of_siblings_are_followed(find):
    files = {
        "till/pyproject.toml": package("till", "tax"),
        "till/requirements-test.txt": f"{PATH}[x] ; python_version > '3'",
        "tax/pyproject.toml": package("tax", "till", "acme-prices", "rates"),
    }
    assert (await find(PRICES | files, "till"))[1] == "base more rates <prices> <tax>"


async def test_a_namesake_among_test_data_or_of_a_locked_package_is_not_taken(find):
    files = {
        "pyproject.toml": package("app", "flask", "redis"),
        "uv.lock": "[[package]]\nname = 'redis'\nversion = '5'\nsource.registry = 'x'",
        "tests/data/pyproject.toml": package("flask"),
        "redis/pyproject.toml": package("redis"),
    }
    assert (await find(files))[1] == "flask redis"


async def test_a_wheel_in_the_repository_brings_what_it_needs(find, tmp_path):
    (folder := tmp_path / "my app/vendor").mkdir(parents=True)
    wheel = make_wheel(folder, "acme", requires=["base"])
    assert (await find({"requirements.txt": f"vendor/{wheel.name}"}))[1] == f"base <{wheel.name}>"


WORKSPACE = {
    "pyproject.toml": "[project]\nname = 'root'\n[dependency-groups]\ndev = ['pytest-x']\n"
    "[tool.uv]\nworkspace = {members = ['parts/*'], exclude = ['parts/old']}\nsources.oven.workspace = true",
    "uv.lock": "[[package]]\nname = 'gas'\nversion = '2'\nsource.registry = 'x'",
    "parts/oven/pyproject.toml": package("oven", "gas"),
    "parts/shop/pyproject.toml": "[project]\nname = 'shop'\ndependencies = ['oven', 'web']",
    "parts/till/pyproject.toml": package("till", more="[dependency-groups]\ntest = ['fakes']"),
    "parts/old/pyproject.toml": package("old", "gone"),
}


async def test_a_workspace_s_root_has_every_member(find):
    assert (await find(WORKSPACE))[1] == "fakes gas pytest-x web <oven> <till>"


async def test_a_root_that_is_a_project_leaves_out_members_that_it_neither_needs_nor_tests(find):
    root = WORKSPACE["pyproject.toml"].replace("'root'", "'root'\ndependencies = ['oven']")
    assert (await find(WORKSPACE | {"pyproject.toml": root, "parts/shop/test_a.py": ""}))[
        1
    ] == "gas pytest-x web <oven>"


async def test_a_member_has_its_own_needs_and_the_root_s_lock_and_test_tools(find, tmp_path):
    assert (await find(WORKSPACE, "parts/shop"))[1] == "gas pytest-x web <oven>"
    assert pyenv.read_project(tmp_path / "my app/parts/shop", tmp_path / "my app").pins == ("gas==2",)


async def test_a_folder_that_declares_nothing_has_the_lists_above_it(find):
    files = {"requirements.txt": "flask", "requirements-test.txt": "fakes", "api/app.py": ""}
    suite, installed = await find(files, "api")
    assert (installed, suite.folder.name) == ("fakes flask", "api")


GIT = "https://a.invalid/x.git"
LOCKED = {"uv.lock": f"[[package]]\nname = 'x'\nsource.git = '{GIT}?branch=b#abc123'"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": f"-e git+{GIT}@v1#egg=x&subdirectory=in"}, f"x@git+{GIT}@v1#subdirectory=in"),
        ({"requirements.txt": f"git+{GIT}@v1"}, f"git+{GIT}@v1"),
        ({"pyproject.toml": package("a", "x>1"), "requirements.txt": f"x @ git+{GIT}"}, f"x@git+{GIT}"),
        ({"pyproject.toml": package("a", "x"), "requirements-next.txt": f"x @ git+{GIT}"}, "x"),
        ({"pyproject.toml": poetry(f"{{git = '{GIT}', tag = 'v1'}}")}, f"acme-prices@git+{GIT}@v1"),
        (
            {"pyproject.toml": package("a", "x") + f"[tool.uv.sources]\nx = {{git = '{GIT}', branch = 'b'}}"} | LOCKED,
            f"x@git+{GIT}@abc123",
        ),
    ],
)  # fmt: skip
async def test_a_package_from_git_keeps_its_address_and_locked_commit(find, files, expected):
    assert (await find(files))[1].replace(" ", "") == expected


@pytest.mark.parametrize("line", ["git+ssh://git@a.invalid/x.git#egg=x", "x @ git+file:///srv/x"])
async def test_a_repository_that_needs_keys_or_this_disk_is_refused(find, line):
    with pytest.raises(SkillError, match="not read over HTTP"):
        await find({"requirements.txt": line})
