"""What each table's page declares: its fields, lines and related lists, as calls into the app's `frontend`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from crewline.agents.developer import shapes
from crewline.agents.developer.shapes import Tables
from crewline.agents.developer.values import literal
from crewline.agents.shared.spec.formulas import Formula, Operation, Own, Total
from crewline.agents.shared.spec.tables import Column, Link, Table

_MAX_LISTED = 8
_KINDS = {
    "text": "Text",
    "json": "Json",
    "integer": "Integer",
    "float": "Number",
    "decimal": "Amount",
    "boolean": "Flag",
    "choice": "Choice",
    "date": "Date",
    "time": "Time",
    "datetime": "Moment",
}


@dataclass(frozen=True)
class Call:
    """A call of the class `kind` in the app's `frontend`. `arguments` and `options` are Python source."""

    kind: str
    arguments: list[str]
    options: dict[str, str]


@dataclass(frozen=True)
class Page:
    """What the page template declares for one table."""

    table: Table
    fields: list[Call]
    lines: list[Call]
    related: list[Call]
    listed: list[str]
    sort: str


def pages_of(tables: list[Table]) -> dict[str, Page]:
    """By the table's name. Internal and link tables have none."""
    shown = {table.name: table for table in tables if not (table.internal or table.is_link)}
    referrers: dict[str, list[tuple[Table, Link]]] = defaultdict(list)
    for table in shown.values():
        for link in _picked(table, shown):
            referrers[link.table].append((table, link))
    return {name: _page(table, shown, referrers[name]) for name, table in shown.items()}


def _page(table: Table, shown: Tables, referrers: list[tuple[Table, Link]]) -> Page:
    inputs = list(_inputs(table, shown))
    many = [x for x in table.many if x.other.table in shown]
    others = [(other, link) for other, link in referrers if link != other.part_of or other.conversation]
    owned = [(other.name, link) for other, link in referrers if (other, link) not in others]
    lines = [x for x in table.lines if (x.table, x.link) in owned]
    uses = Counter(other.name for other, _ in others)
    related = [
        _related(
            other.plural if uses[other.name] == 1 else f"{other.plural} ({_label(other, link)})", other, link
        )
        for other, link in others
    ]
    for side in many:
        back = next(x for x in shown[side.other.table].many if (x.table, x.own) == (side.table, side.other))
        related.append(_call("Related", side.label, side.other.table, back.name))
    return Page(
        table=table,
        fields=[_reference(table, x) if isinstance(x, Link) else _field(table, x, shown) for x in inputs]
        + [_call("Many", x.name, x.label, x.other.table) for x in many],
        lines=[
            _call(
                "Lines",
                x.label,
                x.table,
                x.link.attribute,
                name=x.name,
                cascade=x.link.on_delete == "cascade",
            )
            for x in lines
        ],
        related=related,
        listed=_listed(table, inputs),
        sort=_sort(table),
    )


def _related(label: str, other: Table, link: Link) -> Call:
    arguments, cascade = (label, other.name, link.attribute), link.on_delete == "cascade"
    if not (other.conversation and link in other.conversation.parents):
        return _call("Related", *arguments, cascade=cascade)
    text, name = other.conversation.text, other.display
    has_title = name and name.name in ("title", "subject") and name.must_be_given and name.name != text
    return _call(
        "Conversation",
        *arguments,
        cascade=cascade,
        text=text,
        author=next((x.name for x in other.columns if x.signed), None),
        time=other.conversation.time,
        title=name.name if name and has_title else None,
    )


def _picked(table: Table, shown: Tables) -> list[Link]:
    """The links that get a picker. The columns of any other are typed in."""
    known = [x for x in table.links if x.table in shown]
    return shapes.served_links(replace(table, links=tuple(known)), shown)


def _inputs(table: Table, shown: Tables) -> Iterator[Column | Link]:
    """In the spec's order, with each picker in place of the columns that it fills in."""
    links = _picked(table, shown)
    holders: dict[str, list[Link]] = defaultdict(list)
    for link in links:
        for name in link.columns:
            holders[name].append(link)
    for column in table.columns:
        held = holders[column.name]
        filled = any(x.required or column.nullable for x in held)
        if column.value.type != "binary" and (column.field.auto or not filled):
            yield column
        yield from (link for link in held if link.columns[-1] == column.name)


def _listed(table: Table, inputs: list[Column | Link]) -> list[str]:
    """The first few short fields, and always the record's name, its totals and a comment's text."""
    said = table.conversation and table.conversation.text

    def rank(item: Column | Link) -> int:
        if isinstance(item, Link):
            return 1
        if item == table.display or item.formula is not None or item.name == said:
            return 0
        return 2 if item.value.type in ("text", "json") else 1

    served = [x for x in inputs if isinstance(x, Link) or x.served]
    short = [x for x in served if rank(x) < 2]
    kept = sorted(short if len(short) > 2 else served, key=rank)[:_MAX_LISTED]
    return [x.attribute if isinstance(x, Link) else x.name for x in served if x in kept]


def _sort(table: Table) -> str:
    """By name, or without one the newest first."""
    if table.display:
        return table.display.name
    return next((f"-{x.name}" for x in table.primary_key if x.field.auto and not table.part_of), "")


def _label(table: Table, link: Link) -> str:
    return next((x.label for x in table.columns if x.link == link), link.label)


def _reference(table: Table, link: Link) -> Call:
    columns = [table.column(name) for name in link.columns]
    none = columns[0].field.none if len(columns) == 1 else None
    shared = {name for other in table.links if other != link for name in other.columns}
    return _call(
        "Reference",
        link.attribute,
        _label(table, link),
        link.table,
        dict(zip(link.columns, link.targets, strict=True)),
        required=(link.required and none is None) or _is_only_parent(table, link),
        default=columns[0].default if len(columns) == 1 and none is None else None,
        none=none,
        fixed=all(x in table.primary_key for x in columns),
        kept=[x.name for x in columns if len(columns) > 1 and not link.required and _needed(x, shared)],
    )


def _is_only_parent(table: Table, link: Link) -> bool:
    return bool(
        table.conversation and table.conversation.needs_parent and table.conversation.parents == (link,)
    )


def _needed(column: Column, shared: set[str]) -> bool:
    return not column.nullable or column.name in shared


def _field(table: Table, column: Column, shown: Tables) -> Call:
    value = column.value
    if column.formula is not None:
        call = _call("Computed", column.name, column.label, places=value.scale)
        if preview := _preview(column.formula, table, shown):
            call.options["preview"] = f"lambda x: {preview}"
        return call
    generated = value.type == "uuid" and column.default == "random"
    # Though the API takes them empty, a form asks for a record's name and a comment's text.
    is_asked_for = column == table.display or column.name == (table.conversation and table.conversation.text)
    allow_empty = column.takes_empty_text and not is_asked_for
    return _call(
        _KINDS.get(value.type, "Field"),
        column.name,
        "#" if column.field.auto and column.name == "id" and not column.field.label else column.label,
        *([value.choices] if value.choices else []),
        places=value.scale if value.type == "decimal" else None,
        naive=value.type == "datetime" and not value.timezone,
        required=not (column.nullable or column.field.auto or column.signed or generated or allow_empty),
        allow_empty=allow_empty,
        default=None if generated or value.secret else column.default,
        auto=column.field.auto or column.signed,
        fixed=column in table.primary_key and not column.field.auto,
        secret=value.secret,
        copy_from=column.copied,
        transitions=column.field.transitions,
    )


def _preview(formula: Formula, table: Table, shown: Tables) -> str | None:
    """The formula over a form's values, if the form has them all."""
    match formula:
        case Decimal():
            return f'Decimal("{formula:f}")'
        case Own(name):
            return f'x.number("{name}")' if _in_form(table, name, shown) else None
        case Total(other, name):
            lines = next((x for x in table.lines if x.table == other and other in shown), None)
            if lines is None or shown[other].conversation:
                return None
            if not (name is None or _in_form(shown[other], name, shown)):
                return None
            return f'x.total("{lines.name}", "{name}")' if name else f'x.count("{lines.name}")'
        case Operation(operator, left, right):
            sides = [(x, _preview(x, table, shown)) for x in (left, right)]
            if any(source is None for _, source in sides):
                return None
            first, second = (f"({source})" if isinstance(x, Operation) else source for x, source in sides)
            return f"{first} {operator} {second}"


def _in_form(table: Table, name: str, shown: Tables) -> bool:
    column = table.column(name)
    if column.formula is not None:
        return _preview(column.formula, table, shown) is not None
    return column.served and not column.field.auto and not any(name in x.columns for x in table.links)


def _call(kind: str, /, *arguments: object, **options: object) -> Call:
    """Options that are None, False or an empty list are the defaults, and are left out."""
    given = {name: x for name, x in options.items() if not (x is None or x is False or x == [])}
    return Call(kind, [literal(x) for x in arguments], {name: literal(x) for name, x in given.items()})
