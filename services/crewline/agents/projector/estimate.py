"""Size and duration by NESMA's estimated function point count. docs/crew/create.md gives the sources."""

import math
from dataclasses import dataclass

from crewline.agents.shared.spec import Table
from crewline.agents.shared.spec.tables import creation_order

# The count rates every file as low and every transaction as average. These are the weights of those ratings.
FILE, INPUT, QUERY, OUTPUT = 7, 4, 4, 5
INPUTS_A_TABLE, QUERIES_A_TABLE = 3, 2
# The cone of uncertainty, at an approved product definition.
OPTIMISTIC, PESSIMISTIC = 0.5, 2.0

# Crewline's own assumptions.
HOURS_A_POINT = 4
HOURS_A_DAY = 8
COORDINATION = 0.1
SIZE_CLASSES = {"small": 0, "medium": 100, "large": 300, "very large": 1000}


@dataclass(frozen=True)
class Work:
    """A table with its routes and page, or the overview page."""

    name: str
    files: int = 0
    inputs: int = 0
    queries: int = 0
    outputs: int = 0

    @property
    def points(self) -> int:
        return self.files * FILE + self.inputs * INPUT + self.queries * QUERY + self.outputs * OUTPUT


@dataclass(frozen=True)
class Estimate:
    work: list[Work]
    team_size: int

    @property
    def points(self) -> int:
        return sum(item.points for item in self.work)

    @property
    def size_class(self) -> str:
        return [name for name, floor in SIZE_CLASSES.items() if self.points >= floor][-1]

    @property
    def hours(self) -> int:
        return self.points * HOURS_A_POINT

    @property
    def effective_people(self) -> float:
        return self.team_size / (1 + COORDINATION * (self.team_size - 1))

    def days(self, points: float) -> int:
        """The working days that the team needs for so many function points."""
        return math.ceil(round(points * HOURS_A_POINT / HOURS_A_DAY / self.effective_people, 6))

    @property
    def optimistic_days(self) -> int:
        return self.days(self.points * OPTIMISTIC)

    @property
    def realistic_days(self) -> int:
        return self.days(self.points)

    @property
    def pessimistic_days(self) -> int:
        return self.days(self.points * PESSIMISTIC)


def estimate(tables: list[Table], team_size: int) -> Estimate:
    """Count the tables in an order in which they can be built."""
    work = [
        Work(table.plural, files=0 if _is_part(table) else 1, inputs=INPUTS_A_TABLE, queries=QUERIES_A_TABLE)
        for table in creation_order(tables)
    ]
    return Estimate([*work, Work("Overview page", outputs=1)], team_size)


def _is_part(table: Table) -> bool:
    """Rows that live and die with a parent, as order lines do, are in the parent's logical file."""
    return any(x.link and x.link.on_delete == "cascade" and not x.nullable for x in table.entered)
