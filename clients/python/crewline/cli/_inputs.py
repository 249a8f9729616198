"""Parameters, context and files, as they are given on the command line."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from crewline.cli.output.terminal import note
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client

RunId = Annotated[str, typer.Argument(metavar="RUN")]
StepId = Annotated[str, typer.Argument(metavar="STEP")]
Parameters = Annotated[
    list[str] | None,
    typer.Option(
        "--param", "-p", metavar="KEY=VALUE", help="A parameter; read as JSON unless it takes text."
    ),
]
ParameterFile = Annotated[
    Path | None, typer.Option("--params", metavar="FILE.json", help="Parameters as a JSON object.")
]
Context = Annotated[
    list[str] | None,
    typer.Option("--context", metavar="KEY=TEXT", help="A context key; KEY:=JSON for other values."),
]
Files = Annotated[
    Path | None, typer.Option("--files", metavar="DIR", help="A folder that the run gets a copy of.")
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="A new or empty folder for the run's files.")
]
Session = Annotated[
    str, typer.Option("--session", metavar="ID", help="The session that supplies the context.")
]
Priority = Annotated[
    Literal["critical", "high", "medium", "low"], typer.Option(help="Who goes first when an agent is busy.")
]
RequestId = Annotated[
    str,
    typer.Option("--request-id", metavar="ID", help="Repeating the command with this id gives the same run."),
]
QuestionId = Annotated[
    str, typer.Option(metavar="ID", help="Answer only the question that was shown with this id.")
]
CommandId = Annotated[
    str,
    typer.Option(
        "--request-id", metavar="ID", help="Repeating the command with this id changes nothing more."
    ),
]
Labels = Annotated[
    list[str] | None, typer.Option("--label", metavar="KEY=VALUE", help="A label by which to find the run.")
]
Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]
TokenBudget = Annotated[
    int | None,
    typer.Option(
        "--token-budget",
        metavar="N",
        min=0,
        max=10**15,
        help="The most model tokens that the whole run may spend.",
    ),
]
Timeout = Annotated[
    str, typer.Option(metavar="TIME", help="The deadline of each attempt, such as 30s or 10m.")
]


_JSON_FIXES = {
    True: """Keys and text take double quotes, which single ones keep from the shell: '{"paid": true, "by": "card"}'""",
    False: """JSON has true, false, null and numbers such as 12.5. Text takes double quotes: '"paid"'""",
}


def pairs(arguments: list[str] | None, *, takes_lists: bool = True) -> dict[str, str]:
    found: dict[str, str] = {}
    for argument in arguments or ():
        key, equals, value = argument.partition("=")
        if not (key.strip() and equals):
            raise ParameterInvalid(f"{argument!r} is not KEY=VALUE")
        if key.strip() in found:
            fix = f'A list is written as {key}=["a", "b"]' if takes_lists else ""
            raise ParameterInvalid(f"{key} is given twice", suggested_fix=fix)
        found[key.strip()] = value
    return found


def labels(arguments: list[str] | None) -> dict[str, str]:
    return pairs(arguments, takes_lists=False)


def context_values(arguments: list[str] | None) -> dict[str, Any]:
    """Context has no schema to say what is text, so JSON is marked: `user=1` is text, and `user:=1` a number."""
    from crewline.protocol import payloads

    return {
        key.removesuffix(":"): payloads.parse(value, key[:-1]) if key.endswith(":") else value
        for key, value in pairs(arguments).items()
    }


def json_object(file: Path | None) -> dict[str, Any]:
    if file is None:
        return {}
    from crewline.files import textfiles
    from crewline.protocol import limits, spellings

    text = textfiles.read(file, limits.PAYLOAD)
    _parse(text, str(file))
    value = spellings.parse(text, str(file))
    if not isinstance(value, dict):
        raise ParameterInvalid(f"{file} must hold a JSON object")
    return value


def json_value(text: str, option: str) -> Any:
    try:
        return _parse(text, option)
    except ParameterInvalid as error:
        error.suggested_fix = error.suggested_fix or _JSON_FIXES[text.lstrip().startswith(("{", "["))]
        raise


def _parse(text: str, field: str) -> Any:
    from crewline.config import lookalikes
    from crewline.protocol import payloads

    try:
        return payloads.parse(text, field)
    except ParameterInvalid as error:
        if cause := lookalikes.cause_at(text, error.message, in_bytes=True):
            raise ParameterInvalid(error.message + cause) from None
        raise


def seconds(text: str, option: str) -> float:
    from crewline.config import durations

    try:
        return durations.seconds(text)
    except ValueError as error:
        raise ParameterInvalid(f"{option}: {error}") from None


async def upload(client: "Client", folder: Path | None, *, if_ignored: dict[str, str] | None = None) -> str:
    """`if_ignored` has what to say of a file, by its name, if the folder has it and the upload does not."""
    if folder is None:
        return ""
    uploaded = await client.upload(folder)
    for path in uploaded.left_out:
        note(f"Left out, being a special file or a link that leaves the folder: {path}")
    for name, remark in (if_ignored or {}).items():
        if (folder / name).is_file() and name not in uploaded.paths:
            note(remark)
    return uploaded.snapshot_id


def check_out(out: Path | None, detach: bool) -> None:
    if out and detach:
        raise ParameterInvalid(
            "--out needs the command to wait", suggested_fix="Use `crewline runs files` later."
        )
    if out:
        from crewline.client import check_destination

        check_destination(out)
