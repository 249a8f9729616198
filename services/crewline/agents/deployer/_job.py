"""One deploy, as both targets see it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from crewline.sdk import SkillError

from ._models import DeployParams
from ._recipe import Recipe


class Checkpoint(BaseModel):
    requested: float
    # How many times a runner has been given the user's command.
    orders: int = 0


@dataclass(frozen=True)
class Job:
    """What one call of deployer/deploy is to release, and how."""

    params: DeployParams
    recipe: Recipe
    # The project's folder in the workspace, and where that came from.
    folder: Path
    source: str
    saved: Checkpoint
    # What to say in the summary about where the commands came from, and what they leave undone.
    notes: list[str]
    gaps: list[str]

    @property
    def name(self) -> str:
        return self.recipe.name or ""

    @property
    def requested(self) -> float:
        return self.saved.requested


def superseded(job: Job) -> SkillError:
    return SkillError(
        "SUPERSEDED",
        f"A deploy of {job.name} that was started later is already live, so this one was not released.",
        suggested_fix="To release these files all the same, deploy them again.",
    )
