"""The end of a run that another command started, reported as the crew's own command for it would."""

from pathlib import Path
from typing import TYPE_CHECKING

from crewline.cli._command import Exit
from crewline.cli._follow import conclude, follow, report
from crewline.cli.crew import apps, deploy
from crewline.cli.crew.sarif import report_findings
from crewline.cli.crew.test import report_tests
from crewline.cli.output.terminal import note

if TYPE_CHECKING:
    from crewline.client import Client, Run


async def take_up(client: "Client", run: "Run", *, as_json: bool, detach: bool, after: int) -> Exit:
    if detach:
        return await conclude(client, run, as_json=as_json, detach=True)
    note(f"Run {run.run_id}")
    return _report(await follow(client, run.run_id, after=after), as_json)


def _report(run: "Run", as_json: bool) -> Exit:
    def saying(text: str, *, offer_files: bool = False) -> Exit:
        return report(run, as_json=as_json, summary=lambda _: text, offer_files=offer_files)

    # A user's workflow may bear a built-in one's name, so the result must fit too.
    match run.workflow, run.result:
        case "deployer/deploy", {"target": _} if run.state == "COMPLETED":
            return saying(deploy.summary(run))
        case "deployer/start", {"urls": _}:
            return saying(apps.describe(run.result))
        case "deployer/remove", _:
            return saying("The app is removed.")
        case "tester/test", _:
            return report_tests(run, run.result, run.error, as_json=as_json)
        case "fix", {"tests_passed": _, "skip_reasons": _}:
            code = report_tests(run, run.result, run.error, as_json=as_json)
            note(
                f"The project is unchanged. Fetch the mended copy: crewline runs files {run.run_id} --out DIR"
            )
            return code
        case "diagnose", {"issues": _, "counts": _, "checks": _}:
            return report_findings(run, Path(), strict=False, as_json=as_json)
        case "reviewer/code-review", {"fault_count": faults, "counts": counts}:
            strict = faults > counts.get("critical", 0) + counts.get("high", 0)
            return report_findings(run, Path(), strict=strict, as_json=as_json)
        case "create", {"design": {"name": name}, "tests": {"tests_passed": passed}}:
            return saying(f"Created {name}. Tests: {passed} passed.", offer_files=True)
        case "change" | "implement", {"snapshot": _}:
            return saying(f"See the diff, and accept it: crewline change DIR --run {run.run_id}")
    return report(run, as_json=as_json, offer_files=True)
