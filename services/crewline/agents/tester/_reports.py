"""Reads the runner's JUnit file, and writes ours. The project's code could forge it, so it is read with care."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from ._models import Failure, Result

_MAX_REPORT_BYTES = 256 * 2**20
_MAX_JUNIT_BYTES = 8 * 2**20
_MAX_FAILURES = 100
_MAX_REASONS = 20
_MAX_TEXT_LENGTH = 1000
_MAX_TRACEBACK_LENGTH = 4000
_INSTALLED = re.compile(r'(?<![^\s"])[./][^\s"]*/site-packages/')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    # The test's id, or the file that could not be collected.
    test: str
    # All but "passed" are JUnit's names for them.
    outcome: Literal["passed", "failure", "error", "skipped"]
    message: str = ""
    traceback: str = ""
    uncollected: bool = False
    classname: str = ""
    name: str = ""
    seconds: str = "0"

    @property
    def failed(self) -> bool:
        return self.outcome in ("failure", "error")


@dataclass(frozen=True)
class JunitReport:
    cases: list[Case]
    # False if the runner stopped in the middle of a test.
    complete: bool


def read_junit(path: Path, folder: Path) -> JunitReport | None:
    """`folder` is the project's. It is temporary, so its name is left out of messages."""
    try:
        root = ElementTree.fromstring(read_report(path).replace(os.fsencode(f"{folder}/"), b""))
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    elements = list(root.iter("testcase"))
    named = [_case(x) for x in elements if x.get("name") and x.get("classname") != "pytest"]
    # A test that fails and then errs in its teardown is listed twice.
    first = {case.test: case for case in reversed(named) if case.failed}
    cases = [case for case in named if not case.failed or first[case.test] is case]
    return JunitReport(cases, complete=len(named) == len(elements))


def join(reports: Sequence[JunitReport | None]) -> JunitReport | None:
    """The report of processes that shared a suite. Each of them tells what it could not collect."""
    written = [report for report in reports if report]
    if len(written) < len(reports):
        return None
    if len(written) == 1:
        return written[0]
    cases = [case for report in written for case in report.cases]
    of_all = {case.test: case for case in cases if case.uncollected or not case.classname}
    of_one = sorted((case for case in cases if case.test not in of_all), key=lambda case: case.test)
    return JunitReport([*of_all.values(), *of_one], all(report.complete for report in written))


def summarise(cases: Sequence[Case]) -> Result:
    failed = [case for case in cases if case.failed]
    reasons = [case.message[:200] for case in cases if case.outcome == "skipped"]
    junit = _junit(cases)
    return Result(
        tests_passed=len(cases) - len(failed) - len(reasons),
        tests_failed=len(failed),
        tests_skipped=len(reasons),
        collection_errors=sum(case.uncollected for case in failed),
        skip_reasons=dict(Counter(reasons).most_common(_MAX_REASONS)),
        failures=[
            Failure(
                test=case.test[:_MAX_TEXT_LENGTH],
                message=case.message[:_MAX_TEXT_LENGTH],
                traceback=case.traceback[-_MAX_TRACEBACK_LENGTH:],
            )
            for case in failed[:_MAX_FAILURES]
        ],
        junit=junit if len(junit.encode()) <= _MAX_JUNIT_BYTES else None,
    )


def exception_in(traceback: str) -> str:
    """The last lines that pytest marks with an E, or else the last line."""
    blocks = re.findall(r"(?:^E(?:  .*)?\n)+", f"{traceback}\n", re.MULTILINE)
    lines = [line[1:].strip() for line in blocks[-1].splitlines()] if blocks else []
    return "\n".join(lines or traceback.strip().splitlines()[-1:])[-_MAX_TEXT_LENGTH:]


def read_report(path: Path) -> bytes:
    """Empty unless it is a plain file: a link could lead to a secret, and a pipe would never end."""
    try:
        handle = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    try:
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_REPORT_BYTES:
            return b""
        return os.read(handle, status.st_size)
    finally:
        os.close(handle)


def _case(element: ElementTree.Element) -> Case:
    file, owner, name = element.get("file", ""), element.get("classname", ""), element.attrib["name"]
    module, place = file.removesuffix(".py").replace("/", "."), owner
    if module and f"{owner}.".startswith(f"{module}."):
        place = file + owner.removeprefix(module).replace(".", "::")
    test, message, text, uncollected = f"{place}::{name}" if place else file or name, "", "", False
    outcome: Literal["passed", "failure", "error", "skipped"] = "passed"
    if faults := [*element.findall("failure"), *element.findall("error")]:
        outcome = "failure" if faults[0].tag == "failure" else "error"
        message, text = faults[0].get("message", ""), _INSTALLED.sub("site-packages/", faults[0].text or "")
        if uncollected := message == "collection failure":
            message = exception_in(text)
    elif (skip := element.find("skipped")) is not None:
        outcome, message = "skipped", skip.get("message", "")
        if message == "collection skipped":
            message = (skip.text or "").partition("Skipped: ")[2][:-2]
        message = message or ("expected to fail" if skip.get("type") == "pytest.xfail" else "no reason given")
    return Case(test, outcome, message, text, uncollected, owner, name, element.get("time", "0"))


def _junit(cases: Sequence[Case]) -> str:
    """The same counts as the result, whichever runner made them."""
    counts = Counter(case.outcome for case in cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="tests", tests=str(len(cases)))
    suite.attrib.update(
        failures=str(counts["failure"]), errors=str(counts["error"]), skipped=str(counts["skipped"])
    )
    failures = 0
    for case in cases:
        names = {"classname": case.classname, "name": (case.name or case.test)[:_MAX_TEXT_LENGTH]}
        element = ElementTree.SubElement(suite, "testcase", names, time=case.seconds)
        if case.outcome != "passed":
            detail = ElementTree.SubElement(element, case.outcome, message=case.message[:_MAX_TEXT_LENGTH])
            if case.failed:
                failures += 1
            detail.text = case.traceback[-_MAX_TRACEBACK_LENGTH:] if failures <= _MAX_FAILURES else ""
    ElementTree.indent(root)
    return _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
