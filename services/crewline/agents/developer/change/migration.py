"""Plans the statements that take a database from one version to another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from crewline.agents.developer.change.column_steps import ColumnSteps
from crewline.agents.developer.change.database import Constraint, Table
from crewline.agents.developer.change.pairing import Pairs, Version
from crewline.agents.developer.change.plans import Code, Plan, in_safe_order

_STEPS = {"unique": "unique", "index": "index", "foreign": "foreign_key"}
_WORDS = {"unique": "uniqueness of", "index": "index on", "foreign": "reference by"}


def plan_migration(old: Version, new: Version, pairs: Pairs) -> Plan:
    return _Planner(old, new, pairs).plan()


@dataclass
class _Planner:
    """Orders a migration's steps so that no constraint is in the way: drop them, change the tables, add them."""

    old: Version
    new: Version
    pairs: Pairs
    result: Plan = field(default_factory=Plan)

    def plan(self) -> Plan:
        before, after = self.old.database.tables, self.new.database.tables
        columns = {
            key: ColumnSteps(self.old, self.new, self.pairs, key, self.result) for key in self.pairs.tables
        }
        # By the old names: the columns that cannot keep their constraints through the change.
        unsettled = {(x.before.name, name) for x in columns.values() for name in x.unsettled()}
        staying = {
            key: [
                x
                for x in before[was].constraints
                if x in after[key].constraints and _is_settled(before[was], x, unsettled)
            ]
            for key, was in self.pairs.tables.items()
        }
        self._release_keys_on_dropped_uniques(staying)
        outgoing = [
            (before[was], x)
            for key, was in self.pairs.tables.items()
            for x in before[was].constraints
            if x not in staying[key]
        ]
        incoming = [
            (after[key], x)
            for key in self.pairs.tables
            for x in after[key].constraints
            if x not in staying[key]
        ]
        self._drop_constraints(outgoing, foreign=True)
        self._drop_tables()
        self._drop_constraints(outgoing, foreign=False)
        self._rename_tables()
        for steps in columns.values():
            steps.change()
        self._add_constraints(incoming, foreign=False)
        late = list(self._create_tables())
        for steps in columns.values():
            steps.copy_values()
        self._add_constraints([*incoming, *late], foreign=True)
        for steps in columns.values():
            self._describe_constraints(steps)
        return self.result

    def _release_keys_on_dropped_uniques(self, staying: dict[str, list[Constraint]]) -> None:
        """A foreign key rests on a unique constraint of its target, and has to make way when that is made anew."""
        before = self.old.database.tables
        dropped = {
            (before[was].name, frozenset(x.columns))
            for key, was in self.pairs.tables.items()
            for x in before[was].constraints
            if x.kind == "unique" and x not in staying[key]
        }
        for kept in staying.values():
            kept[:] = [x for x in kept if (x.target, frozenset(x.targets)) not in dropped]

    def _drop_constraints(self, outgoing: list[tuple[Table, Constraint]], *, foreign: bool) -> None:
        for table, x in outgoing:
            if x.kind == "foreign" and foreign:
                self.result.step("drop_foreign_key", table.name, x.columns, x.target)
            elif x.kind not in ("foreign", "key") and not foreign:
                self.result.step(f"drop_{x.kind}", table.name, x.columns)

    def _add_constraints(self, incoming: list[tuple[Table, Constraint]], *, foreign: bool) -> None:
        for table, x in incoming:
            if x.kind != "key" and (x.kind == "foreign") == foreign:
                self.result.step(f"add_{_STEPS[x.kind]}", table.name, Code(x.source))

    def _drop_tables(self) -> None:
        kept = set(self.pairs.tables.values())
        removed = {key: x for key, x in reversed(self.old.database.tables.items()) if key not in kept}
        earlier: set[str] = set()
        for table in removed.values():
            self._drop_constraints(
                [(table, x) for x in table.constraints if x.target in earlier], foreign=True
            )
            earlier.add(table.name)
        for table in removed.values():
            self.result.step("drop_table", table.name)
            self.result.summary.append(f"remove the table {table.name}")
            self.result.losses.append(f"the table {table.name}, with all its rows")

    def _rename_tables(self) -> None:
        before, after = self.old.database.tables, self.new.database.tables
        renames = {
            before[was].name: after[key].name
            for key, was in self.pairs.tables.items()
            if before[was].name != after[key].name
        }
        for old, new in in_safe_order(renames):
            self.result.step("rename_table", old, new)
        self.result.summary += [f"rename the table {old} to {new}" for old, new in renames.items()]

    def _create_tables(self) -> Iterator[tuple[Table, Constraint]]:
        """Yields the foreign keys that have to wait for their table."""
        fresh = [x for key, x in self.new.database.tables.items() if key not in self.pairs.tables]
        waiting = {x.name for x in fresh}
        for table in fresh:
            waiting.remove(table.name)
            yield from ((table, x) for x in table.constraints if x.target in waiting)
            own = [x.source for x in table.constraints if x.target not in waiting]
            parts = [repr(table.name), *(x.source for x in table.columns.values()), *own, *table.options]
            self.result.statements.append(f"steps.create_table({', '.join(parts)})")
            self.result.summary.append(f"create the table {table.name}")

    def _describe_constraints(self, steps: ColumnSteps) -> None:
        """Those on columns that stay. The others go without saying."""
        now = {
            steps.before.columns[was].name: steps.after.columns[key].name for key, was in steps.pairs.items()
        }
        had = {
            (x.kind, *(now[c] for c in x.columns)): x
            for x in steps.before.constraints
            if now.keys() >= set(x.columns)
        }
        has = {
            (x.kind, *x.columns): x for x in steps.after.constraints if set(now.values()) >= set(x.columns)
        }
        for signature in (x for x in had | has if x[0] != "key"):
            what = f"the {_WORDS[signature[0]]} {', '.join(signature[1:])} in {steps.after.name}"
            if signature not in had or signature not in has:
                self.result.summary.append(f"{'add' if signature in has else 'remove'} {what}")
            elif had[signature].on_delete != has[signature].on_delete:
                self.result.summary.append(f"change on_delete of {what}")


def _is_settled(table: Table, constraint: Constraint, unsettled: set[tuple[str, str]]) -> bool:
    used = {(table.name, x) for x in constraint.columns} | {
        (constraint.target, x) for x in constraint.targets
    }
    return not used & unsettled
