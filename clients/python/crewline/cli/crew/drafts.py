"""`crewline ask`, for a sentence that only a model can plan."""

import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.cli._command import Exit
from crewline.cli._follow import conclude, follow, verdict, withheld_consent
from crewline.cli.output import drawings
from crewline.cli.output.terminal import note, print_json

if TYPE_CHECKING:
    from crewline.client import Client, Job


async def draft_and_run(
    client: "Client", drafting: "Job", files: str, out: Path | None, *, yes: bool, detach: bool, as_json: bool
) -> Exit:
    """The drafted workflow gets `files`, the context of `drafting`, and what that leaves of its budget."""
    run = await client.start(drafting)
    note(f"No workflow or skill fits, so a model drafts a plan, in run {run.run_id}")
    run = await follow(client, run.run_id)
    if run.state != "COMPLETED":
        if as_json:
            print_json(run)
        return verdict(run, offer_files=False)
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
        if (code := withheld_consent(plan, yes=yes, as_json=as_json)) is not None:
            return code
        run = await client.start(replace(job, gaps=[f"not planned: {part}" for part in not_planned]))
    return await conclude(client, run, as_json=as_json, detach=detach, out=out)
