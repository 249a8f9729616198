"""`crewline test`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._reading import reply_view
from crewline.cli._report import (
    await_run,
    report_detached,
    report_summary,
)
from crewline.cli.crew.junit import write_junit
from crewline.cli.output.terminal import note
from crewline.protocol.errors import LimitExceeded, ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client

app = group()


@app.command()
@client_command
async def test(
    client: "Client",
    path: Annotated[Path, typer.Argument(help="The project's folder. It is copied, and never changed.")],
    junit: Annotated[
        Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML, whatever the outcome.")
    ] = None,
    root: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder to copy, which holds PATH. The default is its git repository."
        ),
    ] = None,
    timeout: _inputs.Timeout = "20m",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Install a Python project and run its tests with coverage, in the sandbox."""
    from crewline.client import Job

    if junit and detach:
        raise ParameterInvalid("--junit needs the run's end, so it cannot go with --detach")
    if junit and junit.is_dir():
        raise ParameterInvalid(f"--junit: {junit} is a folder")
    seconds = _inputs.seconds(timeout, "--timeout")
    files, inside = await upload_project(client, path, root)
    job = Job("tester/test", {"path": inside}, timeout=seconds, files=files)
    run = await client.start(job, view=reply_view(as_json=as_json, detach=detach))
    if detach:
        return report_detached(run, as_json=as_json)
    run = await await_run(client, run)
    if junit and run.state.ended:
        write_junit(junit, run.result, run.error)
    return await report_summary(client, run, as_json=as_json)


async def upload_project(client: "Client", path: Path, root: Path | None = None) -> tuple[str, str]:
    """The snapshot's id, and the project's folder in it. A project may need what lies beside it."""
    from crewline.client import repository_of

    folder = path.resolve()
    if not folder.is_dir():
        raise ParameterInvalid(f"{path} is not a folder")
    if root and not folder.is_relative_to(root.resolve()):
        raise ParameterInvalid(f"--root: {root} does not hold {path}")
    top = root.resolve() if root else repository_of(folder)
    if top and top != folder:
        try:
            files = await _inputs.upload(client, top)
        except (LimitExceeded, ParameterInvalid) as error:
            if root:
                raise
            note(f"Copying only {path}, and not the rest of its repository: {error.message}")
        else:
            if not root:
                note(f"Copied the whole repository, {top}. To copy less, give --root.")
            return files, folder.relative_to(top).as_posix()
    return await _inputs.upload(client, path), "."
