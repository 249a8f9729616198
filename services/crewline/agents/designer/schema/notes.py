"""What was assumed and what was left out, grouped so that the report stays short."""

from collections import defaultdict

from crewline.agents.shared.spec.words import paragraph

_MAX_SHOWN = 8


class Notes:
    """The tables and columns to report, under a heading for each thing that was assumed or lost."""

    def __init__(self) -> None:
        self.assumed: dict[str, list[str]] = defaultdict(list)
        self.lost: dict[str, list[str]] = defaultdict(list)

    def assume(self, heading: str, subject: str) -> None:
        self.assumed[heading].append(subject)

    def lose(self, heading: str, subject: str) -> None:
        self.lost[heading].append(subject)


def lines(groups: dict[str, list[str]], *, whole: bool = False) -> list[str]:
    """One line for each heading. Unless `whole`, a long list is cut."""
    found = []
    for heading, subjects in groups.items():
        unique = list(dict.fromkeys(subjects))
        shown = unique if whole or len(unique) <= _MAX_SHOWN + 1 else unique[:_MAX_SHOWN]
        more = f" and {len(unique) - len(shown)} more (see design/SCHEMA.md)" if shown != unique else ""
        if shown:
            found.append(paragraph(f"{heading}: {', '.join(shown)}{more}"))
    return found
