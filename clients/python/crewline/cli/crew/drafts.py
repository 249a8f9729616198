"""`crewline ask`, for a sentence that only a model can plan."""

import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.cli._command import Exit
from crewline.cli._consent import exit_unless_agreed
from crewline.cli._follow import follow
from crewline.cli._reading import BASIC_VIEW, reply_view, with_results
from crewline.cli._report import (
    finish_job,
    report_state,
)
from crewline.cli.output import drawings
from crewline.cli.output.terminal import note, print_json

if TYPE_CHECKING:
    from crewline.client import Client, Job


async def draft_and_run(
    client: "Client", drafting: "Job", files: str, out: Path | None, *, yes: bool, detach: bool, as_json: bool
) -> Exit:
    """The drafted workflow gets `files`, the context of `drafting`, and what that leaves of its budget."""
    run = await client.start(drafting, view=BASIC_VIEW)
    note(f"No workflow or skill fits, so a model drafts a plan, in run {run.run_id}")
    run = await follow(client, run.run_id)
    if run.state != "COMPLETED":
        if as_json:
            print_json(await with_results(client, run))
        return await report_state(client, run)
    text, not_planned = run.result["workflow"].strip(), run.result["not_planned"]
    if not text:
        note("\n  - ".join(["Nothing was run: the model found no skill for this.", *not_planned]))
        if as_json:
            print_json({"run_id": None, "candidates": [], "gaps": not_planned})
        return Exit.BAD_INPUT
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "plan.yaml")
        file.write_text(text, encoding="utf-8")
        left = max(run.token_budget - run.tokens_used, 0)
        job = replace(drafting, target=file, parameters={}, files=files, token_budget=left, timeout=None)
        plan = await client.plan(job)
        # The whole file, since a summary would hide the parameters that the model chose.
        note(
            f"\nDrafted by {run.result['model']} for {run.tokens_used:,} tokens:\n{textwrap.indent(text, '  ')}"
        )
        note(f"\n{drawings.plan_in_full(plan)}")
        for part in not_planned:
            note(f"Not planned: {part}")
        if (code := exit_unless_agreed(plan, yes=yes, as_json=as_json)) is not None:
            return code
        run = await client.start(
            replace(job, gaps=[f"not planned: {part}" for part in not_planned]),
            view=reply_view(as_json=as_json, detach=detach),
        )
    return await finish_job(client, run, as_json=as_json, detach=detach, out=out)
