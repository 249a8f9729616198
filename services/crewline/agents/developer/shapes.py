"""What the templates need to know about a table, beyond what the spec says outright."""

import re
import zlib
from collections.abc import Iterable, Mapping

from crewline.agents.shared.spec import Column, Table
from crewline.agents.shared.spec.tables import Link

Group = tuple[Column, ...]
Tables = Mapping[str, Table]

_MAX_CHARTS = 8
_SUM = re.compile(r"(grand_|order_)?total(_amount|_price)?|amount|revenue|summa|itogo")


def columns(table: Table, names: Iterable[str]) -> list[Column]:
    return [table.column(name) for name in names]


def accepted_columns(table: Table) -> list[Column]:
    """Those that a request may set."""
    return [column for column in table.entered if column.value.type != "binary"]


def unique_groups(table: Table) -> list[Group]:
    """Without one that only repeats the key: PostgreSQL would not create it."""
    return [group for group in table.unique if group != table.primary_key]


def is_unique(table: Table, column: Column) -> bool:
    return any(column in group for group in table.unique)


def allows_one(table: Table, link: Link) -> bool:
    """Whether at most one record can refer to each of the link's targets."""
    keys = (*table.unique, table.primary_key)
    return any(group and {x.name for x in group} <= set(link.columns) for group in keys)


def indexes(table: Table) -> list[Group]:
    """Those of the spec, and one for each foreign key that no other index begins with."""
    found = list(table.indexes)
    for link in table.foreign_keys:
        group = tuple(columns(table, link.columns))
        if not any(x[: len(group)] == group for x in (table.primary_key, *table.unique, *found)):
            found.append(group)
    return found


def stem(table: Table, group: Iterable[Column], target: Table | None) -> str:
    """A constraint's name after its prefix, as the convention in the app's `backend/base.py` gives it."""
    parts = [table.sql_name, *(x.sql_name for x in group), *([target.sql_name] if target else [])]
    name = "__".join(parts).encode()
    return f"{name[:49].decode(errors='ignore')}_{zlib.crc32(name):08x}" if len(name) > 58 else name.decode()


def named_by(table: Table) -> list[Column]:
    """The columns of a record's name. An internal table's values are never shown."""
    if table.internal or table.display is None:
        return []
    halves = [x for x in table.stored if x.name in ("first_name", "last_name") and x.served and not x.link]
    return halves if table.display in halves else [table.display]


def served_links(table: Table, by_name: Tables) -> list[Link]:
    """Those whose target's key may be shown."""

    def may_show(link: Link) -> bool:
        key = by_name[link.table].primary_key
        return bool(key) and all(x.served for x in (*key, *columns(table, link.columns)))

    return list(filter(may_show, table.links))


def namesake(table: Table, by_name: Tables) -> Link | None:
    """The reference that lends its name to a record with none, as a customer does to an order."""
    named = (x for x in served_links(table, by_name) if x.required and named_by(by_name[x.table]))
    return None if table.display or table.internal else next(named, None)


def is_reflectable(by_name: Tables) -> bool:
    """SQLAlchemy misreads a constraint with a quotation mark in a name, or a dot in that of its target."""
    names = [
        *(x.sql_name for x in by_name.values()),
        *(x.sql_name for y in by_name.values() for x in y.stored),
    ]
    targets = [
        by_name[link.table].sql_name + x.sql_name
        for table in by_name.values()
        for link in table.links
        for x in columns(by_name[link.table], link.targets)
    ]
    return '"' not in "".join(names) and "." not in "".join(targets)


def enums(tables: Iterable[Table]) -> dict[str, list[str]]:
    """Each PostgreSQL enum type, with the choices of all its columns."""
    found: dict[str, list[str]] = {}
    for field in (column.field for table in tables for column in table.stored):
        if name := field.sql_enum:
            found[name] = list(dict.fromkeys([*found.get(name, ()), *(field.choices or ())]))
    return found


def charts(tables: Iterable[Table]) -> dict[str, list[tuple[str, list[str]]]]:
    """For the overview: by table, each chart's class and arguments. Totals and states come first."""
    ranked = []
    for table in (x for x in tables if not (x.internal or x.is_link or x.part_of)):
        shown = [x for x in table.columns if x.served]
        states = [x for x in shown if x.field.choices]
        if state := next((x for x in states if x.field.transitions), next(iter(states), None)):
            title = f"{table.plural} by {state.label.lower()}"
            ranked.append((1, table.name, "CountBy", [title, state.name]))
        dates = [x for x in shown if x.field.type in ("date", "datetime") and not _is_incidental(x)]
        if when := min(dates, key=lambda x: x.nullable, default=None):
            sums = [x for x in shown if x.field.type == "decimal" and _SUM.fullmatch(x.name)]
            title = f"{table.plural}{f': {sums[0].label.lower()}' if sums else ''} by month"
            arguments = [title, when.name, *(x.name for x in sums[:1])]
            ranked.append((0 if sums else 2, table.name, "Monthly", arguments))
    found: dict[str, list[tuple[str, list[str]]]] = {}
    for _, name, kind, arguments in sorted(ranked, key=lambda chart: chart[0])[:_MAX_CHARTS]:
        found.setdefault(name, []).append((kind, arguments))
    return found


def _is_incidental(column: Column) -> bool:
    return any(word in column.name for word in ("birth", "update", "modified"))
