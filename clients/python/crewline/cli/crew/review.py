"""`crewline review` and `crewline diagnose`."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Exit, client_command, group
from crewline.cli._reading import BASIC_VIEW
from crewline.cli._report import (
    await_run,
    report_summary,
)
from crewline.cli.crew.sarif import Sarif, check_sarif_file, write_sarif
from crewline.cli.output.terminal import note
from crewline.protocol.errors import ParameterInvalid, SkillError

if TYPE_CHECKING:
    from crewline.client import Client, Job

app = group()

_ROOT_SIGNS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_PAGES = (".md", ".markdown", ".rst")


@app.command()
@client_command
async def review(
    client: "Client",
    path: Annotated[Path, typer.Argument(help="A file or a folder. It is copied, and never changed.")],
    strict: Annotated[bool, typer.Option("--strict", help="Fail on medium and low findings too.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="REV", help="Review only what changed since this git revision.")
    ] = None,
    docstrings: Annotated[bool, typer.Option("--docstrings", help="Report missing docstrings too.")] = False,
    remarks: Annotated[
        bool, typer.Option(help="With a model configured, send it the code and show its remarks.")
    ] = True,
    sarif: Sarif = None,
    timeout: _inputs.Timeout = "20m",
    as_json: AsJson = False,
) -> Exit:
    """Review Python code, its docs and its security. Exits 1 if it finds faults."""
    check_sarif_file(sarif)
    seconds = _inputs.seconds(timeout, "--timeout")
    job, root = await review_job(
        client, path, seconds, strict=strict, remarks=remarks, since=since, docstrings=docstrings
    )
    return await _check(client, job, root, sarif, as_json=as_json)


async def review_job(
    client: "Client",
    path: Path,
    seconds: float | None,
    *,
    strict: bool,
    remarks: bool = True,
    since: str | None = None,
    docstrings: bool = False,
) -> "tuple[Job, Path]":
    """The job, and the folder that its findings' paths start from."""
    import asyncio

    from crewline.client import Job
    from crewline.client._changes import changes_since

    target = _existing(path)
    changes = None if since is None else await asyncio.to_thread(changes_since, since, target)
    root, snapshot, ignored = await _upload_around(client, target)
    parameters = {"file": target.relative_to(root).as_posix(), "strict": strict}
    parameters |= {"remarks": remarks, "ignored": ignored, "docstrings": docstrings}
    # Git has no history of what it ignores, so all of that is new.
    if changes and not ignored:
        parameters["changes"] = {"since": since, **changes.below(root)}
    return Job("reviewer/code-review", parameters, files=snapshot, timeout=seconds), root


@app.command()
@client_command
async def diagnose(
    client: "Client",
    path: Annotated[Path, typer.Argument(help="The project's folder. It is copied, and never changed.")],
    target: Annotated[
        list[str] | None,
        typer.Option("--target", metavar="URL", help="An HTTP or gRPC address to check. Repeat it for more."),
    ] = None,
    command: Annotated[
        str, typer.Option("--command", metavar="CMD", help="What to profile, if not the tests.")
    ] = "",
    sarif: Sarif = None,
    as_json: AsJson = False,
) -> Exit:
    """Check a project's health, speed and security in parallel. Exits 1 if it finds faults."""
    from crewline.client import Job

    check_sarif_file(sarif)
    root = _existing(path)
    if any(not re.match(r"\s*(http|grpc)s?://", address, re.IGNORECASE) for address in target or ()):
        raise ParameterInvalid("--target must begin with http://, https://, grpc:// or grpcs://")
    job = Job(
        "diagnose", {"targets": target or [], "command": command}, files=await _inputs.upload(client, path)
    )
    return await _check(client, job, root, sarif, as_json=as_json)


async def _check(client: "Client", job: "Job", root: Path, sarif: Path | None, *, as_json: bool) -> Exit:
    run = await await_run(client, await client.start(job, view=BASIC_VIEW))
    if sarif:
        write_sarif(sarif, run, root)
    return await report_summary(client, run, as_json=as_json, root=root)


def _existing(path: Path) -> Path:
    if not (path.is_dir() or path.is_file()):
        raise SkillError("FILE_NOT_FOUND", f"there is no file or folder {path}")
    return path.resolve()


async def _upload_around(client: "Client", target: Path) -> tuple[Path, str, bool]:
    """Send the project that holds the target, for its settings and for what its pages link to.

    Returns the folder that the snapshot stands for, the snapshot, and whether the project ignores the target.
    """
    ignored = False
    for root in _roots(target):
        sent, name = await client.upload(root), target.relative_to(root).as_posix()
        # The project's .gitignore may leave out the very thing that was asked for.
        if root == target or any(f"{path}/".startswith(f"{name}/") for path in sent.paths):
            for path in (path for path in sent.left_out if (root / path).is_relative_to(target)):
                note(f"Left out, being a special file or a link that leaves the folder: {path}")
            return root, sent.snapshot_id, ignored
        ignored = True
    with tempfile.TemporaryDirectory() as alone:
        shutil.copy(target, alone)
        return target.parent, (await client.upload(Path(alone))).snapshot_id, ignored


def _roots(target: Path) -> list[Path]:
    """The folders to try, in order. A home folder or a shared one is nobody's project."""
    home = Path.home().resolve()

    def is_private(folder: Path) -> bool:
        return not home.is_relative_to(folder) and not folder.stat().st_mode & 0o1000

    above = filter(is_private, (target, *target.parents))
    project = next((x for x in above if any(os.path.lexists(x / name) for name in _ROOT_SIGNS)), None)
    roots = [project] if project else []
    if target.is_dir():
        roots.append(target)
    elif target.suffix.lower() in _PAGES and is_private(target.parent):
        roots.append(target.parent)
    return roots
