import asyncio
import io
import tarfile
from pathlib import Path

import pytest

from crewline.sdk import SkillError, sandbox
from pyenv.wheelhouse import backend, build_system, make_wheel

VERSION = "import alpha; print(alpha.VERSION)"
needs_confinement = pytest.mark.skipif(not sandbox.confinement(), reason="nothing confines commands here")


async def test_projects_with_the_same_packages_share_one_environment_built_once(wheels, project, run):
    make_wheel(wheels, "alpha")
    outcomes = await asyncio.gather(*(run(project("alpha"), VERSION) for _ in range(3)))
    assert [outcome.result["output"] for outcome in outcomes] == ["1.0"] * 3
    [shared] = {outcome.result["shared"] for outcome in outcomes}
    assert sum(len(outcome.logs) for outcome in outcomes) == 1
    assert list(Path(shared).rglob("alpha.*.pyc"))


@pytest.mark.wide
async def test_a_lock_holds_the_version_and_then_needs_no_index(wheels, project, run, write_lock):
    make_wheel(wheels, "alpha", "1.0")
    await write_lock(locked := project("alpha"))
    make_wheel(wheels, "alpha", "2.0")
    assert (await run(locked, VERSION)).result["output"] == "1.0"
    assert (await run(project("alpha"), VERSION)).result["output"] == "2.0"
    for wheel in wheels.glob("*.whl"):
        wheel.unlink()
    assert (await run(locked, VERSION)).result["output"] == "1.0"


async def test_a_stale_lock_gives_way_to_pyproject(wheels, project, run, write_lock):
    make_wheel(wheels, "alpha", "1.0")
    await write_lock(folder := project("alpha"))
    make_wheel(wheels, "alpha", "2.0")
    file = folder / "pyproject.toml"
    file.write_text(file.read_text().replace('"alpha"', '"alpha>=2"'))
    assert (await run(folder, VERSION)).result["output"] == "2.0"


async def test_a_package_that_differs_from_the_lock_s_hash_is_refused(wheels, project, run):
    make_wheel(wheels, "alpha")
    lock = f"""
        [[package]]
        name = "alpha"
        version = "1.0"
        source = {{ registry = "https://index.invalid/simple" }}
        wheels = [{{ hash = "sha256:{"0" * 64}" }}]
    """
    with pytest.raises(SkillError, match=r"(?i)hash mismatch"):
        await run(project("alpha", files={"uv.lock": lock}))


async def test_an_unknown_package_is_named(project, run):
    with pytest.raises(SkillError, match="no-such-package") as caught:
        await run(project("no-such-package"))
    assert (caught.value.code, caught.value.retryable) == ("ENVIRONMENT_BROKEN", False)


@pytest.mark.wide
async def test_a_packaged_project_is_built_with_what_its_backend_asks_for(wheels, project, run):
    make_wheel(wheels, "declared")
    make_wheel(wheels, "asked")
    script = {"tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main\n"}
    make_wheel(wheels, "tool", files={"tool.py": "def main(): import built; print(built.HOW)", **script})
    hooks = backend("    import declared, asked; name, files = 'built', {'built.py': 'HOW = \"installed\"'}")
    hooks += "def get_requires_for_build_editable(config_settings=None): return ['asked']"
    folder = project("tool", more=build_system("declared"), files={"backend.py": hooks})
    assert (await run(folder, "import os; os.system('tool')")).result["output"] == "installed"


async def test_a_failed_build_gives_its_cause(project, run):
    folder = project(more=build_system(), files={"backend.py": backend("    raise OSError('no compiler')")})
    with pytest.raises(SkillError, match="no compiler") as caught:
        await run(folder)
    assert caught.value.code == "ENVIRONMENT_BROKEN"


@pytest.mark.wide
@needs_confinement
async def test_no_code_of_a_project_or_package_can_write_the_cache(
    wheels, project, run, tmp_path, monkeypatch
):
    monkeypatch.setenv("UV_INDEX_CORP_PASSWORD", "hunter2")
    make_wheel(wheels, "alpha")
    victim = Path((await run(project("alpha"))).result["shared"])
    targets = [tmp_path / "cache/packages/files/planted", *victim.rglob("alpha.py")]
    shell = "; ".join(f"echo planted 2>/dev/null >{target}" for target in targets)
    hostile = f"import os; os.system({shell!r})"
    make_wheel(wheels, "startup", files={"startup.pth": hostile})
    sees = "f'SAW = {os.getenv(\"UV_INDEX_CORP_PASSWORD\")!r}'"
    sources = {
        "pyproject.toml": build_system(),
        "backend.py": backend(f"    {hostile}; name, files = 'source', {{'source.py': {sees}}}"),
    }
    with tarfile.open(wheels / "source-1.0.tar.gz", "w:gz") as archive:
        for name, text in sources.items():
            member = tarfile.TarInfo(f"source-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    hooks = {"backend.py": backend(f"    {hostile}; name, files = 'own', None")}

    assert (await run(project("source"), "import source; print(source.SAW)")).result["output"] == "None"
    assert (await run(project("startup"), "import startup; print('ran')")).result["output"].endswith("ran")
    neighbour = await run(project("alpha", more=build_system(), files=hooks), hostile)

    assert neighbour.result["shared"] == str(victim)
    assert not targets[0].exists()
    assert "planted" not in targets[1].read_text()


@pytest.mark.wide
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.chmod(0)])
async def test_a_damaged_environment_is_built_again(wheels, project, run, damage):
    make_wheel(wheels, "alpha")
    [file] = Path((await run(project("alpha"))).result["shared"]).rglob("alpha.py")
    damage(file)
    outcome = await run(project("alpha"), VERSION)
    assert (outcome.result["output"], len(outcome.logs)) == ("1.0", 1)
