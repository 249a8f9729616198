"""The file that `--sarif` writes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli.output.terminal import to_json
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Run

Sarif = Annotated[
    Path | None, typer.Option("--sarif", metavar="FILE", help="Also write the report as SARIF.")
]


def check_sarif_file(file: Path | None) -> None:
    if file and (file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK)):
        raise ParameterInvalid(f"--sarif: {file} cannot be written")
    if file and file.is_file() and (head := _head(file)) and not (head[:1] == b"{" and b"sarif" in head):
        raise ParameterInvalid(
            f"--sarif: {file} exists, and is not a SARIF file", suggested_fix="Choose another."
        )


def write_sarif(file: Path, run: "Run", root: Path) -> None:
    """`root` is the folder that the findings' paths start from."""
    from crewline.agents.shared.reports import Report, failure_to_sarif, to_sarif

    if run.state == "COMPLETED":
        log = to_sarif(Report.model_validate(run.result), run.gaps, root)
    else:
        # Otherwise the file of an earlier run would pass for this one's.
        cause = run.error.message if run.error else "It made no report."
        log = failure_to_sarif(f"Run {run.run_id} is {run.state}. {cause}")
    file.write_text(to_json(log, indent=2) + "\n", encoding="utf-8")


def _head(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(4096).strip()
