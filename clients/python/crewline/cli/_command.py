"""What every command shares: its exit codes, its common options, and errors shown as one message."""

import importlib
import inspect
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, Literal

import typer

from crewline.cli.output.terminal import note, print_json
from crewline.files.disks import as_disk_full
from crewline.protocol import errors

if TYPE_CHECKING:
    from crewline.client import Client


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    GAPS = 3
    UNREACHABLE = 4
    WAITING = 5
    INTERRUPTED = 130


AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object; progress goes to stderr.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Start without asking.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return at once instead of following the run.")]

_NOT_THE_USERS_FAULT = (
    "INTERNAL",
    "QUEUE_FULL",
    "DISK_FULL",
    "CHANGE_PENDING",
    "DATABASE_UNUSABLE",
    "AGENT_UNAVAILABLE",
    "SKILL_TIMEOUT",
    "SKILL_EXECUTION_FAILED",
    "RESULT_INVALID",
)


def group(description: str = "") -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def command(function: Callable[..., Awaitable[Exit | None]]) -> Callable[..., None]:
    """Make a command of an async function that returns its exit code."""
    return _as_command(function, function, list(inspect.signature(function).parameters.values()))


def orchestrator_command(function: Callable[..., Awaitable[Exit | None]]) -> Callable[..., None]:
    """Likewise, on uvloop. Agents do without it: it starts subprocesses by a fork, which gRPC may not survive."""
    return _as_command(function, function, list(inspect.signature(function).parameters.values()), "uvloop")


def client_command(
    function: "Callable[Concatenate[Client, ...], Awaitable[Exit | None]]",
) -> Callable[..., None]:
    """Likewise, for a function whose first parameter is a client."""

    async def with_client(invocation: typer.Context, **options: Any) -> Exit | None:
        with _root_span(invocation.command_path):
            # The collector is being tried while this loads.
            with _without_pydantic_plugins():
                from crewline.client import Client

            async with Client() as client:
                return await function(client, **options)

    first, *others = inspect.signature(function).parameters.values()
    context = first.replace(name="invocation", annotation=typer.Context)
    return _as_command(with_client, function, [context, *others])


def show_error(error: errors.CrewlineError, heading: str = "Error") -> None:
    note(f"{heading}: {error.message}")
    # A status has little room for text, so a long list is cut there and goes on in its violations.
    for violation in error.violations if error.message.endswith("...") else ():
        if str(violation) not in error.message:
            note(f"  {violation}")
    if error.location:
        note(f"Raised at {error.location}")
    if error.suggested_fix:
        note(error.suggested_fix)


def _as_command(
    body: Callable[..., Awaitable[Exit | None]],
    model: Callable[..., object],
    parameters: list[inspect.Parameter],
    loop: Literal["asyncio", "uvloop"] = "asyncio",
) -> Callable[..., None]:
    def run(**options: Any) -> None:
        async def main() -> Exit | None:
            return await body(**options)

        try:
            code = importlib.import_module(loop).run(main())
        except BrokenPipeError:
            raise
        except (errors.CrewlineError, OSError) as error:
            code = _refused(error, options.get("as_json", False))
        except KeyboardInterrupt:
            code = Exit.INTERRUPTED
        raise typer.Exit(code or Exit.DONE)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__name__, run.__doc__ = model.__name__, model.__doc__
    return run


@contextmanager
def _without_pydantic_plugins() -> Iterator[None]:
    """Pydantic searches every installed package for plug-ins when it builds its first model. The client needs none."""
    name = "PYDANTIC_DISABLE_PLUGINS"
    if name in os.environ:
        yield
        return
    os.environ[name] = "1"
    try:
        yield
    finally:
        # The variable must not reach the skills that run with this process's environment.
        del os.environ[name]


def _root_span(name: str) -> AbstractContextManager[object]:
    """One trace for all that a command does. Without a collector, OpenTelemetry is never loaded."""
    from crewline.config.variables import exports_spans

    if not exports_spans():
        return nullcontext()
    from crewline.transport import telemetry

    telemetry.start_tracing("crewline-cli", command=True)
    return telemetry.span(name, {})


def _refused(cause: errors.CrewlineError | OSError, as_json: bool) -> Exit:
    error = (
        cause
        if isinstance(cause, errors.CrewlineError)
        else as_disk_full(cause) or errors.FileInvalid(str(cause))
    )
    show_error(error)
    _suggest_this_project(error)
    if as_json:
        print_json({"error": error})
    if isinstance(error, errors.Unreachable):
        return Exit.UNREACHABLE
    return Exit.FAILED if error.code in _NOT_THE_USERS_FAULT else Exit.BAD_INPUT


def _suggest_this_project(error: errors.CrewlineError) -> None:
    """The current folder's crewline.toml is never used unasked, since it names programs to run."""
    if not (re.search(r"unknown (agent|workflow) '", error.message) and os.path.lexists("crewline.toml")):
        return
    from crewline.config.settings import Settings, home_in

    settings = Settings.load()
    if not settings.address and settings.project.resolve() != Path.cwd():
        home = Path("$PWD", home_in(Path()))
        note(f'This folder has a crewline.toml that is not in use. To use it: export CREWLINE_HOME="{home}"')
