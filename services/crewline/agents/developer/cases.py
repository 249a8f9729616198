"""What an app's own tests try. It comes from the spec, so a fault in the app's code cannot hide in them."""

from decimal import Decimal, localcontext

from crewline.agents.developer import shapes
from crewline.agents.developer.shapes import Group, Tables
from crewline.agents.developer.values import as_json, link_back, literal
from crewline.agents.shared.spec import Column, Table
from crewline.agents.shared.spec.fields import EXACT, NUMBERS
from crewline.agents.shared.spec.formulas import Formula, Operation, Own, Total, terms
from crewline.agents.shared.spec.rendering import quoted
from crewline.agents.shared.spec.tables import Link

Case = tuple[str, str]


def refused(column: Column) -> list[Case]:
    """Why a value must be refused, and its source, for each of the field's rules."""
    field = column.field
    cases = [] if column.nullable or column.filled_in else [("is empty", "None")]
    if field.type in ("string", "text"):
        cases.append(("is too long", f'"x" * {field.length + 1}'))
        if cases[0][1] == "None" and not column.takes_empty_text:
            cases.append(("is blank", '" "'))
    elif field.type in NUMBERS:
        cases += _bad_numbers(column)
    elif field.choices:
        cases.append(("is not a choice", quoted(max(field.choices, key=len) + "?")))
    elif field.type not in ("reference", "json"):
        cases.append(("is malformed", '"nonsense"'))
    return cases


def _bad_numbers(column: Column) -> list[Case]:
    field, (low, high) = column.field, column.field.bounds
    with localcontext(EXACT):
        step = Decimal(1).scaleb(-field.scale) if field.type != "float" else Decimal(2)
        beyond = (("is too small", low - step), ("is too large", high + step))
        cases = [(reason, literal(as_json(column, value))) for reason, value in beyond]
        if field.type != "float":
            cases.append(("is too precise", quoted(f"{max(low, min(high - step, step)) + step / 10:f}")))
    return cases


def accepted(column: Column) -> list[Case]:
    """Like `refused`, for the values that are only just allowed."""
    field = column.field
    cases = [("is empty", "None")] if column.nullable else []
    if field.type in ("string", "text"):
        cases.append(("is longest", f'"x" * {field.length}'))
    if column.takes_empty_text:
        cases.append(("is blank", '""'))
    for reason, limit in (("is least", field.min), ("is greatest", field.max)):
        if limit is not None:
            cases.append((reason, literal(as_json(column, limit))))
    return cases + [(f"is choice {n}", quoted(choice)) for n, choice in enumerate(field.choices or (), 1)]


def can_add(table: Table, by_name: Tables) -> bool:
    """Whether one request can add a record. Where a cycle is one-to-one all round, it takes several."""
    if table.internal or any(x.link and x.value.type == "binary" and not x.nullable for x in table.stored):
        return False
    return not any(
        link.deferred
        and shapes.allows_one(table, link)
        and any(x.required and shapes.allows_one(by_name[link.table], x) for x in by_name[link.table].links)
        for link in table.links
    )


def example_table(by_name: Tables) -> Table | None:
    """One that the tests of searching and of files can use: its records are named by free text."""

    def suits(table: Table) -> bool:
        name = table.display
        if name is None or name.field.type not in ("string", "text") or name.field.length < 40:
            return False
        if table.conversation:
            return False
        plain = shapes.named_by(table) == [name] and name.name in changeable(table) and not in_cycle(table)
        hidden = any(x.must_be_given and not x.served for x in shapes.accepted_columns(table))
        return plain and not hidden and can_add(table, by_name) and not any(map(_is_scarce, table.unique))

    return next(filter(suits, by_name.values()), None)


def _is_scarce(group: Group) -> bool:
    return all(x.field.choices or x.field.type == "boolean" or x.field.max is not None for x in group)


def in_cycle(table: Table) -> bool:
    return any(link.deferred for link in table.links)


def cycles(by_name: Tables) -> list[list[Table]]:
    """The groups of tables whose first records can only be saved together, through the API."""
    groups: list[list[Table]] = []
    for table in filter(in_cycle, by_name.values()):
        if not any(table.name == x.name for group in groups for x in group):
            groups.append(group := [table])
            for member in group:
                reached = dict.fromkeys(link.table for link in member.links if link.deferred)
                group += [by_name[x] for x in reached if all(x != known.name for known in group)]
    return [group for group in groups if not any(x.internal for x in group)]


def changeable(table: Table) -> list[str]:
    """The fields that can take another example's values, whatever the rest of the record holds."""
    fixed = {x.name for x in table.primary_key} | {x for link in table.links for x in link.columns}
    ordered = {x.name for pair in table.ordered for x in pair}
    fixed |= ordered if ordered & fixed else set()
    fixed |= {x.name for x in table.columns if x.signed}
    return [
        x.name for x in shapes.accepted_columns(table) if x.name not in fixed and x.field.transitions is None
    ]


def free_links(table: Table, by_name: Tables) -> list[Link]:
    """The links that a test can point at a new record without disturbing another one."""
    uses = [name for link in table.links for name in link.columns]
    return [
        link
        for link in shapes.served_links(table, by_name)
        if all(uses.count(name) == 1 for name in link.columns)
        and not (in_cycle(by_name[link.table]) and link.deferred and shapes.allows_one(table, link))
        and not any(x.link and x.nullable for x in shapes.columns(by_name[link.table], link.targets))
    ]


def repeat(group: Group, table: Table, by_name: Tables) -> tuple[list[str], list[str]] | None:
    """To repeat `group` and break nothing else: the fields to copy, and the optional links to fill first."""
    names = {column.name for column in group}
    links = [link for link in table.links if names & set(link.columns)]
    if any(x.field.auto or x.value.type == "binary" for x in group):
        return None
    if any(link not in free_links(table, by_name) for link in links):
        return None
    ordered = {column.name for pair in table.ordered for column in pair}
    names |= {x for link in links for x in link.columns} | (ordered if names & ordered else set())
    return sorted(names), [link.attribute for link in links if not link.required]


def summed(column: Column, table: Table, by_name: Tables) -> list[tuple[Table, Link]] | None:
    """The tables that a formula goes over, or None if a test cannot add records to one of them."""
    assert column.formula is not None
    names = dict.fromkeys(x.entity for x in terms(column.formula) if isinstance(x, Total))
    found = [(by_name[name], link_back(by_name[name], table)) for name in names]
    usable = all(can_add(x, by_name) and link in free_links(x, by_name) for x, link in found)
    return found if usable and not any(link.deferred for _, link in found) else None


def expected(node: Formula) -> str:
    """The formula in plain Python, over `record` and the lists in `related`."""
    match node:
        case Own(name):
            return f'number(record["{name}"])'
        case Total(table, None):
            return f'len(related["{table}"])'
        case Total(table, name):
            return f'sum(number(x["{name}"]) for x in related["{table}"])'
        case Operation(operator, left, right):
            sides = (f"({expected(x)})" if isinstance(x, Operation) else expected(x) for x in (left, right))
            return f" {operator} ".join(sides)
    return f'number("{node:f}")'
