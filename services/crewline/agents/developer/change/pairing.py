"""Pairs the tables and columns of two versions of a database. What has no pair is dropped or new."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from crewline.agents.developer.change.database import Database, read_database
from crewline.agents.shared.spec import Column, Spec, Table, relations, tables_of
from crewline.agents.shared.spec.lineage import Lineage


@dataclass(frozen=True)
class Version:
    """A project's tables before or after a change: as the spec describes them, and as the database has them."""

    spec: Spec
    # One migration that makes all the tables.
    migration: str

    @cached_property
    def database(self) -> Database:
        return read_database(self.spec, self.migration)

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {x.key: x for x in tables_of(self.spec)}

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each table's name in the spec, by its name in code."""
        return {x.name: x.key for x in self.tables.values()}

    @cached_property
    def _columns(self) -> dict[tuple[str, str], Column]:
        return {(key, x.key): x for key, table in self.tables.items() for x in table.columns}

    def column(self, table: str, key: str) -> Column | None:
        """None in a table of the app's own, which the spec does not describe."""
        return self._columns.get((table, key))


@dataclass(frozen=True)
class Pairs:
    """The tables and columns that stay through a change. Each mapping gives the old name for a new one."""

    tables: dict[str, str]
    columns: dict[str, dict[str, str]]

    def reversed(self) -> Pairs:
        return Pairs(
            {old: new for new, old in self.tables.items()},
            {self.tables[table]: {old: new for new, old in x.items()} for table, x in self.columns.items()},
        )


def pair(old: Version, new: Version, lineage: Lineage) -> Pairs:
    tables = dict(lineage.entities)
    fields = {key: dict(x) for key, x in lineage.fields.items()}
    for key, before in lineage.entities.items():
        if relations.ID not in fields[key] and relations.ID not in fields[key].values():
            fields[key][relations.ID] = relations.ID
        for name, was in lineage.fields[key].items():
            other, earlier = (
                new.spec.entities[key].fields[name].many,
                old.spec.entities[before].fields[was].many,
            )
            if other and earlier and lineage.entities.get(other) == earlier:
                link = relations.link_key(key, name)
                tables[link] = relations.link_key(before, was)
                fields[link] = dict(
                    zip(
                        new.database.tables[link].columns,
                        old.database.tables[tables[link]].columns,
                        strict=True,
                    )
                )
    for key in (new.database.tables.keys() & old.database.tables.keys()) - new.tables.keys():
        tables[key], fields[key] = key, {x: x for x in new.database.tables[key].columns}

    def holds_the_same(table: str, name: str, was: str) -> bool:
        if (
            name not in new.database.tables[table].columns
            or was not in old.database.tables[tables[table]].columns
        ):
            return False
        after, before = new.column(table, name), old.column(tables[table], was)
        if not (after and before and (after.link or before.link)):
            return True
        if not (after.link and before.link):
            return after.value.type == before.value.type
        # An id from one table would name a stranger in another.
        target, earlier = new.keys[after.link.table], old.keys[before.link.table]
        pointed, was_pointed = (
            new.tables[target].column(after.link.targets[0]),
            old.tables[earlier].column(before.link.targets[0]),
        )
        return tables.get(target) == earlier and fields[target].get(pointed.key) == was_pointed.key

    return Pairs(
        {key: tables[key] for key in new.database.tables if key in tables},
        {
            key: {name: was for name, was in x.items() if holds_the_same(key, name, was)}
            for key, x in fields.items()
        },
    )
