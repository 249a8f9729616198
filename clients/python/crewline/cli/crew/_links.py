"""Asking the person at the terminal which of a schema's relations by name to link."""

import dataclasses
from typing import TYPE_CHECKING

from crewline.cli._consent import YES, agrees
from crewline.cli.output.terminal import ask, columns, has_person, note

if TYPE_CHECKING:
    from crewline.client import Job, Plan

_CHOOSE = ("c", "choose")


def with_agreed_links(job: "Job", plan: "Plan") -> "Job | None":
    """The job with the offers that the person has agreed to, if there are any. --link has answered already."""
    offers: dict[str, str] = plan.preview.get("link_offers", {})
    if not offers or job.parameters.get("links") or not has_person():
        return None
    note("These columns have no foreign key, and are named after a table:")
    note(columns(list(offers.items()), "  "))
    note("Linked, each gets a picker and the app checks new values. The database does not change.")
    answer = ask("Link them? [y/N, or c to choose]")
    if answer in _CHOOSE:
        agreed = [name for name, table in offers.items() if agrees(f"Link {name} to {table}?")]
    else:
        agreed = list(offers) if answer in YES else []
    return dataclasses.replace(job, parameters={**job.parameters, "links": agreed}) if agreed else None
