"""The file that `crewline test --junit` writes."""

from pathlib import Path
from typing import Any

from crewline.cli.output.terminal import plain
from crewline.protocol.errors import CrewlineError


def write_junit(file: Path, result: dict[str, Any] | None, error: CrewlineError | None) -> None:
    """A run that did not pass gets a case that says why, so that no reader of the file sees green."""
    from xml.etree import ElementTree

    written = result and result["junit"]
    root = ElementTree.fromstring(written or "<testsuites/>")
    if not written or (error and result and not result["tests_failed"]):
        suite = ElementTree.SubElement(
            root, "testsuite", name="crewline", tests="1", failures="0", errors="1"
        )
        case = ElementTree.SubElement(suite, "testcase", classname="crewline", name="test")
        cause = "The report is over 8 MiB." if result else "The run was cancelled."
        message = plain(error.message if error else cause)
        ElementTree.SubElement(case, "error", type=error.code if error else "NO_REPORT", message=message)
    file.parent.mkdir(parents=True, exist_ok=True)
    document = ElementTree.tostring(root, encoding="unicode")
    file.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n', encoding="utf-8")
