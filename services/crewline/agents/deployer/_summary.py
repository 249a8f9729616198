"""Releases and apps, as blocks of a run's summary."""

from __future__ import annotations

from crewline.agents.shared.reports import Report, failing_severities
from crewline.agents.shared.summaries import Block
from crewline.protocol.masking import mask

from ._models import AppStatus, Deployed

_MAX_FAULTS = 10


def of_release(deployed: Deployed, analysis: Report | None, notes: list[str]) -> list[Block]:
    blocks: list[Block] = [f"Tests: {deployed.tests_passed} passed."]
    for report in filter(None, (analysis, deployed.build)):
        faults = [issue for issue in report.issues if issue.severity in failing_severities(strict=False)]
        blocks += [report.summary, {"findings": [fault.model_dump() for fault in faults[:_MAX_FAULTS]]}]
    if deployed.target == "command":
        health = "and is healthy" if deployed.verified else "but not verified"
        return [*blocks, {"code": deployed.output}, f"{deployed.name} is deployed, {health}."]
    return [
        *blocks,
        *map(mask, notes),
        f"Release {deployed.release} of {deployed.name} is running, and healthy:",
        *_addresses(deployed.urls),
        f"What it printed, such as how to sign in: crewline apps logs {deployed.name}",
    ]


def of_app(app: AppStatus) -> list[Block]:
    release = f"release {app.release}" if app.release else "no healthy release"
    problem = f": {app.problem}" if app.problem else ""
    return [
        f"{app.name} ({release}) is {app.state}{problem}",
        *_addresses(app.urls),
        f"Its files and data are in {app.folder}",
    ]


def of_apps(apps: list[AppStatus]) -> list[Block]:
    if not apps:
        return ["No app has been deployed."]
    rows = [
        [app.name, app.state, app.release or "-", " ".join(app.urls.values()), app.source] for app in apps
    ]
    return [{"columns": ["APP", "STATE", "RELEASE", "ADDRESS", "SOURCE"], "rows": rows}]


def _addresses(urls: dict[str, str]) -> list[str]:
    return [f"  {url}  ({name})" if len(urls) > 1 else f"  {url}" for name, url in urls.items()]
