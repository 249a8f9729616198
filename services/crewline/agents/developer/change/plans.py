"""A migration's statements, with their account in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from crewline.agents.shared.spec.model import Problem


class Code(str):
    """Python source, which `Plan.step` writes as it is where it would quote other text."""

    def __repr__(self) -> str:
        return str(self)


@dataclass
class Plan:
    """One direction of a migration: its statements, and the summary and losses that the user is shown."""

    statements: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    # Why the migration could not work on a table that has rows, by the place in the spec.
    refusals: list[Problem] = field(default_factory=list)

    def step(self, name: str, *values: object, **code: str | None) -> None:
        """Add a call of one of the generated app's `migrations.steps`."""
        arguments = [*map(repr, values), *(f"{key}={x}" for key, x in code.items() if x is not None)]
        self.statements.append(f"steps.{name}({', '.join(arguments)})")


def in_safe_order(renames: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """A rename to a name that is still in use, as in a swap, goes by way of a spare one."""
    taken = {name.lower() for name in renames}
    spares = {old: f"_renamed_{n}" for n, (old, new) in enumerate(renames.items()) if new.lower() in taken}
    yield from spares.items()
    yield from ((spares.get(old, old), new) for old, new in renames.items() if old not in spares)
    yield from ((spare, renames[old]) for old, spare in spares.items())
